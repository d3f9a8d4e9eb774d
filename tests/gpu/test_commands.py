"""`fit`, resume, DDP and `translate` on the test device."""

import pytest
import torch
from lightning.pytorch.accelerators import CUDAAccelerator
from torch.testing import assert_close

from tests.training.scenarios import (
    SIGNAL_PLAN_VARIABLE,
    build_signal_plan,
    get_tiny_options,
    launch_ranks,
    read_metric_rows,
    read_saved_step,
    read_weights,
    run_nmt,
    write_corpus,
)

ROUNDING = {"rtol": 1e-3, "atol": 1e-4}
SGD = "--model.recipe={optimizer: sgd, learning_rate: 0.1, warmup_steps: 0, schedule: constant}"


@pytest.fixture
def options(tmp_path, device):
    """21 steps over three epochs."""
    return [
        "fit",
        *get_tiny_options(write_corpus(tmp_path / "text"), f"--trainer.accelerator={device}", "--trainer.max_steps=21"),
    ]


@pytest.fixture
def require_cuda(device):
    if device != "cuda":
        pytest.skip("needs make test-gpu")


@pytest.mark.parametrize("precision", ["32-true", "bf16-mixed", "16-mixed"])
def test_an_interrupted_fit_resumes_and_translates(options, device, precision, tmp_path, monkeypatch):
    if device == "cpu" and precision != "32-true":
        pytest.skip("needs make test-gpu")
    options += [f"--trainer.precision={precision}", "--trainer.devices=1", "--model.sampling.schedule=linear"]
    assert run_nmt(*options, f"--out={tmp_path / 'uninterrupted'}") == 0
    losses = [float(row["train/loss"]) for row in read_metric_rows(tmp_path / "uninterrupted") if row["train/loss"]]
    assert sum(losses[-3:]) < 0.8 * sum(losses[:3])

    run_directory = tmp_path / "resumed"
    with monkeypatch.context() as patch:
        patch.setenv(SIGNAL_PLAN_VARIABLE, build_signal_plan("training", 10))
        assert (run_nmt(*options, f"--out={run_directory}"), read_saved_step(run_directory)) == (143, 10)
    assert run_nmt(*options, f"--out={run_directory}") == 0
    assert_close(
        read_weights(run_directory / "last.ckpt"), read_weights(tmp_path / "uninterrupted/last.ckpt"), **ROUNDING
    )

    files = "--input", tmp_path / "text/test.en", "--output", tmp_path / "output"
    assert run_nmt("translate", run_directory, "--device", device, *files) == 0
    assert len((tmp_path / "output").read_text().splitlines()) == 5


@pytest.mark.usefixtures("require_cuda")
def test_nccl_at_world_size_1_equals_one_device(options, tmp_path):
    options += [SGD, "--model.dropout=0", "--trainer.devices=1"]
    assert run_nmt(*options, f"--out={tmp_path / 'single'}") == 0
    assert launch_ranks([*options, "--trainer.strategy=ddp", f"--out={tmp_path / 'nccl'}"], tmp_path / "log") == [0]
    assert_close(read_weights(tmp_path / "nccl/last.ckpt"), read_weights(tmp_path / "single/last.ckpt"), **ROUNDING)


def run_on_one_gpu(arguments):
    """NCCL refuses two ranks on one GPU, and Lightning a repeated device index, so both ranks use GPU 0 over gloo."""
    CUDAAccelerator.parse_devices = staticmethod(lambda devices: [0, 0])
    strategy = "--trainer.strategy={class_path: DDPStrategy, init_args: {process_group_backend: gloo}}"
    assert run_nmt(*arguments, strategy) == 0


@pytest.mark.usefixtures("require_cuda")
def test_two_ranks_equal_gradient_accumulation(options, tmp_path):
    options += [SGD, "--model.dropout=0"]
    accumulation = "--trainer.devices=1", "--trainer.accumulate_grad_batches=2"
    assert run_nmt(*options, *accumulation, f"--out={tmp_path / 'accumulated'}") == 0
    arguments = [*options, "--trainer.devices=2", f"--out={tmp_path / 'ddp'}"]
    target = {} if torch.cuda.device_count() > 1 else {"target": run_on_one_gpu}
    assert launch_ranks(arguments, tmp_path / "log", ranks=2, **target) == [0, 0], (tmp_path / "log0").read_text()
    assert_close(read_weights(tmp_path / "ddp/last.ckpt"), read_weights(tmp_path / "accumulated/last.ckpt"), **ROUNDING)
