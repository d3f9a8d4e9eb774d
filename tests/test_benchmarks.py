"""The benchmarks are too slow, or need a GPU, for anyone to notice when the commands and logs under them change."""

import sys

import pytest
import torch

from benchmarks import gpu


def test_the_gpu_benchmark_runs_on_a_cpu_and_reads_its_figures_from_the_commands(monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", ["gpu", "--tiny"])
    gpu.main()
    rows = [[cell.strip() for cell in line.strip("|").split("|")] for line in capsys.readouterr().out.splitlines()]
    figures = {name: cells for name, *cells in rows if name in (*gpu.MODELS, "nmt-lightning") and cells[0][0].isdigit()}
    assert list(figures) == [*gpu.MODELS, "nmt-lightning"]
    assert all(float(cell.replace(",", "")) > 0 for cells in figures.values() for cell in cells)


def test_the_gpu_benchmark_fails_without_a_gpu(monkeypatch):
    monkeypatch.setattr(sys, "argv", ["gpu"])
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    with pytest.raises(SystemExit, match="needs a CUDA GPU"):
        gpu.main()
