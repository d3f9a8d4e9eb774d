# Bahdanau et al. (2015), Table 1 and Figure 2: attention against a fixed summary.
# Its rows are defined in tables/bahdanau.yaml.
name: bahdanau
project: nmt-lightning
method: grid
metric: {name: val/bleu, goal: maximize}
command: ["${env}", nmt, run, --table=bahdanau, "${args}"]
parameters:
  seed:
    values: [1]
  row:
    values:
      - rnnencdec-30
      - rnnsearch-30
      - rnnencdec-50
      - rnnsearch-50
