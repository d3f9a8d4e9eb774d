title: Translation quality by source length
chart_first: true
columns: [ppl, bleu, chrf, length_ratio]
by_length: [bleu, output_length]
notes:
  - >-
    The charts follow Figure 2 of Bahdanau et al. (2015) and Figure 6 of Luong et al. (2015) and of Tu et al. (2016).
    Every row has the same vocabulary, embedding and state sizes and recipe, and is tested on all lengths.
  - The rows that end in -30 train only on examples of up to 30 words.
notes_at:
  small:
    - The limit of 30 words is applied as 40 subwords on either side. Joined examples above it are split, not dropped.
  paper:
    - This trains on WMT14 English-German, unjoined. The other rows train on up to 50 words.

scales:
  demo: {config: [scales/demo.yaml]}
  small:
    config: [scales/small.yaml]
    data.concatenate: 5
    data.max_length: 150
    data.tokenizer: bpe
    data.joint: true
    data.vocab_size: 4000
    model.tie_embeddings: all
  paper: {config: [scales/paper.yaml]}

rows:
  seq2seq:
    options: {config: [sutskever.yaml]}
  rnnencdec:
    options: {config: [rnnencdec.yaml]}
  bahdanau:
    options: {config: [rnnsearch.yaml]}
  luong-global:
    options: {config: [luong.yaml]}
  luong-local-p:
    options: {config: [luong.yaml], model.window: local-p}
    at:
      demo: {model.window_radius: 5}
  coverage:
    options: {config: [coverage.yaml]}
  rnnencdec-30:
    options: {config: [rnnencdec.yaml], data.max_length: 30, data.max_excluded_fraction: 1}
    at: &subword_limit
      small: {data.max_length: 40}  # counts tokens: with 4,000 subwords, a Multi30k word has 1.3
  bahdanau-30:
    options: {config: [rnnsearch.yaml], data.max_length: 30, data.max_excluded_fraction: 1}
    at: *subword_limit

claims:
  - {text: Attention holds up on long sentences, row: bahdanau, than: seq2seq, measure: bleu_kept_on_long}
  - {text: RNNsearch holds up better than RNNencdec, row: bahdanau, than: rnnencdec, measure: bleu_kept_on_long}
  - {text: Luong's attention holds up on long sentences, row: luong-local-p, than: seq2seq, measure: bleu_kept_on_long}
  - {text: Attention matters more than longer training sentences, row: bahdanau-30, than: rnnencdec}
  - {text: Longer training sentences help on long sentences, row: bahdanau, than: bahdanau-30, long_only: true}
  - text: Coverage gives longer output on long sentences
    row: coverage
    than: bahdanau
    measure: length_ratio
    long_only: true
  - {text: Coverage helps on long sentences, row: coverage, than: bahdanau, long_only: true}
