"""Verdicts on generated outputs of known quality."""

import random
import shlex

import numpy as np
import pytest

from nmt_lightning.files import write_lines
from nmt_lightning.metrics.significance import Comparison, paired_test
from nmt_lightning.report.aggregation import aggregate_runs
from nmt_lightning.report.claims import add_verdicts, evaluate_claims, record_comparison
from nmt_lightning.report.runs import group_runs
from nmt_lightning.report.seeds_command import build_seeds_command
from nmt_lightning.report.tables import format_latex, format_markdown, format_text
from nmt_lightning.run_directory import RunDirectory, RunResult
from nmt_lightning.table import Claim, Row, Table, load_table
from tests.report.factories import write_run
from tests.training.scenarios import run_nmt


def write_outputs(directory, seeds, lengths=(10, 40) * 30, **accuracies):
    """Each row outputs a reference word with its probability for (short, long) sentences, times its seed's factor."""
    references = [" ".join(f"w{n}x{i}" for i in range(length)) for n, length in enumerate(lengths)]
    for name, accuracy in accuracies.items():
        for seed, factor in seeds.items():
            generator = random.Random(f"{name}{seed}")
            outputs = [
                " ".join(word if generator.random() < factor * accuracy[length > 30] else "no" for word in line.split())
                for line, length in zip(references, lengths, strict=True)
            ]
            run = RunDirectory(directory, name, str(seed))
            for path, lines in ((run.sources, references), (run.references, references), (run.hypotheses, outputs)):
                write_lines(path, lines)
            run.write_result(RunResult(name=name, row=name, seed=seed))
    return {name: {seed: RunDirectory(directory, name, str(seed)) for seed in seeds} for name in accuracies}


def evaluate_claim(systems, *claim, is_demo=False, **rows):
    table = Table(rows={name: Row() for name in systems} | rows, claims=[Claim("", *claim)])
    return next(iter(evaluate_claims(table, systems, is_demo)), None)


def test_verdicts_with_three_seeds(tmp_path):
    systems = write_outputs(tmp_path, {1: 1, 2: 1, 3: 1}, constant=(0.8, 0.8), degrading=(0.95, 0.5))
    assert evaluate_claim(systems, "constant", "degrading")["verdict"] == "supported"
    assert evaluate_claim(systems, "degrading", "constant")["verdict"] == "contradicted"
    assert evaluate_claim(systems, "constant", "constant")["verdict"] == "undecided"
    assert evaluate_claim(systems, "constant", "degrading", "bleu_kept_on_long")["verdict"] == "supported"
    assert evaluate_claim(systems, "constant", "degrading", "length_ratio", True)["verdict"] == "undecided"
    demo_record = evaluate_claim(systems, "constant", "degrading", is_demo=True)
    assert demo_record["verdict"] is None and demo_record["difference"] > 10
    assert evaluate_claim(systems, "constant", "missing", missing=Row()) is None

    del systems["degrading"][2], systems["degrading"][3]
    assert evaluate_claim(systems, "constant", "degrading")["verdict"] is None


def test_a_claim_respects_the_direction_of_its_metric(tmp_path):
    systems = write_outputs(tmp_path, {1: 1}, better=(0.9, 0.9), base=(0.3, 0.3))
    row = Row(model_of="base")
    record = evaluate_claim(systems, "better", "base", "repetition", better=row)
    assert record["verdict"] == "supported" and record["high"] < 0 and "lower is better" in record["unit"]
    assert evaluate_claim(systems, "base", "better", "repetition", better=row)["verdict"] == "contradicted"


@pytest.mark.parametrize(
    ("row", "verdict"),
    [
        (Row(), None),
        (Row(model_of="base"), "supported"),
        (Row(model_of="base/snapshots"), "supported"),
        (Row(model_of="greedy", rerank_with="base/snapshots"), "supported"),
        (Row(model_of="other"), None),
        (Row(model_of=["base", "other"]), None),
        (Row(model_of="base", rerank_with="other"), None),
    ],
)
def test_one_seed_decides_only_between_decodings_of_the_same_models(tmp_path, row, verdict):
    systems = write_outputs(tmp_path, {1: 1}, better=(0.9, 0.9), base=(0.5, 0.5))
    record = evaluate_claim(systems, "better", "base", better=row, other=Row(), greedy=Row(model_of="base"))
    assert record["verdict"] == verdict and record["difference"] > 10
    assert (record["p_value"] is None) == record["needs_seeds"] == (verdict is None)


def test_seeds_are_paired_only_if_the_rows_use_a_common_model(tmp_path):
    systems = write_outputs(tmp_path, {1: 0.6, 2: 0.7, 3: 0.8, 4: 0.9, 5: 1}, better=(0.9, 0.9), base=(0.78, 0.78))
    assert evaluate_claim(systems, "better", "base")["verdict"] == "undecided"
    ensemble = Row(model_of=["base", "other"])
    assert evaluate_claim(systems, "better", "base", better=ensemble, other=Row())["verdict"] == "supported"


def test_a_claim_about_long_sentences_requires_30_of_them(tmp_path):
    systems = write_outputs(tmp_path, {1: 1}, (10,) * 99 + (40,), constant=(0.8, 1), degrading=(0.8, 0))
    record = evaluate_claim(systems, "constant", "degrading", "bleu_kept_on_long")
    assert (record["verdict"], record["reason"]) == ("undecided", "only 1 test sentences over 30 words")


def test_holm_correction_counts_the_claims_that_have_a_p_value():
    tests = [(0.02, 3), (0.04, 3), (0.9, 3), (0.001, 1)]
    records = [record_comparison(Comparison(1, 0, 2, p_value), seeds, same_models=False) for p_value, seeds in tests]
    assert [record["verdict"] for record in add_verdicts(records)] == ["undecided"] * 3 + [None]
    del records[2]
    assert [record["verdict"] for record in add_verdicts(records)] == ["supported"] * 2 + [None]


def simulate_verdicts(seed_count, true_difference, trial_count):
    """Return the verdicts on two systems whose score is the mean of 40 sentence scores.

    The standard deviations are 1 for a seed, and over the test set 0.5 for a system and 0.5 for a run.
    """
    rng, sentence_count = np.random.default_rng(seed_count), 40
    sentence_deviation = 0.5 * sentence_count**0.5
    values = rng.normal(0, 1, (trial_count, 2, seed_count, 1))
    values = values + rng.normal(0, sentence_deviation, (trial_count, 2, 1, sentence_count))
    values += rng.normal(0, sentence_deviation, values.shape)
    values[:, 0] += true_difference
    comparisons = (paired_test(a, b, lambda totals: totals[..., 0], 100) for a, b in values[..., None] / sentence_count)
    records = (record_comparison(comparison, seed_count, same_models=False) for comparison in comparisons)
    return [add_verdicts([record])[0]["verdict"] for record in records]


@pytest.mark.parametrize("seed_count", [1, 2, 3, 5])
def test_identical_systems_get_a_verdict_at_most_5_percent_of_the_time(seed_count):
    verdicts = simulate_verdicts(seed_count, true_difference=0, trial_count=600)
    assert verdicts.count("supported") + verdicts.count("contradicted") <= 0.05 * len(verdicts)


def test_three_seeds_detect_a_difference_of_four_seed_deviations():
    verdicts = simulate_verdicts(3, true_difference=4, trial_count=300)
    assert verdicts.count("supported") >= 0.7 * len(verdicts) and "contradicted" not in verdicts


def test_a_table_of_one_seed_shows_a_command_and_no_p_value(tmp_path, capsys):
    errors = {"global-location": 0.6, "global-dot": 0.1, "local-m-dot": 0.1}
    directories = [write_run(tmp_path / row, row, errors=rate, synthetic=False) for row, rate in errors.items()]
    table = aggregate_runs(load_table("table4"), group_runs(directories))
    command = "nmt reproduce table4 --seeds=3 --only=global-location,global-dot"
    for render in (format_text, format_markdown, format_latex):
        text = " ".join(render(table).split())
        assert command in text and "No verdict: one seed" in text and "leave out the variance of training" in text
        assert "p =" not in text and "Holm" not in text
    assert run_nmt(*shlex.split(command)[1:], "--dry-run", f"--out={tmp_path}") == 0
    assert capsys.readouterr().out.count("nmt run") == 6

    directories += [write_run(tmp_path / f"{row}2", row, 2, errors[row], synthetic=False) for row in list(errors)[:2]]
    table = aggregate_runs(load_table("table4"), group_runs(directories))
    assert table["seeds_command"] is None and "Holm p" in format_markdown(table)
    assert "those of local-m-dot have one seed" in format_markdown(table)


def test_the_seeds_command_keeps_the_options_of_the_runs():
    arguments = ["--row", "a", "--seed=1", "--data=my data", "--out=out", "--", "--trainer.max_steps=9"]
    assert build_seeds_command(["--table=coverage", *arguments], ["a", "b"]) == (
        "nmt reproduce coverage --seeds=3 --only=a,b '--data=my data' --out=out --trainer.max_steps=9"
    )
    assert build_seeds_command(["--table=mine.yaml", *arguments], ["a", "b"]) == (
        'for seed in 1 2 3; do for row in a b; do nmt run --row="$row" --seed="$seed" --table=mine.yaml '
        "'--data=my data' --out=out -- --trainer.max_steps=9; done; done; nmt report out"
    )
    assert build_seeds_command(arguments, ["a"]) is None
