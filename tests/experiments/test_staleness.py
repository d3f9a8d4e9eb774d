"""A table never shows a run that other options, code or dependencies made, and no command loses a model."""

import json
import shutil
import sys
from pathlib import Path

import pytest
import yaml

from nmt_lightning.attention.scores import General
from nmt_lightning.files import read_lines
from tests.training.scenarios import (
    SIGNAL_PLAN_VARIABLE,
    build_signal_plan,
    get_tiny_options,
    have_same_weights,
    run_nmt,
    write_corpus,
)

SWEEP = {"method": "grid", "command": ["${env}", "nmt", "run", "--table=table.yaml", "${args}"]}
ATTENTION = """
from nmt_lightning.attention import Attention
from my_constants import FACTOR

class Scaled(Attention):
    def score(self, query, memory, attention_state):
        return FACTOR * query @ memory.keys.mT
"""


@pytest.fixture
def options(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("nmt_lightning.report.page.bundle_chart_library", str)
    return get_tiny_options(write_corpus(Path("text")), "--trainer.max_steps=4")


def write_table(**rows):
    Path("table.yaml").write_text(yaml.safe_dump({"rows": rows}, sort_keys=False))
    scored_rows = [name for name, row in rows.items() if not row.keys() & {"stage", "backtranslate_with"}]
    Path("sweep.yaml").write_text(yaml.safe_dump({**SWEEP, "parameters": {"row": {"values": scored_rows}}}))


def run_rows(rows, options, seed=1):
    for row in rows:
        assert run_nmt("run", "--table=table.yaml", f"--row={row}", f"--seed={seed}", "--out=out", "--", *options) == 0


def read_seeds(directory="out"):
    return {row["name"]: row["seeds"] for row in json.loads(Path(directory, "table.json").read_text())["rows"]}


def test_an_ensemble_is_rebuilt_when_a_member_changes(options, capsys):
    rows = {"a": {}, "b": {"seed_offset": 1}, "ensemble": {"model_of": ["b", "a"]}}
    write_table(**rows)
    run_rows(rows, options)
    write_table(**rows | {"b": {"options": {"model.attention": "dot"}}})
    assert "delete that directory" in run_nmt("reproduce", "sweep.yaml", "--out=out", *options)
    shutil.rmtree("out/b")
    run_rows(["b"], options)
    for command in (["report", "out"], ["reproduce", "sweep.yaml", "--only=a", "--out=out", *options]):
        capsys.readouterr()
        assert run_nmt(*command) == 0
        assert list(read_seeds()) == ["a", "b"] and "Leaving out out/ensemble/seed1" in capsys.readouterr().err
    assert run_nmt("reproduce", "sweep.yaml", "--out=out", *options) == 0
    assert have_same_weights("out/ensemble/seed1/members/1.ckpt", "out/b/seed1/model.ckpt")
    assert Path("out/.stale/ensemble/seed1-1/result.json").exists()
    assert run_nmt("report", "out") == 0 and list(read_seeds()) == list(rows)


def test_a_new_reverse_model_rebuilds_the_pairs_and_the_model_trained_on_them(options):
    rows = {"reverse": {"stage": True, "swap_languages": True}, "pairs": {"backtranslate_with": "reverse"}}
    rows["final"] = {"synthetic_from": "pairs"}
    options.append("--data.hold_out=0.5")
    write_table(**rows)
    run_rows(rows, options)
    shutil.rmtree("out/reverse")
    rows["reverse"]["search"] = rows["pairs"]["search"] = {"max_length_ratio": 0, "max_length_extra": 2}
    write_table(**rows)
    run_rows(rows, options)
    assert list(read_lines("out/pairs/seed1/pairs/train.en")) != list(
        read_lines("out/.stale/pairs/seed1-1/pairs/train.en")
    )
    assert not have_same_weights("out/final/seed1/model.ckpt", "out/.stale/final/seed1-1/model.ckpt")


def test_editing_a_users_code_is_an_error_that_names_the_file(options, monkeypatch):
    for module in ("my_attention", "my_constants"):
        monkeypatch.delitem(sys.modules, module, raising=False)
    Path("my_attention.py").write_text(ATTENTION)
    Path("my_constants.py").write_text("FACTOR = 2")
    write_table(mine={"options": {"model.attention": "my_attention.Scaled"}})
    run_rows(["mine"], options)
    command = ["reproduce", "sweep.yaml", "--out=out", *options]
    Path("my_attention.py").write_text(f"# A comment.\n{ATTENTION}", newline="\r\n")
    assert run_nmt(*command) == 0
    Path("my_constants.py").write_text("FACTOR = 3")
    assert "another version of my_constants.py;" in run_nmt(*command)
    Path("my_attention.py").write_text(ATTENTION.replace("*", "+"))
    assert "another version of my_attention.py, my_constants.py;" in run_nmt(*command)

    translate = ["translate", "out/mine/seed1", "--input=text/test.en"]
    for arguments in (translate, ["average", "out/mine/seed1", "--output=mean.ckpt"]):
        assert "the module my_attention" in run_nmt(*arguments)
        assert run_nmt(*arguments, "--trust-code") == 0


def test_a_changed_default_of_an_attention_is_noticed(options, monkeypatch):
    assert run_nmt("fit", *options, "--out=out") == 0
    monkeypatch.setattr(General.__init__, "__defaults__", (0.5,))
    assert "model.attention_args={'scale': 1.0}, not {'scale': 0.5}" in run_nmt("fit", *options, "--out=out")


def test_every_finished_seed_is_shown(options):
    write_table(a={})
    for seed in (1, 12):
        run_rows(["a"], options, seed)
    assert run_nmt("reproduce", "sweep.yaml", "--out=out", *options) == 0
    assert read_seeds() == {"a": [1, 12]}


def test_an_interrupted_fit_is_marked_and_no_model_is_overwritten(options, monkeypatch):
    command = ["fit", *options, "--trainer.max_steps=10", "--out=fit"]
    with monkeypatch.context() as patch:
        patch.setenv(SIGNAL_PLAN_VARIABLE, build_signal_plan("training", 8))
        assert run_nmt(*command) == 143
    assert run_nmt("report", "fit", "--trust-code", "--out=out") == 0 and list(read_seeds()) == ["fit (unfinished)"]
    Path("fit/last.ckpt").rename("last.ckpt")
    assert "no last.ckpt to resume from" in run_nmt(*command)
    Path("last.ckpt").rename("fit/last.ckpt")
    assert run_nmt(*command) == 0
    assert run_nmt("report", "fit", "--trust-code", "--out=out") == 0 and list(read_seeds()) == ["fit"]

    Path("fit/last.ckpt").unlink()
    modification_time = Path("fit/model.ckpt").stat().st_mtime_ns
    assert run_nmt(*command) == 0
    assert Path("fit/model.ckpt").stat().st_mtime_ns == modification_time


def test_a_moved_run_is_scored_by_its_own_model_and_only_on_its_own_corpus(options, capsys):
    command = ["test", "--trust-code"]
    assert run_nmt("fit", *options, "--out=fit") == run_nmt(*command, "--config=fit/config.yaml") == 0
    expected = capsys.readouterr().out
    Path("fit").rename("moved")
    assert run_nmt("fit", *options, "--seed_everything=2", "--out=fit") == 0
    assert run_nmt(*command, "--config=moved/config.yaml") == 0 and capsys.readouterr().out == expected
    write_corpus(Path("text"), test=6)
    assert "text has changed since" in run_nmt("report", "moved", "--trust-code")


def test_fit_leaves_a_scored_run_unchanged(options):
    write_table(a={}, ensemble={"model_of": ["a", "a"]})
    run_rows(["a", "ensemble"], options)
    contents = {path: path.read_bytes() for path in Path("out").rglob("*") if path.is_file()}
    assert run_nmt("fit", "--config=out/ensemble/seed1/config.yaml", "--trust-code") == 0
    assert {path: path.read_bytes() for path in Path("out").rglob("*") if path.is_file()} == contents


def test_no_command_overwrites_its_input(options):
    assert run_nmt("fit", *options, "--out=fit") == 0
    Path("project").mkdir()
    Path("project/config.yaml").write_text("model: {layers: 2}  # written by hand")
    Path("link.en").symlink_to("text/test.en")
    contents = {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}
    for command in (
        "translate fit/model.ckpt --input=text/test.en --output=fit/model.ckpt",
        "translate fit --input=text/test.en --output=fit/model.ckpt",
        "translate fit --input=text/test.en --output=link.en",
        "score fit --src=text/test.en --tgt=text/test.de --output=text/test.de",
        "average fit --output=fit/model.ckpt",
        f"fit {' '.join(options)} --config=project/config.yaml --out=project",
        f"fit {' '.join(options)} --out=project",
    ):
        assert str(run_nmt(*command.split())).startswith("nmt: error:"), command
    assert {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()} == contents
