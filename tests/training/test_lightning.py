"""Lightning's conventions, under a plain Trainer."""

import csv
import re
import runpy
from pathlib import Path

import pytest
import torch
import yaml
from lightning.pytorch import Trainer, seed_everything
from lightning.pytorch.callbacks import EarlyStopping, LambdaCallback, LearningRateMonitor, ModelCheckpoint
from lightning.pytorch.loggers import CSVLogger, TensorBoardLogger
from lightning.pytorch.tuner import Tuner
from torch.testing import assert_close
from torch.utils.data import DataLoader

from nmt_lightning import Translator
from nmt_lightning.errors import UserError
from nmt_lightning.files import read_lines
from nmt_lightning.inference.checkpoint import Model, read_checkpoint
from nmt_lightning.networks.encoder import RecurrentEncoder
from nmt_lightning.training import Luong, Recipe, RNNsearch, TranslationDataModule
from nmt_lightning.training.callbacks import MetricsFileLogger
from tests.doc_pages import write_page_files
from tests.training.scenarios import write_corpus

RELEASE = Path(__file__).parents[1] / "fixtures/release-0.2.0"
RECIPE = Recipe(learning_rate=0.05, warmup_steps=2)


@pytest.fixture(autouse=True)
def isolated_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PL_GLOBAL_SEED", "1")
    monkeypatch.setenv("PL_SEED_WORKERS", "0")


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    return write_corpus(tmp_path_factory.mktemp("text"))


def make_data(corpus):
    """An epoch of the default corpus is 7 batches."""
    return TranslationDataModule(source=str(corpus), tokenizer="word", batch_sentences=5)


def make_module(module_class=Luong, **options):
    seed_everything(1, verbose=False)
    return module_class(**{"embedding_size": 8, "hidden_size": 8, "recipe": RECIPE, **options})


def make_trainer(**options):
    defaults = {"logger": False, "enable_checkpointing": False, "enable_progress_bar": False, "num_sanity_val_steps": 0}
    return Trainer(accelerator="cpu", enable_model_summary=False, **{**defaults, **options})


def read_metric(path, name):
    with Path(path).open() as stream:
        return [(int(row["step"]), float(row[name])) for row in csv.DictReader(stream) if row[name]]


def record_learning_rates(rates):
    def record(trainer, module, optimizer):
        rates.append([group["lr"] for group in optimizer.param_groups])

    return LambdaCallback(on_before_optimizer_step=record)


def test_scores_are_returned_and_logged_once(corpus):
    module, data = make_module(), make_data(corpus)
    loggers = [CSVLogger(".", name="log", version=""), MetricsFileLogger(Path("metrics.csv"))]
    trainer = make_trainer(max_steps=9, logger=loggers, log_every_n_steps=3, callbacks=[LearningRateMonitor()])
    trainer.fit(module, datamodule=data)
    (val_scores,) = trainer.validate(module, datamodule=data, verbose=False)
    (test_scores,) = trainer.test(module, datamodule=data, verbose=False)
    assert (set(val_scores), set(test_scores)) == ({"val/ppl", "val/bleu"}, {"test/ppl", "test/bleu"})
    assert read_metric("log/metrics.csv", "test/ppl") == [(9, pytest.approx(test_scores["test/ppl"]))]
    for path in ("log/metrics.csv", "metrics.csv"):
        assert [step for step, _ in read_metric(path, "val/ppl")] == [7, 9]
        assert [step for step, _ in read_metric(path, "train/loss")] == [3, 6, 9]
    assert len(list(read_lines(Path("metrics.csv")))) == 1 + 5
    expected_rates = [RECIPE.compute_learning_rate(step, 7, 9) for step in (2, 5, 8)]
    for name in ("lr-AdamW/pg1", "train/learning_rate"):
        assert [rate for _, rate in read_metric("log/metrics.csv", name)] == pytest.approx(expected_rates)
    hparams = yaml.safe_load(Path("log/hparams.yaml").read_text())
    assert (hparams["hidden_size"], Recipe(**hparams["recipe"])) == (8, RECIPE)


def test_tensorboard_gets_scalars(corpus):
    events = pytest.importorskip("tensorboard.backend.event_processing.event_accumulator")
    logger = TensorBoardLogger(".")
    make_trainer(max_epochs=1, logger=logger).fit(make_module(), datamodule=make_data(corpus))
    accumulator = events.EventAccumulator(logger.log_dir).Reload()
    assert [event.step for name in ("train/loss", "val/bleu") for event in accumulator.Scalars(name)] == [7, 7]


def test_forward_and_predict(corpus):
    module, data, trainer = make_module(), make_data(corpus), make_trainer(max_steps=7)
    trainer.fit(module, datamodule=data)
    trainer.save_checkpoint("model.ckpt")
    sources, targets = data.corpus.get_text("test")
    translator, (batch,) = module.translator(), data.test_dataloader()
    expected = translator.translate(sources)
    assert trainer.predict(module, datamodule=data) == [expected]
    assert trainer.predict(module, data.test_dataloader()) == [[expected[row] for row in batch.indices]]
    loaded = Luong.load_from_checkpoint("model.ckpt")
    assert make_trainer().predict(loaded, DataLoader(sources, batch_size=3)) == [expected[:3], expected[3:]]
    expected_scores = torch.tensor([scores.sum() for scores in translator.score(sources, targets)])
    assert_close(module.eval()(batch).sum(1), expected_scores[batch.indices])


def test_load_from_checkpoint_restores_hyperparameters_and_takes_lightnings_arguments(corpus):
    module, trainer = make_module(window="local-m"), make_trainer(max_steps=1)
    trainer.fit(module, datamodule=make_data(corpus))
    trainer.save_checkpoint("model.ckpt")
    for map_location in ("cpu", torch.device("cpu"), lambda storage, location: storage):
        loaded = Luong.load_from_checkpoint("model.ckpt", map_location=map_location, strict=True, weights_only=True)
        assert (loaded.hparams, loaded.recipe) == (module.hparams, RECIPE)
        assert_close(loaded.state_dict(), module.state_dict())
    Path("hparams.yaml").write_text("dropout: 0.4")
    assert Luong.load_from_checkpoint("model.ckpt", hparams_file="hparams.yaml").options.dropout == 0.4
    with pytest.raises(UserError, match="architecture=luong, not rnnsearch"):
        RNNsearch.load_from_checkpoint("model.ckpt")


@pytest.mark.parametrize("has_own_optimizer", [False, True])
def test_a_users_optimizer_and_scheduler_are_not_overridden(corpus, has_own_optimizer):
    class HalvingLuong(Luong):
        def configure_optimizers(self):
            own_optimizer = torch.optim.SGD(self.parameters(), lr=0.05)
            optimizer = own_optimizer if has_own_optimizer else super().configure_optimizers()["optimizer"]
            return [optimizer], [{"scheduler": torch.optim.lr_scheduler.StepLR(optimizer, 1, 0.5), "interval": "step"}]

    rates = []
    trainer = make_trainer(max_steps=3, callbacks=[record_learning_rates(rates)])
    trainer.fit(make_module(HalvingLuong), datamodule=make_data(corpus))
    scales = [1] if has_own_optimizer else [1, RECIPE.steering_share]
    assert rates == [pytest.approx([rate * scale for scale in scales]) for rate in (0.05, 0.025, 0.0125)]


def test_resuming_with_more_steps_follows_the_longer_schedule(corpus):
    trainer, rates = make_trainer(max_steps=3), []
    trainer.fit(make_module(), datamodule=make_data(corpus))
    trainer.save_checkpoint("last.ckpt")
    trainer = make_trainer(max_steps=6, callbacks=[record_learning_rates(rates)])
    trainer.fit(make_module(), datamodule=make_data(corpus), ckpt_path="last.ckpt")
    expected = [RECIPE.compute_learning_rate(step, 7, 6) for step in (3, 4, 5)]
    assert rates == [[rate, rate * RECIPE.steering_share] for rate in expected]


def test_a_checkpoint_without_scheduler_state_resumes_to_the_uninterrupted_weights():
    module = make_module(embedding_size=4, hidden_size=6, window="local-p")
    trainer = make_trainer(max_epochs=3, gradient_clip_val=1.0)
    trainer.fit(module, datamodule=make_data(RELEASE / "corpus"), ckpt_path=RELEASE / "interrupted/last.ckpt")
    expected = read_checkpoint(RELEASE / "uninterrupted/last.ckpt")["state_dict"]
    assert_close(module.state_dict(), expected, rtol=0, atol=1e-4)  # another CPU may round differently


def test_lr_find_sets_the_recipes_learning_rate_and_restores_the_module(corpus):
    module, trainer, data = make_module(), make_trainer(max_steps=3), make_data(corpus)
    finder = Tuner(trainer).lr_find(module, datamodule=data, min_lr=1e-4, num_training=16, early_stop_threshold=None)
    assert module.recipe.learning_rate == module.hparams.recipe["learning_rate"] == finder.suggestion() != 0.05
    trainer.fit(module, datamodule=data)
    expected = make_module(recipe=module.recipe)
    make_trainer(max_steps=3).fit(expected, datamodule=make_data(corpus))
    assert_close(module.state_dict(), expected.state_dict())


@pytest.mark.parametrize(("trainer_options", "expected_steps"), [({}, 14), ({"val_check_interval": 3}, 6)])
def test_callbacks_monitor_the_training_loss_before_the_first_logging_step(corpus, trainer_options, expected_steps):
    callbacks = [EarlyStopping("train/loss", min_delta=10, patience=1), ModelCheckpoint(".", monitor="val/ppl")]
    trainer = make_trainer(max_epochs=5, callbacks=callbacks, enable_checkpointing=True, **trainer_options)
    trainer.fit(make_module(), datamodule=make_data(corpus))
    assert trainer.global_step == expected_steps
    assert len(Translator.load(callbacks[1].best_model_path).translate(["a b"])) == 1


@pytest.mark.parametrize("clip_embeddings", [True, False])
def test_clipping_scales_all_gradients_by_the_norm_of_the_selected_ones(corpus, clip_embeddings):
    unclipped = {}

    def record_gradients(trainer, module, optimizer):
        unclipped.update({name: (weight.clone(), weight.grad.clone()) for name, weight in module.named_parameters()})

    sgd = {"optimizer": "sgd", "learning_rate": 1, "warmup_steps": 0, "weight_decay": 0, "schedule": "constant"}
    module = make_module(recipe=Recipe(clip_embeddings=clip_embeddings, **sgd), tie_embeddings="none")
    callback = LambdaCallback(on_before_optimizer_step=record_gradients)
    make_trainer(max_steps=1, gradient_clip_val=0.1, callbacks=[callback]).fit(module, datamodule=make_data(corpus))
    gradients = [gradient for name, (_, gradient) in unclipped.items() if clip_embeddings or "embedding" not in name]
    norm = torch.nn.utils.get_total_norm(gradients)
    assert norm > 0.1
    expected = {name: weight - 0.1 / norm * gradient for name, (weight, gradient) in unclipped.items()}
    assert_close(dict(module.named_parameters()), expected, rtol=0, atol=1e-6)


def test_a_module_that_replaces_its_encoder_fails_before_training(corpus):
    class PatchedLuong(Luong):
        def setup(self, stage):
            super().setup(stage)
            self.network.encoder = RecurrentEncoder(self.network.source_vocabulary_size, self.options, "forward", 8)

    trainer = make_trainer(max_steps=1)
    with pytest.raises(UserError, match="set its model_class to a subclass of LuongModel"):
        trainer.fit(make_module(PatchedLuong), datamodule=make_data(corpus))
    assert trainer.global_step == 0


def test_the_documented_code_runs(corpus, tmp_path, monkeypatch):
    write_page_files("your-own-model.md")
    monkeypatch.syspath_prepend(tmp_path)
    page = (Path(__file__).parents[2] / "docs/lightning.md").read_text()
    code = "".join(re.findall("```python(.*?)```", page, re.DOTALL)).replace(
        "max_steps=100", "max_steps=2, accelerator='cpu'"
    )
    Path("example.py").write_text(code.replace('source="demo"', f"source={str(corpus)!r}, tokenizer='word'"))
    namespace = runpy.run_path("example.py")
    for module_class in (namespace["CosineLuong"], namespace["FeedForwardModule"]):
        trainer = make_trainer(max_steps=2)
        trainer.fit(module_class(hidden_size=6), datamodule=make_data(corpus))
        trainer.save_checkpoint("model.ckpt")
        assert module_class.load_from_checkpoint("model.ckpt").options.hidden_size == 6  # its own class needs no trust
    with pytest.raises(UserError, match="trust_code=True"):
        Model.from_checkpoint(read_checkpoint("model.ckpt"))
