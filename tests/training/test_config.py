"""The precedence of options, and what a stored config may do."""

from pathlib import Path

import pytest
import yaml

from nmt_lightning.cli.run import parse_run
from nmt_lightning.errors import UserError
from nmt_lightning.training.job import Job
from tests.training.scenarios import run_nmt


@pytest.fixture(autouse=True)
def use_temporary_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write_yaml(name, contents):
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).write_text(yaml.safe_dump(contents))


def resolve_row(table, row, *flags):
    return parse_run([f"--table={table}", f"--row={row}", "--", *flags]).config


def test_the_definition_of_a_row_beats_config_files_and_flags():
    for flags in (["--config", "luong"], ["--model.attention=general"]):
        assert resolve_row("table4", "global-location", *flags).model.attention == "location"
    assert resolve_row("architectures", "bahdanau", "--config=luong").model_class_path.endswith(".RNNsearch")
    run = parse_run(["--table=table4", "--row=global-dot", "--", "--model.attention=general", "--model.window=global"])
    assert run.describe_overridden_flags() == [
        "global-dot is defined by model.attention=dot, so --model.attention=general does not apply to it"
    ]


@pytest.mark.parametrize("order", [1, -1])
def test_a_flag_beats_a_config_file_in_either_order(order):
    flags = ["--config=scales/demo", "--data=./corpus"][::order]
    assert parse_run(["--table=table4", "--row=global-dot", *flags]).config.data.source == "./corpus"
    assert Job.from_arguments(flags).config.data.source == "./corpus"


def test_each_source_of_options_beats_the_previous_one():
    """Source i sets the option `keys[j]` to i for all j >= i."""
    keys = ["embedding_size", "window_radius", "layers", "hidden_size"]
    sources = [{f"model.{key}": 2 + index for key in keys[index:]} for index in range(len(keys))]
    write_yaml("table.yaml", {"scales": {"demo": sources[0]}, "rows": {"a": {"options": sources[3]}}})
    write_yaml("user.yaml", sources[1])
    flags = [f"--{key}={value}" for key, value in sources[2].items()]
    model = resolve_row("table.yaml", "a", *flags, "--config=user.yaml").model
    assert [model[key] for key in keys] == [2, 3, 4, 5]


def test_the_search_options_of_a_row_apply_whether_it_trains_or_decodes():
    rows = {"a": {"search": {"beam": 1}}, "b": {"model_of": "a", "options": {"model.search.length_penalty": 0}}}
    write_yaml("table.yaml", {"rows": rows})
    assert resolve_row("table.yaml", "a").model.search.beam == 1
    search = resolve_row("table.yaml", "b").model.search
    assert (search.beam, search.length_penalty) == (1, 0)


def test_a_table_extends_a_table_that_extends_another():
    write_yaml("base/small.yaml", {"model": {"hidden_size": 6}})
    write_yaml("base/first.yaml", {"extends": "table4", "rows": {"a": {"options": {"config": "small.yaml"}}}})
    Path("second.yaml").write_text("extends: base/first.yaml\ntitle: 2027-01-08\nrows:\n")
    assert resolve_row("second.yaml", "a").model.hidden_size == 6
    assert resolve_row("second.yaml", "global-dot").model.attention == "dot"


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ("extends: table.yaml", "extends itself"),
        ("rows: {a: {options: {config: 3}}}", "table.yaml: config 3: no such file"),
        ("rows: {a: {options: {model.hidden_size: 2027-01-08}}}", "hidden_size"),
        ("rows: {a: {options: {model: 3}}}", "model must be a YAML mapping"),
        ("rows: {a: {model_of: b, options: {model.dropout: 0}}, b: {}}", "model.dropout would have no effect"),
        ("rows: {a: {}}\nclaims: [{text: t, row: a, than: a/before_unk}]", "unknown row 'a/before_unk'"),
        ("rows: {a: {}}\nby_length: [ppl]", "ppl"),
    ],
)
def test_an_invalid_table_is_one_line(table, message):
    Path("table.yaml").write_text(table)
    error = run_nmt("run", "--table=table.yaml", "--row=a")
    assert message in error and "\n" not in error


@pytest.mark.parametrize(
    "config",
    [
        {"model": {"class_path": "marker.X"}},
        {"model": "marker.X"},
        {"model": {"init_args": {"attention": "marker:X"}}},
        {"model": {"attention_args": {"scale": {"class_path": "marker.X"}}}},
        {"trainer": {"callbacks": [{"class_path": "marker.X"}]}},
        {"trainer": {"plugins": '{"class_path": "marker\\x2eX"}'}},
        {"trainer.callbacks+": "marker.X"},
        {"trainer": {"callbacks": {"class_path": "LambdaCallback", "init_args": {"setup": "marker.X"}}}},
        {"data": {"reader": "marker.X"}},
    ],
)
def test_a_stored_config_imports_nothing_without_trust_code(config, monkeypatch):
    monkeypatch.syspath_prepend(".")
    Path("marker.py").write_text("open('imported', 'w').close()")
    write_yaml("download/config.yaml", config)
    Path("download/model.ckpt").touch()
    error = run_nmt("test", "--config=download/config.yaml")
    assert "the module marker" in error and "--trust-code" in error and not Path("imported").exists()


def test_a_key_cannot_hide_a_class_path():
    write_yaml("run/config.yaml", {"trainer.logger={class_path: marker.X} #": 1})
    assert "is not the name of an option" in run_nmt("test", "--config=run/config.yaml")


def test_a_config_written_by_hand_beside_a_checkpoint_keeps_the_defaults():
    write_yaml("project/config.yaml", {"data": {"source": "pairs.tsv"}})
    Path("project/mean.ckpt").touch()
    assert Job.from_arguments(["--config=project/config.yaml"]).config.data.val_size is None


@pytest.mark.parametrize(
    ("table", "row", "flag"),
    [
        ("edinburgh", "bpe", "--config=luong"),
        ("architectures", "seq2seq", "--model=Luong"),
        ("architectures", "coverage", "--model.attention=dot"),
    ],
)
def test_no_flag_replaces_the_architecture_of_a_table(table, row, flag):
    with pytest.raises(UserError, match="the table defines this row with"):
        resolve_row(table, row, flag)


def test_a_stored_config_may_name_lightning_classes_but_not_what_they_import():
    callback = {"class_path": "lightning.pytorch.callbacks.EarlyStopping", "init_args": {"monitor": "val/bleu"}}
    write_yaml("run/config.yaml", {"trainer": {"callbacks": [callback]}, "data": {"source": "corpus.tsv"}})
    Path("run/model.ckpt").touch()
    assert Job.from_arguments(["--config=run/config.yaml"]).config.trainer.callbacks[0].init_args.monitor == "val/bleu"
    write_yaml("run/config.yaml", {"trainer": {"callbacks": "nmt_lightning.files.Path"}})
    with pytest.raises(UserError, match="--trust-code"):
        Job.from_arguments(["--config=run/config.yaml"])


def test_help_and_the_printed_config_show_the_options_of_the_model(capsys):
    assert run_nmt("fit", "--model.help", "RNNsearch") == 0
    assert "--model.maxout_size" in capsys.readouterr().out
    assert run_nmt("fit", "--config=recommended", "--print_config") == 0
    Path("printed.yaml").write_text(capsys.readouterr().out)
    expected = Job.from_arguments(["--config=recommended"]).config.to_dict()
    assert Job.from_arguments(["--config=printed.yaml"]).config.to_dict() == expected


@pytest.mark.parametrize(("filename", "reader"), [("train.jsonl", "huggingface"), ("train.en", None)])
def test_a_config_of_release_0_2_prepares_its_corpus_as_that_release_did(filename, reader):
    write_yaml("run/config.yaml", {"trainer": {"fast_dev_run": False}, "data": {"source": "corpus"}})
    for path in ("run/model.ckpt", f"corpus/{filename}"):
        write_yaml(path, {})
    data = Job.from_arguments(["--config=run/config.yaml"]).config.data
    assert (data.reader, data.val_size, data.test_size, data.tokenizer_version) == (reader, 0, 0, 1)
