title: "Sennrich et al. (2016): Edinburgh's WMT16 recipe, step by step"
columns: [bleu, chrf, length_ratio]
paper_setting: WMT16 English-German with back-translated monolingual text, BLEU on newstest2016
notes:
  - >-
    Each row adds to the one above it. Every model is RNNsearch and trains for the same number of updates; with
    back-translation, half of its pairs are synthetic. The word model replaces unknown words from a dictionary.
  - What is back-translated is the target side of the held-out pairs, unless --monolingual names a file.
  - >-
    The ensemble is the last checkpoints of the back-translation row. Reranking widens its beam to 50 and adds the
    scores of the last checkpoints of a right-to-left model, so that row's gain includes the wider beam's.
  - Of the paper's figures only the final system's is shown, since the others have not been checked against it.
notes_at:
  demo:
    - >-
      The demo's models are still improving fast when they stop, so the ensemble's earlier members are much weaker
      than its last.

scales:
  demo: &modern
    config: [scales/demo.yaml, rnnsearch.yaml]
    data.tokenizer: bpe
    data.joint: true
    data.vocab_size: 1200
    data.hold_out: 0.5
    trainer.max_epochs: -1
    trainer.max_steps: 450
    trainer.val_check_interval: 50
    trainer.check_val_every_n_epoch: null
  small:
    <<: *modern
    config: [scales/small.yaml, rnnsearch.yaml]
    data.vocab_size: 8000
    trainer.max_steps: 1200
    trainer.val_check_interval: 100
  paper: {config: [paper/edinburgh.yaml], data.hold_out: 0.5}

rows:
  # Runs start in this order, so the longest chain comes first.
  reverse: {stage: true, swap_languages: true}
  synthetic-pairs: {backtranslate_with: reverse}
  words:
    options: {data.tokenizer: word, data.joint: false, model.search.unknown: dictionary}
    at:
      demo: {data.vocab_size: 600}
      paper: {data.vocab_size: 50000}
  bpe:
    label: + BPE
  back-translation:
    label: + back-translation
    synthetic_from: synthetic-pairs
    options: {snapshots: 4}
  right-to-left:
    stage: true
    synthetic_from: synthetic-pairs
    options: {snapshots: 4, model.right_to_left: true}
    at: {demo: {snapshots: 1}}  # four would take the demo past five minutes
  ensemble:
    label: + ensemble
    model_of: back-translation/snapshots
  reranking:
    label: + right-to-left reranking
    model_of: ensemble
    rerank_with: right-to-left/snapshots
    search: {beam: 50}
    paper: {bleu: 34.2}
  # Only with --only: four runs from different seeds, in place of one run's checkpoints.
  member-2: {stage: true, synthetic_from: synthetic-pairs, seed_offset: 1000}
  member-3: {stage: true, synthetic_from: synthetic-pairs, seed_offset: 2000}
  member-4: {stage: true, synthetic_from: synthetic-pairs, seed_offset: 3000}
  independent-ensemble:
    label: ensemble of 4 seeds, no reranking
    model_of: [back-translation, member-2, member-3, member-4]

claims:
  - {text: Subwords beat words with a dictionary, row: bpe, than: words}
  - {text: Back-translation helps, row: back-translation, than: bpe}
  - {text: An ensemble of checkpoints helps, row: ensemble, than: back-translation}
  - {text: Right-to-left reranking helps, row: reranking, than: ensemble}
  - {text: An ensemble of separate runs helps, row: independent-ensemble, than: back-translation}
