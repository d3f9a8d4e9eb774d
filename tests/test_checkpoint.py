"""Invalid and untrusted checkpoints, and those that releases 0.1.0 and 0.2.0 trained on `scenarios.write_corpus`."""

import sys
from pathlib import Path

import pytest
import torch

from nmt_lightning import Translator, validation
from nmt_lightning.errors import UserError
from nmt_lightning.inference.averaging import average_checkpoints
from nmt_lightning.inference.checkpoint import ENTRY, read_checkpoint, write_checkpoint
from nmt_lightning.networks.options import LuongOptions
from nmt_lightning.training import Luong
from tests.models import TINY, make_random_model

FORMAT_1 = Path(__file__).parent / "fixtures/format-1.ckpt"
FORMAT_2 = FORMAT_1.with_name("format-2.ckpt")  # right to left, with coverage and GNMT's penalties


def test_format_1_is_migrated():
    stored = torch.load(FORMAT_1, weights_only=True)[ENTRY]
    assert stored["format_version"] == 1
    expected = {
        **stored,
        "format_version": 2,
        "options": {**stored["options"], "right_to_left": False},
        "search": {**stored["search"], "length_form": "power", "coverage_penalty": 0},
    }
    assert Translator.load(FORMAT_1).model.to_entry() == read_checkpoint(FORMAT_1)[ENTRY] == expected


def test_format_1_reproduces_the_output_of_its_release():
    translator = Translator.load(FORMAT_1, "cpu", "fp32")
    (translations,) = translator.search(["a b c a"], nbest=2)
    assert [translation.text for translation in translations] == ["a a b c a", "a a b a"]
    assert [translation.score for translation in translations] == pytest.approx([-1.05631, -1.08329], abs=1e-4)
    assert translator.align(["a b c a"], ["a c b a"]) == [{(3, 0), (3, 1), (3, 2), (1, 3)}]


def test_format_2_reproduces_the_entry_and_output_of_its_release():
    stored = torch.load(FORMAT_2, weights_only=True)[ENTRY]
    translator = Translator.load(FORMAT_2, "cpu", "fp32")
    assert stored["format_version"] == 2 and translator.model.to_entry() == stored
    (translations,) = translator.search(["a b c a"], nbest=2)
    assert [translation.text for translation in translations] == ["a a b b b b", "c a a b b b"]
    assert [translation.score for translation in translations] == pytest.approx([-3.49862, -3.50129], abs=1e-4)


@pytest.fixture
def edit_checkpoint(tmp_path):
    """Return a function that saves a Luong checkpoint whose entry, or a section of it, has the given changes."""

    def save_edited(section=None, removed=None, **changes):
        checkpoint = make_random_model(LuongOptions(**TINY), torch.float32).to_checkpoint()
        values = checkpoint[ENTRY][section] if section else checkpoint[ENTRY]
        values.update(changes)
        values.pop(removed, None)
        write_checkpoint(checkpoint, tmp_path / "model.ckpt")
        return tmp_path / "model.ckpt"

    return save_edited


@pytest.mark.parametrize(
    ("section", "changes", "message"),
    [
        ("options", {"heads": 4}, "unknown option heads=4"),
        ("options", {"removed": "window"}, "missing option window"),
        ("options", {"window": "local_m"}, "invalid window='local_m'"),
        ("options", {"hidden_size": [20]}, r"invalid hidden_size=\[20\]"),
        ("options", {"attention": 3}, "invalid attention=3"),
        ("options", {"hidden_size": 22}, "does not match its model's code"),
        ("search", {"beam": "wide"}, "invalid beam='wide'"),
        ("search", {"width": 3}, "unknown option width=3"),
        ("source_tokenizer", {"removed": "words"}, "is damaged"),
        (None, {"architecture": "bert"}, "unknown model 'bert'"),
        (None, {"options": None}, "invalid options=None"),
        (None, {"removed": "pair"}, "missing option pair"),
        (None, {"format_version": "2"}, "is damaged"),
    ],
)
def test_an_invalid_entry_is_one_line_that_names_the_file(edit_checkpoint, section, changes, message):
    with pytest.raises(UserError, match=rf"^\S+model\.ckpt.*{message}.*$"):
        Translator.load(edit_checkpoint(section, **changes))


def test_loading_a_valid_checkpoint_does_not_use_pydantic(edit_checkpoint, monkeypatch):
    """Its import would slow down the start of `nmt translate`."""
    monkeypatch.setattr(validation, "TypeAdapter", None)
    for path in (FORMAT_1, FORMAT_2, edit_checkpoint("options", dropout=0)):
        Translator.load(path)


@pytest.mark.parametrize(("section", "key"), [(None, "architecture"), ("options", "attention")])
def test_a_class_named_by_a_checkpoint_is_imported_only_if_trusted(
    edit_checkpoint, tmp_path, monkeypatch, section, key
):
    monkeypatch.chdir(tmp_path)
    Path("marker.py").write_text("open('imported', 'w').close()")
    path, module = edit_checkpoint(section, **{key: "marker.X"}), Luong(**TINY)
    module.start_from(make_random_model(LuongOptions(**TINY), torch.float32))
    for load in (
        lambda: Translator.load(path),
        lambda: Translator.load(path, trust_code=["other.X"]),
        lambda: Translator.load(FORMAT_2, rerank=path),
        lambda: average_checkpoints([path]),
        lambda: average_checkpoints([FORMAT_2, path]),
        lambda: Luong.load_from_checkpoint(path),
        lambda: module.on_load_checkpoint(torch.load(path)),
    ):
        with pytest.raises(UserError, match=r"marker\.X"):
            load()
        assert not Path("imported").exists()
    with pytest.raises(UserError, match="cannot import"):
        Translator.load(path, trust_code=["marker.X"])
    assert Path("imported").exists()
    del sys.modules["marker"]


@pytest.mark.parametrize(("path", "expected"), [(FORMAT_1, "c7b246bbae562fd3"), (FORMAT_2, "34d209b552f0e590")])
def test_fingerprints_equal_those_of_release_0_2_0(path, expected):
    assert Translator.load(path).model.fingerprint()[:16] == expected
