import json
import shutil

import pytest
import torch
from lightning.pytorch import Trainer

from nmt_lightning.errors import UserError
from nmt_lightning.files import write_lines
from nmt_lightning.inference.checkpoint import ENTRY, read_checkpoint
from nmt_lightning.networks.options import LuongOptions
from nmt_lightning.training import Recipe, RNNsearch
from nmt_lightning.training.fine_tuning import require_same_network
from nmt_lightning.training.job import Job
from tests.training.scenarios import (
    SIGNAL_PLAN_VARIABLE,
    build_signal_plan,
    get_tiny_options,
    have_same_weights,
    read_metric_rows,
    read_weights,
    run_nmt,
    write_corpus,
)


@pytest.fixture(scope="module")
def base(tmp_path_factory):
    """Unlike the defaults in architecture, direction, tokenizer and search."""
    directory = tmp_path_factory.mktemp("base")
    own = ["--model=RNNsearch", "--model.maxout_size=6", "--model.search.beam=2", "--data.pair=de-en"]
    options = get_tiny_options(write_corpus(directory / "text"), *own, "--data.joint=false", "--trainer.max_steps=7")
    assert run_nmt("fit", *options, f"--out={directory / 'run'}") == 0
    return directory / "run"


@pytest.fixture(scope="module")
def new(tmp_path_factory):
    """A vocabulary learnt from this would differ."""
    directory = write_corpus(tmp_path_factory.mktemp("new"))
    write_lines(directory / "train.de", ["c neu", "c c neu b", "neu c"] * 7)
    write_lines(directory / "train.en", ["c new", "c c new b", "new c"] * 7)
    return directory


def fine_tune(base, new, *options):
    trainer = [option for option in get_tiny_options(new) if option.startswith("--trainer")]
    return ["--init_from", str(base), f"--data.source={new}", "--data.batch_sentences=5", *trainer, *options]


def test_it_starts_from_the_checkpoint_with_a_fresh_schedule(base, new, tmp_path):
    own = ["--trainer.max_steps=2", "--model.dropout=0.4", "--model.recipe.learning_rate=0.01", f"--out={tmp_path}"]
    assert run_nmt("fit", *fine_tune(base, new, *own)) == 0
    before, after = (read_checkpoint(run)[ENTRY] for run in (base, tmp_path))
    assert after["options"] == {**before["options"], "dropout": 0.4}
    assert all(after[key] == before[key] for key in ("source_tokenizer", "target_tokenizer", "pair", "search"))
    assert after["dictionary"] == {"neu": "new", **before["dictionary"]}
    start, end = read_weights(base / "model.ckpt"), read_weights(tmp_path / "model.ckpt")
    assert 0 < max((end[name] - start[name]).abs().max() for name in start) < 0.001
    assert [(row["step"], row["train/learning_rate"]) for row in read_metric_rows(tmp_path)[:1]] == [("1", "0.0001")]


def test_it_resumes_and_can_be_scored_without_the_first_model(base, new, tmp_path, monkeypatch, capsys):
    first, whole, stopped = shutil.copytree(base, tmp_path / "first"), tmp_path / "whole", tmp_path / "stopped"
    options = fine_tune(first, new, "--trainer.max_steps=8")
    assert run_nmt("fit", *options, f"--out={whole}") == 0
    with monkeypatch.context() as patch:
        patch.setenv(SIGNAL_PLAN_VARIABLE, build_signal_plan("training", 6))
        assert run_nmt("fit", *options, f"--out={stopped}") == 143
    assert Job.from_arguments([f"--config={stopped / 'config.yaml'}"], trust_code=True).fit()["resumed_from_step"] == 6
    assert have_same_weights(stopped / "last.ckpt", whole / "last.ckpt")

    shutil.copy(whole / "model.ckpt", first)
    assert "other starting weights" in run_nmt("fit", *options, f"--out={stopped}")
    shutil.rmtree(first)
    assert "no such checkpoint" in run_nmt("fit", *options, f"--out={stopped}")
    capsys.readouterr()
    assert run_nmt("validate", "--config", whole / "config.yaml", "--trust-code") == 0
    validated = [float(row["val/ppl"]) for row in read_metric_rows(whole) if row["val/ppl"]]
    assert json.loads(capsys.readouterr().out)["val/ppl"] in [pytest.approx(ppl, rel=1e-5) for ppl in validated]
    assert run_nmt("report", whole, "--trust-code", "--out", tmp_path / "report.html") == 0


@pytest.mark.parametrize(
    ("option", "cause"),
    [
        ("--model.hidden_size=10", "hidden_size=8, not 10"),
        ("--model=Luong", "architecture=rnnsearch, not luong"),
        ("--data.pair=en-de", "data.pair=de-en, not en-de"),
        ("--data.tokenizer=bpe", "data.tokenizer=word, not bpe"),
        ("--data.vocab_size=5", "data.vocab_size=7, not 5"),
        ("--init_from=absent", "absent: no such checkpoint"),
    ],
)
def test_a_conflicting_option_is_one_line(base, new, tmp_path, option, cause):
    assert cause in run_nmt("fit", *fine_tune(base, new, option, f"--out={tmp_path / 'run'}"))
    assert not (tmp_path / "run").exists()


def test_a_plain_trainer_fine_tunes(base, new):
    model = RNNsearch.load_from_checkpoint(base, dropout=0.0, recipe=Recipe(warmup_steps=0, schedule="constant"))
    torch.testing.assert_close(model.state_dict(), read_weights(base / "model.ckpt"))
    data = model.fine_tuning_data(source=str(new))
    assert data.corpus.splits["train"].source[0] == model.model.source_tokenizer.encode(["c neu"])[0]
    before = model.translator().score(["neu c"], ["new c"])[0].sum()
    quiet = {"logger": False, "enable_checkpointing": False, "enable_progress_bar": False}
    Trainer(max_steps=5, accelerator="cpu", **quiet).fit(model, datamodule=data)
    assert model.translator().score(["neu c"], ["new c"])[0].sum() > before


def test_modern_and_chrono_weights_are_interchangeable_and_paper_weights_are_not():
    require_same_network(LuongOptions(initialization="modern"), LuongOptions(initialization="chrono"), "")
    with pytest.raises(UserError, match="initialization=paper"):
        require_same_network(LuongOptions(initialization="paper"), LuongOptions(initialization="chrono"), "")
