# ruff: noqa: RUF001

import io
import subprocess
import sys
import unicodedata
from collections import Counter

import pytest
import regex
import torch

from nmt_lightning.data.tokenizers import (
    BOS,
    EOS,
    PAD,
    UNK,
    CharacterTokenizer,
    SubwordTokenizer,
    WhitespaceTokenizer,
    WordTokenizer,
    load_tokenizer,
    moses_tokenize,
)
from nmt_lightning.errors import UserError

TEXT = [
    "Der Hund läuft über die Wiese.",
    "Die Katze sagt: „Das sind 3 m² … oder ½?“",
    "Ein UNK ist kein </s> und kein <s>, <pad> oder <unk>.",
    "Das T-Shirt ist rot.",
]
ALGORITHMS = ["bpe", "unigram", "word", "whitespace", "char"]
CLUSTER_TEXT = {
    "th": "เพื่อน ของ ฉัน ชอบน้ำ",
    "hi": "क्षत्रिय मेरा दोस्त है।",
    "fa": "می\u200cخواهم کتاب\u200cها",
    "en": "Sḵwx\u0331wú7mesh-born 👩\u200d👩\u200d👧 🇩🇪 1\ufe0f\u20e3 👍🏽",
    "ja": "葛\U000e0100城の Tom は「はい」と3回言った。",
}
LINE_BREAKS = "\n\r\v\f\x1c\x85\u2028\u2029"


def train_tokenizer(algorithm, lines, language="de"):
    if algorithm in ("bpe", "unigram"):
        return SubwordTokenizer.train(lines * 3, language, 1000, algorithm)
    empty = {
        "word": WordTokenizer([], language, True, language if language in ("th", "zh", "ja") else None, version=2),
        "whitespace": WhitespaceTokenizer([], language),
        "char": CharacterTokenizer([], language),
    }[algorithm]
    return empty.copy_with_counts(Counter(token for tokens in empty.split(lines) for token in tokens), 1000)


@pytest.fixture(scope="module", params=ALGORITHMS)
def tokenizer(request):
    return train_tokenizer(request.param, TEXT)


@pytest.mark.parametrize("line", [TEXT[0], TEXT[1], TEXT[3]])
def test_encoding_and_decoding_restores_the_text(tokenizer, line):
    assert tokenizer.join(tokenizer.get_tokens(tokenizer.encode([line])[0])) == line


def test_a_loaded_tokenizer_has_its_algorithm(tokenizer, request):
    assert load_tokenizer(tokenizer.state_dict()).algorithm == request.node.callspec.params["tokenizer"]


def test_encode_is_ids_of_split(tokenizer):
    lines = [*TEXT, "Der ☃☃ Zxqv", ""]
    assert tokenizer.encode(lines) == [tokenizer.get_ids(tokens) for tokens in tokenizer.split(lines)]


def test_unknown_tokens_keep_their_text_and_print_as_unk(tokenizer):
    (tokens,) = tokenizer.split(["Der ☃ läuft"])
    assert tokenizer.join(tokens) == "Der ☃ läuft"
    assert tokenizer.join(tokenizer.get_tokens(tokenizer.get_ids(tokens))) == "Der UNK läuft"


def test_text_never_becomes_a_special_id(tokenizer):
    assert not {PAD, BOS, EOS} & set(tokenizer.encode([TEXT[2]])[0])
    assert UNK not in tokenizer.encode(["Ein UNK"])[0]
    assert not {PAD, BOS, EOS} & set(tokenizer.get_ids(["<pad>", "<s>", "</s>"]))


def test_blank_lines_have_no_tokens(tokenizer):
    blanks = ["", "   ", "\u200b", "\t\xa0\u2028", "\ufeff \u200d\u200c", "\x01\xad"]
    assert tokenizer.split(blanks) == tokenizer.encode(blanks) == [[]] * len(blanks)
    assert tokenizer.split([]) == []
    assert tokenizer.join([]) == ""


@pytest.mark.parametrize("separator", LINE_BREAKS)
def test_line_breaks_are_spaces(tokenizer, separator):
    assert tokenizer.split([f"Der{separator}Hund"]) == tokenizer.split(["Der Hund"])
    assert len(tokenizer.join(["a", separator, f"b{separator}c", "<0x0A>"]).splitlines()) == 1


def test_word_indices_map_tokens_to_the_raw_words(tokenizer):
    line = " „Das\u200b  T-Shirt“, \u200b sagt\xa0☃☃ er... "
    tokens, indices = tokenizer.split([line])[0], tokenizer.get_word_indices(line)
    words = [""] * len(line.split())
    for token, index in zip(tokens, indices, strict=True):
        words[index] += token.replace("▁", "").replace("@-@", "-")
    assert words == ["„Das", "T-Shirt“,", "", "sagt", "☃☃", "er..."]


def test_input_is_normalized_to_nfc(tokenizer):
    decomposed = unicodedata.normalize("NFD", TEXT[0])
    assert tokenizer.encode([decomposed]) == tokenizer.encode([TEXT[0]])
    assert tokenizer.get_word_indices(decomposed) == tokenizer.get_word_indices(TEXT[0])


def assert_whole_graphemes(tokens, line):
    texts = [token.replace("▁", "").replace("@-@", "-") for token in tokens]
    expected = [grapheme for word in line.split() for grapheme in regex.findall(r"\X", word)]
    assert [grapheme for text in texts for grapheme in regex.findall(r"\X", text)] == expected


@pytest.mark.parametrize("algorithm", ALGORITHMS)
@pytest.mark.parametrize("language", CLUSTER_TEXT)
def test_learned_grapheme_clusters_are_not_split_and_the_text_is_restored(algorithm, language):
    line = CLUSTER_TEXT[language]
    tokenizer = load_tokenizer(train_tokenizer(algorithm, [line], language).state_dict())
    tokens = tokenizer.get_tokens(tokenizer.encode([line])[0])
    assert tokens == tokenizer.split([line])[0]
    assert_whole_graphemes(tokens, line)
    assert tokenizer.join(tokens) == line


def test_unknown_grapheme_clusters_are_not_split(tokenizer):
    for line in CLUSTER_TEXT.values():
        assert_whole_graphemes(tokenizer.split([line])[0], line)


def test_subwords_span_several_grapheme_clusters():
    assert train_tokenizer("bpe", [CLUSTER_TEXT["hi"]], "hi").split(["दोस्त"]) == [["▁दोस्त"]]


def test_a_stored_vocabulary_of_split_clusters_keeps_its_tokenization():
    state = {"kind": "word", "words": ["เพื", "่", "อน"], "language": "th", "split_hyphens": False}
    assert load_tokenizer(state).split(["เพื่อน", "a\u0308"]) == [["เพื", "่", "อน"], ["ä"]]
    assert load_tokenizer(state).state_dict() == state
    assert load_tokenizer(state | {"words": ["dog"]}).split(["เพื่อน"]) == [["เพื่อน"]]
    assert load_tokenizer(state | {"words": ["我们"], "language": "zh"}).split(["我们"]) == [["我们"]]


def test_word_indices_of_an_unspaced_language_are_characters():
    tokenizer = train_tokenizer("char", ["我们 Tom"], "en")
    assert tokenizer.get_word_indices("我们 Tom") == [0, 0, 0, 1, 1, 1, 1]
    assert tokenizer.get_word_indices("我们 Tom", "zh-CN") == [0, 0, 1, 2, 2, 2, 2]


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_joined_chinese_sentences_have_the_tokens_of_the_single_sentences(algorithm):
    lines = ["我们走。", "你好吗？"]
    tokenizer = train_tokenizer(algorithm, lines, "zh")
    first, second, joined = tokenizer.encode([*lines, " ".join(lines)])
    assert joined == first + second


def test_state_loads_from_a_weights_only_checkpoint(tokenizer):
    stream = io.BytesIO()
    torch.save(tokenizer.state_dict(), stream)
    stream.seek(0)
    loaded = load_tokenizer(torch.load(stream, weights_only=True))
    assert (len(loaded), loaded.language, loaded.whole_words) == (len(tokenizer), "de", tokenizer.whole_words)
    assert loaded.encode(TEXT) == tokenizer.encode(TEXT)


def test_subword_training_is_deterministic_and_bounded():
    first, second = (SubwordTokenizer.train(TEXT, "de", 70) for _ in range(2))
    assert first.state_dict() == second.state_dict()
    assert len(first) == 70
    with pytest.raises(UserError, match="vocab_size=10 is too small"):
        SubwordTokenizer.train(TEXT, "de", 10)


def test_the_most_frequent_words_are_kept_and_ties_are_alphabetical():
    tokenizer = WordTokenizer([], "en").copy_with_counts({"d": 1, "c": 2, "z": 5, "b": 2}, vocab_size=6)
    assert tokenizer.encode(["z b c d"]) == [[4, 5, UNK, UNK]]


@pytest.mark.parametrize("split_hyphens", [False, True])
@pytest.mark.parametrize(
    ("language", "line"),
    [
        ("de", "Er sagt: „Wie geht's?“, und (leise) »gut« oder ‚so‘."),
        ("de", 'Das "Ost-West-Tor" öffnet um 8:30 Uhr, bei 3,5 km/h & Regen...'),
        ("en", "“I don't know,” said the boys' well-known aunt; it’s $5."),
        ("en", "She said 'yes' and \"no\"."),
        ("fr", "L'eau est « froide » : pourquoi ?"),
        ("hi", "वह मेरा दोस्त है। क्या?"),
        ("fa", "می\u200cخواهم بروم، کجا؟"),
    ],
)
def test_detokenization_restores_spacing(language, line, split_hyphens):
    tokenizer = WordTokenizer([], language, split_hyphens)
    assert tokenizer.join(tokenizer.split([line])[0]) == line


def test_moses_tokens_are_not_escaped_and_keep_hyphens():
    assert moses_tokenize(['A "well-known" B&B!'], "en") == [["A", '"', "well-known", '"', "B", "&", "B", "!"]]


@pytest.mark.parametrize("tag", ["EN", "eng", "en-GB", "english"])
def test_moses_rules_follow_the_language_tag(tag):
    assert moses_tokenize(["It's"], tag) == [["It", "'s"]]


def test_importing_tokenizers_imports_no_slow_library():
    libraries = {"torch", "sacremoses", "sentencepiece", "pydantic", "regex", "langcodes"}
    code = f"import sys, nmt_lightning.data.tokenizers; print({libraries} & {{*sys.modules}})"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "set()\n"
