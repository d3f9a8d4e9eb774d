import subprocess
import sys
from types import SimpleNamespace

import pytest

from nmt_lightning.cli import translate
from tests.training.scenarios import get_tiny_options, run_nmt, write_corpus


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    directory = tmp_path_factory.mktemp("run")
    assert (
        run_nmt(
            "fit", *get_tiny_options(write_corpus(directory / "text")), "--trainer.max_steps=1", f"--out={directory}"
        )
        == 0
    )
    return directory


@pytest.mark.parametrize(
    ("terminal", "flags", "expected"),
    [(True, [], [0, 1, 1, 1, 1]), (False, ["--line-buffered"], [0, 1, 1, 1, 1]), (False, [], [0, 0, 2, 0, 2])],
)
def test_translate_answers_before_it_reads_on(model, monkeypatch, capsys, terminal, flags, expected):
    answered = []

    def generate_lines():
        for _ in range(5):
            answered.append(capsys.readouterr().out.count("\n"))
            yield b"a b c\n"

    monkeypatch.setattr(translate, "CHUNK_LINES", 2)
    monkeypatch.setattr("sys.stdin", SimpleNamespace(buffer=generate_lines(), isatty=lambda: terminal))
    assert run_nmt("translate", model, *flags) == 0
    assert answered == expected
    assert sum(answered) + capsys.readouterr().out.count("\n") == 5


def test_translate_imports_no_training_library(model):
    script = f"import sys; from nmt_lightning.cli import main; main(['translate', {str(model)!r}]); print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", script], input="a b\n", text=True).split()
    assert "torch" in modules and not {"lightning", "jsonargparse", "pydantic", "scipy", "wandb"} & set(modules)
