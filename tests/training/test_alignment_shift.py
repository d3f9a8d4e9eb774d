"""The alignment delay is measured from the model, and stored in its checkpoint."""

import lightning
import pytest
import torch

from nmt_lightning import Translator
from nmt_lightning.data.corpus import CorpusSettings, prepare_corpus
from nmt_lightning.files import write_lines
from nmt_lightning.networks.options import LuongOptions
from nmt_lightning.training import Luong, TranslationDataModule
from nmt_lightning.training.alignment_shift import measure_alignment_delay
from tests.models import TINY, make_random_model, make_random_sentences


@pytest.fixture(scope="module")
def copy_corpus(tmp_path_factory):
    """The data options of a corpus whose targets equal its sources."""
    directory = tmp_path_factory.mktemp("copy_corpus")
    lines = [" ".join("abcdefgh"[token_id - 4] for token_id in ids) for ids in make_random_sentences([5, 6, 7] * 30)]
    for language in ("en", "de"):
        write_lines(directory / f"train.{language}", lines)
    return {"source": str(directory), "tokenizer": "word"}


def set_attention_lag(network, lag):
    """Make step t attend to source position t - lag."""

    def attend(query, memory, step):
        positions = torch.arange(memory.values.shape[1])
        weights = (positions == step - lag).to(query.dtype)
        return weights @ memory.values, weights, step + 1

    network.decoder.attention.start = lambda memory: torch.zeros(len(memory.values), 1, 1)
    network.decoder.attention.forward = attend


@pytest.mark.parametrize(
    ("shift", "lag", "delay"), [("measured", 0, 0), ("measured", 1, 1), ("always", 0, 1), ("never", 1, 0)]
)
def test_the_delay_is_measured_or_fixed(copy_corpus, shift, lag, delay):
    model = make_random_model(LuongOptions(alignment_shift=shift, **TINY))
    set_attention_lag(model.network, lag)
    model.measured_delay = measure_alignment_delay(model, prepare_corpus(CorpusSettings(**copy_corpus)))
    assert model.alignment_delay == delay
    if shift == "measured":
        assert Translator(model, "fp32").align(["a b c"], ["a b c"]) == [{(0, 0), (1, 1), (2, 2)}]


def test_training_under_a_plain_trainer_measures_it_and_the_checkpoint_keeps_it(copy_corpus, tmp_path):
    module, data = Luong(**TINY), TranslationDataModule(**copy_corpus)
    trainer = lightning.Trainer(max_steps=1, logger=False, enable_checkpointing=False, accelerator="cpu")
    trainer.datamodule, module.trainer = data, trainer
    module.setup("fit")
    set_attention_lag(module.network, 0)
    trainer.fit(module, datamodule=data)
    trainer.save_checkpoint(tmp_path / "model.ckpt")
    assert module.model.alignment_delay == Luong.load_from_checkpoint(tmp_path).model.alignment_delay == 0
