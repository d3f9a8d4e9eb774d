title: "Bengio et al. (2015): scheduled sampling"
columns: [ppl, bleu, length_ratio, repetition]
notes:
  - >-
    The paper ran no translation experiment, so it has no figures to show here. The rows are those of its parsing
    experiment, on Luong's global attention model, and the claims are what it found on its own tasks.
  - The scheduled rows follow the inverse sigmoid, which ends with the truth shown half of the time.
notes_at:
  paper:
    - This trains on WMT14 English-German with Luong's recipe.

scales:
  demo: {config: [scales/demo.yaml, luong.yaml]}
  small: {config: [scales/small.yaml, luong.yaml]}
  paper: {config: [paper/luong.yaml], model.window: global, model.search.unknown: keep}

rows:
  baseline:
    options: {model.dropout: 0.0}
  dropout:
    label: + dropout
  always:
    label: always sampling
    options: {model.dropout: 0.0, model.sampling.schedule: always}
  scheduled:
    options: {model.dropout: 0.0, model.sampling.schedule: inverse-sigmoid}
  scheduled-dropout:
    label: scheduled + dropout
    options: {model.sampling.schedule: inverse-sigmoid}
  # Only with --only: the other two schedules, which end at the same probability as `scheduled`.
  linear:
    options: {model.dropout: 0.0, model.sampling.schedule: linear}
  exponential:
    options: {model.dropout: 0.0, model.sampling.schedule: exponential}

claims:
  - {text: Scheduled sampling helps, row: scheduled, than: baseline}
  - {text: It helps on top of dropout, row: scheduled-dropout, than: dropout}
  - {text: Always sampling hurts, row: baseline, than: always}
