import unicodedata

import pytest
import sacrebleu
import yaml

from nmt_lightning.errors import UserError
from nmt_lightning.metrics.by_length import by_length
from nmt_lightning.metrics.summary import summarise


def test_summary_is_plain_data_that_agrees_with_its_parts(corpus):
    references, hypotheses, sources = corpus(50, 0.3, 0.9)
    links = [set()] * 50
    summary = summarise(hypotheses, [references], sources, links, size=20)
    assert yaml.safe_load(yaml.safe_dump(summary)) == summary  # rejects NumPy scalars, unlike json
    assert summary["by_length"] == by_length(sources, hypotheses, [references], links, size=20)
    assert (summary["sentences"], summary["uncovered"], summary["bucketed_by"]) == (50, 100, "source")
    for score in ("bleu", "chrf"):
        assert summary[f"{score}_low"] < summary[score] < summary[f"{score}_high"]


def test_without_sources_the_reference_gives_the_length():
    summary = summarise(["a"], [["a " * 12]])
    assert summary["bucketed_by"] == "reference"
    assert [bucket["label"] for bucket in summary["by_length"] if bucket["sentences"]] == ["10-19"]
    assert "uncovered" not in summary


def test_invalid_input_is_an_error():
    with pytest.raises(UserError, match="no sentences"):
        summarise([], [[]])
    with pytest.raises(UserError, match="needs the sources"):
        summarise(["a"], [["a"]], links=[set()])


def test_chinese_is_scored_and_measured_in_characters():
    sources, references = ["我有一只狗", "狗" * 102], ["我们有一只小狗。", "他们喜欢这只猫。"]
    hypotheses, links = ["我们有一只一只狗。", references[1]], [{(0, 0), (4, 1)}, {(index, 0) for index in range(102)}]
    summary = summarise(hypotheses, [references], sources, links, pair="zh-zho_Hant")
    assert summary["bleu"] == pytest.approx(sacrebleu.BLEU(trg_lang="zh").corpus_score(hypotheses, [references]).score)
    assert "tok:zh" in summary["signature"] and summary["length_unit"] == "characters"
    assert [bucket["label"] for bucket in summary["by_length"] if bucket["sentences"]] == ["0-9", "60+"]
    assert (summary["by_length"][0]["uncovered"], summary["by_length"][0]["repetition"]) == (60, 12.5)


@pytest.mark.parametrize(
    ("language", "module", "text"),
    [("ja", "MeCab", "私は小さい犬が好きです。"), ("ko", "mecab_ko", "나는 개를 좋아합니다.")],
)
def test_japanese_and_korean_use_mecab(language, module, text):
    pytest.importorskip(module)
    summary = summarise([text], [[text]], pair=f"en-{language}")
    assert summary["bleu"] == pytest.approx(100) and f"tok:{language}-mecab" in summary["signature"]


def test_unicode_normalization_does_not_affect_scores(corpus):
    references, hypotheses = corpus(20, 0.1)
    decomposed_references, decomposed_hypotheses = (
        [unicodedata.normalize("NFD", line) for line in text] for text in (references, hypotheses)
    )
    expected = summarise(hypotheses, [references], metrics=["exact_match"])
    assert summarise(decomposed_hypotheses, [references], metrics=["exact_match"]) == expected
    assert summarise(hypotheses, [decomposed_references], metrics=["exact_match"]) == expected
