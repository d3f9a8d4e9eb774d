title: Five architectures at equal size and budget
columns: [parameters, ppl, bleu, chrf]
by_length: [bleu]
notes:
  - >-
    Every row has the same vocabulary, embedding and state sizes, recipe and number of updates. No paper ran this
    comparison; the claims are those that each makes against its predecessor.
notes_at:
  paper:
    - This trains on WMT14 English-German.

scales:
  demo: {config: [scales/demo.yaml]}
  small: {config: [scales/small.yaml]}
  paper: {config: [scales/paper.yaml]}

rows:
  seq2seq:
    options: {config: [sutskever.yaml]}
  bahdanau:
    options: {config: [rnnsearch.yaml]}
  luong-global:
    options: {config: [luong.yaml]}
  luong-local-p:
    options: {config: [luong.yaml], model.window: local-p}
    at:
      demo: {model.window_radius: 5}
      small: {model.window_radius: 5}
  coverage:
    options: {config: [coverage.yaml]}
  # Only with --only: seq2seq with the other two cells, and in Cho's form.
  seq2seq-gru:
    options: {config: [sutskever.yaml], model.cell: gru}
  seq2seq-rnn:
    options: {config: [sutskever.yaml], model.cell: rnn}
  rnnencdec:
    options: {config: [rnnencdec.yaml]}

claims:
  - {text: Bahdanau's attention beats a fixed summary, row: bahdanau, than: seq2seq}
  - {text: Luong's attention beats a fixed summary, row: luong-global, than: seq2seq}
  - {text: Attention holds up on long sentences, row: bahdanau, than: seq2seq, measure: bleu_kept_on_long}
  - {text: Local-p beats global attention, row: luong-local-p, than: luong-global}
  - {text: Coverage helps, row: coverage, than: bahdanau}
  - {text: Gates beat a plain tanh cell, row: seq2seq-gru, than: seq2seq-rnn}
