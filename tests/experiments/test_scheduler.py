import json
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
import torch

from nmt_lightning.cli.run import parse_run
from nmt_lightning.experiments.devices import DeviceAllocation
from tests.training.scenarios import (
    SIGNAL_PLAN_VARIABLE,
    TIMEOUT,
    assert_ended,
    build_signal_plan,
    get_tiny_options,
    read_saved_step,
    run_nmt,
    write_corpus,
)

SWEEP = """
method: grid
command: ["${env}", nmt, run, "${args}"]
parameters:
  trainer.devices: {values: [2, 1]}
"""


@pytest.fixture
def table(tmp_path, monkeypatch):
    """The arguments of `nmt reproduce` for a row on two ranks and a row on one, and the two runs' directories."""
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parents[2]))
    (tmp_path / "sweep.yaml").write_text(SWEEP)
    options = get_tiny_options(write_corpus(tmp_path / "text"), "--trainer.max_steps=6", "--checkpoint_seconds=0")
    arguments = ["reproduce", str(tmp_path / "sweep.yaml"), f"--out={tmp_path / 'out'}", "--jobs=1", *options]
    return arguments, *(tmp_path / f"out/trainer.devices={devices}/seed1" for devices in (2, 1))


def read_pids(directory):
    return [int(pid) for path in directory.glob("pids?") for pid in path.read_text().split()]


def test_a_failed_row_stops_no_other_and_is_resumed_by_the_same_command(table, monkeypatch, capsys):
    arguments, two, one = table
    with monkeypatch.context() as patch:
        patch.setenv(SIGNAL_PLAN_VARIABLE, build_signal_plan("training", 3, ranks=[1]))
        assert "1 run(s) failed" in run_nmt(*arguments)
    assert "trainer.devices=2 seed 1: stopped by signal 15" in capsys.readouterr().out
    assert (read_saved_step(two), len(read_pids(two)), (two / "result.json").exists()) == (3, 2, False)
    assert_ended(read_pids(two))
    assert json.loads((one / "result.json").read_text())["resumed_from_step"] is None

    assert run_nmt(*arguments) == 0
    log = capsys.readouterr().err
    assert "Skipping 1 finished run" in log and "trainer.devices=2 seed 1: Resuming from step 3" in log
    result = json.loads((two / "result.json").read_text())
    assert (result["resumed_from_step"], result["training"]["steps"], result["training"]["devices"]) == (3, 6, 2)
    assert len(read_pids(one)) == 1
    assert_ended(read_pids(two))


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL], ids=["SIGTERM", "SIGKILL"])
def test_the_end_of_the_runner_is_the_end_of_its_runs_which_save(table, number):
    arguments, _, one = table
    endless = ["--only=trainer.devices=1", "--trainer.max_steps=1000000", "--trainer.max_epochs=-1"]
    runner = subprocess.Popen([sys.executable, "-m", "nmt_lightning", *arguments, *endless], stderr=subprocess.DEVNULL)
    try:
        deadline = time.monotonic() + TIMEOUT
        while not (one / "batches0").exists() and runner.poll() is None and time.monotonic() < deadline:
            time.sleep(0.1)
        runner.send_signal(number)
        assert runner.wait(TIMEOUT) == (143 if number == signal.SIGTERM else -number)
    finally:
        runner.kill()
    assert_ended(read_pids(one), 0 if number == signal.SIGTERM else TIMEOUT)
    assert read_saved_step(one) == (one / "batches0").read_text().count("\n")
    assert "Stopped by SIGTERM and saved" in (one / "train.log").read_text()
    assert not (one / "result.json").exists()


@pytest.mark.parametrize(
    ("options", "visible", "jobs", "groups"),
    [
        ([], None, 4, ["0", "1", "2", "3", "0"]),
        (["--trainer.devices=2"], "7,5,3,1", 2, ["7,5", "3,1", "7,5", "3,1", "7,5"]),
        (["--trainer.devices=3"], None, 1, ["0,1,2"] * 5),
        (["--trainer.devices=[1,2]"], None, 1, [None] * 5),
        (["--trainer.devices=2", "--trainer.accelerator=cpu"], None, 3, [None] * 5),
    ],
)
def test_each_job_gets_its_own_gpus(monkeypatch, options, visible, jobs, groups):
    run = parse_run(options)
    _ = run.job
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 4)
    monkeypatch.setattr(torch, "get_num_threads", lambda: 6)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible or "")
    devices = DeviceAllocation.for_run(run)
    assert devices.get_default_job_count("demo") == jobs
    assert [devices.get_environment(slot, 5).get("CUDA_VISIBLE_DEVICES") for slot in range(5)] == groups
    assert devices.get_environment(0, 1)["OMP_NUM_THREADS"] == str(6 // devices.rank_count)


def test_a_dry_run_lists_commands_and_writes_nothing(tmp_path, capsys):
    assert (
        run_nmt(
            "reproduce", "table4", "--scale=paper", "--only=global-dot,local-p-dot", "--dry-run", f"--out={tmp_path}"
        )
        == 0
    )
    commands = [line for line in capsys.readouterr().out.splitlines() if line.startswith("nmt run")]
    assert [command.split("--row=")[1].split()[0] for command in commands] == ["global-dot", "local-p-dot"]
    assert not list(tmp_path.iterdir())
