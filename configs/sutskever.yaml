# Sutskever et al. (2014): the final states of a reversed LSTM stack start the decoder. No attention.
model:
  class_path: nmt_lightning.training.Sutskever
  init_args: {cell: lstm, encoder: reversed}
