import re

import pytest

from nmt_lightning.training import cost
from nmt_lightning.training.job import Job
from tests.training.scenarios import get_tiny_options, read_saved_step, run_nmt, write_corpus

n = 1000  # hidden units in every paper


def count_luong_parameters(vocabulary_size, attention=True):
    """Four LSTM layers without biases on each side, two embeddings and the softmax's matrix."""
    layer = 4 * n * (n + n)
    stacks = 8 * layer + 3 * vocabulary_size * n
    feeding, w_c, w_a, w_p, v_p = 4 * n * n, 2 * n * n, n * n, n * n, n
    return stacks + (feeding + w_c + w_a + w_p + v_p if attention else 0)


def count_bahdanau_parameters(vocabulary_size=30_000, m=620, maxout=500):
    """Appendix A, with W_o factorized through m as in the authors' code."""
    gru = 3 * (n * m + n * n + n)
    encoder = vocabulary_size * m + 2 * gru
    attention = n * n + n * 2 * n + n  # W_a, U_a, v_a
    decoder = vocabulary_size * m + (n * n + n) + gru + 3 * n * 2 * n  # E, W_s, the GRU, and its C, C_z and C_r
    readout = 2 * maxout * (n + m + 2 * n + 1) + maxout * m + vocabulary_size * (m + 1)
    return encoder + attention + decoder + readout


def count_tu_parameters(d=10):
    """V_a, and a GRU of d units over [alpha_j; h_j; t]."""
    return count_bahdanau_parameters() + n * d + 3 * d * ((1 + 2 * n + n) + d + 1)


COUNTS = {
    "luong": count_luong_parameters(50_000),
    "sutskever": count_luong_parameters(80_000, False) + 80_000,
    "bahdanau": count_bahdanau_parameters(),
    "tu": count_tu_parameters(),
}


@pytest.mark.parametrize("paper", COUNTS)
def test_a_papers_model_has_the_parameters_of_its_equations_and_its_recipe_trains(paper, tmp_path):
    job = Job.from_arguments([f"--config=paper/{paper}"])
    network = cost.build_meta_network(job.model.options, job.datamodule.settings.vocab_size)
    assert sum(parameter.numel() for parameter in network.parameters()) == COUNTS[paper]

    tiny_options = get_tiny_options(
        write_corpus(tmp_path / "text"),
        "--data.pair=en-de",
        "--trainer.max_steps=2",
        "--trainer.val_check_interval=2",
    )
    assert run_nmt("fit", f"--config=paper/{paper}", *tiny_options, f"--out={tmp_path}") == 0
    assert read_saved_step(tmp_path) == 2


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        # 12 epochs of 4,508,785 pairs of 25 tokens, at 6 operations for each of 122M weights that multiply
        (["fit", "--config=paper/luong"], r"222M parameters .* 1,366 target tokens/s .* 11 days or more for one run"),
        (["reproduce", "table4", "--scale=paper"], r"11 days or more for one run"),
        (["fit", "--config=paper/luong", "--data.source=absent"], r"5.1 hours or more for each million sentence pairs"),
    ],
)
def test_paper_scale_without_a_gpu_warns_of_its_cost_before_fetching_data(
    command, expected, monkeypatch, capsys, tmp_path
):
    monkeypatch.setattr(cost, "_measure_flops", lambda: 1e12)
    monkeypatch.setattr("nmt_lightning.data.corpus.open_reader", lambda settings: exit("fetching"))
    assert run_nmt(*command, "--trainer.accelerator=cpu", f"--out={tmp_path}") == "fetching"
    assert re.search(f"^No GPU is in use.*{expected}", capsys.readouterr().err)


def test_a_small_model_gets_no_such_warning(caplog, capsys):
    Job.from_arguments(["--config=scales/small"]).warn_of_cost()
    assert "No GPU" not in caplog.text + capsys.readouterr().err
