# Bahdanau et al. (2015), section 4 and appendix B: RNNsearch-50. Search follows the authors' code.
keep: last
data:
  source: wmt/wmt14
  pair: en-fr
  tokenizer: word
  vocab_size: 30000
  joint: false
  max_length: 50
  batch_sentences: 80
model:
  class_path: nmt_lightning.training.RNNsearch
  init_args:
    embedding_size: 620
    hidden_size: 1000
    maxout_size: 500
    cell: gru
    dropout: 0.0
    tie_embeddings: none
    initialization: paper
    recipe:
      loss_per: sentence
      label_smoothing: 0.0
      optimizer: adadelta
      learning_rate: 1.0
      weight_decay: 0.0
      warmup_steps: 0
      schedule: constant
    search: {beam: 10, length_penalty: 0.0, min_length_ratio: 0.5, max_length_ratio: 3.0, max_length_extra: 0}
# The paper's 2.2 epochs of its 348M-word selection, about 12M pairs. That is not on the Hub, so this reads all of WMT14.
trainer: {max_epochs: -1, max_steps: 330000, gradient_clip_val: 1.0, val_check_interval: 25000, check_val_every_n_epoch: null}
