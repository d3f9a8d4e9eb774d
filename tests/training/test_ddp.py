import json
import signal
from pathlib import Path

import pytest
import torch

from nmt_lightning.cli import main
from nmt_lightning.data.batching import make_batch
from nmt_lightning.inference.checkpoint import Model, read_checkpoint
from nmt_lightning.networks.architectures import build_network
from nmt_lightning.networks.initialization import initialize
from nmt_lightning.training import distributed as ranks
from nmt_lightning.training.job import Job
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

TWO = "--trainer.devices=2"
# One step of plain SGD, so that the weights move by a tenth of the gradient.
ONE_STEP = [
    "--model.dropout=0",
    "--model.recipe={optimizer: sgd, learning_rate: 0.1, warmup_steps: 0, weight_decay: 0, schedule: constant}",
    "--trainer.gradient_clip_val=0",
    "--trainer.max_steps=1",
]


def batches(directory, rank):
    return [json.loads(line) for line in (directory / f"batches{rank}").read_text().splitlines()]


def run_without_shutdown_timeout(arguments):
    ranks.SHUTDOWN_TIMEOUT_SECONDS = 0
    main(arguments)


def launch_two(arguments, log, **variables):
    return launch_ranks([*arguments, TWO], log, ranks=2, target=run_without_shutdown_timeout, **variables)


@pytest.mark.parametrize(
    "model",
    [
        ["--config=luong", "--model.window=local-p", "--model.tie_embeddings=all"],
        ["--config=coverage", "--model.recipe.loss_per=sentence"],
    ],
    ids=["luong", "coverage"],
)
def test_two_ranks_take_the_gradient_of_the_joined_batch(tmp_path, model):
    corpus, directory = write_corpus(tmp_path / "text", train=24, val=1), tmp_path / "run"
    for language in ("en", "de"):  # one sentence above the budget
        with (corpus / f"train.{language}").open("a") as stream:
            stream.write("a b " * 20 + "\n")
    budget = ["--data.batch_sentences=null", "--data.batch_tokens=30"]
    options = [model[0], *get_tiny_options(corpus, *ONE_STEP, *model[1:], *budget), f"--out={directory}"]
    job = Job.from_arguments(options)
    assert len(job.datamodule.train_dataloader()) == 7
    assert launch_two(["fit", *options, "--trainer.accumulate_grad_batches=3"], tmp_path / "log") == [0, 0]

    assert len(batches(directory, 0)) == len(batches(directory, 1)) == 3
    rows = [row for rank in (0, 1) for batch in batches(directory, rank) for row in batch]
    train, vocabulary = job.datamodule.corpus.splits["train"], len(job.datamodule.corpus.source_tokenizer)
    joined = make_batch([train.source[row] for row in rows], [train.target[row] for row in rows])
    torch.manual_seed(1)
    network = build_network(job.model.options, vocabulary, vocabulary)
    initialize(network)
    summed, _ = network.compute_loss(joined, job.model.recipe.label_smoothing)
    (summed / (len(rows) if job.model.recipe.loss_per == "sentence" else len(joined.non_padding_indices))).backward()
    trained = Model.from_checkpoint(read_checkpoint(directory)).network
    for before, after in zip(network.parameters(), trained.parameters(), strict=True):
        torch.testing.assert_close(10 * (before - after), before.grad, rtol=1e-4, atol=2e-6)
    assert float(read_metric_rows(directory)[0]["train/loss"]) == pytest.approx(
        summed.item() / len(joined.non_padding_indices), rel=1e-5
    )


@pytest.fixture(scope="module")
def options(tmp_path_factory):
    """12 steps, 4 to an epoch. Validation has one sentence for the two ranks, and the test set three batches."""
    corpus = write_corpus(tmp_path_factory.mktemp("text"), val=1, test=13)
    return get_tiny_options(corpus, "--model.dropout=0.3", "--model.sampling.schedule=linear", "--trainer.max_steps=12")


@pytest.fixture(scope="module")
def whole(options, tmp_path_factory):
    directory = tmp_path_factory.mktemp("whole")
    assert launch_two(["fit", *options, f"--out={directory}"], directory / "log") == [0, 0]
    first, second = ((directory / f"log{rank}").read_text() for rank in (0, 1))
    assert (first + second).count("Preparing text") == (first + second).count("Aligning") <= 1
    assert "step 12/12" in first and "step" not in second and "Warning" not in first + second
    return directory


def test_two_ranks_score_as_one_process_does(options, whole, tmp_path):
    arguments = [*options, f"--out={whole}"]
    alone = Job.from_arguments(arguments).evaluate("validate")
    best = max(read_metric_rows(whole), key=lambda row: (float(row["val/bleu"] or -1), -float(row["val/ppl"] or 0)))
    assert {name: float(best[name]) for name in ("val/ppl", "val/bleu")} == pytest.approx(alone, rel=1e-5)
    alone = Job.from_arguments(arguments).evaluate("test")
    assert launch_two(["test", *arguments], tmp_path / "log") == [0, 0]
    shared = json.loads(Path(tmp_path / "log0").read_text())
    assert shared["test/bleu"] == alone["test/bleu"] > 0
    assert shared["test/ppl"] == pytest.approx(alone["test/ppl"], rel=1e-6)


def test_two_ranks_stopped_in_any_way_equal_two_left_alone(options, whole, tmp_path):
    directory, log = tmp_path / "run", tmp_path / "log"
    arguments = ["fit", *options, f"--out={directory}"]
    stops = [("training", 1, [0]), ("training", 3, [1]), ("validation", 4, [1]), ("training", 7, [0, 1])]
    for hook, step, signalled in [*stops, ("validation", 8, [0])]:
        assert launch_two(arguments, log, **{SIGNAL_PLAN_VARIABLE: build_signal_plan(hook, step, ranks=signalled)}) == [
            143,
            143,
        ]
        assert read_saved_step(directory) == step
    killed = launch_two(
        [*arguments, "--checkpoint_seconds=0"],
        log,
        **{SIGNAL_PLAN_VARIABLE: build_signal_plan("training", 10, "SIGKILL", [0, 1])},
    )
    assert -signal.SIGKILL in killed and all(killed)
    assert launch_two([*arguments, "--data.workers=2"], log) == [0, 0]
    assert "Resuming from step 9\n" in (tmp_path / "log0").read_text()
    assert have_same_weights(directory / "last.ckpt", whole / "last.ckpt")
    assert have_same_weights(directory / "model.ckpt", whole / "model.ckpt")
    assert read_metric_rows(directory) == read_metric_rows(whole)
    for rank in (0, 1):
        expected = batches(whole, rank)
        assert batches(directory, rank) == expected[:10] + expected[9:]


def test_a_run_cannot_continue_on_another_number_of_devices(options, whole, tmp_path):
    message = run_nmt("fit", *options, f"--ckpt_path={whole}", f"--out={tmp_path}")
    assert message == "nmt: error: cannot resume: the checkpoint has world_size=2, the trainer has world_size=1"


def test_a_slurm_job_of_one_task_starts_its_own_ranks(options, monkeypatch):
    monkeypatch.setenv("SLURM_NTASKS", "1")
    assert [plugin.creates_processes_externally for plugin in ranks.get_cluster_plugins([])] == [False]
    monkeypatch.setenv("SLURM_NTASKS", "2")
    assert ranks.get_cluster_plugins([]) == []


def test_two_ranks_fine_tune_on_a_mixture_and_keep_snapshots(tmp_path):
    corpus, base, directory = write_corpus(tmp_path / "text"), tmp_path / "base", tmp_path / "run"
    assert run_nmt("fit", *get_tiny_options(corpus, "--trainer.max_steps=1", f"--out={base}")) == 0
    own = [f"--init_from={base}", f"--data.synthetic={write_corpus(tmp_path / 'more', train=70)}", "--snapshots=1"]
    options = get_tiny_options(corpus, *own, "--trainer.max_epochs=2", f"--out={directory}")
    assert launch_two(
        ["fit", *options], tmp_path / "log", **{SIGNAL_PLAN_VARIABLE: build_signal_plan("training", 10)}
    ) == [143, 143]
    assert launch_two(["fit", *options], tmp_path / "log") == [0, 0]
    rows = [row for rank in (0, 1) for batch in batches(directory, rank) for row in batch]
    assert sorted(rows) == sorted([*range(35), *range(35 + 70)])
    assert [path.name for path in (directory / "snapshots").iterdir()] == ["step-14.ckpt"]
