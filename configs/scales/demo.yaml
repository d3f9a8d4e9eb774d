# The built-in synthetic corpus: about a minute a model on one core. One recipe for every row of every table.
data: {source: demo, tokenizer: word, vocab_size: 600, joint: false, batch_tokens: 1000}
model:
  embedding_size: 64
  hidden_size: 128
  dropout: 0.1
  initialization: chrono
  recipe:
    optimizer: muon
    learning_rate: 0.01
    betas: [0.8, 0.98]
    weight_decay: 0.3
    warmup_steps: 50
    decay_share: 0.9
trainer: {max_epochs: 6}
