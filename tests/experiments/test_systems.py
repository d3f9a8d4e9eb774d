"""Runs the files of docs/your-own-system.md."""

import json
import sys
from pathlib import Path

import sacrebleu

from nmt_lightning.files import read_lines
from tests.doc_pages import write_page_files
from tests.training.scenarios import run_nmt, write_corpus

COMBINATION = """
from retrieval import Retrieval

class Upper(Retrieval):
    def get_dependencies(self):
        return ["retrieval"]

    def prepare_model(self, run):
        (run.directory / "pairs.json").write_text((run.dependencies["retrieval"] / "pairs.json").read_text().upper())
"""


def test_a_users_system_is_a_row_and_translates(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("nmt_lightning.report.page.bundle_chart_library", str)
    monkeypatch.delitem(sys.modules, "retrieval", raising=False)
    write_page_files("your-own-system.md")
    Path("upper.py").write_text(COMBINATION)
    with Path("my-table.yaml").open("a") as table:
        table.write("  upper: {system: upper.Upper}\n")
    options = [f"--data={write_corpus(Path('text'), words='abcdefgh')}", "--out=out"]
    for row in ("retrieval", "upper"):
        assert run_nmt("run", "--table=my-table.yaml", f"--row={row}", *options) == 0
    assert run_nmt("reproduce", "my-sweep.yaml", "--only=upper", *options, "--trainer.max_steps=3") == 0

    hypotheses, references = list(read_lines("out/retrieval/seed1/test.hyp")), list(read_lines("text/test.de"))
    rows = json.loads(Path("out/table.json").read_text())["rows"]
    assert [row["name"] for row in rows] == ["retrieval", "upper"] and set(hypotheses) <= set(
        read_lines("text/train.de")
    )
    assert (
        round(rows[0]["bleu"], 6) == round(sacrebleu.corpus_bleu(hypotheses, [references]).score, 6) > rows[1]["bleu"]
    )

    translate = ["translate", "out/retrieval/seed1", "--input=text/test.en", "--output=output"]
    assert "the module retrieval" in run_nmt(*translate)
    assert "is not a network" in run_nmt(*translate, "--trust-code", "--beam=2")
    assert run_nmt(*translate, "--trust-code") == 0 and list(read_lines("output")) == hypotheses

    Path("my-table.yaml").write_text(Path("my-table.yaml").read_text().replace("1000", "10"))
    assert "system_args={'max_pairs': 1000}, not" in run_nmt("reproduce", "my-sweep.yaml", "--only=retrieval", *options)
