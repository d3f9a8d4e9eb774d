# Luong et al. (2015), section 4.1: his best single model, local-p (general). Search follows his code.
keep: last
data:
  source: wmt/wmt14
  pair: en-de
  tokenizer: word
  vocab_size: 50000
  joint: false
  split_hyphens: true
  max_length: 50
  batch_sentences: 128
model:
  class_path: nmt_lightning.training.Luong
  init_args:
    layers: 4
    embedding_size: 1000
    hidden_size: 1000
    cell: lstm
    encoder: reversed
    attention: general
    window: local-p
    window_radius: 10
    input_feeding: true
    alignment_shift: always
    dropout: 0.2
    tie_embeddings: none
    output_bias: false
    initialization: paper
    recipe:
      loss_per: sentence
      label_smoothing: 0.0
      optimizer: sgd
      learning_rate: 1.0
      weight_decay: 0.0
      warmup_steps: 0
      schedule: halving
      halve_after: 8
      halve_every: 1
      clip_embeddings: false
    search:
      beam: 12
      length_penalty: 0.0
      min_length_ratio: 0.5
      max_length_ratio: 1.5
      max_length_extra: 0
      unknown: dictionary
trainer: {max_epochs: 12, gradient_clip_val: 5.0}
