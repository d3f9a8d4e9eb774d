import json
import random
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from lightning.pytorch import Callback, LightningModule, Trainer
from lightning.pytorch.cli import LightningCLI

from nmt_lightning.errors import UserError
from nmt_lightning.training.datamodule import TranslationDataModule

pytestmark = pytest.mark.filterwarnings("ignore:Total length of `list`")

QUIET_OPTIONS = {
    "accelerator": "cpu",
    "logger": False,
    "enable_checkpointing": False,
    "enable_progress_bar": False,
    "enable_model_summary": False,
    "num_sanity_val_steps": 0,
}


def write_corpus(directory, **sizes):
    directory.mkdir(exist_ok=True)
    generator = random.Random(0)
    for split, size in sizes.items():
        for language in ("en", "de"):
            lines = (" ".join(generator.choices("abcdefg", k=generator.randint(1, 4))) for _ in range(size))
            (directory / f"{split}.{language}").write_text("".join(f"{line}\n" for line in lines))
    return str(directory)


def make_datamodule(source, **options):
    return TranslationDataModule(
        source=source, tokenizer="word", val_size=0, test_size=0, **{"batch_sentences": 5, **options}
    )


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    return write_corpus(tmp_path_factory.mktemp("text"), train=20, val=7, test=3)


@pytest.fixture(scope="module")
def train_only_source(tmp_path_factory):
    return write_corpus(tmp_path_factory.mktemp("text"), train=20)


class RecordingModule(LightningModule):
    def __init__(self):
        super().__init__()
        self.weight = torch.nn.Parameter(torch.zeros(()))
        self.training_rows, self.validation_rows, self.step_tokens, self.tokens = [], [], [], []
        self.target_ids = []

    def training_step(self, batch):
        self.training_rows.append(batch.indices.tolist())
        self.step_tokens.append(batch.step_tokens)
        self.target_ids.append(batch.target.tolist())
        self.tokens.append(len(batch.non_padding_indices))
        return self.weight * batch.target.sum() / batch.step_tokens

    def validation_step(self, batch):
        self.validation_rows += batch.indices.tolist()

    def on_validation_epoch_end(self):
        self.total_validation_count = self.trainer.strategy.reduce(
            torch.tensor(len(self.validation_rows)), reduce_op="sum"
        )

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), lr=0.1)


def run_fit(data, checkpoint=None, **options):
    model = RecordingModule()
    Trainer(**QUIET_OPTIONS, **options).fit(model, datamodule=data, ckpt_path=checkpoint, weights_only=True)
    return model


def test_each_epoch_has_every_sentence_in_a_new_order_that_depends_on_the_seed(source, monkeypatch):
    monkeypatch.setenv("PL_GLOBAL_SEED", "1")
    model = run_fit(make_datamodule(source), max_epochs=3)
    epochs = [model.training_rows[start : start + 4] for start in (0, 4, 8)]
    assert all(sorted(row for batch in epoch for row in batch) == list(range(20)) for epoch in epochs)
    assert epochs[0] != epochs[1] != epochs[2]
    assert sorted(model.validation_rows) == sorted(list(range(7)) * 3)
    assert run_fit(make_datamodule(source), max_epochs=3).training_rows == model.training_rows
    monkeypatch.setenv("PL_GLOBAL_SEED", "2")
    assert run_fit(make_datamodule(source), max_epochs=3).training_rows != model.training_rows


class SaveAtStep(Callback):
    def __init__(self, hook, step, path):
        def save(trainer, *_):
            if trainer.global_step == step and not path.exists():
                trainer.save_checkpoint(path)

        setattr(self, hook, save)


@pytest.mark.parametrize("limit", [{"max_epochs": 3}, {"max_steps": 12}], ids=["epochs", "steps"])
@pytest.mark.parametrize(
    ("hook", "step", "validation"),
    [
        ("on_train_batch_end", 7, True),
        ("on_train_batch_end", 7, False),
        ("on_train_batch_end", 4, True),
        ("on_train_batch_end", 4, False),
        ("on_train_batch_start", 6, True),
        ("on_train_batch_start", 4, True),
        ("on_validation_end", 4, True),
        ("on_train_epoch_end", 4, True),
        ("on_train_epoch_end", 4, False),
    ],
)
def test_resuming_continues_with_the_next_batch(source, train_only_source, tmp_path, limit, hook, step, validation):
    text, checkpoint = source if validation else train_only_source, tmp_path / "saved.ckpt"
    uninterrupted = run_fit(make_datamodule(text), callbacks=[SaveAtStep(hook, step, checkpoint)], **limit)
    resumed = run_fit(make_datamodule(text), checkpoint, **limit)
    assert resumed.training_rows == uninterrupted.training_rows[step:]
    assert torch.equal(resumed.weight, uninterrupted.weight)


@pytest.mark.parametrize("step", [4, 7])
def test_resuming_with_workers_ignores_prefetched_batches(source, tmp_path, step):
    checkpoint = tmp_path / "saved.ckpt"
    save = SaveAtStep("on_train_batch_end", step, checkpoint)
    uninterrupted = run_fit(make_datamodule(source, workers=2), callbacks=[save], max_epochs=2, limit_val_batches=0)
    resumed = run_fit(make_datamodule(source, workers=2), checkpoint, max_epochs=2, limit_val_batches=0)
    assert resumed.training_rows == uninterrupted.training_rows[step:]


@pytest.mark.parametrize("step", [3, 4])
def test_resuming_with_concatenation_regroups_identically(source, tmp_path, caplog, step):
    checkpoint, options = tmp_path / "saved.ckpt", {"concatenate": 3, "batch_sentences": 4}
    with caplog.at_level("INFO", "nmt_lightning"):
        save = SaveAtStep("on_train_batch_end", step, checkpoint)
        uninterrupted = run_fit(make_datamodule(source, **options), callbacks=[save], max_epochs=3)
    resumed = run_fit(make_datamodule(source, **options), checkpoint, max_epochs=3)
    assert resumed.target_ids == uninterrupted.target_ids[step:] and len(uninterrupted.target_ids) == 9
    assert "joined, 1 to 3 sentence pairs each" in caplog.text and "20 training pairs make 11 examples" in caplog.text
    assert "Excluding" not in caplog.text
    assert sorted(uninterrupted.validation_rows) == sorted(list(range(7 + 4 + 3)) * 3)


def test_loading_does_not_use_the_global_generator(source):
    data = make_datamodule(source)
    before = torch.get_rng_state()
    assert len(list(data.train_dataloader())) == 4
    assert len(list(data.val_dataloader())) == 2
    assert torch.equal(torch.get_rng_state(), before)


@pytest.mark.parametrize(
    ("options", "steps"),
    [({}, 4), ({"accumulate_grad_batches": 3}, 2), ({"limit_train_batches": 3}, 3), ({"limit_train_batches": 0.5}, 2)],
)
def test_steps_per_epoch_equals_the_trainers_step_count(source, options, steps):
    data = make_datamodule(source)
    run_fit(data, max_epochs=2, **options)
    assert data.count_steps_per_epoch() == steps
    assert data.trainer.global_step == 2 * steps


def test_the_length_limit_applies_to_training_only_and_shares_the_cache(source, caplog):
    limited = make_datamodule(source, max_length=2, max_excluded_fraction=1)
    with caplog.at_level("INFO", "nmt_lightning"):
        batches = list(limited.train_dataloader())
    assert max(max(batch.source.shape[1], batch.target.shape[1] - 1) for batch in batches) == 2
    assert f"Excluding {20 - sum(len(batch.indices) for batch in batches)} training pairs" in caplog.text
    assert sum(len(batch.indices) for batch in limited.val_dataloader()) == 7
    assert limited.corpus.directory == make_datamodule(source).corpus.directory


def test_each_side_has_its_own_length_limit(source):
    batches = list(make_datamodule(source, max_length=3, max_source_length=4).train_dataloader())
    assert max(batch.source.shape[1] for batch in batches) == 4
    assert max(batch.target.shape[1] - 1 for batch in batches) == 3


@pytest.mark.parametrize("option", ["max_length", "max_source_length", "max_target_length"])
def test_a_limit_that_excludes_most_pairs_stops_training_but_not_validation(source, option):
    with pytest.raises(UserError, match=rf"^--data.{option}=1 would exclude 1\d of 20 training pairs"):
        run_fit(make_datamodule(source, **{option: 1}), max_epochs=1)
    Trainer(**QUIET_OPTIONS).validate(RecordingModule(), datamodule=make_datamodule(source, **{option: 1}))


def test_a_list_of_pairs_is_a_source():
    pairs = [(f"en{row}", f"de{row}") for row in range(40)]
    model = run_fit(TranslationDataModule(source=pairs, tokenizer="whitespace"), max_epochs=1)
    assert (sum(map(len, model.training_rows)), len(model.validation_rows)) == (36, 2)


def test_missing_splits_have_no_loader(train_only_source):
    data = make_datamodule(train_only_source)
    assert data.val_dataloader() == []
    with pytest.raises(UserError, match="no test split"):
        data.test_dataloader()


@pytest.mark.parametrize("option", [{"batch_tokens": 0}, {"batch_sentences": 0}, {"max_length": 0}, {"workers": -1}])
def test_out_of_range_options_are_rejected(option):
    with pytest.raises(UserError, match=f"--data.{next(iter(option))}"):
        TranslationDataModule(**option)


@pytest.mark.filterwarnings("ignore:LightningCLI's args", "ignore::DeprecationWarning")
def test_the_command_line_has_flat_options(capsys):
    flags = ["--data.pair=de-en", "--data.columns=[a,b]", "--data.joint=false", "--data.batch_sentences=8"]
    options = {"run": False, "seed_everything_default": False, "trainer_defaults": QUIET_OPTIONS}
    data = LightningCLI(RecordingModule, TranslationDataModule, args=flags, **options).datamodule
    assert (data.settings.pair, data.settings.columns, data.settings.joint) == ("de-en", ("a", "b"), False)
    assert (data.batch_sentences, data.batch_tokens, data.settings.source) == (8, 1800, "demo")
    flags = ["--data.source=[a, b]", "--data.columns=[2,1]", "--data.val_size=3"]
    settings = LightningCLI(RecordingModule, TranslationDataModule, args=flags, **options).datamodule.settings
    assert (settings.source, tuple(map(int, settings.columns)), settings.val_size) == ("[a, b]", (2, 1), 3)
    with pytest.raises(SystemExit):
        LightningCLI(RecordingModule, TranslationDataModule, args=["--help"], **options)
    assert "Use one vocabulary for both languages" in " ".join(capsys.readouterr().out.split())


def test_two_ranks_have_equal_step_counts_and_a_validation_shard_may_be_empty(tmp_path):
    text = write_corpus(tmp_path / "text", train=33, val=1)
    subprocess.run([sys.executable, __file__, text], check=True, timeout=120, cwd=tmp_path)
    first, second = (json.loads((tmp_path / f"rank{rank}.json").read_text()) for rank in (0, 1))
    assert len(first["training_rows"]) == len(second["training_rows"]) == 6
    assert sorted(row for rank in (first, second) for batch in rank["training_rows"] for row in batch) == list(
        range(33)
    )
    totals = [sum(first["tokens"][start : start + 3] + second["tokens"][start : start + 3]) for start in (0, 3)]
    assert first["step_tokens"] == second["step_tokens"] == [totals[0]] * 3 + [totals[1]] * 3
    assert (first["validation_rows"], second["validation_rows"]) == ([0], [])
    assert first["total_validation_count"] == second["total_validation_count"] == 1


class WriteRecord(Callback):
    def on_fit_end(self, trainer, model):
        record = {name: getattr(model, name) for name in ("training_rows", "validation_rows", "step_tokens", "tokens")}
        record["total_validation_count"] = int(model.total_validation_count)
        Path(f"rank{trainer.global_rank}.json").write_text(json.dumps(record))


if __name__ == "__main__":
    options = {"max_epochs": 1, "devices": 2, "strategy": "ddp", "accumulate_grad_batches": 3}
    run_fit(make_datamodule(sys.argv[1]), callbacks=[WriteRecord()], **options)
