import shutil

from nmt_lightning import Translator
from nmt_lightning.training.snapshots import get_snapshot_paths
from tests.training.scenarios import (
    SIGNAL_PLAN_VARIABLE,
    build_signal_plan,
    get_tiny_options,
    have_same_weights,
    run_nmt,
    write_corpus,
)


def test_the_last_validations_are_kept_and_stale_files_are_removed(tmp_path, monkeypatch):
    every_third = ["--trainer.check_val_every_n_epoch=null", "--trainer.val_check_interval=3"]
    options = get_tiny_options(write_corpus(tmp_path / "text"), "--snapshots=3", "--trainer.max_steps=13", *every_third)
    uninterrupted, resumed = tmp_path / "uninterrupted", tmp_path / "resumed"
    assert run_nmt("fit", *options, f"--out={uninterrupted}") == 0
    names = ["step-12.ckpt", "step-13.ckpt", "step-9.ckpt"]  # the run ends with a validation of its own
    assert sorted(path.name for path in (uninterrupted / "snapshots").iterdir()) == names
    assert have_same_weights(uninterrupted / "snapshots/step-13.ckpt", uninterrupted / "last.ckpt")
    assert len(Translator.load(uninterrupted / "snapshots/step-9.ckpt").translate(["a b"])) == 1

    with monkeypatch.context() as patch:
        patch.setenv(SIGNAL_PLAN_VARIABLE, build_signal_plan("training", 10))
        assert run_nmt("fit", *options, f"--out={resumed}") == 143
    assert list(get_snapshot_paths(resumed)) == [3, 6, 9]
    for stale in ("step-14.ckpt", ".step-12.ckpt.1.partial"):
        shutil.copy(resumed / "model.ckpt", resumed / "snapshots" / stale)
    for _ in range(2):  # the second time it has finished
        assert run_nmt("fit", *options, f"--out={resumed}") == 0
        assert sorted(path.name for path in (resumed / "snapshots").iterdir()) == names
        assert all(
            have_same_weights(uninterrupted / "snapshots" / name, resumed / "snapshots" / name) for name in names
        )


def test_snapshots_need_a_count_and_validations(tmp_path):
    options = get_tiny_options(write_corpus(tmp_path / "text", val=0), "--data.val_size=0", f"--out={tmp_path / 'run'}")
    assert "--snapshots must be at least 0" in run_nmt("fit", *options, "--snapshots=-1")
    assert "has no val split" in run_nmt("fit", *options, "--snapshots=2")
