"""Models from outside the package, on the interface of `SequenceModel`."""

import json
import runpy
from pathlib import Path

import pytest
import torch
import yaml
from jsonargparse import ArgumentParser
from torch.testing import assert_close

from nmt_lightning import Translator, testing
from nmt_lightning.data.batching import make_batch
from nmt_lightning.errors import UserError
from nmt_lightning.networks.architectures import build_network
from nmt_lightning.ops.candidates import sample_candidates
from nmt_lightning.registry import import_object
from nmt_lightning.testing import MODEL_CHECKS
from nmt_lightning.training import Luong, Recipe
from nmt_lightning.training.architectures import resolve_module_class
from nmt_lightning.training.recipe import RecipeScheduler
from tests.doc_pages import write_page_files
from tests.models import make_random_model, make_random_network
from tests.networks.external_models import CachedDecoder, Pointer
from tests.training.scenarios import run_nmt, write_corpus

CACHED_DECODER = "tests.networks.external_models.CachedDecoder"


@pytest.fixture
def page_files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_page_files("your-own-model.md")
    monkeypatch.syspath_prepend(tmp_path)


@pytest.mark.parametrize("check", MODEL_CHECKS)
def test_external_models_pass_the_shared_checks(check, page_files):
    runpy.run_path("test_feedforward.py")["test_invariants"](check)
    check(import_object("convolutional.ConvolutionalLuong").Options(hidden_size=6, embedding_size=4, layers=2))
    check(CachedDecoder.Options())
    check(CachedDecoder.Options(right_to_left=True))
    check(Pointer.Options())


def test_the_checks_detect_a_missing_causal_mask_and_unmasked_padding(monkeypatch):
    with pytest.raises(AssertionError, match="search scores differ"):
        testing.check_search_equals_forced_decoding(CachedDecoder.Options(is_causal=False))
    monkeypatch.setattr("tests.networks.external_models.PAD", 1)
    with pytest.raises(AssertionError, match="padding changes the scores"):
        testing.check_padding_invariance(CachedDecoder.Options())


def test_a_model_without_an_output_layer_predicts_one_token():
    model = make_random_model(Pointer.Options())
    torch.nn.init.ones_(model.network.weights)
    assert Translator(model).translate(["a c c", "h"], max_length_ratio=0, max_length_extra=1) == ["c", "h"]
    batch = make_batch([[4]], [[4]])
    with pytest.raises(UserError, match=r"softmax_candidates requires Pointer\.output"):
        model.network.compute_loss(batch, candidates=sample_candidates(torch.ones(12), batch.target, 5))


@pytest.mark.parametrize("optimizer_name", ["adam", "muon", "sgd"])
def test_a_models_own_parameter_group_is_scheduled(optimizer_name):
    network = make_random_network(CachedDecoder.Options())
    optimizer = Recipe(optimizer=optimizer_name).make_optimizer(network, fused=False)
    RecipeScheduler(optimizer, lambda step: 2.0).set_step(0)
    default_group, _, norm_group = optimizer.param_groups
    assert set(norm_group["params"]) == set(network.norm.parameters())
    assert (norm_group["lr"], norm_group["weight_decay"], default_group["lr"]) == (0.5, 0, 2)
    assert sum(len(group["params"]) for group in optimizer.param_groups) == len(list(network.parameters()))


def test_a_replaced_encoder_keeps_its_initial_weights(page_files):
    options = import_object("convolutional.ConvolutionalLuong").Options(initialization="chrono")
    network = build_network(options, 9, 9)
    expected = {name: weight.clone() for name, weight in network.encoder.state_dict().items()}
    network.reset_parameters()
    assert_close(network.encoder.state_dict(), expected)
    assert not network.output.bias.any()


def test_a_models_options_are_flags_with_help():
    class_path, module_class = resolve_module_class(CACHED_DECODER.replace(".Cached", ":Cached"))
    parser = ArgumentParser(exit_on_error=False)
    parser.add_class_arguments(module_class, "model")
    config = parser.parse_args(["--model.hidden_size=4", "--model.recipe.learning_rate=0.5"])
    module = module_class(**config.model.as_dict())
    assert (class_path, module.options, module.learning_rate) == (
        CACHED_DECODER,
        CachedDecoder.Options(hidden_size=4),
        0.5,
    )
    help_text = " ".join(parser.format_help().split())
    assert all(text in help_text for text in ("Width of every layer", "--model.search.beam", "Scheduled sampling"))


def test_model_names_are_resolved_or_rejected():
    for name in ("Luong", "luong", "nmt_lightning.training.Luong", "nmt_lightning.networks.LuongModel"):
        assert resolve_module_class(name) == ("nmt_lightning.training.Luong", Luong)
    for name, message in [("Loung", "choose Sutskever, Luong"), ("torch.nn.Linear", "not a subclass")]:
        with pytest.raises(UserError, match=message):
            resolve_module_class(name)


def test_the_documented_table_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_page_files("your-own-model.md")
    module_code = (
        "from nmt_lightning.training import Luong\nclass Module(Luong):\n    model_class = ConvolutionalLuong\n"
    )
    Path("luong_subclass.py").write_text("from convolutional import ConvolutionalLuong\n" + module_code)
    table = yaml.safe_load(Path("models.yaml").read_text())
    table["scales"]["demo"] = {"model.hidden_size": 8, "trainer.max_steps": 2, "trainer.accelerator": "cpu"}
    table["scales"]["demo"] |= {"data.source": str(write_corpus(tmp_path / "text")), "data.tokenizer": "word"}
    table["rows"]["convolutional"] = {"options": {"model": "luong_subclass.Module", "model.kernel_size": 5}}
    Path("models.yaml").write_text(yaml.safe_dump(table, sort_keys=False))
    rows = list(table["rows"])
    for row in rows:  # in this process; `reproduce` would start one for each
        assert run_nmt("run", "--table=models.yaml", f"--row={row}", "--out=out") == 0
    assert run_nmt("reproduce", "models-sweep.yaml", f"--only={','.join(rows)}", "--out=out") == 0
    assert [row["name"] for row in json.loads(Path("out/table.json").read_text())["rows"]] == rows
    ensemble = Translator.load("out/ensemble/seed1", trust_code=["feedforward.FeedForward"])
    assert [type(model.network).__name__ for model in ensemble.models] == ["LuongModel", "FeedForward"]
    network = Translator.load("out/convolutional/seed1", trust_code=True).model.network
    assert network.encoder.convolution.kernel_size == (5,)


def test_an_external_model_is_initialized_fine_tuned_and_averaged(tmp_path):
    data = [f"--data.source={write_corpus(tmp_path / 'text')}", "--data.tokenizer=word"]
    tiny_options = [*data, "--trainer.max_steps=2", "--trainer.accelerator=cpu"]
    base, tuned, mean = tmp_path / "base", tmp_path / "tuned", tmp_path / "mean.ckpt"
    recipe = ["--model.sampling.schedule=always", "--model.recipe.optimizer=muon", "--trainer.precision=bf16-mixed"]
    model = [f"--model={CACHED_DECODER}", "--model.hidden_size=20"]
    assert run_nmt("fit", *model, *recipe, *tiny_options, f"--out={base}") == 0
    assert "--trust-code" in run_nmt("fit", f"--init_from={base}", *tiny_options, f"--out={tuned}")
    assert run_nmt("fit", f"--init_from={base}", "--trust-code", *tiny_options, f"--out={tuned}") == 0
    assert run_nmt("average", base, tuned, "--trust-code", f"--output={mean}") == 0
    translator = Translator.load(mean, precision="bf16", trust_code=True)
    assert_close(translator.model.network.norm.weight, torch.full([20], 0.5), rtol=0, atol=0.01)
    assert len(translator.translate(["a b", "c"])) == 2
