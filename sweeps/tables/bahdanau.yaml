title: "Bahdanau et al. (2015), Table 1: RNNsearch against RNNencdec"
columns: [ppl, bleu, bleu_no_unk]
by_length: [bleu]
paper_setting: WMT14 English-French (348M selected words), tokenised BLEU on newstest2014
paper_test: wmt14/full
notes:
  - The number in a row's name is the length limit of its training sentences. Every row is tested on all lengths.
notes_at:
  paper:
    - The paper's selection of 348M words is not on the Hub, so this trains on all of WMT14 English-French.
    - As in the paper, the rows train for unequal numbers of updates, those of 6.4, 3.6, 4.5 and 2.2 epochs of 12M pairs.

scales:
  demo: {config: [scales/demo.yaml]}
  small: {config: [scales/small.yaml]}
  paper: {config: [paper/bahdanau.yaml]}

rows:
  rnnencdec-30:
    options: {config: [rnnencdec.yaml], data.max_length: 30, data.max_excluded_fraction: 1}
    at: {paper: {trainer.max_steps: 960000}}
    paper: {bleu: 13.93, bleu_no_unk: 24.19}
  rnnsearch-30:
    options: {config: [rnnsearch.yaml], data.max_length: 30, data.max_excluded_fraction: 1}
    at: {paper: {trainer.max_steps: 540000}}
    paper: {bleu: 21.50, bleu_no_unk: 31.44}
  rnnencdec-50:
    options: {config: [rnnencdec.yaml], data.max_length: 50}
    at: {paper: {trainer.max_steps: 675000}}
    paper: {bleu: 17.82, bleu_no_unk: 26.71}
  rnnsearch-50:
    options: {config: [rnnsearch.yaml], data.max_length: 50}
    paper: {bleu: 26.75, bleu_no_unk: 34.16}

claims:
  - {text: Attention helps under the limit of 30, row: rnnsearch-30, than: rnnencdec-30}
  - {text: Attention helps under the limit of 50, row: rnnsearch-50, than: rnnencdec-50}
  - {text: Attention matters more than longer training sentences, row: rnnsearch-30, than: rnnencdec-50}
  - {text: Attention holds up on long sentences, row: rnnsearch-50, than: rnnencdec-50, measure: bleu_kept_on_long}
