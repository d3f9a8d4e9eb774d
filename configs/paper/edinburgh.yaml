# Sennrich, Haddow and Birch (2016), Edinburgh at WMT16: the sizes, optimizer and search of their sample scripts.
# The decoder is Bahdanau's, not Nematus's conditional GRU, and the text is not truecased.
data:
  source: wmt/wmt16
  pair: en-de
  tokenizer: bpe
  vocab_size: 89500
  joint: true
  max_length: 50
  batch_sentences: 80
model:
  class_path: nmt_lightning.training.RNNsearch
  init_args:
    embedding_size: 500
    hidden_size: 1024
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
    search: {beam: 12, length_penalty: 1.0}
# Each validation gives a checkpoint, so they come at the scripts' interval between checkpoints. The length is our own.
trainer: {max_epochs: -1, max_steps: 600000, gradient_clip_val: 1.0, val_check_interval: 30000, check_val_every_n_epoch: null}
