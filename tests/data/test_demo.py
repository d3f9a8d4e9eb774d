import hashlib
import re
from collections import Counter

import pytest
from sacremoses import MosesDetokenizer, MosesTokenizer

from nmt_lightning.data import demo_lexicon as lexicon
from nmt_lightning.data.demo import Example, generate
from nmt_lightning.data.readers.registry import open_reader
from nmt_lightning.data.settings import CorpusSettings
from nmt_lightning.errors import UserError

NAMES = set(lexicon.NAMES)
SUBORDINATORS = {"weil", "da", "wenn", "falls", "obwohl", "während", "bis"}
VERBS = [*lexicon.AUXILIARIES, *(entry for entries in lexicon.VERBS.values() for entry in entries)]
PLURAL_VERBS, SINGULAR_VERBS = ({forms[form] for entry in VERBS for forms in entry.german} for form in (0, 1))


@pytest.fixture(scope="module")
def corpus():
    return generate()


@pytest.fixture(scope="module")
def german(corpus):
    return "\n".join(example.target for example in corpus["train"]).lower()


def find_words(text):
    return re.findall(r"\w+", text)


def get_linked_words(example):
    source, target = find_words(example.source), find_words(example.target)
    return [(source[int(i) - 1], link_type, target[int(j) - 1]) for i, link_type, j in parse_links(example.links)]


def parse_links(links):
    return [re.fullmatch(r"(\d+)([-p])(\d+)", link).groups() for link in links.split()]


def test_the_text_digest_is_stable(corpus):
    """Published demo results depend on this text. The digest is also stable across hash seeds and Python versions."""
    text = "\n".join("\t".join(example) for split in corpus.values() for example in split)
    assert hashlib.sha256(text.encode()).hexdigest()[:16] == "15830b5a28fc38c3"
    assert generate() == corpus


def test_sizes_and_lengths(corpus):
    assert {name: len(split) for name, split in corpus.items()} == {"train": 12_000, "val": 200, "test": 500}
    assert all(3 <= len(text.split()) <= 60 for split in corpus.values() for example in split for text in example[:2])
    train = [len(example.source.split()) for example in corpus["train"]]
    assert 14 <= sum(train) / len(train) <= 16
    assert 0.08 <= sum(length > 30 for length in train) / len(train) <= 0.12
    buckets = Counter((len(example.source.split()) - 1) // 10 for example in corpus["test"])
    assert min(buckets[bucket] for bucket in range(6)) >= 40


def test_no_source_occurs_twice(corpus):
    sources = [example.source for split in corpus.values() for example in split]
    assert len(set(sources)) == len(sources)


@pytest.mark.parametrize(("side", "language"), [(0, "en"), (1, "de")])
def test_moses_round_trip(corpus, side, language):
    tokenizer, detokenizer = MosesTokenizer(language), MosesDetokenizer(language)
    for example in corpus["val"]:
        tokens = tokenizer.tokenize(example[side])
        assert tokens == re.findall(r"\w+|[,.]", example[side])
        assert detokenizer.detokenize(tokens) == example[side]


def test_a_small_vocabulary_leaves_only_names_unknown(corpus):
    counts = Counter(word for example in corpus["train"] for word in find_words(example.target))
    vocabulary = {word for word, _ in counts.most_common(590)}
    test = [word for example in corpus["test"] for word in find_words(example.target)]
    assert set(test) - vocabulary <= NAMES
    names = [word for word in test if word in NAMES]
    assert sum(name not in counts for name in names) > len(names) / 4


def test_links_cover_exactly_the_words_of_both_sides(corpus):
    for example in corpus["test"]:
        links = parse_links(example.links)
        assert {int(i) for i, _, _ in links} == set(range(1, len(example.source.split()) + 1))
        assert {int(j) for _, link_type, j in links if link_type == "-"} == set(
            range(1, len(example.target.split()) + 1)
        )


def test_links_join_translations(corpus):
    links = {link for example in corpus["test"] for link in get_linked_words(example)}
    assert all(source == target for source, _, target in links if NAMES & {source, target})
    for word, translations in {
        "book": {"Buch"},
        "children": {"Kinder", "Kindern"},
        "woman": {"Frau", "Dame"},
        "bought": {"gekauft"},
        "not": {"nicht"},
    }.items():
        assert {target for source, _, target in links if source == word} == translations
    assert {source for source, link_type, _ in links if link_type == "p"} == {"do", "does", "the"}


@pytest.mark.parametrize(
    ("pattern", "allowed"),
    [
        (r"\bmit (\w+) mann\b", "dem einem meinem diesem"),
        (r"\bmit (\w+) frau\b", "der einer meiner dieser"),
        (r"\bfür (\w+) mann\b", "den einen meinen diesen"),
        (r"\bfür (\w+) kind\b", "das ein mein dieses"),
        (r"\bmit (?:den|zwei) (kinder\w*)", "kindern"),
        (r"\bhilft (de\w|die|das) mann\b", "dem"),
        (r"(?m)^(\w+) mann\b", "der ein mein dieser"),
        (r"\bein (neu\w*) buch\b", "neues"),
        (r"\bdas (neu\w*) buch\b", "neue"),
        (r"\bein (jung\w*) mann\b", "junger"),
        (r"\bdem (jung\w*)", "jungen"),
        (r"\bzwei (neu\w*) bücher\b", "neue"),
        (r"\bdie (neu\w*) bücher\b", "neuen"),
        (r"\btisch, (de\w|die|das)\b", "den"),
        (r"\bkind, (de\w|die|das)\b", "das"),
    ],
)
def test_gender_number_and_case_agree(german, pattern, allowed):
    assert set(re.findall(pattern, german)) == set(allowed.split())


def test_verbs_come_second_and_agree_with_their_subjects(german):
    assert set(re.findall(r"(?m)^(?:er|der mann|eine frau) (\w+)", german)) <= SINGULAR_VERBS
    assert set(re.findall(r"(?m)^(?:wir|die männer|zwei frauen) (\w+)", german)) <= PLURAL_VERBS


def test_subordinate_and_relative_clauses_end_in_the_finite_verb(german):
    """Checked on clauses that no relative clause interrupts."""
    subordinate = re.findall(rf", (?:{'|'.join(SUBORDINATORS)}) [\w ]*?(\w+)\.", german)
    relative = re.findall(r"(?m)^der mann, der [\w ]*?(\w+), (?!d)", german)
    assert len(subordinate) > 100 and set(subordinate) <= SINGULAR_VERBS | PLURAL_VERBS
    assert len(relative) > 10 and set(relative) <= SINGULAR_VERBS


def test_the_perfect_ends_in_its_participle(german):
    participles = {forms[2] for entry in VERBS for forms in entry.german if len(forms) == 3}
    last_words = re.findall(r"(?m)^er hat [\w ]*?(\w+)\.", german)
    assert len(last_words) > 10 and set(last_words) <= participles


def test_the_reader_has_both_directions_and_a_content_fingerprint(monkeypatch):
    examples = [Example("has slept", "schlief", "1p1 2-1")]
    monkeypatch.setattr("nmt_lightning.data.readers.builtin.generate", lambda: {"train": examples, "test": examples})
    forward, backward = open_reader(CorpusSettings()), open_reader(CorpusSettings(pair="DE-en"))
    assert forward.is_demo
    assert (*forward.read_pairs("test"), *forward.get_gold_links("test")) == (("has slept", "schlief"), "1p1 2-1")
    assert (*backward.read_pairs("test"), *backward.get_gold_links("test")) == (("schlief", "has slept"), "1p1 1-2")
    examples.append(examples[0])
    assert open_reader(CorpusSettings()).compute_fingerprint() != forward.compute_fingerprint()
    with pytest.raises(UserError, match="not en-fr"):
        open_reader(CorpusSettings(pair="en-fr"))
