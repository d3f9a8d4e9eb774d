import pytest

from nmt_lightning.data import splitting
from nmt_lightning.data.corpus import CorpusSettings, prepare_corpus
from nmt_lightning.errors import UserError

PAIRS = [(f"en{row}", f"de{row}") for row in range(200)]


def prepare_pairs(source, **options):
    return prepare_corpus(CorpusSettings(source=source, tokenizer="whitespace", **options))


def get_splits(source, **options):
    corpus = prepare_pairs(source, **options)
    splits = {name: list(zip(*corpus.get_text(name), strict=True)) for name in corpus.splits if name != "train"}
    return {name: sorted(pairs) for name, pairs in {"train": corpus.read_training_pairs(), **splits}.items()}


@pytest.mark.parametrize(
    ("pair_count", "options", "expected"),
    [
        (200, {}, {"train": 184, "val": 8, "test": 8}),
        (100, {}, {"train": 90, "val": 5, "test": 5}),
        (19, {}, {"train": 19}),
        (100, {"val_size": 30, "test_size": 0}, {"train": 70, "val": 30}),
    ],
)
def test_split_sizes(monkeypatch, tmp_path, pair_count, options, expected):
    monkeypatch.setattr(splitting, "MAX_DEFAULT_SIZE", 8)
    splits = get_splits(PAIRS[:pair_count], cache_dir=tmp_path, **options)
    assert {name: len(pairs) for name, pairs in splits.items()} == expected


def test_splitting_is_logged_and_part_of_the_key(caplog, tmp_path):
    with caplog.at_level("INFO", "nmt_lightning"):
        keys = {prepare_pairs(PAIRS, val_size=size, cache_dir=tmp_path).key for size in (None, 0, 5)}
    assert len(keys) == 3
    assert "has no test or val split: split off 10 test and 10 val pairs by a hash of the pair" in caplog.text


def test_splits_depend_on_neither_order_nor_direction():
    pairs = [*PAIRS, *((source, "other") for source, _ in PAIRS[:80])]
    expected = get_splits(pairs)
    assert get_splits(pairs[::-1]) == expected
    reverse = get_splits(pairs, pair="de-en", swap_columns=True)
    assert {name: sorted(pair[::-1] for pair in split) for name, split in reverse.items()} == expected
    assert get_splits(pairs, val_size=3)["test"] == expected["test"]


def test_no_source_is_shared_and_no_pair_is_lost_when_every_source_repeats():
    pairs = [(f"{prefix}{row}", f"{prefix} {row % 3}") for row in range(100) for prefix in ("ä b", "Ä  b", "a\u0308 b")]
    splits = get_splits(pairs, val_size=15, test_size=20)
    assert {name: len(split) for name, split in splits.items()} == {"train": 267, "val": 15, "test": 18}
    assert sorted(pair for split in splits.values() for pair in split) == sorted(pairs)
    assert sum(len({source.split()[1] for source, _ in split}) for split in splits.values()) == 100


def test_an_existing_split_is_kept_and_shares_no_source_with_a_new_one():
    splits = get_splits({"train": PAIRS, "validation": PAIRS[:190]}, val_size=5)
    assert (splits["val"], splits["test"]) == (sorted(PAIRS[:190]), PAIRS[190:])


def test_pairs_with_an_empty_side_are_not_split_off():
    assert get_splits([*((source, "") for source, _ in PAIRS[3:]), *PAIRS[:3]], val_size=2)["val"][0][1]


@pytest.mark.parametrize(
    ("pairs", "message"),
    [(PAIRS[:5], "would leave none of the 5 usable pairs"), (PAIRS[:2] * 9, "has more than 5 pairs")],
)
def test_an_impossible_size_is_rejected(pairs, message):
    with pytest.raises(UserError, match=f"--data.val_size=5.*{message}"):
        prepare_pairs(pairs, val_size=5)
