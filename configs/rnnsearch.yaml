# Bahdanau et al. (2015): a bidirectional GRU, additive attention from the previous state, a maxout readout.
model:
  class_path: nmt_lightning.training.RNNsearch
  init_args: {cell: gru, attention: concat}
