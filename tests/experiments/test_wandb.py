"""The real W&B client, offline and against a fake server on this machine."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
import wandb

from nmt_lightning.experiments.sweep import load_sweep
from nmt_lightning.files import get_packaged_directory
from nmt_lightning.report.runs import read_metrics
from nmt_lightning.run_directory import RunDirectory
from tests.experiments.fake_wandb_server import FakeWandbServer
from tests.training.scenarios import (
    SIGNAL_PLAN_VARIABLE,
    TIMEOUT,
    build_signal_plan,
    get_tiny_options,
    have_same_weights,
    run_nmt,
    write_corpus,
)

#: The `wandb` command, with an agent that does not sleep for seconds between runs.
WANDB = "from wandb import wandb_agent; wandb_agent.Agent.POLL_INTERVAL = 0.2; from wandb.cli.cli import cli; cli()"


@pytest.fixture
def server(tmp_path, monkeypatch):
    fake_server = FakeWandbServer()
    wandb.teardown()
    monkeypatch.chdir(tmp_path)
    paths = {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    earlier = dict(os.environ)  # wandb writes to it too
    os.environ.update(fake_server.get_environment(tmp_path), PYTHONPATH=str(Path(__file__).parents[2]), **paths)
    yield fake_server
    wandb.teardown()
    os.environ.clear()
    os.environ.update(earlier)
    fake_server.shutdown()
    fake_server.server_close()


@pytest.fixture
def options(tmp_path):
    return get_tiny_options(write_corpus(tmp_path / "text", val=12, test=12), "--trainer.max_steps=14")


def run_wandb(*arguments):
    done = subprocess.run([sys.executable, "-c", WANDB, *arguments], capture_output=True, text=True, timeout=TIMEOUT)
    assert done.returncode == 0, done.stderr


def get_logged_values(history, key):
    return [row[key] for row in history if key in row]


def read_table(directory):
    return json.loads(Path(directory, "table.json").read_text())


def test_wandb_sweep_takes_a_shipped_file_as_it_is(server):
    run_wandb("sweep", get_packaged_directory("sweeps") / "table4.yaml")
    assert server.waiting == [{"row": row, "seed": 1} for row in load_sweep("table4").parameters["row"]]


def test_an_agents_table_is_the_local_runners(server, options, capsys):
    selection = ["luong-ablation", "--only=unk-replacement", *options]
    assert run_nmt("sweep", *selection, "--out=agent") == 0
    sweep = capsys.readouterr().out.strip()
    assert sweep == "student/nmt-lightning/sweep1"
    run_wandb("agent", sweep)
    assert server.exit_codes == {"cell0": 0}
    result, history = RunDirectory("agent/local-p/seed1").read_result().scores, server.history["cell0"]
    assert get_logged_values(history, "test_by_length/bleu") == [result["by_length"][0]["bleu"]]
    assert json.loads(server.files["cell0/wandb-summary.json"])["test/bleu"] == result["bleu"]
    assert not any(artifact["artifactTypeName"] == "model" for artifact in server.artifacts)

    requests = server.requests
    for row in ("local-p", "unk-replacement"):  # the runner's commands, without the cost of its processes
        assert run_nmt("run", "--table=luong-ablation", f"--row={row}", "--out=local", "--", *options) == 0
    assert server.requests == requests
    assert run_nmt("reproduce", *selection, "--out=local", "--wandb") == 0
    summary = server.runs[Path("local/wandb.id").read_text().strip()]
    assert (summary["groupName"], summary["jobType"], server.runs["cell0"]["groupName"]) == (
        "local",
        "summary",
        "agent",
    )
    [uploaded] = (json.loads(contents) for name, contents in server.files.items() if "summary/table" in name)
    assert [row[0] for row in uploaded["data"]] == ["local-p (general)", "+ unk replacement"]

    server.runs["lost"] = {"displayName": "base seed 1", "sweep": "sweep1"}
    server.exit_codes["lost"], server.expected = 1, 3
    assert run_nmt("report", "--sweep=sweep1", "--out=collected") == 0
    failed = ["base seed 1: no results; its state in W&B is failed", "1 run(s) of the sweep: not started"]
    assert read_table("collected") == {**read_table("local"), "failed": failed}
    agent, local = ({path.relative_to(out) for path in Path(out).glob("*/*/*")} for out in ("agent", "local"))
    assert agent == local | {Path("local-p/seed1/wandb.id")}


def test_an_agent_makes_what_its_run_needs_and_reports_no_stage(server, options, capsys):
    rows = {"one": {"stage": True}, "two": {"stage": True, "seed_offset": 1}, "greedy": {"model_of": "one"}}
    rows["pair"] = {"model_of": ["one", "two"]}
    command = ["${env}", "nmt", "run", "--table=table.yaml", "${args}"]
    Path("table.yaml").write_text(json.dumps({"rows": rows}))
    Path("sweep.yaml").write_text(json.dumps({"method": "grid", "command": command, "parameters": {}}))
    assert run_nmt("sweep", "sweep.yaml", "--only=greedy,pair", "--out=agent", *options) == 0
    run_wandb("agent", capsys.readouterr().out.strip())
    assert server.exit_codes == {"cell0": 0, "cell1": 0}
    assert not have_same_weights(*Path("agent/pair/seed1/members").iterdir())
    assert not Path("agent/two/seed1/wandb.id").exists()
    assert run_nmt("report", "--sweep=sweep1", "--out=collected") == 0
    assert {row["name"] for row in read_table("collected")["rows"]} == {"greedy", "pair"}


def test_an_offline_run_sends_nothing_until_it_is_synced(server, options, monkeypatch):
    with monkeypatch.context() as offline:
        offline.setenv("WANDB_MODE", "offline")
        offline.delenv("WANDB_API_KEY")
        assert run_nmt("fit", *options, "--out=mine", "--wandb-model") == 0
        wandb.teardown()
    assert server.requests == 0 and "wandb" not in Path("mine/config.yaml").read_text()

    run_wandb("sync", *Path("wandb").glob("offline-run-*"))
    name = Path("mine/wandb.id").read_text().strip()
    history, saved = server.history[name], read_metrics(Path("mine"))
    for key in {key for row in saved for key in row} - {"step"}:
        assert get_logged_values(history, key) == pytest.approx(get_logged_values(saved, key), rel=1e-5)
    assert get_logged_values(history, "trainer/global_step") == get_logged_values(saved, "step")
    assert (
        get_logged_values(history, "source_words") == [5] and len(get_logged_values(history, "val_by_length/bleu")) == 1
    )
    assert get_logged_values(history, "samples/val_translations")[0]["nrows"] == 12
    assert server.files[f"{name}/{get_logged_values(history, 'samples/val_attention_1')[0]['path']}"].startswith(
        b"\x89PNG"
    )
    assert json.loads(server.runs[name]["config"])["model.hidden_size"] == {"value": 8}
    assert f"model-{name}" in [artifact["artifactCollectionName"] for artifact in server.artifacts]


def test_a_resumed_run_continues_its_wandb_run(server, options, monkeypatch):
    command = ["run", "--wandb", "--out=out", "--", *options, "--model.attention=none", "--data.concatenate=2"]
    with monkeypatch.context() as patch:
        patch.setenv(SIGNAL_PLAN_VARIABLE, build_signal_plan("training", 3))
        assert run_nmt(*command) == 143
    [name] = server.runs
    assert server.exit_codes[name] == 1
    assert run_nmt(*command) == 0
    assert list(server.runs) == [name] and server.exit_codes[name] == 0
    assert server.runs[name]["notes"] == "Inputs were joined: 1 to 2 sentences a line"
    trained = [row for row in server.history[name] if "train/loss" in row]
    assert get_logged_values(trained, "trainer/global_step") == list(range(1, 15))


@pytest.mark.parametrize("command", [["fit"], ["run"], ["reproduce", "table4"]])
def test_without_a_login_the_message_comes_before_any_work(server, command):
    del os.environ["WANDB_API_KEY"]
    assert "run `wandb login`, or set WANDB_MODE=offline" in run_nmt(*command, "--wandb", "--data.source=./absent")
    assert server.requests == 0 and not Path("runs").exists()


def test_the_workspace_starts_with_bleu_by_length(server, capsys):
    assert run_nmt("workspace") == 0
    assert "/student/nmt-lightning?nw=" in capsys.readouterr().out
    first = json.loads(server.views[0]["spec"])["section"]["panelBankConfig"]["sections"][0]["panels"][0]["config"]
    assert (first["xAxis"], first["metrics"]) == ("source_words", ["test_by_length/bleu"])
