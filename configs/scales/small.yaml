# Real text on a CPU, with words as in the papers. One recipe for every row of every table.
data: {source: bentrevett/multi30k, tokenizer: word, vocab_size: 8000, joint: false, batch_tokens: 1400}
model:
  embedding_size: 128
  hidden_size: 256
  dropout: 0.1
  initialization: chrono
  recipe:
    softmax_candidates: 1536
    optimizer: muon
    learning_rate: 0.007
    betas: [0.8, 0.98]
    weight_decay: 0.2
    warmup_steps: 50
    decay_share: 0.9
trainer: {max_epochs: 4}
