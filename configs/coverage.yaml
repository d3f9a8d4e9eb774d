# Tu et al. (2016): RNNsearch with his best coverage, a GRU of 10 units for each source word.
model:
  class_path: nmt_lightning.training.Coverage
  init_args: {cell: gru, attention: neural-coverage}
