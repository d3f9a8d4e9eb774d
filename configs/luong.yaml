# Luong et al. (2015): a reversed LSTM stack, attention from the current state, input feeding.
model:
  class_path: nmt_lightning.training.Luong
  init_args: {cell: lstm, encoder: reversed, attention: general, input_feeding: true}
