title: Beam size and length normalisation
columns: [bleu, length_ratio, search_seconds]
by_beam: [bleu, length_ratio, search_seconds]
notes:
  - >-
    Every row decodes one RNNsearch model with subwords. A normalised row ranks hypotheses by log-probability per
    token, and a raw one by log-probability. The length ratio is the output's tokens over the reference's.
  - >-
    No paper ran this comparison. The first claim is from Sutskever et al. (2014), the second from Wu et al. (2016),
    and the others are the usual reasons to normalise.

scales:
  demo: {config: [scales/demo.yaml, rnnsearch.yaml], data.tokenizer: bpe, data.joint: true, data.vocab_size: 1200}
  small: {config: [scales/small.yaml, rnnsearch.yaml], data.tokenizer: bpe, data.joint: true}
  paper: {config: [paper/edinburgh.yaml]}

rows:
  model: {stage: true}
  normalised-1: {label: "beam 1, normalised", model_of: model, search: {beam: 1, length_penalty: 1.0}}
  normalised-2: {label: "beam 2, normalised", model_of: model, search: {beam: 2, length_penalty: 1.0}}
  normalised-5: {label: "beam 5, normalised", model_of: model, search: {beam: 5, length_penalty: 1.0}}
  normalised-10: {label: "beam 10, normalised", model_of: model, search: {beam: 10, length_penalty: 1.0}}
  normalised-20: {label: "beam 20, normalised", model_of: model, search: {beam: 20, length_penalty: 1.0}}
  normalised-50: {label: "beam 50, normalised", model_of: model, search: {beam: 50, length_penalty: 1.0}}
  raw-1: {label: "beam 1, raw", model_of: model, search: {beam: 1, length_penalty: 0.0}}
  raw-2: {label: "beam 2, raw", model_of: model, search: {beam: 2, length_penalty: 0.0}}
  raw-5: {label: "beam 5, raw", model_of: model, search: {beam: 5, length_penalty: 0.0}}
  raw-10: {label: "beam 10, raw", model_of: model, search: {beam: 10, length_penalty: 0.0}}
  raw-20: {label: "beam 20, raw", model_of: model, search: {beam: 20, length_penalty: 0.0}}
  raw-50: {label: "beam 50, raw", model_of: model, search: {beam: 50, length_penalty: 0.0}}

claims:
  - {text: A beam beats greedy search, row: raw-10, than: raw-1}
  - {text: Length normalisation helps, row: normalised-10, than: raw-10}
  - {text: Without it a wide beam shortens the output, row: raw-5, than: raw-50, measure: length_ratio}
  - {text: Without it a wide beam scores worse than a narrow one, row: raw-5, than: raw-50}
