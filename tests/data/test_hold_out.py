import pytest

from nmt_lightning.data.corpus import CorpusSettings, prepare_corpus
from nmt_lightning.data.tokenizers import UNK
from nmt_lightning.errors import UserError
from nmt_lightning.files import read_lines, write_lines

PAIR_COUNT = 400


@pytest.fixture
def prepare_files(tmp_path):
    """Pair n is `en<n>` and `de<n>`, and every pair occurs twice."""
    for language in ("en", "de"):
        write_lines(tmp_path / f"train.{language}", [f"{language}{n}" for n in range(PAIR_COUNT)] * 2)
    defaults = {"source": str(tmp_path), "tokenizer": "word", "val_size": 0, "test_size": 0}
    return lambda **options: prepare_corpus(CorpusSettings(**defaults | options))


def get_pair_numbers(lines):
    return sorted(int(line[2:]) for line in lines)


def decode_training_targets(corpus):
    tokenizer, targets = corpus.target_tokenizer, corpus.splits["train"].target
    return [tokenizer.join(tokenizer.get_tokens(targets[row])) for row in range(len(targets))]


def test_held_out_pairs_are_excluded_from_training_the_vocabulary_and_the_sample(prepare_files):
    corpus = prepare_files(hold_out=0.25)
    held_out, training = list(read_lines(corpus.monolingual)), decode_training_targets(corpus)
    assert {line[:2] for line in held_out} == {"de"}
    assert 0.2 < len(held_out) / (2 * PAIR_COUNT) < 0.3
    assert get_pair_numbers(held_out + training) == sorted([*range(PAIR_COUNT)] * 2)
    assert corpus.target_tokenizer.encode(held_out) == [[UNK]] * len(held_out)
    assert corpus.get_training_sample()[1] == training
    assert f"held out {len(held_out)} as monolingual text" in corpus.report[0]


def test_the_same_pairs_are_held_out_in_both_directions_and_by_any_tokenizer(prepare_files):
    forward, backward = (
        prepare_files(hold_out=0.5),
        prepare_files(hold_out=0.5, pair="de-en", tokenizer="bpe", vocab_size=50),
    )
    assert get_pair_numbers(read_lines(forward.monolingual)) == get_pair_numbers(read_lines(backward.monolingual))
    assert get_pair_numbers(decode_training_targets(forward)) == get_pair_numbers(decode_training_targets(backward))


def test_each_fraction_has_its_own_key_and_the_key_for_zero_is_stable(prepare_files):
    assert prepare_files(hold_out=0.5).key != prepare_files(hold_out=0.25).key
    assert (prepare_files().key, prepare_files().monolingual) == ("647156cd3640e0b8ab22", None)


@pytest.mark.parametrize("fraction", [-0.1, 1, float("nan"), 0.9999999])
def test_an_invalid_fraction_is_rejected(prepare_files, fraction):
    with pytest.raises(UserError, match=r"--data\.hold_out"):
        prepare_files(hold_out=fraction)
