"""`nmt report` and `nmt translate --plot`."""

import json
import subprocess
import sys
from pathlib import Path

import pytest
import sacrebleu

from nmt_lightning.files import read_lines, write_lines
from tests.report.factories import corpus, write_run
from tests.training.scenarios import get_tiny_options, run_nmt, write_corpus


@pytest.fixture(autouse=True)
def in_a_new_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def without_vega(monkeypatch):
    """Bundling it takes a second, and only a browser needs it."""
    monkeypatch.setattr("nmt_lightning.report.page.bundle_chart_library", str)


def rows(directory):
    return {row["name"]: row for row in json.loads(Path(directory, "table.json").read_text())["rows"]}


def test_runs_from_several_places_and_an_outside_system(without_vega, capsys):
    write_run(Path("here/local-p-dot/seed1"), "local-p-dot", size=8)
    write_run(Path("here/global-dot/seed1"), "global-dot", size=8)
    write_run(Path("there/a"), "global-dot", seed=2, size=8)
    write_run(Path("there/b"), "global-dot", seed=2, size=8)
    write_run(Path("there/c"), "global-dot", seed=3, size=16)
    write_run(Path("there/unfinished"), "global-general").joinpath("result.json").unlink()
    references = corpus()[1]
    write_lines(Path("other.de"), [line[:40] for line in references])

    assert run_nmt("report", "here", "there", "--system", "Theirs=other.de", "--out=out") == 0
    table = rows("out")
    seeds = [("global-dot", [1, 2]), ("global-dot (2)", [3]), ("local-p-dot", [1]), ("Theirs", [1])]
    assert [(name, row["seeds"]) for name, row in table.items()] == seeds
    assert table["global-dot"]["paper"]["bleu"] == 20.5 and table["global-dot (2)"]["paper"] == {}
    expected = sacrebleu.corpus_bleu(list(read_lines("other.de")), [references]).score
    assert table["Theirs"]["bleu"] == pytest.approx(expected)
    shown, said = capsys.readouterr()
    assert "synthetic" in shown and "Theirs" in shown
    assert "there/b: it repeats there/a" in said and "there/unfinished: it has no result" in said
    assert "Synthetic data." in Path("out/report.html").read_text()


def test_seeds_with_their_own_back_translations_of_one_text_are_one_system(without_vega):
    for seed, text in ((1, "news"), (2, "news"), (3, "novels")):
        write_run(Path(f"runs/{seed}"), "mine", seed, monolingual=[text], **{"data.synthetic": f"digest {seed}"})
    assert run_nmt("report", "runs") == 0
    assert {name: row["seeds"] for name, row in rows("runs").items()} == {"mine": [1, 2], "mine (2)": [3]}


@pytest.mark.parametrize(
    "other",
    [{"model.right_to_left": True}, {"init_from": "digest"}, {"monolingual": ["news"], "data.synthetic": "digest"}],
)
def test_a_run_from_before_an_option_existed_is_a_seed_only_of_runs_without_it(without_vega, other):
    write_run(Path("runs/1"), "mine", 1)
    write_run(Path("runs/2"), "mine", 2, **other)
    write_run(Path("runs/3"), "mine", 3, **{"model.right_to_left": False, "data.synthetic_ratio": 1.0})
    assert run_nmt("report", "runs") == 0
    assert {name: row["seeds"] for name, row in rows("runs").items()} == {"mine": [1, 3], "mine (2)": [2]}


def test_the_page_alone_and_figures_need_no_torch_or_wandb():
    write_run(Path("run"), "mine", window=2, table="gone.yaml")
    script = (
        "import sys; from nmt_lightning.cli import main; main('report run --out out/page.html --figures out'.split());"
        "assert not {'torch', 'wandb'} & set(sys.modules)"
    )
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.returncode == 0 and "Give the table with --table" in done.stderr, done.stderr
    assert Path("out/page.html").exists() and not Path("out/table.json").exists()
    assert Path("out/bleu-by-length.pdf").read_bytes().startswith(b"%PDF")
    assert Path("out/train-loss.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "give at least one DIR"),
        (["nowhere"], "nowhere is not a directory"),
        (["empty"], "empty holds no finished run"),
        (["run", "other"], "different test sets"),
        (["run", "--system=other/test.hyp"], "has 40 lines but other/test.hyp has 1"),
        (["other"], "metrics.csv is damaged"),
        (["--sweep=abc"], "needs the W&B server"),
    ],
)
def test_refusals(arguments, message):
    Path("empty").mkdir()
    write_run(Path("run"), "global-dot")
    write_run(Path("other"), "global-general", texts=(["a b"], ["c d"]))
    write_lines(Path("other/metrics.csv"), ["step,val/bleu", "1,high"])
    assert message in run_nmt("report", *arguments)


def test_a_directory_of_nmt_fit_is_scored_and_its_model_plotted(without_vega, capsys):
    assert run_nmt("fit", *get_tiny_options(write_corpus(Path("text")), "--trainer.max_steps=20", "--out=mine")) == 0
    before = set(Path("mine").iterdir())
    assert run_nmt("report", "mine", "--trust-code", "--out=out") == 0
    assert set(Path("mine").iterdir()) == before
    assert run_nmt("translate", "mine", "--input=text/test.en", "--output=test.hyp", "--precision=fp32") == 0
    expected = sacrebleu.corpus_bleu(list(read_lines("test.hyp")), [list(read_lines("text/test.de"))]).score
    assert rows("out")["mine"]["bleu"] == pytest.approx(expected)

    write_lines(Path("input"), ["a b <c>", "", "c b a"])
    capsys.readouterr()
    assert run_nmt("translate", "mine", "--input=input", "--plot=maps/map.svg", "--min-length-ratio=0.5") == 0
    assert len(capsys.readouterr().out.splitlines()) == 3
    assert sorted(path.name for path in Path("maps").iterdir()) == ["map-3.svg", "map.svg"]
    assert ">&lt;c&gt;</text>" in Path("maps/map.svg").read_text()
    assert "must end in .pdf" in run_nmt("translate", "mine", "--input=input", "--plot=map.gif")
