title: "Luong et al. (2015), Table 4: attention types"
columns: [ppl, bleu_before_unk, bleu]
paper_setting: WMT14 English-German (4.5M pairs), tokenised BLEU on the 2,737-line newstest2014
paper_test: wmt14
notes:
  - The paper gives no BLEU for local-m (dot), whose two runs did not learn well.

scales:
  demo: {config: [scales/demo.yaml, luong.yaml], model.window_radius: 5, model.search.unknown: dictionary}
  small: {config: [scales/small.yaml, luong.yaml], model.window_radius: 5, model.search.unknown: dictionary}
  paper: {config: [paper/luong.yaml]}

rows:
  global-location:
    options: {model.attention: location, model.window: global}
    paper: {ppl: 6.4, bleu_before_unk: 18.1, bleu: 19.3}
  global-dot:
    options: {model.attention: dot, model.window: global}
    paper: {ppl: 6.1, bleu_before_unk: 18.6, bleu: 20.5}
  global-general:
    options: {model.attention: general, model.window: global}
    paper: {ppl: 6.1, bleu_before_unk: 17.3, bleu: 19.1}
  local-m-dot:
    options: {model.attention: dot, model.window: local-m}
    paper: {ppl: ">7.0"}
  local-m-general:
    options: {model.attention: general, model.window: local-m}
    paper: {ppl: 6.2, bleu_before_unk: 18.6, bleu: 20.4}
  local-p-dot:
    options: {model.attention: dot, model.window: local-p}
    paper: {ppl: 6.6, bleu_before_unk: 18.0, bleu: 19.6}
  local-p-general:
    options: {model.attention: general, model.window: local-p}
    paper: {ppl: 5.9, bleu_before_unk: 19.0, bleu: 20.9}
  # Only with --only. The paper's concat had a fixed source half, did not work well, and has only perplexities.
  global-concat:
    options: {model.attention: concat, model.window: global}
    paper: {ppl: 6.7}
  local-m-concat:
    options: {model.attention: concat, model.window: local-m}
    paper: {ppl: 7.1}
  local-p-concat:
    options: {model.attention: concat, model.window: local-p}
    paper: {ppl: 7.1}

claims:
  - {text: Attending by content beats attending by location, row: global-dot, than: global-location}
  - {text: Dot is the better score for global attention, row: global-dot, than: global-general}
  - {text: General is the better score for local attention, row: local-p-general, than: local-p-dot}
  - {text: A predicted window beats a monotonic one, row: local-p-general, than: local-m-general}
  - {text: Local-p beats the best global attention, row: local-p-general, than: global-dot}
  - {text: Unknown-word replacement helps, row: local-p-general, than: local-p-general/before-unk}
  - {text: Concat does worse than general, row: global-general, than: global-concat}
