import pytest

from nmt_lightning.errors import UserError
from nmt_lightning.languages import (
    get_bleu_tokenizer,
    get_language_code,
    get_length_unit,
    is_unsegmented,
    parse_pair,
    split_words,
)


@pytest.mark.parametrize(
    "tags",
    [
        ("en", "de"),
        ("en", "zh-CN"),
        ("zh-CN", "en"),
        ("EN", "ZH-cn"),
        ("pt_BR", "en"),
        ("pt-BR", "de"),
        ("en", "pt-BR"),
        ("en-US", "zh-Hant-TW"),
        ("eng_Latn", "zho_Hans"),
        ("source", "summary"),
        ("src", "tgt"),
    ],
)
def test_a_pair_splits_into_its_tags_as_written(tags):
    assert parse_pair("-".join(tags)) == tags


@pytest.mark.parametrize("pair", ["", "en", "en-", "en de", "en-../de", "en-de-fr", "en-pt-br", "my-source-target"])
def test_an_invalid_or_ambiguous_pair_is_an_error(pair):
    with pytest.raises(UserError, match="language pair"):
        parse_pair(pair)


@pytest.mark.parametrize(
    ("code", "tags"),
    [
        ("en", ["en", "EN", "eng", "english", "English", "en_US", "eng_Latn"]),
        ("de", ["deu", "ger", "german", "de-CH"]),
        ("zh", ["cmn", "zh-TW", "zho_Hans", "cmn_Hant", "chinese", "cn"]),
        ("ja", ["jpn", "jp"]),
        (None, ["summary", "source", "xx", "und", "", "a b"]),
    ],
)
def test_language_code(code, tags):
    assert list(map(get_language_code, tags)) == [code] * len(tags)


def test_bleu_tokenizer_follows_the_language_and_must_be_installed(monkeypatch):
    monkeypatch.setattr("nmt_lightning.languages.find_spec", lambda module: True)
    tags = ["zh-CN", "JPN", "ko_KR", "de", "summary"]
    assert list(map(get_bleu_tokenizer, tags)) == ["zh", "ja-mecab", "ko-mecab", "13a", "13a"]
    monkeypatch.setattr("nmt_lightning.languages.find_spec", lambda module: None)
    with pytest.raises(UserError, match=r"pip install 'sacrebleu\[ja\]'"):
        get_bleu_tokenizer("ja")


@pytest.mark.parametrize(
    ("text", "language", "expected"),
    [
        ("A dog,\u00a0runs. 你好", "en", "A dog, runs. 你好"),
        ("你好", None, "你好"),
        ("Tom有12只狗。 New York", "zh-CN", "Tom 有 12 只 狗 。 New York"),
        ("コーヒーか\u3099好き", "ja", "コ ー ヒ ー か\u3099 好 き"),
        ("เพื่อน", "th", "เ พื่ อ น"),
        ("안녕 세상", "ko", "안녕 세상"),
    ],
)
def test_split_words(text, language, expected):
    assert split_words(text, language) == expected.split(" ")


def test_length_unit():
    assert list(map(get_length_unit, ["zho_Hans", "km", "de", None])) == ["characters"] * 2 + ["words"] * 2


def test_unsegmented_text_is_distinguished_from_segmented_and_spaced_text():
    texts = ["我们喜欢这只小狗。", "我们 喜欢 这 只 小狗 。", "Мы любим эту собаку.", "우리는 개를 좋아한다.", ""]
    assert [is_unsegmented([text]) for text in texts] == [True, False, False, False, False]
