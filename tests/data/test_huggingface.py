import json
import shutil
import socket

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from nmt_lightning.data.corpus import CorpusSettings, prepare_corpus
from nmt_lightning.data.readers.registry import open_reader
from nmt_lightning.errors import UserError

SHARDS = {
    "train-00000-of-00002": [("a dog", "ein Hund"), ("a cat", None)],
    "train-00001-of-00002": [("two\nlines", "zwei\r\nZeilen"), ("a bird", "ein Vogel")],
    "validation-00000-of-00001": [("a bird", "ein Vogel"), (None, "nichts")],
    "test-00000-of-00001": [("one\nrow", "eine\u2028Zeile")],
}


def write_shard(path, language, pairs):
    path.parent.mkdir(parents=True, exist_ok=True)
    rows = [{"translation": {language: other, "en": english}} for english, other in pairs]
    features = pa.struct([(language, pa.string()), ("en", pa.string())])
    pq.write_table(pa.Table.from_pylist(rows, pa.schema([("translation", features)])), path)


@pytest.fixture
def repository(tmp_path):
    """A repository with the layout of wmt/wmt14."""
    directory, configs = tmp_path / "wmt14", []
    for language in ("cs", "de"):
        name = f"{language}-en"
        files = [{"split": split, "path": f"{name}/{split}-*"} for split in ("train", "validation", "test")]
        configs.append({"config_name": name, "data_files": files})
        for shard, pairs in SHARDS.items():
            write_shard(directory / name / f"{shard}.parquet", language, pairs)
    (directory / "README.md").write_text(f"---\nconfigs: {json.dumps(configs)}\n---\n")
    return directory


@pytest.fixture(autouse=True)
def disable_hub(monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    monkeypatch.setattr("datasets.config.HF_HUB_OFFLINE", True)


def open_location(source, **options):
    return open_reader(CorpusSettings(source=str(source), **options))


def test_a_wmt_repository_is_read_by_language_code_and_reported(repository, caplog):
    with caplog.at_level("INFO", "nmt_lightning"):
        corpus = prepare_corpus(CorpusSettings(source=str(repository), tokenizer="word"))
    assert corpus.name == "wmt14"
    assert corpus.get_training_sample() == (["a dog", "two lines", "a bird"], ["ein Hund", "zwei Zeilen", "ein Vogel"])
    assert corpus.get_text("val") == (["a bird", ""], ["ein Vogel", "nichts"])
    assert corpus.get_text("test") == (["one row"], ["eine\u2028Zeile"])
    assert "train: 3 pairs; dropped 1 with an empty or null side\n  en: two lines\n  de: zwei Zeilen" in caplog.text
    assert "val: 2 pairs; source sentences that recur: 1 in train" in caplog.text
    assert next(open_location(repository, pair="de-en").read_pairs("train")) == ("ein Hund", "a dog")


def test_a_repository_is_identified_by_its_content(repository, tmp_path):
    before = open_location(repository).compute_fingerprint()
    assert open_location(shutil.copytree(repository, tmp_path / "copy")).compute_fingerprint() == before
    write_shard(repository / "de-en" / "test-00000-of-00001.parquet", "de", [("new", "neu")])
    assert open_location(repository).compute_fingerprint() != before
    assert list(open_location(repository).read_pairs("test")) == [("new", "neu")]


@pytest.mark.parametrize(
    ("options", "message"),
    [({"pair": "en-fr"}, "en-fr.*de-en"), ({"config": "cs-en"}, r"columns 'en' and 'de' \(it has translation.cs")],
)
def test_a_pair_that_the_repository_lacks_is_rejected(repository, options, message):
    with pytest.raises(UserError, match=message):
        open_location(repository, **options)


def test_a_train_only_repository_of_tsv_shards_is_read_as_text_and_split(tmp_path):
    pairs = [('"null', "NA"), ("null", 'zu"'), *((f"en{row}", f"de{row}") for row in range(38))]
    (tmp_path / "train-00000-of-00001.tsv").write_text("".join(f"{de}\t{en}\n" for en, de in [("en", "de"), *pairs]))
    assert list(open_location(tmp_path).read_pairs("train")) == pairs
    corpus = prepare_corpus(CorpusSettings(source=str(tmp_path), tokenizer="whitespace"))
    assert {name: len(split) for name, split in corpus.splits.items()} == {"train": 36, "val": 2, "test": 2}


def test_a_corrupt_shard_is_rejected(tmp_path):
    (tmp_path / "train-00000-of-00001.parquet").write_text("not Parquet")
    with pytest.raises(UserError, match="cannot load the dataset"):
        open_location(tmp_path)


def test_a_hub_id_in_offline_mode_suggests_local_data():
    with pytest.raises(UserError, match="cannot be reached; give --data"):
        open_location("wmt/wmt14")


@pytest.mark.parametrize("listening", [False, True], ids=["refusing", "silent"])
def test_an_unreachable_hub_suggests_local_data(monkeypatch, listening):
    with socket.socket() as hub:
        hub.bind(("127.0.0.1", 0))
        if listening:
            hub.listen()
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setattr("huggingface_hub.constants.ENDPOINT", f"http://127.0.0.1:{hub.getsockname()[1]}")
        monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", False)
        monkeypatch.setattr("nmt_lightning.data.readers.huggingface._HUB_TIMEOUT_SECONDS", 0.2)
        with pytest.raises(UserError, match="cannot be reached; give --data"):
            open_location("wmt/wmt14")


@pytest.mark.parametrize("name", ["data/mutli30k", "./missing/text", "missing", "a/b/c", ""])
def test_a_mistyped_directory_is_not_a_network_error(tmp_path, monkeypatch, name):
    (tmp_path / "data").mkdir()
    monkeypatch.chdir(tmp_path)
    with pytest.raises(UserError, match="no such directory"):
        open_location(name)
