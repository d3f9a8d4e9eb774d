# WMT14 with one recipe for any architecture, for comparisons that no paper ran. Each paper's own is in paper/.
data: {source: wmt/wmt14, tokenizer: word, vocab_size: 50000, joint: false, max_length: 50, batch_sentences: 128}
model:
  embedding_size: 620
  hidden_size: 1000
  dropout: 0.2
  recipe: {learning_rate: 0.0005, warmup_steps: 2000, weight_decay: 0.01}
  search: {beam: 12}
trainer: {max_epochs: 10}
