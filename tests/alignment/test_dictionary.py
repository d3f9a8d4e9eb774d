import re

import pytest

from nmt_lightning.alignment.dictionary import build_dictionary
from nmt_lightning.data.demo import generate
from nmt_lightning.data.demo_lexicon import NAMES


def build_from_pairs(*pairs):
    return build_dictionary(*([pair.split("=")[side].split() for pair in pairs] for side in (0, 1)))


@pytest.fixture(scope="module")
def dictionary():
    train = generate()["train"][:4000]
    return build_dictionary(*([re.findall(r"\w+|[,.]", example[side]) for example in train] for side in (0, 1)))


def test_words_get_their_most_probable_translation_with_case_kept(dictionary):
    expected = {"book": "Buch", "woman": "Frau", "bought": "gekauft", "because": "weil", "Because": "Weil"}
    assert {word: dictionary[word] for word in expected} == expected


def test_names_and_other_unchanged_words_have_no_entry(dictionary):
    assert not dictionary.keys() & {*NAMES, "in", "."}
    assert all(word != translation for word, translation in dictionary.items())


def test_rare_names_that_swap_positions_are_not_translated_as_each_other():
    assert build_from_pairs("sees = sieht", "Ana sees Bo = Bo sieht Ana") == {"sees": "sieht"}


def test_a_word_that_is_mostly_translated_keeps_its_entry():
    assert build_from_pairs("red = rot", "red = rot", "red = red", "blue = blau") == {"red": "rot", "blue": "blau"}


def test_a_link_in_one_direction_only_makes_no_entry():
    pairs = ["dog = Hund", "cat = Katze", "the dog = der Hund", "the cat = die Katze"] * 5
    entries = build_from_pairs(*pairs, "quite dog = Hund")
    assert entries["dog"] == "Hund"
    assert "quite" not in entries


def test_equal_counts_select_the_first_linked_word():
    pairs = ["big = gross", "big = riesig", "small = klein", "red = rot"]
    assert [build_from_pairs(*order)["big"] for order in (pairs, pairs[::-1])] == ["gross", "riesig"]


def test_sentences_can_come_from_generators():
    assert build_dictionary(iter([["red"], ["blue"]]), iter([["rot"], ["blau"]])) == {"red": "rot", "blue": "blau"}


def test_no_text_gives_no_entries():
    assert build_from_pairs() == build_from_pairs("a =", "= b") == {}
