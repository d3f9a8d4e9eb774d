# Luong et al. (2015), Table 4: seven kinds of attention.
# Its rows are defined in tables/table4.yaml.
name: table4
project: nmt-lightning
method: grid
metric: {name: val/bleu, goal: maximize}
command: ["${env}", nmt, run, --table=table4, "${args}"]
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
