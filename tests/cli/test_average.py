"""`nmt average`."""

import shutil
from dataclasses import replace

import pytest
import torch
from torch.testing import assert_close

from nmt_lightning import Translator
from nmt_lightning.cli import main
from tests.models import ALL_ARCHITECTURES, make_random_model, save_model
from tests.test_checkpoint import FORMAT_1
from tests.training.scenarios import get_tiny_options, run_nmt, write_corpus

OPTIONS = ALL_ARCHITECTURES["luong-bidirectional"]  # whose embeddings are tied


def test_every_weight_is_the_mean(tmp_path):
    models = [make_random_model(replace(OPTIONS, dropout=seed / 10), torch.float32, seed) for seed in range(3)]
    paths = [str(save_model(model, tmp_path / f"{number}.ckpt")) for number, model in enumerate(models)]
    main(["average", *paths, f"--output={tmp_path}/mean.ckpt"])
    mean = Translator.load(tmp_path / "mean.ckpt", "cpu").model
    weights = [model.network.state_dict() for model in models]
    assert_close(mean.network.state_dict(), {name: sum(one[name] for one in weights) / 3 for name in weights[0]})
    assert mean.to_entry() == models[0].to_entry()


def test_lightning_validates_the_mean(tmp_path, capsys):
    main(["average", str(FORMAT_1), str(FORMAT_1), f"--output={tmp_path}/mean.ckpt"])
    reports = []
    for checkpoint in (FORMAT_1, tmp_path / "mean.ckpt"):
        assert run_nmt("validate", *get_tiny_options(write_corpus(tmp_path / "text")), f"--ckpt_path={checkpoint}") == 0
        reports.append(capsys.readouterr().out)
    assert "ppl" in reports[0] and reports[0] == reports[1]


@pytest.mark.parametrize(
    ("options", "words", "message"),
    [
        (ALL_ARCHITECTURES["rnnsearch-gru"], {}, r"architecture \(luong, rnnsearch\)"),
        (replace(OPTIONS, right_to_left=True), {}, r"right_to_left \(False, True\)"),
        (OPTIONS, {"source": "hgfedcba"}, "source vocabulary$"),
        (OPTIONS, {"target": "hgfedcba"}, "target vocabulary$"),
    ],
)
def test_other_models_are_refused(tmp_path, monkeypatch, options, words, message):
    monkeypatch.chdir(tmp_path)
    save_model(make_random_model(OPTIONS), tmp_path / "one")
    save_model(make_random_model(options, **words), tmp_path / "other")
    with pytest.raises(SystemExit, match=f"one and other cannot be averaged: they differ in {message}"):
        main(["average", "one", "other", "--output=mean"])
    assert not (tmp_path / "mean").exists()


def test_an_input_is_not_overwritten(tmp_path):
    shutil.copy(FORMAT_1, tmp_path / "model.ckpt")
    with pytest.raises(SystemExit, match="is the same file as the input"):
        main(["average", str(tmp_path), str(FORMAT_1), f"--output={tmp_path}/model.ckpt"])
