"""`fixtures/result-1` is a run's directory as release 0.1.0 left it, trained on `scenarios.write_corpus`."""

import json
import shutil
from pathlib import Path

import pytest
from torch.testing import assert_close

from nmt_lightning.inference.checkpoint import read_checkpoint
from tests.training.scenarios import read_metric_rows, read_weights, run_nmt, write_corpus

STORED = Path(__file__).parents[1] / "fixtures/result-1"
#: The upgrade step in CHANGELOG.md for a demo table of that release.
STORED_RECIPE = [
    "--model.initialization=modern",
    "--trainer.max_epochs=3",
    "--model.recipe={optimizer: adam, learning_rate: 0.005, betas: [0.9, 0.98], weight_decay: 0.05, decay_share: 0.6}",
]


def test_a_stored_run_is_kept_and_joins_a_new_seed(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("nmt_lightning.report.page.bundle_chart_library", str)
    write_corpus(Path("corpus"))
    directory = shutil.copytree(STORED, Path("out/global-dot/seed1"))
    stored = json.loads((STORED / "result.json").read_text())
    options = [*STORED_RECIPE, *stored["command"][stored["command"].index("--") + 1 :]]

    def row(seeds):
        arguments = ["--only=global-dot", f"--seeds={seeds}", "--data=corpus", "--out=out", "--jobs=1", *options]
        assert run_nmt("reproduce", "table4", *arguments) == 0
        (only,) = json.loads(Path("out/table.json").read_text())["rows"]
        return only

    assert run_nmt("report", "out", "--out=report") == 0
    assert json.loads(Path("report/table.json").read_text())["rows"][0]["bleu"] == stored["bleu"]
    alone = row(seeds=1)
    assert all(alone[measure] == stored[measure] for measure in ("bleu", "bleu_before_unk", "chrf", "ppl"))
    assert "The runs record no decoding precision" in Path("out/table.md").read_text()
    combined = row(seeds=2)
    assert (combined["seeds"], combined["precisions"]) == ([1, 2], [None, "fp32"])
    assert "Runs of global-dot record no decoding precision" in Path("out/table.md").read_text()
    assert all((directory / file.name).read_bytes() == file.read_bytes() for file in STORED.iterdir())


@pytest.fixture
def release_directory(tmp_path, monkeypatch):
    """A table with derived rows, an interrupted fit and its uninterrupted twin, as release 0.2.0 left them."""
    monkeypatch.chdir(shutil.copytree(STORED.with_name("release-0.2.0"), tmp_path / "release"))
    monkeypatch.setattr("nmt_lightning.report.page.bundle_chart_library", str)


@pytest.mark.usefixtures("release_directory")
def test_a_stored_table_is_skipped_reported_and_translates():
    expected = json.loads(Path("table/table.json").read_text())["rows"]
    contents = {path: path.read_bytes() for path in Path("table").glob("*/seed1/**/*") if path.is_file()}
    for command in (["reproduce", "sweep.yaml", "--out=table"], ["report", "table"]):
        assert run_nmt(*command) == 0
        for row, expected_row in zip(json.loads(Path("table/table.json").read_text())["rows"], expected, strict=True):
            for key in ("name", "bleu", "ppl", "members"):
                assert row[key] == pytest.approx(expected_row[key])
    assert {path: path.read_bytes() for path in Path("table").glob("*/seed1/**/*") if path.is_file()} == contents
    for row in ("local", "coverage", "ensemble"):
        assert run_nmt("translate", f"table/{row}/seed1", "--input=corpus/test.en", "--output=output") == 0
        assert Path("output").read_text() == Path(f"table/{row}/seed1/test.hyp").read_text()


@pytest.mark.usefixtures("release_directory")
def test_a_stored_ensemble_is_rebuilt_when_a_member_is_trained_again():
    shutil.rmtree("table/local")
    assert run_nmt("run", "--table=table.yaml", "--row=local", "--out=table") == 0
    assert run_nmt("report", "table") == 0 and "ensemble" not in Path("table/table.md").read_text()
    assert run_nmt("reproduce", "sweep.yaml", "--out=table") == 0
    assert [path.name for path in Path("table/.stale").iterdir()] == ["ensemble"]


@pytest.mark.usefixtures("release_directory")
def test_a_stored_fit_is_found_and_resumed():
    Path("runs").mkdir()
    directory = Path("interrupted").rename("runs/luong-51cdde28")
    assert run_nmt("report", directory, "--out=report") == 0
    assert "(unfinished)" in Path("report/table.md").read_text()
    config = f"--config={directory / 'config.yaml'}"
    assert "model.search.beam=5, not 2" in run_nmt("fit", config, f"--out={directory}", "--model.search.beam=2")
    assert "softmax_candidates=0, not 5" in run_nmt(
        "fit", config, f"--out={directory}", "--model.recipe.softmax_candidates=5"
    )
    assert run_nmt("fit", config) == 0
    assert list(Path("runs").iterdir()) == [directory]
    assert_close(read_weights(directory / "last.ckpt"), read_weights("uninterrupted/last.ckpt"), rtol=1e-3, atol=1e-4)
    assert [row["step"] for row in read_metric_rows(directory)] == [
        row["step"] for row in read_metric_rows(Path("uninterrupted"))
    ]
    stored, resumed = (
        read_checkpoint(path)["callbacks"] for path in ("uninterrupted/last.ckpt", directory / "last.ckpt")
    )
    assert stored["BestModelCheckpoint"]["validated_step"] == resumed["BestModelCheckpoint"]["validated_step"]
