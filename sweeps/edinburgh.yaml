# Sennrich, Haddow and Birch (2016): subwords, back-translation, an ensemble and right-to-left reranking in turn.
# Its rows are defined in tables/edinburgh.yaml. The stages that train are listed so that agents log their curves.
name: edinburgh
project: nmt-lightning
method: grid
metric: {name: val/bleu, goal: maximize}
command: ["${env}", nmt, run, --table=edinburgh, "${args}"]
parameters:
  seed:
    values: [1]
  row:
    values:
      - reverse
      - words
      - bpe
      - back-translation
      - right-to-left
      - reranking
