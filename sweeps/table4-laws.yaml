# Luong et al. (2015), Table 4, on the long sentences of Canada's laws, with two more architectures.
# Its rows are defined in tables/table4-laws.yaml.
name: table4-laws
project: nmt-lightning
method: grid
metric: {name: val/bleu, goal: maximize}
command: ["${env}", nmt, run, --table=table4-laws, "${args}"]
parameters:
  seed:
    values: [1]
  row:
    values:
      - global-location
      - global-dot
      - global-general
      - local-m-dot
      - local-m-general
      - local-p-dot
      - local-p-general
      - seq2seq
      - bahdanau
