# Tu et al. (2016), as his code is configured, on WMT14 English-German: his Chinese-English corpus is not public.
# He trained until validation BLEU stopped improving; this keeps the best of 10 epochs.
keep: best
data:
  source: wmt/wmt14
  pair: en-de
  tokenizer: word
  vocab_size: 30000
  joint: false
  max_length: 80
  batch_sentences: 80
model:
  class_path: nmt_lightning.training.Coverage
  init_args:
    embedding_size: 620
    hidden_size: 1000
    maxout_size: 500
    cell: gru
    attention: neural-coverage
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
trainer: {max_epochs: 10, gradient_clip_val: 1.0, val_check_interval: 0.25}
