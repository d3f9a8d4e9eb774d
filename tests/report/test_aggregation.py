import json
import shutil
from pathlib import Path

import pytest
import sacrebleu

from nmt_lightning.files import read_lines, write_lines
from nmt_lightning.migrations import UNRECORDED
from nmt_lightning.report.aggregation import aggregate_runs, sort_by_row
from nmt_lightning.report.charts import build_line_charts
from nmt_lightning.report.page import write_page
from nmt_lightning.report.runs import group_runs
from nmt_lightning.report.tables import format_text
from nmt_lightning.run_directory import RunDirectory
from nmt_lightning.table import Claim, Row, Table, load_table
from tests.report.factories import LENGTHS, read_page_data, update_result, write_run

RELEASE = Path(__file__).parents[1] / "fixtures/release-0.2.0"


@pytest.fixture
def render_report(tmp_path, monkeypatch):
    monkeypatch.setattr("nmt_lightning.report.page.bundle_chart_library", str)

    def render(definition, *directories):
        systems = group_runs(directories)
        table = aggregate_runs(definition, systems)
        write_page(table, systems, tmp_path / "report.html", ["nmt", "report"])
        return table, (tmp_path / "report.html").read_text()

    return render


def test_stored_runs_give_the_stored_table(tmp_path, warnings):
    definition = load_table(str(RELEASE / "table.yaml"))
    directories = [path.parent for path in shutil.copytree(RELEASE / "table", tmp_path / "table").rglob("test.hyp")]
    rows = aggregate_runs(definition, group_runs(sort_by_row(definition, directories)))["rows"]
    expected_rows = json.loads((RELEASE / "table/table.json").read_text())["rows"]
    for row, expected in zip(rows, expected_rows, strict=True):
        for actual, record in [(row, expected), *zip(row["by_length"], expected["by_length"], strict=True)]:
            keys = [key for key, value in record.items() if not isinstance(value, list | dict)]
            assert {key: actual[key] for key in keys} == pytest.approx({key: record[key] for key in keys})
    assert warnings == []


def test_any_metric_can_be_shown_by_length(tmp_path, render_report):
    run = write_run(tmp_path / "run", "run", texts=(["a", "a " * 12], ["green dogs", "red cats run"]), errors=0.5)
    table, page = render_report(Table(columns=["exact-match"], by_length=["chrf"]), run)
    expected = sacrebleu.sentence_chrf(list(read_lines(run.hypotheses))[1], ["red cats run"]).score
    assert table["rows"][0]["by_length"][1]["chrf"] == pytest.approx(expected)
    assert f"{expected:.1f}" in format_text(table).partition("chrF by source length in words")[2]
    assert table["columns"] == ["exact_match"] and 'id="chrf-by-length"' in page


def test_every_score_follows_an_edited_output(tmp_path, render_report, warnings):
    run = write_run(tmp_path / "run", "run", errors=0.5, window=2)
    update_result(run, scores={"uncovered": 12.5})
    references = list(read_lines(run.references))
    write_lines(run.hypotheses, [line.partition(" ")[2] for line in references])
    table, page = render_report(Table(columns=["bleu", "uncovered"]), run)
    (row,) = table["rows"]
    bleu = sacrebleu.corpus_bleu(list(read_lines(run.hypotheses)), [references])
    assert row["bleu_low"] < row["bleu"] == pytest.approx(bleu.score) and row["length_ratio"] == bleu.ratio
    assert row["chrf"] == pytest.approx(sacrebleu.corpus_chrf(list(read_lines(run.hypotheses)), [references]).score)
    assert all(bucket["bleu_low"] <= bucket["bleu"] for bucket in row["by_length"] if bucket["sentences"])
    assert table["columns"] == ["bleu"] and f"BLEU {bleu.score:.2f}" in page
    assert read_page_data(page)["systems"][0]["runs"][0]["attention"] == {}
    assert "does not have the scores in" in warnings[0] and "do not fit" in warnings[1]


@pytest.mark.parametrize("recorded_pair", ["zh-zh_TW", "en-de"], ids=["characters", "whitespace"])
def test_chinese_is_reported_in_characters_however_the_run_was_scored(tmp_path, render_report, recorded_pair):
    references = ["".join(chr(0x4E00 + line + index) for index in range(length)) for line, length in enumerate(LENGTHS)]
    sources = [f"{line[0]} {line[1]} {line[2:]}" for line in references]  # 3 whitespace words, so that maps are sampled
    runs = [
        write_run(tmp_path / name, name, errors=0, window=2, texts=(sources, references), pair=recorded_pair)
        for name in "ab"
    ]
    for run in runs:
        update_result(run, corpus={**run.read_result().corpus, "pair": "zh-zh_TW"})
    claim = Claim("", "a", "b", "bleu_kept_on_long")
    table, page = render_report(Table(by_length=["bleu"], rows={"a": Row(), "b": Row()}, claims=[claim]), *runs)
    row = table["rows"][0]
    assert row["bleu"] == pytest.approx(100) and "tok:zh" in table["signature"]
    assert [bucket["sentences"] for bucket in row["by_length"][:4]] == [16, 16, 0, 8]
    assert table["claims"][0]["reason"] == "only 8 test sentences over 30 characters"
    assert "BLEU by source length in characters" in format_text(table) and "tok:13a" not in page
    assert "Source length in characters" in json.dumps(build_line_charts(table, group_runs(runs))["bleu-by-length"])
    data = read_page_data(page)
    assert max(data["lengths"]) == 36 and len(data["systems"][0]["runs"][0]["attention"]) == 24


def test_systems_without_a_network_have_no_decoding_precision(tmp_path, render_report):
    external, statistical, old_neural = (write_run(tmp_path / name, name) for name in ("external", "smt", "old"))
    update_result(external, file="output.de", corpus={}, training=None, precision=None, scores={"ppl": None})
    update_result(statistical, training=None, precision=None, scores={"ppl": None, "parameters": None})
    update_result(old_neural, precision=None)
    table, page = render_report(Table(), external, statistical)
    assert table["columns"] == ["bleu"] and "precision" not in format_text(table)
    assert "Decoding precision" not in page and "an external system" in page and "smt, seed 1" in page
    table, _ = render_report(Table(), statistical, old_neural, write_run(tmp_path / "new", "new"))
    assert "Runs of old record no decoding precision" in " ".join(table["notes"])


@pytest.mark.parametrize(
    ("settings", "other_settings", "is_same_system"),
    [
        ({"size": 8}, {"size": 16}, False),
        ({"size": 8}, {}, False),
        ({"size": None}, {}, True),
        ({"code": "digest"}, {"code": UNRECORDED}, True),
        ({"dependencies": {"a": "digest"}, "seed_everything": 1}, {"dependencies": {"a": "other"}}, True),
        ({"trainer.new_option": False}, {}, True),
        ({"trainer.max_steps": 5}, {"trainer.max_steps": 6}, False),
    ],
)
def test_runs_are_seeds_of_one_system_if_their_settings_agree(tmp_path, settings, other_settings, is_same_system):
    runs = [write_run(tmp_path / str(seed), "name", seed, texts=(["a"], ["b"])) for seed in (1, 2)]
    runs[0].write_settings(settings)
    runs[1].write_settings(other_settings)
    systems = group_runs([Path(run) for run in runs])
    assert list(systems) == (["name"] if is_same_system else ["name", "name (2)"])
    assert isinstance(systems["name"][1], RunDirectory)
