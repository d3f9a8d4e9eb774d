"""Tiny runs that signal themselves at a chosen point, in this process or as the ranks of a cluster."""

import csv
import json
import multiprocessing
import os
import random
import signal
import sys
import time
from pathlib import Path

import torch
from lightning.fabric.plugins.environments.lightning import find_free_network_port
from lightning.pytorch import Callback

from nmt_lightning.cli import main

TIMEOUT = 300
SIGNAL_PLAN_VARIABLE = "NMT_TEST_PLAN"


def write_corpus(directory, train=35, val=9, test=5, words="abc"):
    """The target is the source backwards, which a tiny model partly learns."""
    generator = random.Random(0)
    directory.mkdir(parents=True, exist_ok=True)
    for split, size in {"train": train, "val": val, "test": test}.items():
        sentences = [generator.choices(words, k=generator.randint(4, 7)) for _ in range(size)]
        for language, direction in (("en", 1), ("de", -1)):
            (directory / f"{split}.{language}").write_text("".join(" ".join(s[::direction]) + "\n" for s in sentences))
    return directory


def get_tiny_options(corpus, *options):
    """`nmt fit` options. With the default corpus an epoch is 7 batches."""
    return [
        f"--data.source={corpus}",
        "--data.tokenizer=word",
        "--data.batch_sentences=5",
        "--model.embedding_size=8",
        "--model.hidden_size=8",
        "--model.recipe.warmup_steps=2",
        "--model.recipe.learning_rate=0.05",
        "--trainer.accelerator=cpu",
        "--trainer.precision=32-true",
        "--trainer.log_every_n_steps=1",
        "--trainer.callbacks+=tests.training.scenarios.ScenarioCallback",
        *options,
    ]


def build_signal_plan(hook, step, name="SIGTERM", ranks=(0,), workers=False):
    """Return the plan for `ranks` to signal themselves, and optionally their workers, in `hook` at `step`."""
    return json.dumps({"hook": hook, "step": step, "signal": name, "ranks": ranks, "workers": workers})


class ScenarioCallback(Callback):
    """Notes each rank's process id and batches in the run's directory, and carries out the plan in the environment."""

    def on_train_start(self, trainer, module):
        self.append_record(trainer, "pids", os.getpid())

    def on_train_batch_end(self, trainer, module, outputs, batch, batch_idx):
        self.append_record(trainer, "batches", batch.indices.tolist())
        self.apply_plan(trainer, "training")

    def on_validation_start(self, trainer, module):
        self.apply_plan(trainer, "validation")

    def append_record(self, trainer, name, value):
        with Path(trainer.default_root_dir, f"{name}{trainer.global_rank}").open("a") as stream:
            print(value, file=stream)

    def apply_plan(self, trainer, hook):
        signal_plan = json.loads(os.environ.get(SIGNAL_PLAN_VARIABLE) or "null")
        is_due = signal_plan and (signal_plan["hook"], signal_plan["step"]) == (hook, trainer.global_step)
        if is_due and trainer.global_rank in signal_plan["ranks"]:
            workers = [child.pid for child in multiprocessing.active_children() if signal_plan["workers"]]
            assert workers or not signal_plan["workers"]
            if workers:  # from a third process, as a scheduler does
                os.system(f"kill -s {signal_plan['signal'].removeprefix('SIG')} {' '.join(map(str, workers))}")
            os.kill(os.getpid(), signal.Signals[signal_plan["signal"]])


def run_nmt(*arguments):
    """Runs a command in this process. Returns 0, another status, or the error's message."""
    try:
        main([str(argument) for argument in arguments])
    except SystemExit as stop:
        return stop.code
    return 0


def launch_ranks(arguments, log, ranks=1, target=main, **variables):
    """Starts every rank as a cluster does, and returns their statuses. A fork server saves importing Lightning anew."""
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["nmt_lightning.training.job", "torch._dynamo", "sacremoses", "sacrebleu"])
    environment, port = {**os.environ, **variables}, find_free_network_port()
    processes = []
    for rank in range(ranks):
        cluster = {"LOCAL_RANK": str(rank), "MASTER_ADDR": "127.0.0.1", "MASTER_PORT": str(port)} if ranks > 1 else {}
        options = target, [str(argument) for argument in arguments], f"{log}{rank}", {**environment, **cluster}
        processes.append(context.Process(target=_run_rank, args=options))
        processes[-1].start()
    try:
        for process in processes:
            process.join(TIMEOUT)
        return [process.exitcode for process in processes]
    finally:
        for process in processes:
            process.kill()


def _run_rank(target, arguments, log, environment):
    os.environ.update(environment)
    torch.set_num_threads(1)
    sys.stdout = sys.stderr = Path(log).open("w", buffering=1)  # noqa: SIM115
    target(arguments)


def read_weights(path):
    return torch.load(path, weights_only=True)["state_dict"]


def have_same_weights(first, second):
    first, second = read_weights(first), read_weights(second)
    return first.keys() == second.keys() and all(torch.equal(first[name], second[name]) for name in first)


def read_saved_step(directory):
    return torch.load(directory / "last.ckpt", weights_only=True)["global_step"]


def read_metric_rows(directory):
    """The rows of metrics.csv without their timings."""
    with (directory / "metrics.csv").open() as stream:
        return [{key: value for key, value in row.items() if "second" not in key} for row in csv.DictReader(stream)]


def assert_ended(pids, seconds=0):
    """An orphan that nobody has reaped is as good as gone."""

    def is_running(pid):
        try:
            return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
        except OSError:
            return False

    deadline = time.monotonic() + seconds
    while any(map(is_running, pids)) and time.monotonic() < deadline:
        time.sleep(0.1)
    assert not list(filter(is_running, pids))
