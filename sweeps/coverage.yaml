# Tu et al. (2016): RNNsearch and five kinds of coverage.
# Its rows are defined in tables/coverage.yaml.
name: coverage
project: nmt-lightning
method: grid
metric: {name: val/bleu, goal: maximize}
command: ["${env}", nmt, run, --table=coverage, "${args}"]
parameters:
  seed:
    values: [1]
  row:
    values:
      - baseline
      - linguistic
      - linguistic-fertility
      - neural-d1
      - neural-gated-d1
      - neural-gated-d10
