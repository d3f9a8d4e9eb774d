# Cho et al. (2014), as Bahdanau et al. ran it: the encoder's last state enters every step. No attention.
model:
  class_path: nmt_lightning.training.RNNencdec
  init_args: {cell: gru}
