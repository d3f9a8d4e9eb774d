import pytest

from nmt_lightning.data.aligned import get_aligner_links, get_replacement_dictionary
from nmt_lightning.data.corpus import CorpusSettings, prepare_corpus
from nmt_lightning.errors import UserError

FILES = {
    "train.en": "a dog runs\na cat sleeps\n",
    "train.de": "ein Hund läuft\neine Katze schläft\n",
    "test.en": "a dog\n\ncat sleeps\n",
    "test.de": "Hund\nein\neine Katze schläft\n",
    "test.gold": "2-1 1p1\n\n1-2 2?3\n",
}


@pytest.fixture
def prepare_joined_corpus(tmp_path):
    def prepare_files(overrides=(), **options):
        for name, text in (FILES | dict(overrides)).items():
            (tmp_path / name).write_text(text, encoding="utf-8")
        defaults = {"source": str(tmp_path), "tokenizer": "word", "cache_dir": str(tmp_path / "cache")}
        return prepare_corpus(CorpusSettings(**defaults | options))

    return prepare_files


@pytest.mark.parametrize("tokenizer", ["bpe", "word"])
def test_evaluation_splits_contain_every_sentence_at_every_group_size(prepare_joined_corpus, tokenizer):
    corpus = prepare_joined_corpus(concatenate=3, tokenizer=tokenizer)
    sources, references = corpus.get_text("test")
    assert corpus.get_sentence_ranges("test") == [(0, 1), (1, 2), (2, 3), (0, 2), (2, 3), (0, 3)]
    assert sources == ["a dog", "", "cat sleeps", "a dog ", "cat sleeps", "a dog  cat sleeps"]
    assert references[3:] == ["Hund ein", "eine Katze schläft", "Hund ein eine Katze schläft"]
    split = corpus.splits["test"]
    assert [split.source[row] for row in range(len(split))] == corpus.source_tokenizer.encode(sources)
    assert [split.target[row] for row in range(len(split))] == corpus.target_tokenizer.encode(references)
    assert corpus.get_gold_links("test") == ["1p1 2-1", "", "1-2 2p3", "1p1 2-1", "1-2 2p3", "1p1 2-1 3-4 4p5"]


def test_group_sizes_share_the_training_files_but_not_the_key_or_test_links(prepare_joined_corpus, tmp_path):
    corpora = [prepare_joined_corpus(concatenate=max_size) for max_size in (2, 1, 3)]
    assert len({corpus.key for corpus in corpora}) == 3
    assert len({corpus.directory for corpus in corpora}) == 1
    assert [len(get_aligner_links(corpus)) for corpus in corpora] == [5, 3, 6]
    assert len(corpora[0].splits["train"]) == 2
    assert get_replacement_dictionary(corpora[0]) == get_replacement_dictionary(
        prepare_joined_corpus(cache_dir=str(tmp_path / "new"))
    )


def test_the_key_without_concatenation_is_stable(prepare_joined_corpus):
    corpus = prepare_joined_corpus()
    assert corpus.key == "2b5d4235c807fa756f65"  # stored runs resume only if it does not change
    assert corpus.get_sentence_ranges("test") is None


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"test.de": f"a\n{'a ' * 6000}\n{'a ' * 6000}\n"}, r"test\.de:1 \(sentences 1 to 3, joined .*12,001 tokens"),
        ({"test.gold": "3-1\n\n\n"}, r"test\.gold:1"),
    ],
)
def test_invalid_joined_lines_are_rejected_during_preparation(prepare_joined_corpus, overrides, message):
    with pytest.raises(UserError, match=message):
        prepare_joined_corpus(overrides, concatenate=3)


@pytest.mark.parametrize("max_size", [0, 21])
def test_concatenate_out_of_range_is_rejected(max_size):
    with pytest.raises(UserError, match=f"--data.concatenate={max_size}: must be"):
        CorpusSettings(concatenate=max_size)
