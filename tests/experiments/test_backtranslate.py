"""`nmt backtranslate`."""

import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest
import torch

from nmt_lightning import Translator
from nmt_lightning.cli import main
from nmt_lightning.files import lock_directory
from nmt_lightning.inference import backtranslation as backtranslate
from tests.models import ALL_ARCHITECTURES, make_random_model, save_model

RAW = "\ufeffa b\r\n\nc\u2028d\x85e\rf\x0bg\x0ch\n   \nb ||| ä\u2029a\nh g f\nc"
LINES = ["a b", "", "c d e f g h", "   ", "b ||| ä a", "h g f", "c"]
COMMAND = ["backtranslate", "reverse", "--input=mono.de", "--beam=2", "--precision=fp32"]

KILLED_AT_THE_THIRD_CHUNK = """
import os, signal, sys
from nmt_lightning import Translator
from nmt_lightning.cli import main
from nmt_lightning.inference import backtranslation as backtranslate

backtranslate.CHUNK_LINES, search = 2, Translator.search

def dying(self, lines, **options):
    return os.kill(os.getpid(), signal.SIGKILL) if "h g f" in lines else search(self, lines, **options)

Translator.search = dying
main(sys.argv[1:])
"""


def save_reverse(path, seed=0):
    save_model(
        replace(make_random_model(ALL_ARCHITECTURES["global-general"], torch.float32, seed), pair="de-en"), Path(path)
    )


def files(directory):
    return {path.name: path.read_bytes() for path in Path(directory).rglob("*") if path.is_file()}


@pytest.fixture(autouse=True)
def searched(tmp_path, monkeypatch):
    """The lines that this process has translated, in a directory with a model and its input."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(backtranslate, "CHUNK_LINES", 2)
    save_reverse("reverse")
    Path("mono.de").write_bytes(RAW.encode())
    seen, search = [], Translator.search
    monkeypatch.setattr(Translator, "search", lambda self, lines, **o: seen.extend(lines) or search(self, lines, **o))
    return seen


@pytest.mark.parametrize(("raw", "lines"), [(RAW, LINES), ("", [])], ids=["separators", "empty"])
def test_a_pair_for_each_line_whoever_counts_them(raw, lines):
    Path("mono.de").write_bytes(raw.encode())
    main([*COMMAND, "--out=out"])
    assert files("out")["train.de"].decode().splitlines() == lines
    expected = Translator.load("reverse", precision="fp32").translate(lines, beam=2)
    assert files("out")["train.en"].decode().splitlines() == expected


def test_a_killed_run_resumes_to_the_same_bytes_and_a_finished_one_is_kept(searched):
    killed = subprocess.run([sys.executable, "-c", KILLED_AT_THE_THIRD_CHUNK, *COMMAND, "--out=out"], timeout=300)
    assert killed.returncode == -9
    assert not list(Path("out").glob("train.*"))
    for _ in range(2):
        main([*COMMAND, "--out=out"])
        assert len(searched) == 3
    with lock_directory(Path("whole")):  # as a table's runner does
        main([*COMMAND, "--out=whole"])
    Path("whole/.lock").unlink(missing_ok=True)
    assert files("out") == files("whole")


@pytest.mark.parametrize(
    ("change", "options", "name"),
    [
        (lambda: save_reverse("reverse", seed=1), [], "model"),
        (lambda: Path("mono.de").write_bytes(RAW.replace("h g f", "h g e").encode()), [], "input"),
        (lambda: None, ["--beam=3"], "beam"),
        (lambda: None, ["--rerank=reverse"], "rerank"),
    ],
)
def test_other_settings_are_refused(change, options, name):
    main([*COMMAND, "--out=out"])
    before = files("out")
    change()
    with pytest.raises(SystemExit, match=f"out was begun with another {name};"):
        main([*COMMAND, "--out=out", *options])
    assert files("out") == before


@pytest.mark.parametrize(("bad", "message"), [(b"\xe4", "not UTF-8"), (b"a " * 10_001, "10001 tokens")], ids=["1", "2"])
def test_a_bad_line_is_refused_before_any_work(searched, bad, message):
    Path("mono.de").write_bytes(b"a\nb\nc\n" + bad)
    with pytest.raises(SystemExit, match=f"mono.de:4: {message}"):
        main([*COMMAND, "--out=out"])
    assert not searched and not Path("out").exists()


def test_a_real_corpus_and_standard_input_are_refused():
    Path("train.en").write_text("real\n")
    with pytest.raises(SystemExit, match=r"train\.en exists and is not a back-translation"):
        main([*COMMAND, "--out=."])
    assert Path("train.en").read_text() == "real\n"
    with pytest.raises(SystemExit, match="the input must be a file"):
        main([*COMMAND, "--out=out", "--input=-"])
