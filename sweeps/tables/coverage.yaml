title: "Tu et al. (2016): coverage"
columns: [ppl, bleu, length_ratio, repetition, uncovered]
by_length: [bleu, output_length, repetition, uncovered]
notes:
  - >-
    The paper reports a gain of 1.8 BLEU over its baseline, on Chinese-English NIST test sets. Its figures for each row
    could not be confirmed at the source, so none is shown.
notes_at:
  paper:
    - The paper's LDC corpus is not public, so this trains on WMT14 English-German.

scales:
  demo: {config: [scales/demo.yaml, coverage.yaml]}
  small: {config: [scales/small.yaml, coverage.yaml]}
  paper: {config: [paper/tu.yaml]}

rows:
  baseline:
    options: {config: [rnnsearch.yaml]}
  linguistic:
    options: {model.attention: linguistic-coverage}
  linguistic-fertility:
    options: {model.attention: linguistic-coverage, model.attention_args: {fertility: true}}
  neural-d1:
    options: {model.attention: neural-coverage, model.attention_args: {gated: false, dimension: 1}}
  neural-gated-d1:
    options: {model.attention: neural-coverage, model.attention_args: {gated: true, dimension: 1}}
  neural-gated-d10:
    options: {model.attention: neural-coverage, model.attention_args: {gated: true, dimension: 10}}

claims:
  - {text: Linguistic coverage helps, row: linguistic-fertility, than: baseline}
  - {text: Neural coverage helps, row: neural-gated-d10, than: baseline}
  - text: Coverage gives longer output on long sentences
    row: neural-gated-d10
    than: baseline
    measure: length_ratio
    long_only: true
