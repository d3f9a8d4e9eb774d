# The reference workload of docs/performance.md. Give the corpus: --data.source=<a directory with Multi30k>.
keep: last
data: {source: bentrevett/multi30k, tokenizer: bpe, vocab_size: 8000, joint: true, batch_tokens: 1800}
model:
  class_path: nmt_lightning.training.Luong
  init_args:
    embedding_size: 256
    hidden_size: 512
    encoder: bidirectional
    attention: general
    input_feeding: true
    dropout: 0.3
    output_dropout: 0.3
    tie_embeddings: none
    initialization: paper
    recipe:
      loss_per: sentence
      label_smoothing: 0.1
      learning_rate: 0.002
      betas: [0.9, 0.999]
      weight_decay: 0.0
      steering_share: 1.0
      schedule: constant
      warmup_steps: 0
trainer: {max_epochs: -1, max_steps: 2000, gradient_clip_val: 5.0}
