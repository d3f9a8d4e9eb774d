import json
import subprocess
import sys
from pathlib import Path

import pytest
import sacrebleu

from nmt_lightning.cli import main as run_command
from nmt_lightning.cli.evaluate import get_system_names, main
from nmt_lightning.errors import UserError

FILES = {
    "ref": "the cat sat on the mat\nA dog runs over the green field.\n",
    "ref2": "the cat sat down on a mat\nA dog is running over the field.\n",
    "hyp": "the cat sat down on mat\nA dog runs over the field.\n",
    "src": "w w\n" + "w " * 12 + "\n",
    "short": "the cat\n",
    "blank": "\n \n",
    "empty": "",
    "zh": "我们都很喜欢这只小狗。\n他有一只猫。\n",
}


@pytest.fixture(autouse=True)
def write_files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, text in FILES.items():
        Path(name).write_bytes(text.encode())


@pytest.fixture
def evaluate(capsys):
    def evaluate_systems(arguments):
        main([*arguments.split(), "--json"])
        return json.loads(capsys.readouterr().out)["systems"]

    return evaluate_systems


def test_scores_are_sacrebleus_with_several_references(evaluate):
    (system,) = evaluate("hyp --ref ref --ref ref2 --src src")
    hypotheses, *references = (FILES[name].splitlines() for name in ("hyp", "ref", "ref2"))
    assert system["name"] == "hyp"
    assert system["bleu"] == pytest.approx(sacrebleu.corpus_bleu(hypotheses, references).score)
    assert system["chrf"] == pytest.approx(sacrebleu.corpus_chrf(hypotheses, references).score)
    assert system["signature"].startswith("nrefs:2|")
    assert [bucket["sentences"] for bucket in system["by_length"]] == [1, 1, 0, 0, 0, 0, 0]


def test_later_systems_are_tested_against_the_first(evaluate):
    first, same, perfect, blank = evaluate("hyp hyp --ref ref ref blank")
    assert "against_first" not in first
    assert same["against_first"]["bleu"] == {"difference": 0, "low": 0, "high": 0, "p_value": 1}
    assert perfect["against_first"]["chrf"]["difference"] == pytest.approx(100 - first["chrf"])
    assert (blank["bleu"], blank["chrf"], blank["length_ratio"]) == (0, 0, 0)


@pytest.mark.parametrize(
    ("options", "labels"),
    [("--bucket-width 4 --last-bucket 8", ["0-3", "4-7", "8+"]), ("--bucket-size 1", ["0-2", "3+"])],
)
def test_bucket_options(evaluate, options, labels):
    (system,) = evaluate(f"hyp --ref ref --src src {options}")
    assert [bucket["label"] for bucket in system["by_length"]] == labels


@pytest.mark.parametrize("space", ["\r", "\u2028", "\u2029", "\x85", "\v", "\f"])
def test_byte_order_marks_and_line_endings_change_no_score(evaluate, space):
    Path("saved").write_bytes(FILES["ref"].replace("\n", "\r\n").replace(" ", space, 1).encode("utf-8-sig"))
    (system,) = evaluate("ref --ref saved")
    assert (system["sentences"], system["bleu"], system["chrf"]) == (2, 100, 100)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("A dog run@@ s.", "BPE marks"),
        ("▁A ▁dog ▁run s.", "SentencePiece marks"),
        ("A dog run ##s.", "subword marks"),
        ("That &apos;s it.", "Moses or HTML escapes"),
        ("A five @-@ day plan.", "Moses or HTML escapes"),
        ('<g id="1">A dog</g> runs.', "markup"),
        ("A \x1b[1mdog\x1b[0m runs.", "terminal escape codes"),
        ("H-0\t-0.5\tA dog runs.", "decoder's log"),
        ("A dog runs .", "tokenized text"),
        ("Write to @@dog or me@example.org: 1 < 2 & 3 > 2.", None),
    ],
)
def test_preprocessing_left_in_a_file_gets_a_warning(capsys, line, cause):
    Path("marked").write_text(f"{line}\n{line}\n", encoding="utf-8")
    for arguments in ("marked --ref ref", "hyp --ref marked", "marked --ref marked"):
        run_command(["evaluate", *arguments.split()])
        messages = capsys.readouterr().err.splitlines()
        assert len(messages) == bool(cause)
        assert all(message.startswith("marked:1: 2 of 2 lines") and cause in message for message in messages)


def test_the_pair_selects_the_tokenizer_and_the_unit_of_length(capsys):
    run_command(["evaluate", "zh", "--ref=zh", "--pair=en-zh-CN"])
    output, messages = capsys.readouterr()
    assert "100.00" in output and "tok:zh" in output and "Characters" in output and not messages
    run_command(["evaluate", "zh", "--ref=zh", "--pair=en-th"])
    assert "BLEU is too low" in capsys.readouterr().err
    run_command(["evaluate", "hyp", "--ref=ref", "--src=zh"])
    assert "pass --pair to bucket by characters" in capsys.readouterr().err


def test_metrics_selects_the_scores_the_buckets_and_the_tests(evaluate, capsys):
    first, second = evaluate("hyp ref --ref ref --metrics ter,exact-match,length_ratio")
    assert "bleu" not in first and (first["exact_match"], second["by_length"][0]["exact_match"]) == (0, 100)
    assert second["against_first"]["ter"]["difference"] == pytest.approx(-first["ter"])
    assert list(second["against_first"]) == ["ter", "exact_match", "length_ratio"]
    main(["zh", "zh", "--ref=zh", "--pair=en-zh", "--metrics=chrf,ter"])
    assert capsys.readouterr().out.splitlines()[-1].startswith("TER: nrefs:1|")


def test_sgm_files_score_as_their_segments(evaluate):
    for name, tag in (("hyp", "tstset"), ("ref", "refset")):
        segments = "".join(f'<seg id="{n}">{line}</seg>\n' for n, line in enumerate(FILES[name].splitlines()))
        Path(f"{name}.sgm").write_text(f'<{tag}>\n<doc docid="a">\n{segments}</doc>\n</{tag}>\n')
    assert evaluate("hyp --ref ref.sgm") == evaluate("hyp --ref ref")
    assert evaluate("hyp.sgm --ref ref.sgm")[0]["bleu"] == evaluate("hyp --ref ref")[0]["bleu"]


def test_moses_takes_any_spelling_of_a_language(evaluate):
    Path("clitics").write_text("It's the dog's ball, isn't it?\n")
    tags = ["en", "EN", "english", "eng_Latn", "de"]
    *english, german = (evaluate(f"clitics --ref clitics --moses {tag}")[0] for tag in tags)
    assert english == english[:1] * 4 and german["output_length"] > english[0]["output_length"]


def test_names_are_distinct():
    paths = ["runs/a/seed1/test.hyp", "runs/b/seed1/test.hyp", "test.hyp", "out/x", "out/x", "-"]
    assert get_system_names(paths) == [
        "a/seed1/test.hyp",
        "b/seed1/test.hyp",
        "test.hyp",
        "x",
        "x (2)",
        "standard input",
    ]


def test_table_shows_names_as_they_are_and_empty_buckets_as_missing(capsys):
    Path("[bold]:dog:").write_text(FILES["hyp"])
    main(["hyp", "[bold]:dog:", "--ref", "ref", "--src", "src"])
    lines = [" ".join(line.split()) for line in capsys.readouterr().out.splitlines()]
    assert "[bold]:dog: BLEU +0.00 [+0.00, +0.00] 1.000" in lines
    assert "[bold]:dog: by source length" in lines
    assert "0-9 1 34.33 [0.0, 100.0] 6.0 1.000 0.00" in lines
    assert "60+ 0 - - - -" in lines
    assert lines[-2].startswith("BLEU: nrefs:1|case:mixed|eff:no|tok:13a|smooth:exp|")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("short --ref ref", "ref has 2 lines but short has 1"),
        ("hyp --ref ref --src short", "ref has 2 lines but short has 1"),
        ("missing --ref ref", "missing: No such file"),
        ("empty --ref empty", "empty has no sentences"),
        ("hyp --ref blank", "blank has no sentences"),
        ("hyp", "--ref"),
        ("hyp --ref ref --bucket-width 0", "width must be at least 1"),
        ("hyp --ref ref --bucket-size 5 --last-bucket 9", "--bucket-size replaces"),
        ("hyp --ref ref --bucket-width 1 --last-bucket 10000000", "over 1000 length buckets"),
        ("zh --ref zh", "zh has no spaces between words.*--pair en-zh"),
        ("hyp --ref ref --pair english", "language pair"),
        ("hyp --ref ref --moses moses", "not a language tag"),
        ("hyp --ref ref --metrics bleu,ppl", "unknown metric 'ppl'"),
        ("- --ref -", "only one of the files"),
    ],
)
def test_invalid_input_is_an_error(arguments, message):
    with pytest.raises(UserError, match=message):
        main(arguments.split())


def test_reads_standard_input_and_imports_no_torch():
    script = "import sys; from nmt_lightning.cli import main; main(); assert not {'torch', 'scipy'} & set(sys.modules)"
    command = [sys.executable, "-c", script, "evaluate", "--ref", "ref", "--json"]
    (system,) = json.loads(subprocess.check_output(command, input=FILES["ref"], text=True))["systems"]
    assert (system["name"], system["bleu"]) == ("standard input", 100)


def test_lowercased_and_moses_tokenized_as_multi30k_is_scored(evaluate):
    Path("output").write_text("Ein Mann sagt: „Hallo“ zu ihr.\n", encoding="utf-8")
    Path("expected").write_text("ein Mann sagt „Hallo“ zu Ihr.\n", encoding="utf-8")
    (system,) = evaluate("output --ref expected --lowercase --moses de")
    expected = sacrebleu.corpus_bleu(
        ["ein mann sagt : „ hallo “ zu ihr ."], [["ein mann sagt „ hallo “ zu ihr ."]], tokenize="none"
    )
    assert system["bleu"] == pytest.approx(expected.score)
    assert {"case:lc", "tok:none", "moses:de"} <= set(system["signature"].split("|"))
