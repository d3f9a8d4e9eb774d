# configs/benchmark.yaml in Eole's terms. against_eole.py writes the files named here, and sets steps and precision.
seed: 1
src_vocab: vocabulary
share_vocab: true
data:
  multi30k: {path_src: train.en, path_tgt: train.de}
model:
  architecture: custom
  layers: 1
  hidden_size: 512
  input_feed: 1
  embeddings: {word_vec_size: 256, position_encoding_type: null}
  encoder: {encoder_type: brnn, rnn_type: LSTM}
  decoder: {decoder_type: rnn, rnn_type: LSTM, global_attention: general}
training:
  model_path: model
  save_checkpoint_steps: 1000000
  batch_type: tokens
  batch_size: 2048  # Eole counts padding, which leaves about 1,800 real target tokens
  bucket_size: 29000
  num_workers: 0
  optim: adam
  learning_rate: 0.002
  max_grad_norm: 5
  dropout: [0.3]
  label_smoothing: 0.1
