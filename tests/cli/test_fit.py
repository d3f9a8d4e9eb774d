import json

import pytest
import torch

from nmt_lightning.training.job import Job
from tests.training.scenarios import get_tiny_options, run_nmt, write_corpus

CONFIG = """\
# Größe
model:
  hidden_size: 12
  input_feeding: false
  recipe:
    learning_rate: 0.001
trainer:
  max_epochs: 2
"""


@pytest.fixture(scope="module")
def options(tmp_path_factory):
    return get_tiny_options(write_corpus(tmp_path_factory.mktemp("text")), "--trainer.max_steps=2")


@pytest.fixture(scope="module")
def run(options, tmp_path_factory):
    directory = tmp_path_factory.mktemp("run")
    assert run_nmt("fit", *options, f"--out={directory}") == 0
    return directory


def get_error(*arguments):
    message = run_nmt(*arguments)
    assert isinstance(message, str) and message.startswith("nmt: error: ") and "\n" not in message
    return message


@pytest.mark.parametrize(("command", "split"), [("validate", "val"), ("test", "test")])
def test_a_runs_config_is_enough_to_score_it(run, capsys, command, split):
    assert run_nmt(command, "--config", run / "config.yaml", "--trust-code") == 0
    scores = json.loads(capsys.readouterr().out)
    assert scores.keys() == {f"{split}/ppl", f"{split}/bleu", "synthetic"}
    assert 1 < scores[f"{split}/ppl"] < 20


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + CONFIG,
        CONFIG.replace("\n", "\r\n"),
        "---\n" + CONFIG.replace("\n", "  \n\n").rstrip(),
        CONFIG.replace("0.001", "1e-3").replace("false", "No"),
        CONFIG.replace("12", '"12"').replace("false", "'false'"),
    ],
    ids=["BOM", "CRLF", "spacing", "spelling", "quotes"],
)
def test_variants_of_a_config_mean_the_same(tmp_path, text):
    (tmp_path / "config.yaml").write_bytes(text.encode())
    job = Job.from_arguments(["--config", str(tmp_path / "config.yaml")])
    assert (job.model.options.hidden_size, job.model.options.input_feeding) == (12, False)
    assert (job.model.recipe.learning_rate, job.config.trainer.max_epochs) == (0.001, 2)


@pytest.mark.parametrize(
    ("contents", "cause"),
    [
        (CONFIG.encode("utf-16"), "config.yaml:1: not UTF-8"),
        (CONFIG.encode("latin-1"), "config.yaml:1: not UTF-8"),
        (CONFIG.replace("  ", "\t").encode(), "config.yaml:3: not valid YAML"),
        (f"{CONFIG}model: {{layers: 2}}".encode(), "config.yaml:9: not valid YAML (model is given twice)"),
        (CONFIG.replace("hidden_size", "hiden_size").encode(), "hiden_size"),
        (CONFIG.replace("0.001", "0,001").encode(), "learning_rate"),
        (CONFIG.replace("false", "").encode(), "model.input_feeding"),
        (b"", "config.yaml: expected YAML keys and values"),
    ],
    ids=["UTF-16", "Latin-1", "tabs", "repeated key", "misspelt key", "decimal comma", "no value", "empty"],
)
def test_a_config_that_cannot_be_read_is_one_line(tmp_path, contents, cause):
    (tmp_path / "config.yaml").write_bytes(contents)
    assert cause in get_error("fit", "--config", tmp_path / "config.yaml", f"--out={tmp_path}")


@pytest.mark.parametrize(
    ("option", "cause"),
    [
        ("--trainer.max_step=3", "max_step"),
        ("--model.attention=dott", "dott"),
        ("--config=absent.yaml", "absent.yaml: no such file"),
        ("--data.source=/absent/text", "/absent/text: no such directory"),
        ("--ckpt_path=absent.ckpt", "absent.ckpt: no such checkpoint"),
        ("--model.hiden_size=3", "unrecognized arguments: --model.hiden_size"),
        ("--model.recipe.betas=[2,3]", "beta"),
        ("--trainer.accumulate_grad_batches=0", "accumulate_grad_batches"),
        ("--trainer.devices=0", "devices"),
        ("--trainer.precision=17", "precision"),
        ("--trainer.strategy=ddp_spawn", "use ddp"),
        ("--trainer.val_check_interval=100", "val_check_interval"),
    ],
)
def test_a_bad_option_is_one_line_before_any_training(options, tmp_path, option, cause):
    assert cause in get_error("fit", *options, option, f"--out={tmp_path}")
    assert not (tmp_path / "batches0").exists()


def test_an_architecture_has_its_own_defaults_and_keeps_what_was_given_before_it():
    options = Job.from_arguments(["--model.hidden_size=6", "--model=Coverage"]).model.options
    assert (options.cell, options.attention, options.hidden_size) == ("gru", "neural-coverage", 6)


def test_unequal_line_counts_are_one_line(tmp_path):
    corpus = write_corpus(tmp_path / "text")
    (corpus / "val.de").write_text("a\n")
    assert "val.en has 9 lines but" in get_error("fit", *get_tiny_options(corpus), f"--out={tmp_path / 'run'}")
    assert not (tmp_path / "run").exists()


def test_decomposed_accents_in_the_corpus_are_reported(tmp_path):
    corpus = write_corpus(tmp_path, train=2)
    (corpus / "train.de").write_text("sch\u00f6n\nscho\u0308n\n", encoding="utf-8")
    assert "1 of 2 sampled pairs are not in Unicode NFC" in " ".join(
        Job.from_arguments(get_tiny_options(corpus)).datamodule.corpus.report
    )


def test_a_bad_checkpoint_is_one_line(options, run, tmp_path):
    (tmp_path / "cut.ckpt").write_bytes((run / "last.ckpt").read_bytes()[:2000])
    torch.save({"state_dict": {}}, tmp_path / "foreign.ckpt")
    causes = {
        tmp_path / "cut.ckpt": "is damaged",
        tmp_path / "foreign.ckpt": "is not a checkpoint of nmt-lightning",
        run / "model.ckpt": "holds only weights",
    }
    for path, cause in causes.items():
        assert cause in get_error("fit", *options, f"--ckpt_path={path}", f"--out={tmp_path / 'run'}")
    assert "hidden_size=8, not 10" in get_error("test", *options, f"--ckpt_path={run}", "--model.hidden_size=10")


def test_a_directory_refuses_other_settings_but_not_other_incidentals(options, run):
    before = (run / "config.yaml").read_text()
    assert "model.dropout=0.2, not 0.5" in get_error("fit", *options, f"--out={run}", "--model.dropout=0.5")
    assert (run / "config.yaml").read_text() == before
    Job.from_arguments([*options, f"--out={run}", "--data.workers=1", "--checkpoint_seconds=5"]).check_directory()
