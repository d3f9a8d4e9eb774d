import csv
import os
import resource
import signal

import pytest
import torch

from nmt_lightning import files
from nmt_lightning.cli import main
from nmt_lightning.training.job import Job
from nmt_lightning.training.module import TranslationModule
from tests.training.scenarios import (
    SIGNAL_PLAN_VARIABLE,
    build_signal_plan,
    get_tiny_options,
    have_same_weights,
    launch_ranks,
    read_metric_rows,
    read_saved_step,
    run_nmt,
    write_corpus,
)

EARLY_STOPPING = '--trainer.callbacks+={"class_path": "EarlyStopping", "init_args": {"monitor": "val/ppl", "mode": "max", "patience": 2}}'  # noqa: E501


@pytest.fixture(scope="module")
def options(tmp_path_factory):
    """12 steps over two epochs, with dropout and with schedules for the learning rate and for sampling."""
    corpus = write_corpus(tmp_path_factory.mktemp("text"))
    return get_tiny_options(corpus, "--model.dropout=0.3", "--model.sampling.schedule=linear", "--trainer.max_steps=12")


@pytest.fixture(scope="module")
def whole(options, tmp_path_factory):
    directory = tmp_path_factory.mktemp("whole")
    assert run_nmt("fit", *options, f"--out={directory}") == 0
    return directory


def stop(monkeypatch, arguments, *where, **how):
    with monkeypatch.context() as patch:
        patch.setenv(SIGNAL_PLAN_VARIABLE, build_signal_plan(*where, **how))
        return run_nmt("fit", *arguments)


def assert_same_run(directory, whole):
    assert have_same_weights(directory / "last.ckpt", whole / "last.ckpt")
    assert have_same_weights(directory / "model.ckpt", whole / "model.ckpt")
    assert read_metric_rows(directory) == read_metric_rows(whole)


@pytest.mark.parametrize("workers", [0, 2])
def test_a_run_stopped_again_and_again_equals_one_left_alone(options, whole, tmp_path, monkeypatch, capsys, workers):
    arguments = [*options, f"--out={tmp_path}", f"--data.workers={workers}"]
    handler = signal.getsignal(signal.SIGINT)
    stops = [
        ("training", 6, "SIGINT"),
        ("validation", 7, "SIGUSR1"),
        ("training", 9, "SIGTERM"),
        ("training", 12, "SIGTERM"),
    ]
    for hook, step, name in stops:  # before the epoch's last batch, at its end, within the next, and at the very end
        status = stop(monkeypatch, arguments, hook, step, name, workers=bool(workers) and step == 9)
        assert (status, read_saved_step(tmp_path)) == (128 + signal.Signals[name], step)
    assert run_nmt("fit", *arguments) == 0
    assert_same_run(tmp_path, whole)
    assert (tmp_path / "batches0").read_text() == (whole / "batches0").read_text()
    said = [line for line in capsys.readouterr().err.splitlines() if line.startswith("Resuming")]
    assert said == [f"Resuming from step {step}" for step in (6, 7, 9, 12)]
    assert signal.getsignal(signal.SIGINT) is handler
    with (tmp_path / "metrics.csv").open() as stream:
        seconds = [float(row["seconds"]) for row in csv.DictReader(stream)]
    assert seconds == sorted(seconds)


@pytest.mark.parametrize(
    ("extra", "step", "steps"),
    [
        (["--trainer.accumulate_grad_batches=3", "--trainer.max_steps=6"], 4, 6),
        (["--trainer.check_val_every_n_epoch=null", "--trainer.val_check_interval=5"], 3, 12),
        (["--trainer.max_steps=-1", EARLY_STOPPING], 16, 21),  # the perplexity falls, which this takes for no progress
    ],
    ids=["accumulation", "validation by step", "early stopping"],
)
def test_the_trainers_own_state_survives(options, tmp_path, monkeypatch, extra, step, steps):
    whole, stopped = tmp_path / "whole", tmp_path / "stopped"
    assert run_nmt("fit", *options, *extra, f"--out={whole}") == 0
    arguments = [*options, *extra, f"--out={stopped}"]
    assert stop(monkeypatch, arguments, "training", step) == 143
    assert Job.from_arguments(arguments).fit()["resumed_from_step"] == step
    record = Job.from_arguments(arguments).fit()  # it has finished, and stays so
    assert record["resumed_from_step"] == record["training"]["steps"] == steps
    assert_same_run(stopped, whole)


def test_muon_and_the_sampled_softmax_resume_exactly(tmp_path, monkeypatch):
    corpus = write_corpus(tmp_path / "text", words=[f"w{index}" for index in range(100)])
    options = get_tiny_options(corpus, "--model.recipe.optimizer=muon", "--trainer.max_steps=6")
    assert run_nmt("fit", *options, f"--out={tmp_path / 'full-softmax'}") == 0
    options.append("--model.recipe.softmax_candidates=50")
    assert run_nmt("fit", *options, f"--out={tmp_path / 'uninterrupted'}") == 0
    assert stop(monkeypatch, [*options, f"--out={tmp_path / 'resumed'}"], "training", 3) == 143
    assert run_nmt("fit", *options, f"--out={tmp_path / 'resumed'}") == 0
    assert_same_run(tmp_path / "resumed", tmp_path / "uninterrupted")
    assert not have_same_weights(tmp_path / "resumed/last.ckpt", tmp_path / "full-softmax/last.ckpt")


def test_a_worse_model_does_not_replace_the_best_from_before_the_stop(options, whole, tmp_path, monkeypatch):
    arguments = [*options, f"--out={tmp_path}"]
    stop(monkeypatch, arguments, "training", 9)
    best = (tmp_path / "model.ckpt").read_bytes()
    checkpoint = torch.load(tmp_path / "last.ckpt")
    for weight in checkpoint["state_dict"].values():
        weight.zero_()
    checkpoint["callbacks"]["TrainingMetricsCallback"]["seconds"] = 5000.0
    torch.save(checkpoint, tmp_path / "last.ckpt")
    assert (
        Job.from_arguments([*arguments, f"--ckpt_path={tmp_path / 'last.ckpt'}"]).fit()["training"]["train_seconds"]
        > 5000
    )
    assert (tmp_path / "model.ckpt").read_bytes() == best


def test_training_continues_in_another_directory(options, whole, tmp_path):
    record = Job.from_arguments([*options, "--trainer.max_steps=14", f"--ckpt_path={whole}", f"--out={tmp_path}"]).fit()
    assert (record["resumed_from_step"], record["training"]["steps"]) == (12, 14)
    assert (tmp_path / "model.ckpt").exists()
    assert (tmp_path / "batches0").read_text().count("\n") == 2


def run_until_killed_during_save(arguments):
    def save(checkpoint, stream, save=torch.save):
        if checkpoint["global_step"] == 10:
            stream.write(b"PK\x03\x04")
            stream.flush()
            os.kill(os.getpid(), signal.SIGKILL)
        save(checkpoint, stream)

    torch.save = save
    main(arguments)


def test_sigkill_costs_only_the_steps_since_the_last_whole_checkpoint(options, whole, tmp_path):
    directory, log = tmp_path / "run", tmp_path / "log"
    arguments = ["fit", *options, f"--out={directory}"]
    assert launch_ranks(
        [*arguments, "--checkpoint_seconds=1000"],
        log,
        **{SIGNAL_PLAN_VARIABLE: build_signal_plan("training", 9, "SIGKILL")},
    ) == [-9]
    assert (read_saved_step(directory), read_metric_rows(directory)[-1]["step"]) == (
        7,
        "9",
    )  # saved after the validation
    assert launch_ranks([*arguments, "--checkpoint_seconds=0"], log, target=run_until_killed_during_save) == [-9]
    assert read_saved_step(directory) == 9
    assert len(list(directory.glob(".*.partial"))) == 1
    assert run_nmt(*arguments) == 0
    assert_same_run(directory, whole)
    assert not list(directory.glob(".*.partial"))


def test_a_failed_write_is_one_line_and_keeps_the_last_checkpoint(options, whole, tmp_path, monkeypatch):
    arguments = [*options, f"--out={tmp_path}", "--checkpoint_seconds=0"]
    stop(monkeypatch, arguments, "training", 3)
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)

    def save(checkpoint, stream, save=torch.save):  # the write fails halfway, as on a full disk
        resource.setrlimit(resource.RLIMIT_FSIZE, ((tmp_path / "last.ckpt").stat().st_size // 2, limits[1]))
        try:
            save(checkpoint, stream)
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)

    with monkeypatch.context() as patch:
        patch.setattr(torch, "save", save)
        assert run_nmt("fit", *arguments) == f"nmt: error: {tmp_path / 'last.ckpt'}: File too large"
    assert not list(tmp_path.glob(".*.partial"))
    assert run_nmt("fit", *arguments) == 0
    assert_same_run(tmp_path, whole)


@pytest.mark.parametrize(
    ("log_every", "cause"), [(1, "the loss is nan by step 4"), (7, "the weights are not finite by step 4")]
)
def test_divergence_stops_the_run_and_is_never_saved(options, tmp_path, monkeypatch, log_every, cause):
    def step(self, *arguments, step=TranslationModule.training_step):
        factor = torch.nan if self.global_step == 3 else 1
        return {name: value * factor for name, value in step(self, *arguments).items()}

    monkeypatch.setattr(TranslationModule, "training_step", step)
    own = [f"--out={tmp_path}", "--checkpoint_seconds=0", f"--trainer.log_every_n_steps={log_every}"]
    assert run_nmt("fit", *options, *own).startswith(f"nmt: error: {cause}; training has diverged")
    assert read_saved_step(tmp_path) == 3
    assert not (tmp_path / "model.ckpt").exists()


def test_a_directory_has_one_owner(options, tmp_path, monkeypatch):
    monkeypatch.setattr(files, "LOCK_TIMEOUT_SECONDS", 0)
    with files.lock_directory(tmp_path):
        assert "is in use by another command" in run_nmt("fit", *options, f"--out={tmp_path}")
    assert [path.name for path in tmp_path.glob("[!.]*")] == []
