"""A `CorpusMetric` from outside the package."""

import json
import math
import sys
from pathlib import Path

import numpy as np
import pytest

from nmt_lightning.cli import main
from nmt_lightning.errors import UserError
from nmt_lightning.files import read_lines
from nmt_lightning.metrics import CorpusMetric
from nmt_lightning.metrics.bleu import Bleu
from nmt_lightning.metrics.registry import BUILTIN_METRICS, check_measure
from nmt_lightning.metrics.summary import summarise
from nmt_lightning.metrics.torch_metrics import CorpusScore
from tests.report.factories import write_run


class NegativeLength(CorpusMetric):
    """Has fractional statistics, and scores far below 0."""

    def compute_statistics(self, hypothesis, references):
        return [-10.1 * len(hypothesis), len(references[0]) > 0]

    def compute_score(self, totals):
        return totals[0] / totals[1]


@pytest.fixture(autouse=True)
def register_metric(monkeypatch):
    monkeypatch.setitem(BUILTIN_METRICS, "negative_length", NegativeLength)


def test_the_documented_metric_in_evaluate_and_in_a_table(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("nmt_lightning.report.page.bundle_chart_library", str)
    monkeypatch.delitem(sys.modules, "missing_words", raising=False)
    page = (Path(__file__).parents[2] / "docs/your-own-metric.md").read_text()
    blocks = [block.splitlines() for block in page.split("```")[1::2]]
    for _, first_line, *lines in blocks:
        if first_line.startswith("# "):
            Path(first_line[2:]).write_text("\n".join(lines))
    for row, error_rate in (("global-dot", 0.1), ("global-location", 0.5)):
        for seed in (1, 2, 3):
            write_run(Path(f"runs/table4-small/{row}/seed{seed}"), row, seed, error_rate, synthetic=False)
    Path("output.de").symlink_to("runs/table4-small/global-dot/seed1/test.hyp")
    Path("reference.de").symlink_to("runs/table4-small/global-dot/seed1/test.ref")
    for language, command, *_ in blocks:
        if language == "sh":
            main(command.split()[1:])
    assert capsys.readouterr().out.count("Missing words %") >= 4

    key = "missing_words.MissingWords"
    table = json.loads(Path("runs/table4-small/table.json").read_text())
    location, dot = table["rows"]
    assert dot[f"{key}_low"] < dot[key] < dot[f"{key}_high"] < location[key]
    assert dot["by_length"][0][f"{key}_low"] < dot["by_length"][0][key]
    (claim,) = table["claims"]
    assert claim["verdict"] == "supported" and claim["difference"] == pytest.approx(dot[key] - location[key])
    assert f"{dot[key]:.1f} ± {dot[f'{key}_sd']:.1f} [" in Path("runs/table4-small/table.md").read_text()
    assert 'id="missing-words-MissingWords-by-length"' in Path("runs/table4-small/report.html").read_text()

    hypotheses, references = list(read_lines("output.de")), list(read_lines("reference.de"))
    namespace = {"hypotheses": hypotheses, "references": references}
    exec("\n".join(blocks[-1][1:]), namespace)
    assert namespace["score"].item() == pytest.approx(summarise(hypotheses, [references], metrics=[key])[key])


def test_scores_outside_0_to_100_get_unclipped_intervals(corpus):
    references, hypotheses = corpus(40, 0.3)
    for clusters in (None, np.arange(40) // 2):
        summary = summarise(hypotheses, [references], metrics=["ppl", "negative-length"], clusters=clusters)
        assert summary["negative_length_low"] < summary["negative_length"] < summary["negative_length_high"] < -100
        assert "ppl" not in summary


def test_undefined_scores_and_unbounded_intervals_are_null():
    summary = summarise(["a", "b"], [["", "b " * 10]], metrics=["negative_length"])
    undefined, single = summary["by_length"][:2]
    assert undefined["negative_length"] is None and single["negative_length"] == -10.1
    assert single["negative_length_low"] is None and summary["negative_length_high"] is None
    json.dumps(summary, allow_nan=False)


def test_the_torchmetrics_adapter_sums_fractional_statistics():
    metric = CorpusScore("negative_length")
    metric.update(["a", "bb"], ["x", "x"])
    metric.update([], [])
    metric.update(["cccccc"], ["x"])
    assert metric.compute().item() == pytest.approx(-30.3)
    assert (metric.higher_is_better, CorpusScore("ter").higher_is_better) == (True, False)


def test_a_subclass_of_a_vectorized_metric_receives_one_row():
    class UnigramPrecision(Bleu):
        def compute_score(self, totals):
            return totals[2] / totals[6]

    metric = UnigramPrecision()
    statistics = metric.compute_corpus_statistics([["a b", "a x"]], [["a b", "a b"]])
    assert metric.compute_scores(statistics).tolist() == [[1, 0.5]] and metric.heading == "UnigramPrecision"


@pytest.mark.parametrize("compute", [len, str.split, lambda text: [1] * len(text), lambda text: [math.nan]])
def test_invalid_statistics_are_an_error(monkeypatch, compute):
    monkeypatch.setattr(NegativeLength, "compute_statistics", lambda self, hypothesis, references: compute(hypothesis))
    with pytest.raises(UserError, match="compute_statistics must return a list of finite numbers"):
        summarise(["a", "bb"], [["a", "b"]], metrics=["negative_length"])


@pytest.mark.parametrize(
    ("name", "usage", "message"),
    [
        ("ppl", "column", None),
        ("exact-match", "claim", None),
        ("chrf", "by_length", None),
        ("uncovered", "by_length", None),
        ("chrf_kept_on_long", "claim", None),
        ("blue", "column", "unknown measure 'blue'; choose from bleu"),
        ("bleu_kept_on_long", "column", "unknown measure"),
        ("ppl", "by_length", "by_length cannot use the measure 'ppl'"),
        ("uncovered", "claim", "claim cannot use the measure"),
        ("no_such_file.Metric", "claim", "cannot import"),
        ("pathlib.Path", "column", "is not a subclass"),
        ("nmt_lightning.metrics.CorpusMetric", "column", "does not define compute_score or compute_statistics"),
    ],
)
def test_check_measure(name, usage, message):
    if message is None:
        check_measure(name, usage)
    else:
        with pytest.raises(UserError, match=message):
            check_measure(name, usage)
