# Bengio et al. (2015): scheduled sampling, here on translation.
# Its rows are defined in tables/scheduled-sampling.yaml.
name: scheduled-sampling
project: nmt-lightning
method: grid
metric: {name: val/bleu, goal: maximize}
command: ["${env}", nmt, run, --table=scheduled-sampling, "${args}"]
parameters:
  seed:
    values: [1]
  row:
    values:
      - baseline
      - dropout
      - always
      - scheduled
      - scheduled-dropout
