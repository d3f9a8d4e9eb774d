title: "Luong et al. (2015), Table 1: from the base model to the ensemble"
columns: [ppl, bleu]
by_length: [bleu]
paper_setting: WMT14 English-German (4.5M pairs), tokenised BLEU on the 2,737-line newstest2014
paper_test: wmt14
notes:
  - Each row adds to the one above it; local-p takes the place of location attention.
  - >-
    The ensemble is this table's three models with attention, and averages their probabilities. The paper's has eight
    models of different settings, and its code averages their logits. Both replace unknown words.
notes_at:
  paper:
    - As in the paper, the rows without dropout train for 10 epochs and the others for 12.

scales:
  demo: {config: [scales/demo.yaml, luong.yaml], model.window_radius: 5}
  small: {config: [scales/small.yaml, luong.yaml], model.window_radius: 5}
  paper: {config: [paper/luong.yaml], model.search.unknown: keep}

rows:
  base:
    options: {model.attention: none, model.window: global, model.encoder: forward, model.dropout: 0.0}
    at: &shorter
      paper: {trainer.max_epochs: 10, model.recipe.halve_after: 5}
    paper: {ppl: 10.6, bleu: 11.3}
  reverse:
    label: + reverse
    options: {model.attention: none, model.window: global, model.dropout: 0.0}
    at: *shorter
    paper: {ppl: 9.9, bleu: 12.6}
  dropout:
    label: + dropout
    options: {model.attention: none, model.window: global}
    paper: {ppl: 8.1, bleu: 14.0}
  location:
    label: + location attention
    options: {model.attention: location, model.window: global, model.input_feeding: false}
    paper: {ppl: 7.3, bleu: 16.8}
  feeding:
    label: + input feeding
    options: {model.attention: location, model.window: global}
    paper: {ppl: 6.4, bleu: 18.1}
  local-p:
    label: local-p (general)
    options: {model.attention: general, model.window: local-p}
    paper: {ppl: 5.9, bleu: 19.0}
  unk-replacement:
    label: + unk replacement
    model_of: local-p
    search: {unknown: dictionary}
    paper: {ppl: 5.9, bleu: 20.9}
  ensemble:
    label: + ensemble
    model_of: [local-p, feeding, location]
    search: {unknown: dictionary}
    paper: {bleu: 23.0}

claims:
  - {text: Reversing the source helps, row: reverse, than: base}
  - {text: Dropout helps, row: dropout, than: reverse}
  - {text: Attention helps, row: location, than: dropout}
  - {text: Input feeding helps, row: feeding, than: location}
  - {text: Local-p beats location attention, row: local-p, than: feeding}
  - {text: Unknown-word replacement helps, row: unk-replacement, than: local-p}
  - {text: An ensemble helps, row: ensemble, than: unk-replacement}
  - {text: Attention holds up on long sentences, row: local-p, than: dropout, measure: bleu_kept_on_long}
