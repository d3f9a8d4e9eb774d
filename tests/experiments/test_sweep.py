"""The sweep files as W&B reads them, and `nmt sweep`'s options."""

import pytest
import yaml

from nmt_lightning.cli.run import parse_run
from nmt_lightning.experiments.sweep import load_sweep
from nmt_lightning.files import get_packaged_directory, read_yaml
from tests.training.scenarios import run_nmt

GRIDS = sorted(path.stem for path in get_packaged_directory("sweeps/tables").glob("*.yaml"))


def build_agent_arguments(command, cell):
    from wandb.sdk.launch.sweeps.utils import create_sweep_command_args

    swept = create_sweep_command_args({"args": {key: {"value": value} for key, value in cell.items()}})["args"]
    assert command[:3] == ["${env}", "nmt", "run"]
    return [argument for word in command[3:] for argument in (swept if word == "${args}" else [word])]


@pytest.mark.parametrize("name", GRIDS)
def test_the_local_runner_gives_the_agents_commands_and_lists_no_follower(name):
    sweep = load_sweep(name)
    for cell in sweep.get_cells():
        arguments = build_agent_arguments(read_yaml(sweep.path)["command"], cell)
        assert sweep.get_arguments(cell, [], []) == arguments
        assert parse_run(arguments).graph.get_decoded_row(cell["row"]) is None


def test_the_bayesian_sweep_tunes_real_options():
    config = read_yaml(get_packaged_directory("sweeps") / "tune.yaml")
    cell = dict(zip(config["parameters"], (1e-05, 0.25, 256), strict=True))
    run = parse_run(build_agent_arguments(config["command"], cell))
    model = run.job.model
    assert (model.recipe.learning_rate, model.options.dropout, model.options.hidden_size) == (1e-05, 0.25, 256)
    assert run.name == "global-general,dropout=0.25,hidden_size=256,recipe.learning_rate=1e-05"
    assert "give this one to `nmt sweep`" in run_nmt("reproduce", "tune")


def test_the_users_options_go_into_the_sweep(capsys):
    options = ["--scale=small", "--seeds=2", "--only=base,unk-replacement", "--trainer.devices=2"]
    assert run_nmt("sweep", "luong-ablation", *options, "--dry-run") == 0
    config = yaml.safe_load(capsys.readouterr().out)
    assert config["parameters"] == {"seed": {"values": [1, 2]}, "row": {"values": ["base", "local-p"]}}
    run = parse_run(build_agent_arguments(config["command"], {"row": "base", "seed": 2}))
    assert run.directory.as_posix() == "runs/luong-ablation-small/base/seed2" and run.config.trainer.devices == "2"


@pytest.mark.parametrize(("option", "message"), [("--only=nope", "unknown row"), ("--model.nope=1", "nope")])
def test_a_mistake_is_refused_before_a_sweep_exists(option, message):
    assert message in run_nmt("sweep", "table4", option, "--dry-run")
