# Luong et al. (2015), Table 1: each addition to the base model in turn.
# Its rows are defined in tables/luong-ablation.yaml.
name: luong-ablation
project: nmt-lightning
method: grid
metric: {name: val/bleu, goal: maximize}
command: ["${env}", nmt, run, --table=luong-ablation, "${args}"]
parameters:
  seed:
    values: [1]
  row:
    values:
      - base
      - reverse
      - dropout
      - location
      - feeding
      - local-p
      - ensemble
