import json
import shutil

import pytest

from nmt_lightning.data.tokenizers import UNK
from nmt_lightning.training.datamodule import TranslationDataModule
from nmt_lightning.training.job import Job
from tests.training.scenarios import (
    SIGNAL_PLAN_VARIABLE,
    build_signal_plan,
    get_tiny_options,
    have_same_weights,
    run_nmt,
    write_corpus,
)

REAL_COUNT, SYNTHETIC_COUNT = 35, 50


@pytest.fixture(scope="module")
def real(tmp_path_factory):
    return write_corpus(tmp_path_factory.mktemp("text"))


@pytest.fixture
def synthetic(tmp_path):
    return write_corpus(tmp_path / "synthetic", train=SYNTHETIC_COUNT)


def write_pairs(directory, english, german):
    for language, text in (("en", english), ("de", german)):
        (directory / f"train.{language}").unlink()
        if text is not None:
            (directory / f"train.{language}").write_bytes(text)


@pytest.mark.parametrize("tokenizer", ["word", "bpe"])
def test_synthetic_pairs_use_the_corpus_vocabulary(real, synthetic, tokenizer):
    write_pairs(synthetic, b"\xef\xbb\xbfa z\r\n\r\nb\xe2\x80\xa8c", b"c b\nlost\na\n")
    (synthetic / "val.de").unlink()  # only the training files are read
    options = {"source": str(real), "tokenizer": tokenizer, "joint": False}
    data = TranslationDataModule(**options, synthetic=str(synthetic))
    pairs, corpus = data.synthetic_pairs, data.corpus
    assert corpus.key == TranslationDataModule(**options).corpus.key and not corpus.is_demo
    assert [pairs.source[row] for row in range(len(pairs))] == corpus.source_tokenizer.encode(["a z", "b c"])
    assert [pairs.target[row] for row in range(len(pairs))] == corpus.target_tokenizer.encode(["c b", "a"])
    assert UNK in pairs.source[0]


def test_dropped_pairs_are_reported_and_text_is_normalized(tmp_path, synthetic, caplog):
    write_pairs(synthetic, b"a\n\nb\n", "a\u0308\nb\nc\n".encode())
    source = write_corpus(tmp_path / "text", words="äbc")
    data = TranslationDataModule(source=source, tokenizer="word", synthetic=str(synthetic))
    with caplog.at_level("INFO", "nmt_lightning"):
        assert data.corpus.target_tokenizer.get_tokens(data.synthetic_pairs.target[0]) == ["ä"]
    assert "2 pairs; dropped 1 with an empty or null side" in caplog.text


def test_a_mixed_run_resumes_exactly_and_identifies_the_pairs_by_content(real, synthetic, tmp_path, monkeypatch):
    options = get_tiny_options(
        real, f"--data.synthetic={synthetic}", "--data.synthetic_ratio=0.8", "--trainer.max_epochs=2"
    )
    uninterrupted, stopped = tmp_path / "uninterrupted", tmp_path / "stopped"
    assert run_nmt("fit", *options, f"--out={uninterrupted}") == 0
    rows = [row for line in (uninterrupted / "batches0").read_text().splitlines() for row in json.loads(line)]
    assert (len(rows), set(rows)) == (2 * (REAL_COUNT + 28), set(range(REAL_COUNT + SYNTHETIC_COUNT)))

    with monkeypatch.context() as patch:
        patch.setenv(SIGNAL_PLAN_VARIABLE, build_signal_plan("training", 17))
        assert run_nmt("fit", *options, f"--out={stopped}") == 143
    moved = shutil.move(synthetic, tmp_path / "moved")
    resume_command = ["fit", *options, f"--out={stopped}", f"--data.synthetic={moved}"]
    assert run_nmt(*resume_command) == 0
    assert have_same_weights(stopped / "last.ckpt", uninterrupted / "last.ckpt")
    assert run_nmt("test", "--config", uninterrupted / "config.yaml", "--trust-code") == 0  # without its pairs
    write_pairs(moved, b"a\n", b"b\n")
    assert "holds a run made with other synthetic pairs" in run_nmt(*resume_command)


@pytest.mark.parametrize(
    ("english", "german", "cause"),
    [
        (None, None, "has no train.en and train.de"),
        (b"a\n", None, "has train.en but no train.de"),
        (b"a\n", b"a\nb\n", "train.en has 1 lines but"),
        (b"a\nb\n", b"a\n\xe4\n", "train.de:2: not UTF-8"),
        (b"\n", b"a\n", "no usable training pair"),
    ],
)
def test_an_invalid_directory_is_one_line_before_any_training(real, synthetic, tmp_path, english, german, cause):
    write_pairs(synthetic, english, german)
    assert cause in run_nmt(
        "fit", *get_tiny_options(real, f"--data.synthetic={synthetic}", f"--out={tmp_path / 'run'}")
    )
    assert not (tmp_path / "run").exists()


def test_a_job_can_be_created_before_its_synthetic_pairs_but_not_with_an_invalid_ratio(real, tmp_path):
    options = get_tiny_options(real, f"--data.synthetic={tmp_path / 'later'}")
    assert len(Job.from_arguments(options).datamodule.corpus.splits["train"]) == REAL_COUNT
    assert "synthetic_ratio=0.0: must be greater than 0" in run_nmt("fit", *options, "--data.synthetic_ratio=0")
