"""Rows that need others: stages, ensembles and reranking, in the shipped tables and in a user's."""

import json
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
import yaml

from nmt_lightning import Translator
from nmt_lightning.cli.run import parse_run
from nmt_lightning.errors import UserError
from nmt_lightning.experiments import scheduler
from nmt_lightning.experiments.graph import load_graph
from nmt_lightning.files import read_lines, write_lines
from nmt_lightning.run_directory import RunDirectory, RunResult
from nmt_lightning.training.snapshots import get_snapshot_paths
from tests.training.scenarios import get_tiny_options, have_same_weights, run_nmt, write_corpus


@pytest.fixture(autouse=True)
def use_temporary_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("nmt_lightning.report.page.bundle_chart_library", str)  # bundling it takes a second


@pytest.fixture
def options():
    """Each table's own tokenizers, and six validations."""
    flags = get_tiny_options(
        write_corpus(Path("text"), train=60), "--trainer.max_steps=12", "--trainer.val_check_interval=2"
    )
    return [option for option in flags if "tokenizer" not in option]


def run_in_process(table, rows, *options):
    """The runner's commands, without the cost of its processes."""
    for row in rows:
        assert run_nmt("run", f"--table={table}", f"--row={row}", "--out=out", *options) == 0


def read_all_lines(path):
    return list(read_lines(path))


def read_table(directory):
    return json.loads(Path(directory, "table.json").read_text())


def get_directory(row):
    return RunDirectory("out", row, "seed1")


def test_edinburgh_from_start_to_finish(options, capsys):
    stages = ["reverse", "synthetic-pairs", "right-to-left"]
    run_in_process("edinburgh", [*stages, "words", "bpe", "back-translation"], "--", *options)
    assert run_nmt("reproduce", "edinburgh", "--out=out", *options) == 0
    table = read_table("out")
    assert [row["name"] for row in table["rows"]] == ["words", "bpe", "back-translation", "ensemble", "reranking"]
    assert len(table["claims"]) == 4 and "50% of the training pairs are held out" in " ".join(table["notes"])
    assert "Models: ensemble has 4; reranking has 4, and 1 to rerank." in table["notes"]
    assert not [path for stage in stages for path in get_directory(stage).glob("test.*")]

    german, english = (
        read_all_lines(get_directory("synthetic-pairs") / f"pairs/train.{language}") for language in ("de", "en")
    )
    assert 0 < len(german) < 60 and set(german) <= set(read_all_lines("text/train.de"))
    reverse = Translator.load(get_directory("reverse"))
    assert reverse.model.pair == "de-en" and reverse.translate(german) == english
    for row, synthetic in (("bpe", None), ("back-translation", str(get_directory("synthetic-pairs") / "pairs"))):
        assert yaml.safe_load((get_directory(row) / "config.yaml").read_text())["data"]["synthetic"] == synthetic

    forward, backward = (
        [*get_snapshot_paths(get_directory(row)).values()][::-1] for row in ("back-translation", "right-to-left")
    )
    copies = sorted(get_directory("reranking").rglob("*.ckpt"))
    assert len(copies) == 5 and all(map(have_same_weights, copies, forward + backward, strict=True))
    sources = read_all_lines("text/test.en")
    assert read_all_lines(get_directory("ensemble") / "test.hyp") == Translator.load(
        forward, precision="fp32"
    ).translate(sources)
    reranking = Translator.load(forward, precision="fp32", rerank=backward)
    assert all(model.network.options.right_to_left for model in reranking.rerankers)
    assert read_all_lines(get_directory("reranking") / "test.hyp") == reranking.translate(sources, beam=50)
    for row, rerankers in (("ensemble", 0), ("reranking", 1)):
        loaded = Translator.load(get_directory(row))
        assert (len(loaded.models), len(loaded.rerankers)) == (4, rerankers)
        assert (
            run_nmt("translate", get_directory(row), "--input=text/test.en", "--output=again.hyp", "--precision=fp32")
            == 0
        )
        assert read_all_lines("again.hyp") == read_all_lines(get_directory(row) / "test.hyp")
    assert "holds several models" in run_nmt("average", get_directory("ensemble"), "--output=mean.ckpt")
    assert table["rows"][-1]["parameters"] == 5 * table["rows"][1]["parameters"]

    capsys.readouterr()
    assert run_nmt("report", "out", "--out=again") == 0
    assert read_table("again") == table and "Leaving out" not in capsys.readouterr().err


def test_a_users_monolingual_text_takes_the_place_of_held_out_pairs(options):
    write_lines(Path("mine.de"), ["a b c", "c c a b"])
    run_in_process("edinburgh", ["reverse", "synthetic-pairs"], "--monolingual=mine.de", "--", *options)
    assert read_all_lines(get_directory("synthetic-pairs") / "pairs/train.de") == read_all_lines("mine.de")
    assert get_directory("reverse").read_result().held_out == 0

    command = ["run", "--table=edinburgh", "--row=back-translation", "--out=new", "--monolingual=mine.de", "--"]
    for text, message in (([" "], "mine.de has no text"), (["\0"], "mine.de:1: a NUL byte")):
        write_lines(Path("mine.de"), text)
        assert message in run_nmt(*command, *options)
    assert "give --monolingual FILE" in run_nmt(*command[:-2], "--", *options, "--data.hold_out=0")
    assert not Path("new").exists()
    write_lines(Path("mine.de"), ["b b b"])
    changed = ["run", "--table=edinburgh", "--row=synthetic-pairs", "--out=out", "--monolingual=mine.de", "--"]
    assert "made with monolingual=" in run_nmt(*changed, *options)


def test_the_beam_table_decodes_one_model_and_times_it_warm(options, monkeypatch):
    run_in_process("beam", ["model"], "--", *options)
    searches, search = [], Translator.search

    def record_search(self, sources):
        searches.append((self.model.search.beam, self.model.search.length_penalty))
        return search(self, sources)

    def make_timer(function):
        """A clock that reads the number of searches before its own."""
        earlier = len(searches)
        function()
        return SimpleNamespace(autorange=lambda: (2, earlier))

    monkeypatch.setattr(Translator, "search", record_search)
    monkeypatch.setattr("timeit.Timer", make_timer)
    assert run_nmt("reproduce", "beam", "--only=normalised-2,raw-50", "--out=out", *options) == 0
    assert searches == [(2, 1.0), (2, 1.0), (50, 0.0), (50, 0.0)]
    rows = read_table("out")["rows"]
    assert [(row["name"], row["search_seconds"]) for row in rows] == [("normalised-2", 0.5), ("raw-50", 1.5)]
    assert have_same_weights(get_directory("model") / "model.ckpt", get_directory("raw-50") / "model.ckpt")
    assert "Seconds" in Path("out/table.tex").read_text() and "By beam size" in Path("out/report.html").read_text()


def test_rows_decode_while_nothing_else_runs_and_a_failure_stops_only_what_needs_it(monkeypatch):
    rows = {"quick": {}, "slow": {}, "broken": {}, "fine": {"model_of": "quick"}, "bad": {"model_of": "quick"}}
    Path("table.yaml").write_text(yaml.safe_dump({"rows": {**rows, "lost": {"model_of": ["quick", "broken"]}}}))
    runs = [parse_run(["--table=table.yaml", f"--row={row}", "--out=out"]) for row in ["lost", *reversed(rows)]]
    processes = []

    def start_process(self, run, slot, status_path):
        write_lines(status_path, ['{"error": "it diverged"}'])
        if run.row != "broken":
            run.directory.write_result(RunResult(name=run.name, row=run.row, seed=1))
        processes.append(subprocess.Popen([sys.executable, "-c", f"import time; time.sleep({run.row == 'slow'})"]))
        return processes[-1]

    def decode(run):
        assert [process.poll() for process in processes] == [0, 0, 0]
        if run.row == "bad":
            raise MemoryError("too wide")
        run.directory.write_result(RunResult(name=run.name, row=run.row, seed=1))

    monkeypatch.setattr(scheduler.Scheduler, "_start_process", start_process)
    assert scheduler.Scheduler(runs, 3, decode).execute_runs() == [
        "broken seed 1: it diverged",
        "lost seed 1: its dependency broken failed",
        "bad seed 1: MemoryError: too wide",
    ]
    assert (get_directory("fine") / "result.json").exists()


@pytest.mark.parametrize(
    ("table", "only", "listed"),
    [
        ("edinburgh", "ensemble", ["back-translation"]),
        ("edinburgh", "independent-ensemble", ["back-translation", "independent-ensemble"]),
        ("beam", "raw-5", ["model"]),
        ("luong-ablation", "ensemble", ["local-p", "feeding", "location", "ensemble"]),
    ],
)
def test_a_sweep_of_some_rows_lists_those_that_no_other_brings(table, only, listed):
    assert load_graph(table).get_sweep_rows([only]) == listed


def test_independent_members_have_seeds_of_their_own():
    members = parse_run(["--table=edinburgh", "--row=independent-ensemble", "--seed=2"]).dependencies
    assert [run.config.seed_everything for run in members] == [2, 1002, 2002, 3002]


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ({"a": {"model_of": "b"}, "b": {"model_of": "a/snapshots"}}, "depend on one another"),
        ({"a": {"model_of": ["b"]}}, "unknown row 'b'"),
        ({"a": {}, "b": {"rerank_with": "a"}}, "needs model_of"),
        ({"a": {}, "b": {"synthetic_from": "a"}}, "back-translations of a, which makes none"),
        ({"a": {}, "b": {"backtranslate_with": "a"}, "c": {"model_of": "b"}}, "network of b, which makes none"),
        ({"a": {}, "b": {"model_of": "a", "backtranslate_with": "a"}}, "only one of"),
        ({"a": {}, "b": {"model_of": "a", "rerank_with": "a", "search": {"length_penalty": 0}}}, "no length_penalty"),
        ({"a": {}, "b": {"model_of": "a", "rerank_with": "a"}, "c": {"model_of": "b"}}, "lose the rerankers of b"),
    ],
)
def test_a_table_whose_needs_cannot_be_met_is_refused(rows, message):
    Path("table.yaml").write_text(yaml.safe_dump({"rows": rows}))
    with pytest.raises(UserError, match=message):
        load_graph("table.yaml")


def test_an_ensemble_of_snapshots_that_none_keeps_is_refused_before_training(options):
    Path("table.yaml").write_text("rows: {a: {}, ensemble: {model_of: a/snapshots}}")
    error = run_nmt("run", "--table=table.yaml", "--row=ensemble", "--out=out", "--", *options)
    assert "ensemble needs a/snapshots" in error and not Path("out").exists()


def test_options_that_do_not_fit_the_table_are_refused():
    assert "reverse is a stage" in run_nmt("reproduce", "edinburgh", "--only=reverse")
    assert "for a table that back-translates" in run_nmt("reproduce", "table4", "--monolingual=mine.de")
