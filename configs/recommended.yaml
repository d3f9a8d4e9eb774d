# The most BLEU for the time on a CPU, for a corpus of Multi30k's size. It is no paper's model.
data: {source: bentrevett/multi30k, tokenizer: bpe, vocab_size: 8000, joint: true, batch_tokens: 1500}
model:
  class_path: nmt_lightning.training.Luong
  init_args:
    embedding_size: 128
    hidden_size: 256
    encoder: bidirectional
    attention: general
    attention_args: {scale: 0.25}
    tie_embeddings: all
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
trainer: {max_epochs: 5, check_val_every_n_epoch: 5}
