"""`nmt translate`, `nmt score` and `nmt align`."""

import gzip
import io
import json
from dataclasses import replace

import pytest
import torch

from nmt_lightning import Translator
from nmt_lightning.cli import main, score, translate
from tests.models import ALL_ARCHITECTURES, make_random_model, save_model


@pytest.fixture
def run(tmp_path, monkeypatch):
    save_model(make_random_model(ALL_ARCHITECTURES["global-general"], torch.float32), tmp_path / "run/model.ckpt")
    monkeypatch.chdir(tmp_path)
    return tmp_path / "run"


@pytest.mark.parametrize(
    ("raw", "lines"),
    [
        ("a b\n\n   \n\u200b\nc", ["a b", "", "", "", "c"]),
        ("\ufeffa\rb\r\nc\u2028d\r\n", ["a b", "c d"]),
        ("\n\n", ["", ""]),
        ("", []),
    ],
)
def test_a_line_out_for_each_line_in(run, monkeypatch, capsys, raw, lines):
    monkeypatch.setattr(translate, "CHUNK_LINES", 2)
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(raw.encode())))
    main(["translate", "run", "--beam", "2", "--precision", "fp32"])
    expected = Translator.load(run, precision="fp32").translate(lines, beam=2)
    assert capsys.readouterr().out == "".join(f"{line}\n" for line in expected)


def test_nbest_into_a_gzip_file_and_cut_off_lines_are_named(run, capsys):
    (run / "in").write_text("a b\nc\n")
    limits = ["--max-length-ratio", "1", "--min-length-ratio", "1", "--max-length-extra", "0"]
    main(["translate", "run/model.ckpt", "--input", "run/in", "--output", "out.gz", "--nbest", "2", *limits])
    with gzip.open("out.gz", "rt") as stream:
        rows = [line.split(" ||| ") for line in stream]
    assert [(row[0], len(row[1].split())) for row in rows] == [("0", 2), ("0", 2), ("1", 1), ("1", 1)]
    assert float(rows[0][3]) >= float(rows[1][3])
    assert "run/in:2: the translation was cut off" in capsys.readouterr().err


def test_bad_input_names_its_line_and_leaves_the_output_alone(run, monkeypatch):
    monkeypatch.setattr(translate, "CHUNK_LINES", 2)
    (run / "in").write_text("a\nb\n" + "a " * 10_001)
    (run / "out").write_text("earlier\n")
    with pytest.raises(SystemExit, match="run/in:3: 10001 tokens"):
        main(["translate", "run", "--input", "run/in", "--output", "run/out"])
    assert (run / "out").read_text() == "earlier\n"


def test_align_links_every_target_word(run, capsys):
    (run / "src").write_text("a b, c.\n\nd\n")
    (run / "tgt").write_text("e f.\ng\nh a b\n")
    main(["align", "run", "--src", "run/src", "--tgt", "run/tgt"])
    first, second, third = capsys.readouterr().out.splitlines()
    assert sorted(link[-1] for link in first.split()) == ["0", "1"] and all(link[0] in "012" for link in first.split())
    assert (second, third) == ("", "0-0 0-1 0-2")


def capture_output(capsys, *arguments):
    main([*map(str, arguments), "--precision=fp32"])
    return capsys.readouterr().out.split("\n")[:-1]


def test_both_nbest_formats_agree_with_score_and_align(run, monkeypatch, capsys):
    monkeypatch.setattr(translate, "CHUNK_LINES", 2)
    monkeypatch.setattr(score, "CHUNK_PAIRS", 2)
    ensemble = ["run", save_model(make_random_model(ALL_ARCHITECTURES["rnnsearch-gru"], torch.float32), run / "other")]
    backward = replace(ALL_ARCHITECTURES["sutskever-gru"], right_to_left=True)
    reranker = save_model(make_random_model(backward, torch.float32), run / "backward")
    sources = ["a b c", "", "d e"]
    (run / "in").write_text("\n".join(sources))
    command = ["translate", *ensemble, "--input=run/in", "--nbest=3", "--alignments", *["--rerank", reranker] * 2]
    records = [json.loads(line) for line in capture_output(capsys, *command, "--json")]
    assert [one["index"] for one in records] == [0, 0, 0, 1, 2, 2, 2]
    links = [" ".join(f"{i}-{j}" for i, j in one["links"]) for one in records]
    assert capture_output(capsys, *command) == [
        "{index} ||| {text} ||| logprob= {log_probability:.4f} rerank0= {rerank[0]:.4f} rerank1= {rerank[1]:.4f} "
        "||| {score:.4f} ||| {}".format(aligned, **one)
        for one, aligned in zip(records, links, strict=True)
    ]

    del records[3], links[3]
    (run / "src").write_text("\n".join(sources[one["index"]] for one in records))
    (run / "tgt").write_text("\n".join(one["text"] for one in records))
    pairs = ["--src=run/src", "--tgt=run/tgt"]
    assert capture_output(capsys, "align", *ensemble, *pairs) == links
    forced = [float(line) for line in capture_output(capsys, "score", *ensemble, *pairs)]
    assert forced == pytest.approx([one["log_probability"] for one in records], abs=2e-4)
    forced = [json.loads(line) for line in capture_output(capsys, "score", reranker, *pairs, "--json")]
    assert [one["log_probability"] for one in forced] == pytest.approx([one["rerank"][0] for one in records], abs=2e-4)
    assert [(one["index"], len(one["token_log_probabilities"])) for one in forced] == [
        (index, len(one["text"].split()) + 1) for index, one in enumerate(records)
    ]


def test_a_translation_cannot_break_the_nbest_formats(run, capsys):
    words = [f'{letter} ||| "ä' for letter in "abcdefgh"]
    model = save_model(
        make_random_model(ALL_ARCHITECTURES["global-general"], torch.float32, target=words), run / "bars"
    )
    (run / "in").write_text("a b\n")
    command = ["translate", model, "--input=run/in", "--unknown=forbid"]
    (text,) = capture_output(capsys, *command)
    assert " ||| " in text
    assert json.loads(*capture_output(capsys, *command, "--json"))["text"] == text
    _, escaped, _, _ = capture_output(capsys, *command, "--nbest=1")[0].split(" ||| ")
    assert escaped.replace("&#124;", "|") == text


@pytest.mark.parametrize(
    ("source", "target", "message"),
    [
        (b"a\nb\nc\nd\ne\n", b"a\nb\nc\n", "run/src has 5 lines but run/tgt has 3"),
        (b"a\rb\n", b"a\nb\n", "run/src has 1 lines but run/tgt has 2"),
        (b"a\nb\nc\n", b"a\nb\n\xe4\n", "run/tgt:3: not UTF-8"),
        (b"a\nb\nc\n", b"a\nb\n" + b"a " * 10_001, "run/tgt:3: 10001 tokens"),
    ],
    ids=["short target", "short source", "encoding", "long line"],
)
def test_score_refuses_bad_pairs_and_writes_no_file(run, monkeypatch, source, target, message):
    monkeypatch.setattr(score, "CHUNK_PAIRS", 2)
    (run / "src").write_bytes(source)
    (run / "tgt").write_bytes(target)
    with pytest.raises(SystemExit, match=message):
        main(["score", "run", "--src=run/src", "--tgt=run/tgt", "--output=run/out"])
    assert not (run / "out").exists()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["run", "--alignments"], "needs --nbest or --json"),
        (["blind", "--alignments", "--json"], "--alignments requires attention, and this model has none"),
        (["blind", "--coverage-penalty=0.2"], "coverage_penalty=0.2 requires attention, but the model has none"),
        (["run", "--rerank=blind", "--nbest=6"], r"nbest must be from 1 to the beam size \(5\)"),
        (["run", "blind"], "run and blind cannot form an ensemble: they differ in target vocabulary$"),
    ],
)
def test_translate_refuses_what_it_cannot_do(run, arguments, message):
    save_model(
        make_random_model(ALL_ARCHITECTURES["sutskever-gru"], torch.float32, target="stuvwxyz"), run.parent / "blind"
    )
    (run / "in").write_text("a\n")
    with pytest.raises(SystemExit, match=message):
        main(["translate", *arguments, "--input=run/in"])
