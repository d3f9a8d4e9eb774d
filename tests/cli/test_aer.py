import json
from pathlib import Path

import pytest

from nmt_lightning.cli import main as run_command
from nmt_lightning.cli.aer import main
from nmt_lightning.errors import UserError

FILES = {
    "links": "0-0 1-1 1-0\n0-0\n",
    "gold": "1-1 3-2 2p2\r\n1-1\r\n",
    "src": "a b c\nd\n",
    "tgt": "x y\nz\n",
    "one-based": "1-1 3-2\n1-1\n",
    "one-based-target": "0-1 2-2\n0-1\n",
    "swapped": "0-0 1-2\n0-0\n",
    "zh": "我有狗\n猫\n",
    "short": "1-1\n",
    "blank": "\n\n",
}


@pytest.fixture(autouse=True)
def write_files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, text in FILES.items():
        Path(name).write_bytes(text.encode())


def test_scores(capsys):
    main(["links", "--gold", "gold", "--src", "src", "--tgt", "tgt", "--json"])
    expected = {"aer": 200 / 7, "precision": 75, "recall": 200 / 3, "sentences": 2}
    assert json.loads(capsys.readouterr().out) == pytest.approx(expected)
    main(["links", "--gold", "gold"])
    assert capsys.readouterr().out == "AER 28.57  precision 75.00  recall 66.67  sentences 2\n"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("links --gold short", "links has 2 lines but short has 1"),
        ("links --gold links", "links:1: .*1-based"),
        ("links --gold blank", "blank has no sure links"),
        ("links --gold gold --src src", "--src and --tgt must be given together"),
        ("links --gold gold --src tgt --tgt src", "gold:1: link 3-2 is outside"),
        ("one-based --gold gold --src src --tgt tgt", "one-based:1: link 3-2 is outside.*from 0"),
        ("one-based --gold gold", "one-based is 1-based: no source or target index is 0.* to 0.00"),
        ("one-based-target --gold gold", "no target index is 0"),
    ],
)
def test_invalid_input_is_an_error(arguments, message):
    with pytest.raises(UserError, match=message):
        main(arguments.split())


def test_swapped_links_get_a_warning(capsys):
    run_command(["aer", "swapped", "--gold", "gold"])
    assert "swapped seems to be target-source" in capsys.readouterr().err


def test_links_may_index_characters(capsys):
    main(["links", "--gold", "gold", "--src", "zh", "--tgt", "tgt", "--pair", "zh-en"])
    assert capsys.readouterr().out.startswith("AER 28.57")
