"""Tables on joined sentences, and tables that start with the length charts."""

import json
from pathlib import Path

import pytest

from nmt_lightning.cli.run import parse_run
from nmt_lightning.data.concatenation import get_sentence_ranges
from nmt_lightning.files import read_lines, write_lines
from nmt_lightning.metrics.clusters import format_ranges
from nmt_lightning.report.aggregation import aggregate_runs
from nmt_lightning.report.charts import build_line_charts
from nmt_lightning.report.runs import group_runs
from nmt_lightning.table import Claim, Row, Table
from tests.report.factories import write_run
from tests.training.scenarios import get_tiny_options, run_nmt, write_corpus


def test_the_length_table_on_joined_sentences(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("nmt_lightning.report.page.bundle_chart_library", str)
    options = get_tiny_options(write_corpus(Path("text"), test=24), "--trainer.max_steps=20", "--data.concatenate=2")
    assert run_nmt("run", "--table=length", "--row=bahdanau", "--out=out", "--", *options) == 0
    run_directory = Path("out/bahdanau/seed1")
    assert list(read_lines(run_directory / "test.ranges")) == format_ranges(get_sentence_ranges(24, 2))
    capsys.readouterr()
    assert run_nmt("reproduce", "length", "--only=bahdanau", "--out=out", *options) == 0
    assert capsys.readouterr().out.startswith("BLEU by source length: out/bleu-by-length.png\n")
    assert Path("out/table.md").read_text().startswith("![BLEU by source length](bleu-by-length.png)")
    assert all(Path(f"out/{name}.png").stat().st_size for name in ("bleu-by-length", "output-length"))
    page = Path("out/report.html").read_text()
    assert page.index('id="bleu-by-length"') < page.index('<section id="results">')
    for filename in ("table.md", "table.tex", "table.json", "report.html"):
        assert "Inputs were joined: 1 to 2 sentences a line" in Path("out", filename).read_text()

    result, table = (
        json.loads((run_directory / "result.json").read_text()),
        json.loads(Path("out/table.json").read_text()),
    )
    assert result["corpus"]["concatenate"] == 2
    for chart in build_line_charts(table, group_runs([run_directory])).values():
        assert "Inputs were joined: 1 to 2 sentences a line" in chart["title"]["subtitle"]
    files = {"ref": "test.ref", "src": "test.src", "ranges": "test.ranges"}
    flags = [f"--{flag}={run_directory / filename}" for flag, filename in files.items()]
    assert run_nmt("evaluate", run_directory / "test.hyp", *flags, "--json") == 0
    (evaluated,) = json.loads(capsys.readouterr().out)["systems"]
    for scores in (table["rows"][0], evaluated):
        assert scores["bleu_high"] == result["bleu_high"]
        assert scores["by_length"][0]["bleu_high"] == result["by_length"][0]["bleu_high"]

    (run_directory / "test.ranges").unlink()
    assert "test.ranges is missing" in run_nmt("report", "out")


def test_repeating_the_test_set_does_not_narrow_a_tables_intervals(tmp_path):
    """Each of 80 sentences fills 9 lines. Resampling the lines independently gives a third of the width."""
    lines = [" ".join(f"w{sentence}x{index}" for index in range(8)) for sentence in range(80)]
    table = Table(rows={"a": Row(), "b": Row(model_of="a")}, claims=[Claim("", "a", "b")])
    directories = [write_run(tmp_path / name, name, texts=(lines, lines), synthetic=False) for name in "ab"]

    def measure_widths():
        collected = aggregate_runs(table, group_runs(directories))
        row, (claim,) = collected["rows"][0], collected["claims"]
        bucket = row["by_length"][0]
        return [
            row["bleu_high"] - row["bleu_low"],
            bucket["bleu_high"] - bucket["bleu_low"],
            claim["high"] - claim["low"],
        ]

    expected = measure_widths()
    for directory in directories:
        for filename in ("test.src", "test.ref", "test.hyp"):
            write_lines(directory / filename, list(read_lines(directory / filename)) * 9)
        write_lines(directory / "test.ranges", format_ranges([(index, index + 1) for index in range(80)] * 9))
    assert measure_widths() == pytest.approx(expected, rel=0.35)


def test_table4_on_the_laws_has_the_papers_window():
    run = parse_run(["--table=table4-laws", "--row=local-p-general", "--scale=small"])
    assert run.job.model.options.window_radius == 10 and run.job.datamodule.settings.pair == "en-fr"
