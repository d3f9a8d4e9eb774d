# The best single model that we found for Multi30k. It is no paper's model. Average its snapshots with `nmt average`.
snapshots: 4
data: {source: bentrevett/multi30k, tokenizer: bpe, vocab_size: 8000, joint: true, batch_tokens: 2000}
model:
  class_path: nmt_lightning.training.Luong
  init_args:
    embedding_size: 256
    hidden_size: 384
    encoder: bidirectional
    attention: general
    attention_args: {scale: 0.25}
    tie_embeddings: all
    dropout: 0.3
    output_dropout: 0.2
    recipe: {learning_rate: 0.004, steering_share: 0.3, decay_share: 0.9, weight_decay: 0.25}
trainer: {max_epochs: 24, check_val_every_n_epoch: 2}
