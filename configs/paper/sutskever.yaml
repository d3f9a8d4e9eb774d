# Sutskever et al. (2014), section 3.4, on all of WMT14 English-French: his selection of 12M pairs is not on the Hub.
# One epoch here is 40.8M pairs, so his schedule (7.5 epochs, halving every half epoch after 5) is scaled by 12 / 40.8.
keep: last
data:
  source: wmt/wmt14
  pair: en-fr
  tokenizer: word
  vocab_size: 80000  # his target vocabulary; his source vocabulary had 160,000 words
  joint: false
  batch_sentences: 128
model:
  class_path: nmt_lightning.training.Sutskever
  init_args:
    layers: 4
    embedding_size: 1000
    hidden_size: 1000
    cell: lstm
    encoder: reversed
    dropout: 0.0
    tie_embeddings: none
    initialization: paper
    recipe:
      loss_per: sentence
      label_smoothing: 0.0
      optimizer: sgd
      learning_rate: 0.7
      weight_decay: 0.0
      warmup_steps: 0
      schedule: halving
      halve_after: 1.47
      halve_every: 0.147
    search: {beam: 12, length_penalty: 0.0}
trainer: {max_epochs: -1, max_steps: 703000, gradient_clip_val: 5.0, val_check_interval: 25000, check_val_every_n_epoch: null}
