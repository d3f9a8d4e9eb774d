extends: table4
title: "Luong et al. (2015), Table 4, on long sentences"
chart_first: true
columns: [ppl, bleu, length_ratio]
by_length: [bleu, output_length]
paper_test: null
notes:
  - Local windows have the paper's radius of 10 tokens. The rows seq2seq and bahdanau are not in the paper's table.
  - The paper gives no BLEU for local-m (dot), whose two runs did not learn well.

# model.window_radius stays at its default of 10: seq2seq has no such option.
scales:
  demo: {config: [scales/demo.yaml, luong.yaml]}
  small:
    config: [scales/small.yaml, luong.yaml]
    data.source: canada-laws
    data.pair: en-fr
    data.tokenizer: bpe
    data.joint: true
    data.vocab_size: 6000
    data.max_length: 70
    model.tie_embeddings: all
    model.dropout: 0.0
    trainer.max_epochs: 1
  paper: {config: [scales/paper.yaml, luong.yaml], data.source: canada-laws, data.pair: en-fr, data.max_length: 100}

rows:
  seq2seq:
    options: {config: [sutskever.yaml]}
  bahdanau:
    options: {config: [rnnsearch.yaml]}

claims:
  - {text: Attending by content beats attending by location, row: global-dot, than: global-location}
  - {text: Dot is the better score for global attention, row: global-dot, than: global-general}
  - {text: General is the better score for local attention, row: local-p-general, than: local-p-dot}
  - {text: A predicted window beats a monotonic one, row: local-p-general, than: local-m-general}
  - {text: Local-p beats the best global attention, row: local-p-general, than: global-dot}
  - {text: Concat does worse than general, row: global-general, than: global-concat}
  - {text: Attention holds up on long sentences, row: bahdanau, than: seq2seq, measure: bleu_kept_on_long}
  - {text: Luong's attention holds up on long sentences, row: local-p-general, than: seq2seq, measure: bleu_kept_on_long}
