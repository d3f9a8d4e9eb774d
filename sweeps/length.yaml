# BLEU and output length by source length, with and without attention.
# Its rows are defined in tables/length.yaml.
name: length
project: nmt-lightning
method: grid
metric: {name: val/bleu, goal: maximize}
command: ["${env}", nmt, run, --table=length, "${args}"]
parameters:
  seed:
    values: [1]
  row:
    values:
      - seq2seq
      - rnnencdec
      - bahdanau
      - luong-global
      - luong-local-p
      - coverage
      - rnnencdec-30
      - bahdanau-30
