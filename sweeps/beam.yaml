# BLEU, length and time against the size of the beam. One model is trained, and every row decodes it.
# Its rows are defined in tables/beam.yaml.
name: beam
project: nmt-lightning
method: grid
metric: {name: val/bleu, goal: maximize}
command: ["${env}", nmt, run, --table=beam, "${args}"]
parameters:
  seed:
    values: [1]
  row:
    values: [model]
