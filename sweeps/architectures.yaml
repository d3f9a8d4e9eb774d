# Five architectures at equal size and budget.
# Its rows are defined in tables/architectures.yaml.
name: architectures
project: nmt-lightning
method: grid
metric: {name: val/bleu, goal: maximize}
command: ["${env}", nmt, run, --table=architectures, "${args}"]
parameters:
  seed:
    values: [1]
  row:
    values:
      - seq2seq
      - bahdanau
      - luong-global
      - luong-local-p
      - coverage
