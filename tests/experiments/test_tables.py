"""The shipped comparisons, and `nmt reproduce` from start to finish."""

import json
import statistics
from pathlib import Path

import pytest
import sacrebleu

from nmt_lightning import Translator
from nmt_lightning.cli import main
from nmt_lightning.cli.run import parse_run
from nmt_lightning.data.demo import generate
from nmt_lightning.errors import UserError
from nmt_lightning.experiments.paper_test import compute_tokenized_bleu, load_paper_test
from nmt_lightning.experiments.sweep import load_sweep
from nmt_lightning.files import get_packaged_directory, read_lines, write_lines
from nmt_lightning.report.tables import format_latex, format_markdown
from nmt_lightning.table import SCALES, load_table
from tests.doc_pages import write_page_files

TABLES = sorted(path.stem for path in get_packaged_directory("sweeps/tables").glob("*.yaml"))
TINY = ["--model.hidden_size=32", "--model.embedding_size=32", "--trainer.max_steps=40", "--data.vocab_size=60"]


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    """Short sentences of the built-in corpus, as a user's directory."""
    directory = tmp_path_factory.mktemp("corpus")
    short = [example for example in generate()["train"] if len(example.source.split()) < 8]
    for split, examples in (("train", short[:1000]), ("val", short[1000:1010]), ("test", short[1010:1050])):
        for name, lines in zip(("en", "de", "gold"), zip(*examples, strict=True), strict=True):
            write_lines(directory / f"{split}.{name}", lines)
    return directory


@pytest.mark.parametrize("name", TABLES)
def test_every_row_is_a_different_valid_run(name):
    table = load_table(name)
    assert set(load_sweep(name).parameters["row"]) <= set(table.rows)
    for scale in SCALES:
        runs = [parse_run([f"--table={name}", f"--row={row}", f"--scale={scale}"]) for row in table.rows]
        runs = [run for run in runs if not run.definition.stage]
        configs = {
            repr((run.config.model, run.config.data, run.config.trainer, run.definition.members)) for run in runs
        }
        assert len(configs) == len(runs)
        widths = {"demo": {128}, "small": {256}, "paper": {1000, 1024}}[scale]
        assert {run.job.model.options.hidden_size for run in runs} <= widths


def test_a_table_from_start_to_finish(corpus, tmp_path, capsys):
    command = ["reproduce", "luong-ablation", "--only=unk-replacement", f"--data={corpus}", f"--out={tmp_path}", *TINY]
    main([*command, "--seeds=2", f"--paper-test={corpus}"])
    table = json.loads((tmp_path / "table.json").read_text())
    assert [row["name"] for row in table["rows"]] == ["local-p", "unk-replacement"]
    sources, references = (list(read_lines(corpus / f"test.{language}")) for language in ("en", "de"))
    outputs = {}
    for row in table["rows"]:
        outputs[row["name"]] = [list(read_lines(tmp_path / row["name"] / f"seed{seed}/test.hyp")) for seed in (1, 2)]
        scores = [sacrebleu.corpus_bleu(lines, [references]).score for lines in outputs[row["name"]]]
        assert (row["bleu"], row["bleu_sd"]) == pytest.approx((statistics.mean(scores), statistics.stdev(scores)))
        assert row["tokenised_bleu"] == pytest.approx(
            statistics.mean(compute_tokenized_bleu(o, references, "de") for o in outputs[row["name"]])
        )
        assert 0 < row["aer"] < 100
        assert row["precisions"] == ["fp32", "fp32"]
        translator = Translator.load(tmp_path / row["name"] / "seed1", precision="fp32")
        assert translator.translate(sources) == outputs[row["name"]][0]
    assert "UNK" in " ".join(outputs["local-p"][0]) and "UNK" not in " ".join(outputs["unk-replacement"][0])
    assert outputs["local-p"][0] == list(read_lines(tmp_path / "unk-replacement/seed1/test.before-unk.hyp"))
    assert [claim["text"] for claim in table["claims"]] == ["Unknown-word replacement helps"]
    assert "tokenised BLEU on the 2,737-line newstest2014" in " ".join(capsys.readouterr().out.split())

    for checkpoint in tmp_path.glob("*/seed*/*.ckpt"):  # collecting finished runs requires no models
        checkpoint.unlink()
    written = {path: path.stat().st_mtime_ns for path in tmp_path.glob("*/seed*/*")}
    main([*command, "--seeds=2", f"--paper-test={corpus}"])
    with pytest.raises(SystemExit, match=r"made with trainer.max_steps=40, not 41"):
        main([*command, f"--paper-test={corpus}", "--trainer.max_steps=41"])
    assert {path: path.stat().st_mtime_ns for path in tmp_path.glob("*/seed*/*")} == written

    table["rows"][0]["label"] = r"<b>a|b_c</b> 5% \input{x}"
    assert r"\<b\>a\|b\_c\</b\> 5% \\input{x}" in format_markdown(table)
    assert r"a\textbar{}b\_c\textless{}/b\textgreater{} 5\% \textbackslash{}input\{x\}" in format_latex(table)


def test_a_users_attention_as_a_row_of_table_4(corpus, tmp_path, monkeypatch):
    """Runs the files of docs/your-own-attention.md as they stand there."""
    monkeypatch.chdir(tmp_path)
    write_page_files("your-own-attention.md")
    main(["reproduce", "my-sweep.yaml", "--only=local-p-cosine", f"--data={corpus}", "--out=out", *TINY])
    assert [row["name"] for row in json.loads(Path("out/table.json").read_text())["rows"]] == ["local-p-cosine"]
    attention = Translator.load("out/local-p-cosine/seed1", trust_code=True).model.network.decoder.attention
    assert type(attention.inner).__name__ == "Cosine" and attention.inner.sharpness.item() != 10


def test_the_papers_test_set_comes_from_sacrebleu(tmp_path, monkeypatch):
    run = parse_run(["--table=table4", "--row=global-dot", "--scale=paper"])
    assert run.paper_test == "wmt14"
    assert parse_run(["--table=table4", "--row=global-dot", "--scale=paper", "--data=mine"]).paper_test is None
    dataset = sacrebleu.DATASETS["wmt14"]
    monkeypatch.setattr(dataset, "_outdir", str(tmp_path))  # as if it had been downloaded
    monkeypatch.setattr(dataset, "maybe_download", lambda: pytest.fail("it tried to download"))
    for field in dataset.fieldnames("en-de"):
        write_lines(tmp_path / f"wmt14.en-de.{field}", [{"src": "A dog.", "ref": "Ein Hund."}.get(field, "")])
    assert load_paper_test("wmt14", "en-de") == [["A dog."], ["Ein Hund."]]
    with pytest.raises(UserError, match="neither a directory nor"):
        load_paper_test("wmt14", "en-xx")


def test_tokenised_bleu_is_unsmoothed_and_counts_moses_tokens():
    assert compute_tokenized_bleu(["a b c, d e"], ["a b c, d f"], "de") == pytest.approx(
        100 * (5 / 6 * 4 / 5 * 3 / 4 * 2 / 3) ** 0.25
    )
    assert compute_tokenized_bleu(["a b c x d e"], ["a b c y d e"], "de") == 0


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["table5"], "not one of the built-in sweeps"),
        (["table4", "--only=local-q"], "unknown row 'local-q'"),
        (["table4", "--model.hiden_size=3"], "hiden_size"),
        (["table4", "--seeds=0"], "--seeds.* must be"),
    ],
)
def test_mistakes_are_one_line_before_any_work(arguments, message, tmp_path):
    with pytest.raises(SystemExit, match=message) as stopped:
        main(["reproduce", *arguments, f"--out={tmp_path}"])
    assert "\n" not in str(stopped.value) and not list(tmp_path.glob("*/seed*"))
