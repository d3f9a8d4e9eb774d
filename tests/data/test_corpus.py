import gzip
import pickle
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest

from nmt_lightning.data import corpus as corpus_module
from nmt_lightning.data import preparation, streaming
from nmt_lightning.data.corpus import CorpusSettings, prepare_corpus
from nmt_lightning.data.tokenizers import MAX_SENTENCE_TOKENS, UNK
from nmt_lightning.errors import UserError

FILES = {
    "train.en": "a dog runs\na cat sleeps\n",
    "train.de": "ein Hund läuft\neine Katze schläft\n",
    "val.en": "a dog sleeps\n",
    "val.de": "ein Hund schläft\n",
}
NO_SPLITTING = {"val_size": 0, "test_size": 0}


@pytest.fixture
def prepare_files(tmp_path):
    """Return a function that prepares FILES with `overrides`, in which None removes a file."""

    def prepare_directory(overrides=(), **options):
        directory = tmp_path / "text"
        shutil.rmtree(directory, ignore_errors=True)
        directory.mkdir()
        for name, content in (FILES | dict(overrides)).items():
            if content is not None:
                (directory / name).write_bytes(content.encode() if isinstance(content, str) else content)
        defaults = {"source": str(directory), "tokenizer": "word", "cache_dir": str(tmp_path / "cache"), **NO_SPLITTING}
        return prepare_corpus(CorpusSettings(**defaults | options))

    return prepare_directory


def decode_split(corpus, name):
    split = corpus.splits[name]
    sides = [(corpus.source_tokenizer, split.source), (corpus.target_tokenizer, split.target)]
    return [
        tuple(tokenizer.join(tokenizer.get_tokens(side[row])) for tokenizer, side in sides) for row in range(len(split))
    ]


@pytest.mark.parametrize("joint", [True, False])
@pytest.mark.parametrize("tokenizer", ["bpe", "unigram", "word", "whitespace", "char"])
def test_stored_ids_decode_to_the_text(prepare_files, tokenizer, joint):
    corpus = prepare_files(tokenizer=tokenizer, joint=joint)
    assert decode_split(corpus, "train") == [("a dog runs", "ein Hund läuft"), ("a cat sleeps", "eine Katze schläft")]
    assert decode_split(corpus, "val") == [("a dog sleeps", "ein Hund schläft")]
    assert (corpus.source_tokenizer is corpus.target_tokenizer) == joint
    assert (UNK in corpus.source_tokenizer.encode(["Katze"])[0]) != joint
    assert (corpus.name, corpus.is_demo, list(corpus.splits)) == ("text", False, ["train", "val"])


@pytest.mark.parametrize("ending", ["\n", "\r\n"])
@pytest.mark.parametrize("separator", "\r\u2028\u2029\x85\v\f")
def test_only_a_line_feed_ends_a_record(prepare_files, separator, ending):
    sides = {"en": f"a{separator}b{ending}c{ending}", "de": f"x{ending}y{ending}"}
    corpus = prepare_files(
        {f"{split}.{language}": text for split in ("train", "val") for language, text in sides.items()}
    )
    assert decode_split(corpus, "train") == decode_split(corpus, "val") == [("a b", "x"), ("c", "y")]
    assert corpus.get_text("val") == ([f"a{separator}b", "c"], ["x", "y"])


def test_blank_lines_are_dropped_from_training_only(prepare_files, caplog):
    sides = {"en": "Hello\n\n   \n\u200b\nBye", "de": "a\nb\nc\nd\ne"}
    with caplog.at_level("INFO", "nmt_lightning"):
        corpus = prepare_files(
            {f"{split}.{language}": text for split in ("train", "test") for language, text in sides.items()}
        )
    assert decode_split(corpus, "train") == [("Hello", "a"), ("Bye", "e")]
    assert corpus.splits["test"].source_lengths.tolist() == [1, 0, 0, 0, 1]
    assert "dropped 3 with an empty or null side" in caplog.text
    assert "test: 5 pairs; source sentences that recur: 2 in train, 0 in val" in caplog.text


def test_a_bom_gzip_and_other_split_names_give_the_same_corpus(prepare_files):
    expected = prepare_files()
    variant = prepare_files(
        {"train.en": None, "train.en.gz": gzip.compress(FILES["train.en"].encode()), "val.en": None, "val.de": None}
        | {"dev.en": FILES["val.en"], "dev.de": "\ufeff" + FILES["val.de"]}
    )
    assert decode_split(variant, "train") == decode_split(expected, "train")
    assert variant.get_text("val") == expected.get_text("val")


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"train.de": "x\ny\nz\n"}, r"train.en has 2 lines but .*train.de has 3"),
        ({"val.de": ""}, r"val.en has 1 lines but .*val.de has 0"),
        ({"train.en": "a\n" * 7, "train.de": b"x\n" * 6 + b"\xe4\n"}, r"train.de:7: not UTF-8"),
        ({"val.en": "a dog\n".encode("utf-16")}, r"val.en:1: not UTF-8"),
        ({"val.de": None}, "has val.en but no val.de"),
        ({"train.en": None, "train.de": None}, "has no train.en and train.de"),
        ({"train.en": "", "train.de": ""}, "no usable training pair"),
        ({"train.en": "\n \n"}, "no usable training pair"),
        ({"val.de": "a " * (MAX_SENTENCE_TOKENS + 1)}, r"val.de:1: 10,001 tokens"),
        ({"val.gold": "1-1\n2-2\n"}, r"val.gold has 2 lines"),
    ],
)
def test_invalid_text_is_rejected_and_leaves_no_cache_entry(prepare_files, tmp_path, overrides, message):
    with pytest.raises(UserError, match=message):
        prepare_files(overrides)
    assert not [path for path in tmp_path.glob("cache/*") if path.is_dir()]


def test_overlong_training_pairs_are_dropped_and_counted(prepare_files):
    corpus = prepare_files(
        {"train.en": f"{'a ' * 10_001}\n{'(a) ' * 4000}\n{'a ' * 10_000}\n", "train.de": "x\ny\nz\n"}
    )
    assert corpus.splits["train"].source_lengths.tolist() == [MAX_SENTENCE_TOKENS]
    assert "dropped 2 over 10,000 tokens" in corpus.report[0]


def test_empty_evaluation_files_are_an_absent_split(prepare_files):
    corpus = prepare_files({"val.en": "", "val.de": ""})
    assert list(corpus.splits) == ["train"]
    with pytest.raises(UserError, match="no val split"):
        corpus.get_text("val")


def test_gold_links_are_kept_as_written(prepare_files):
    corpus = prepare_files({"test.en": "a dog\n", "test.de": "ein Hund\n", "test.gold": "1-1 2p2\n"})
    assert (corpus.get_gold_links("test"), corpus.get_gold_links("val")) == (["1-1 2p2"], None)


def test_the_key_depends_on_content_and_settings_but_not_paths(prepare_files, tmp_path):
    first = prepare_files()
    moved = shutil.copytree(tmp_path / "text", tmp_path / "moved")
    relocated = prepare_files(source=str(moved), cache_dir=str(tmp_path / "other"))
    assert (relocated.key, relocated.name) == (first.key, "moved")
    others = [
        prepare_files({"val.en": "a cat\n"}),
        prepare_files(vocab_size=9),
        prepare_files(pair="de-en"),
        prepare_files(split_hyphens=True),
    ]
    assert len({corpus.key for corpus in [first, *others]}) == 5


def test_concurrent_calls_prepare_once(prepare_files, tmp_path, monkeypatch):
    key, calls = prepare_files().key, []
    settings = CorpusSettings(
        str(tmp_path / "text"), tokenizer="word", cache_dir=str(tmp_path / "fresh"), **NO_SPLITTING
    )
    (tmp_path / "fresh" / f"{key}.partial" / "left-by-a-kill").mkdir(parents=True)
    monkeypatch.setattr(
        corpus_module, "write_corpus", lambda *arguments: calls.append(preparation.write_corpus(*arguments))
    )
    with ThreadPoolExecutor(3) as pool:
        assert [len(corpus.splits["train"]) for corpus in pool.map(prepare_corpus, [settings] * 3)] == [2, 2, 2]
    assert len(calls) == 1
    assert not list((tmp_path / "fresh").rglob("left-by-a-kill"))


def test_a_damaged_or_unwritable_cache_is_a_user_error(prepare_files, tmp_path):
    (prepare_files().directory / "train.source.ids").unlink()
    with pytest.raises(UserError, match=r"damaged.*delete"):
        prepare_files()
    with pytest.raises(UserError, match=r"train\.en.*preparing the corpus"):
        prepare_files(cache_dir=str(tmp_path / "text" / "train.en"))


def make_numbered_files(count):
    return {f"train.{language}": "".join(f"{language}{row}\n" for row in range(count)) for language in ("en", "de")}


def test_the_training_sample_is_bounded_aligned_and_uniform(prepare_files, monkeypatch):
    monkeypatch.setattr(preparation, "SAMPLE_PAIRS", 100)
    sources, targets = prepare_files(make_numbered_files(1000)).get_training_sample()
    rows = {int(source[2:]) for source in sources}
    assert [source[2:] for source in sources] == [target[2:] for target in targets]
    assert len(rows) == 100
    assert {row // 200 for row in rows} == set(range(5))


def test_parallel_tokenization_keeps_the_order(prepare_files, monkeypatch):
    monkeypatch.setattr(streaming, "MIN_PARALLEL_PAIRS", 1)
    monkeypatch.setattr(streaming, "CHUNK_PAIRS", 7)
    monkeypatch.setattr(streaming, "MAX_PROCESSES", 2)
    assert decode_split(prepare_files(make_numbered_files(50)), "train") == [
        (f"en{row}", f"de{row}") for row in range(50)
    ]


def test_a_pickled_split_contains_no_data(prepare_files):
    split = prepare_files(make_numbered_files(1000)).splits["train"]
    pickled = pickle.dumps(split)
    assert len(pickled) < 1000
    assert pickle.loads(pickled).target[999] == split.target[999]


def test_read_training_pairs_streams_all_pairs_after_splitting_and_hold_out(prepare_files, monkeypatch):
    monkeypatch.setattr(preparation, "SAMPLE_PAIRS", 10)
    corpus = prepare_files(make_numbered_files(100), test_size=10, hold_out=0.3)
    pairs = list(corpus.read_training_pairs())
    assert pairs == decode_split(corpus, "train")
    assert len(pairs) + len(corpus.monolingual.read_text().splitlines()) == 90


@pytest.mark.parametrize("tokenizer", ["bpe", "unigram", "word", "whitespace", "char"])
def test_special_token_names_in_the_training_text_are_ordinary_text(prepare_files, tokenizer):
    corpus = prepare_files({"train.de": "ein <unk> läuft </s>\n<s> eine <pad>\n"}, tokenizer=tokenizer)
    assert [target for _, target in decode_split(corpus, "train")] == ["ein <unk> läuft </s>", "<s> eine <pad>"]


def test_pretokenized_text_gets_a_warning_that_names_the_whitespace_tokenizer(prepare_files, caplog):
    line = "That &apos;s the five @-@ day plan ."
    assert decode_split(prepare_files({"train.en": f"{line}\na\n"}, tokenizer="whitespace"), "train")[0][0] == line
    prepare_files({"train.en": "stone &amp; tile\na\n"})
    assert not caplog.text
    prepare_files({"train.en": f"{line}\na\n"})
    assert "marks such as &apos;, which --data.tokenizer=word splits; use --data.tokenizer=whitespace" in caplog.text


@pytest.mark.parametrize("joint", [True, False])
@pytest.mark.parametrize("pair", ["zh-CN-en", "EN-zho_Hans"])
def test_chinese_is_split_into_characters_on_either_side(prepare_files, pair, joint):
    corpus = prepare_files(
        {"train.zh": "Tom 的狗在跑。\n猫在睡觉。\n", "val.zh": "狗在睡觉。\n"}, pair=pair, joint=joint
    )
    side = 0 if pair.endswith("en") else 1
    tokenizer = (corpus.source_tokenizer, corpus.target_tokenizer)[side]
    assert tokenizer.split(["Tom 的狗。"]) == [["Tom", "▁", "的", "狗", "。"]]
    assert tokenizer.get_word_indices("Tom 的狗。", corpus.languages[side]) == [0, 1, 1, 2, 3]
    assert [pair[side] for pair in decode_split(corpus, "train")] == ["Tom 的狗在跑。", "猫在睡觉。"]


def test_language_tags_select_the_moses_rules(prepare_files):
    corpus = prepare_files({"train.en": "It's a dog.\nb\n"}, pair="ENG-de_AT", joint=False)
    assert corpus.source_tokenizer.split(["It's"]) == [["It", "'s"]]
    assert corpus.target_tokenizer.join(["„", "so", "“"]) == "„so“"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"pair": "ende"}, "the language pair must be two codes"),
        ({"vocab_size": 4}, "--data.vocab_size=4: must be greater than 4"),
        ({"tokenizer": "chars"}, "--data.tokenizer='chars': must be 'bpe', 'unigram', 'word', 'whitespace' or 'char'"),
        ({"val_size": -1}, "--data.val_size=-1: must be greater than or equal to 0"),
        ({"source": None}, "--data.source=None: must be a valid string"),
    ],
)
def test_invalid_settings_are_one_line(options, message):
    with pytest.raises(UserError, match=f"^(invalid )?{message}.*$"):
        CorpusSettings(**options)
