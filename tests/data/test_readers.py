import csv
import gzip
import json
from pathlib import Path
from xml.sax.saxutils import escape

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from nmt_lightning.cli import main
from nmt_lightning.data.corpus import CorpusSettings, prepare_corpus
from nmt_lightning.data.readers.registry import open_reader
from nmt_lightning.errors import UserError
from nmt_lightning.files import write_lines

SPECIAL_PAIRS = [('"Open', "null"), ("NA", "007"), ("a, b; c", "<b> & 1.50"), ("None", 'zu"'), ("nan", "TRUE")]
PAIRS = [
    *SPECIAL_PAIRS,
    *((f"a dog {row % 30} runs {row // 30}", f"läuft {row // 30} {row % 30}") for row in range(595)),
]
EXPECTED = [("a dog", "ein Hund"), ("yes, no", "ja, nein")]
TINY_OPTIONS = ["--model.hidden_size=8", "--model.embedding_size=8", "--trainer.max_steps=3"]


def write_file(path, pairs):
    match path.suffix:
        case ".tsv":
            write_lines(path, map("\t".join, pairs))
        case ".csv":
            with path.open("w", newline="", encoding="utf-8-sig") as stream:
                csv.writer(stream).writerows([("en", "de"), *pairs])
        case ".jsonl":
            write_lines(path, (json.dumps({"translation": {"de": de, "en": en}}) for en, de in pairs))
        case ".parquet":
            pq.write_table(
                pa.Table.from_pylist([{"id": 1, "translation": {"de": de, "en": en}} for en, de in pairs]), path
            )
        case ".tmx":
            write_lines(path, [make_tmx(*({"de-DE": escape(de), "EN": escape(en)} for en, de in pairs))])
        case _:
            for side, language in enumerate(("en", "de")):
                write_lines(Path(f"{path}.{language}"), (pair[side] for pair in pairs))
    return path


def make_tmx(*units, doctype=""):
    variants = (
        "".join(f'<tuv xml:lang="{tag}"><seg>{text}</seg></tuv>' for tag, text in unit.items()) for unit in units
    )
    return f'{doctype}<tmx version="1.4"><header/><body><tu>{"</tu>\n<tu>".join(variants)}</tu></body></tmx>'


@pytest.fixture(autouse=True)
def use_temporary_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("nmt_lightning.report.page.bundle_chart_library", str, raising=False)


def read_files(files, source=None, split="train", **options):
    for name, text in files.items():
        Path(name).write_bytes(text.encode())
    reader = open_reader(CorpusSettings(source=source or next(iter(files)), **options))
    return [(source.strip(), target.strip()) for source, target in reader.read_pairs(split)]


def test_every_format_gives_the_same_key_splits_and_ids():
    from datasets import Dataset, DatasetDict

    names = ["c.tsv", "c.csv", "c.jsonl", "c.parquet", "c.tmx"]
    sources = [write_file(Path(name), PAIRS) for name in [*names, "c.de-en"]]
    for name in names:
        sources.append(Path(f"{name}.{'GZ' if name.endswith('tsv') else 'gz'}"))
        sources[-1].write_bytes(gzip.compress(Path(name).read_bytes()))
        Path(f"with-{name}").mkdir()
        sources.append(write_file(Path(f"with-{name}", name.replace("c.", "train.")), PAIRS).parent)
    dataset = Dataset.from_list([{"de": de, "en": en} for en, de in PAIRS])
    sources += [PAIRS, iter(PAIRS), dataset, DatasetDict(train=dataset)]
    results = []
    for index, source in enumerate(sources):  # separate caches, so that each is prepared
        corpus = prepare_corpus(CorpusSettings(source=source, tokenizer="whitespace", cache_dir=f"cache{index}"))
        ids = {name: [(s.source[row], s.target[row]) for row in range(len(s))] for name, s in corpus.splits.items()}
        results.append((corpus.key, ids, corpus.get_text("val"), corpus.get_text("test")))
        evaluation_pairs = [pair for split in ("val", "test") for pair in zip(*corpus.get_text(split), strict=True)]
        assert sorted([*corpus.read_training_pairs(), *evaluation_pairs]) == sorted(PAIRS)
    assert all(result == results[0] for result in results)
    assert {name: len(rows) for name, rows in results[0][1].items()} == {"train": 540, "val": 30, "test": 30}


@pytest.mark.parametrize(
    ("name", "text", "options"),
    [
        ("a.tsv", "a dog\tein Hund\nyes, no\tja, nein", {}),
        ("a.TSV", "\ufeffMy corpus\r\n\r\nDE \tEn\t\r\nein Hund\ta dog\t\r\n\t\t\r\nja, nein\tyes, no\t\r\n", {}),
        ("a.tsv", "My corpus\na dog\tein Hund\t\n\nyes, no\tja, nein\t\n", {}),
        ("a.tsv", '"en"\t"de"\n"a dog"\t"ein Hund"\n"en"\t"de"\n"yes, no"\t"ja, nein"\n', {}),
        ("news.de-en.tsv", "ein Hund\ta dog\nja, nein\tyes, no\n", {"swap_columns": True}),
        ("a.tsv", "ein Hund\ta dog\nja, nein\tyes, no\n", {"swap_columns": True}),
        ("a.txt", "ein Hund\t1\ta dog\nja, nein\t2\tyes, no\n", {"columns": (3, 1)}),
        ("a.data", "q\ta\na dog\tein Hund\nyes, no\tja, nein\n", {"columns": ("Q", "A"), "reader": "tsv"}),
        ("a.csv", "sep=;\nGerman;English\nein Hund;a dog\nja, nein;yes, no\n", {}),
        ("a.csv", "a dog;ein Hund\nyes, no;ja, nein\n", {}),
        ("a.csv", 'id, target, source\n1, ein Hund, a dog \n2, "ja, nein", "yes, no" \n', {}),
        ("a.csv", 'text_de,text_en\nein Hund,a dog\n"ja, nein","yes, no"\n', {}),
        ("a.jsonl", '\ufeff["a dog", "ein Hund"]\r\n\r\n["yes, no", "ja, nein"]', {}),
        ("a.jsonl", '{"tgt": "ein Hund", "src": "a dog"}\n{"EN": "yes, no", "deu_Latn": "ja, nein"}\n', {}),
    ],
)
def test_layouts_of_the_same_pairs(name, text, options):
    assert read_files({name: text}, **options) == EXPECTED


@pytest.mark.parametrize("text", ['"a"\t"b"\n', 'a\tb\n"He said ""no"""\tc\n'])
def test_quoted_cells_in_a_tsv_without_a_header_are_text_and_get_a_warning(text, caplog):
    assert read_files({"a.tsv": text}) == [tuple(line.split("\t")) for line in text.splitlines()]
    assert "use --data.reader=csv" in caplog.text


def test_json_numbers_keep_their_spelling_and_missing_values_are_empty():
    text = '{"en": 1.50, "de": 1e3}\n{"en": null, "de": "a"}\n{"en": NaN, "de": "b"}\n{"en": "c"}\n'
    assert read_files({"a.jsonl": text}) == [("1.50", "1e3"), ("", "a"), ("", "b"), ("c", "")]


def test_a_line_break_in_a_cell_becomes_a_space():
    Path("a.csv").write_text('en,de\n"two\r\nlines",zwei\n')
    assert list(prepare_corpus(CorpusSettings("a.csv", tokenizer="char")).read_training_pairs()) == [
        ("two lines", "zwei")
    ]


def test_tmx_omits_formatting_codes_and_expands_no_entity():
    Path("entity.txt").write_text("external")
    doctype = '<!DOCTYPE tmx SYSTEM "tmx14.dtd" [<!ENTITY a "internal"><!ENTITY b SYSTEM "entity.txt">]>'
    units = [
        {"en": "a <bpt>&lt;b></bpt><hi>big</hi><ept>&lt;/b></ept> dog", "fr": "x", "de": "&a; &b; &amp; &#228;"},
        {"fr": "x", "es": "y"},
        {"en": "untranslated"},
    ]
    assert read_files({"a.tmx": make_tmx(*units, doctype=doctype)}) == [
        ("a big dog", "&a; &b; & ä"),
        ("untranslated", ""),
    ]


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.tsv", "en\tde\na\tb\nc\td\te\n", r"a.tsv:3: 3 cell\(s\), expected 2; .* has a tab"),
        ("a.tsv", "a\tb\nc\nd\te\n", r"a.tsv:2: 1 cell\(s\), expected 2"),
        ("a.tsv", "en\tfr\na\tb\n", r"a.tsv:1: no columns 'en' and 'de' in \['en', 'fr'\].*--data.pair"),
        ("a.tsv", "es\tfr\na\tb\n", "a.tsv:1: no columns"),
        ("a.tsv", "a\tb\tc\nd\te\tf\n", r"a.tsv:1: .*--data.columns=\[1,2\]"),
        ("a.tsv", "yes, no\nso, so\n", "a.tsv:1: expected two cells separated by a tab"),
        ("a.tsv", "a\tb\rc\td\r", "lines end in CR"),
        ("a.csv", 'en,de\n"a,b\nc,d\ne",f\n', "a.csv:2: a quoted cell continues to line 4"),
        ("a.csv", 'en,de\na,b\n"c,d\ne,f\n', "a.csv:3: invalid CSV"),
        ("a.jsonl", '{"en": "a", "de": "b"}\n{"en": "a",\n', "a.jsonl:2: invalid JSON"),
        ("a.jsonl", '{"en": "a", "fr": "b"}\n', r"a.jsonl:1 has no text columns 'en' and 'de' \(it has en, fr\)"),
        ("a.jsonl", '{"en": "a", "de": ["b"]}\n', "a.jsonl:1: expected a string"),
        ("a.json", '[{"en": "a", "de": "b"}]\n', "a.json:1: expected one pair"),
        ("a.parquet", "text", "a.parquet: cannot read Parquet"),
        ("a.tmx", "<tmx>\n<tu>\n</tmx>", "a.tmx:3: not well-formed XML"),
        ("a.tmx", make_tmx({"en": "a", "fr": "b"}), r"no unit in both en and de \(it has en, fr\)"),
        ("a.tmx.gz", "text", "a.tmx.gz: Not a gzipped file"),
        ("corpus.en", "a\n", "unknown format.*pass the prefix corpus$"),
    ],
)
def test_an_invalid_or_ambiguous_file_is_one_line(name, text, message):
    with pytest.raises(UserError, match=message) as error:
        read_files({name: text})
    assert "\n" not in str(error.value)


def test_a_different_region_is_another_language():
    assert read_files({"a.tsv": "pt-PT\tpt-BR\na\tb\n"}, pair="pt_BR-pt_PT") == [("b", "a")]
    with pytest.raises(UserError, match="no columns"):
        read_files({"a.tsv": "en\tzh-TW\na\tb\n"}, pair="en-zh-CN")


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (["a dog"], "train pair 1: expected one pair"),
        ([("a", 1)], "expected a string"),
        ({"test": []}, "no train split"),
    ],
)
def test_invalid_in_memory_pairs_are_rejected(source, message):
    with pytest.raises(UserError, match=message):
        prepare_corpus(CorpusSettings(source=source))


@pytest.mark.parametrize(
    ("split", "names"),
    [
        ("val", ["Val.en", "VAL.DE"]),
        ("val", ["val.en.txt", "val.de.txt"]),
        ("val", ["corpus.dev.eng", "corpus.dev.de-DE"]),
        ("train", ["Europarl.de-en.en", "Europarl.de-en.de"]),
    ],
)
def test_a_directory_accepts_other_filenames(split, names):
    other_files = {"train.tsv": "a\tb\n"} if split == "val" else {"test.tsv": "a\tb\n", "README.md": ""}
    files = dict(zip(names, ["a dog\n", "ein Hund\n"], strict=True))
    assert read_files(files | other_files, ".", split) == EXPECTED[:1]


def test_a_directory_names_the_files_that_it_does_not_read(caplog):
    read_files(dict.fromkeys(["train.en", "train.de", "test.en", "test.de", "newstest.en", "newstest.de"], "a\n"), ".")
    assert "no val split. Not read: newstest.de, newstest.en; to use a corpus for val, name it val.en" in caplog.text


@pytest.mark.parametrize(
    ("names", "message"),
    [
        (["train.en", "train.fr"], "but no train.de for the pair en-de.*--data.pair=en-fr"),
        (["train.es", "train.fr"], "but no train.en.*--data.pair=es-fr"),
        (["corpus.es", "corpus.fr"], "only corpus.es, corpus.fr.*--data.pair"),
        (["a.tsv", "b.csv"], r"several corpora \(a, b\)"),
    ],
)
def test_an_ambiguous_directory_names_the_fix(names, message):
    with pytest.raises(UserError, match=message):
        read_files(dict.fromkeys(names, "a\n"), ".")


def test_an_edited_file_gets_a_new_key():
    keys = {prepare_corpus(CorpusSettings(write_file(Path("a.tsv"), PAIRS[:n]), tokenizer="char")).key for n in (5, 6)}
    assert len(keys) == 2


def test_an_external_reader_is_never_served_from_a_stale_cache(monkeypatch):
    Path("prefix_reader.py").write_text(
        "from nmt_lightning.data.readers.delimited import TsvReader\n"
        "PREFIX = 'old'\n"
        "class PrefixReader(TsvReader):\n"
        "    def read_pairs(self, split):\n"
        "        return [(PREFIX + source, target) for source, target in super().read_pairs(split)]\n"
    )
    settings = CorpusSettings(
        write_file(Path("a.tsv"), [("a", "b")]), tokenizer="char", reader="prefix_reader.PrefixReader"
    )
    assert list(prepare_corpus(settings).read_training_pairs()) == [("olda", "b")]
    monkeypatch.setattr("prefix_reader.PREFIX", "new")
    assert prepare_corpus(settings).get_training_sample() == (["newa"], ["b"])
    monkeypatch.setattr("prefix_reader.PrefixReader.read_pairs", lambda self, split: [("a", None)])
    with pytest.raises(UserError, match="train pair 1: expected two strings"):
        prepare_corpus(settings)


def test_the_documented_reader_gives_the_same_table_as_tmx():
    page = (Path(__file__).parents[2] / "docs/your-own-reader.md").read_text()
    for block in page.split("```")[1::2]:
        _, first_line, *_ = block.splitlines()
        if first_line.startswith("# "):
            Path(first_line[2:]).write_text(block.partition("\n")[2])
    write_lines(Path("pairs.align"), map(" ||| ".join, PAIRS))
    tmx_options = [f"--data={write_file(Path('pairs.tmx'), PAIRS)}", "--data.reader=tmx", "--data.cache_dir=cache"]
    results = []
    for output_directory, options in (("custom", []), ("tmx", tmx_options)):
        main(["reproduce", "my-sweep.yaml", "--only=global-dot", f"--out={output_directory}", *options, *TINY_OPTIONS])
        (row,) = json.loads(Path(output_directory, "table.json").read_text())["rows"]
        hypotheses = Path(output_directory, "global-dot/seed1/test.hyp").read_text().splitlines()
        results.append((row["name"], row["ppl"], row["bleu"], hypotheses))
    assert results[0] == results[1]
    assert len(hypotheses) == 30
