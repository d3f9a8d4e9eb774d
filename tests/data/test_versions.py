import hashlib
import json
from pathlib import Path

import pytest

from nmt_lightning.data.corpus import CorpusSettings, prepare_corpus
from nmt_lightning.data.synthetic import prepare_synthetic
from nmt_lightning.files import write_lines

RELEASE = Path(__file__).parents[1] / "fixtures/release-0.2.0"
# The target line and language, the tokenizer, whether version 2 tokenizes it differently, and the key and the digest
# of the token ids from release 0.2.0.
CASES = [
    ("„Größe“ &amp; m² …", "de", "word", False, "085a3104c50c272a799a", "39f7448d"),
    ("„Größe“ &amp; m² …", "de", "bpe", False, "139ea5af49623d01849a", "a25825fd"),
    ("<unk> क्षत्रिय", "deu", "word", False, "f8d2622b7d1cceebf52e", "76a644fb"),
    ("我们走。", "zh", "bpe", False, "124e3b877683f57260c0", "ae458741"),
    ("我们走。", "zh", "word", True, "064f0d957ce3a032a1b5", "ede5d2eb"),
    ("Ma\u0308nner", "de", "word", True, "26acd15ae668b4b4df7f", "a08d53db"),
    ("เพื่อน", "th", "bpe", True, "8f06dc8b9132409ab015", "a4d15609"),
    ("ein <unk>", "de", "bpe", True, "536ab769b702e0c4e763", "5e8f956c"),
    ("l'eau", "fra", "word", True, "889313fd8d0a6e699f1f", "d104741a"),
]


def compute_id_digest(corpus):
    sides = [side for split in corpus.splits.values() for side in (split.source, split.target)]
    return hashlib.sha256(repr([side[row] for side in sides for row in range(len(side))]).encode()).hexdigest()[:8]


@pytest.mark.parametrize(("line", "language", "tokenizer", "is_changed", "key", "digest"), CASES)
def test_the_key_changes_only_with_the_tokens(tmp_path, line, language, tokenizer, is_changed, key, digest):
    for split in ("train", "val", "test"):
        write_lines(tmp_path / f"{split}.en", ["a dog"])
        write_lines(tmp_path / f"{split}.{language}", [line])
    options = {"source": tmp_path, "pair": f"en-{language}", "tokenizer": tokenizer}
    previous = prepare_corpus(CorpusSettings(**options, tokenizer_version=1))
    current = prepare_corpus(CorpusSettings(**options))
    assert (previous.key, compute_id_digest(previous)) == (key, digest)
    assert "version" not in previous.target_tokenizer.state_dict()
    assert (current.key != key) == is_changed


def test_stored_corpus_and_synthetic_keys_are_reproduced():
    stored = json.loads((RELEASE / "table/coverage/seed1/settings.json").read_text())
    settings = CorpusSettings(RELEASE / "corpus", tokenizer="word", hold_out=0.5)
    corpus = prepare_corpus(settings)
    synthetic = prepare_synthetic(str(RELEASE / "table/pairs/seed1/pairs"), corpus, settings)
    assert (corpus.key, synthetic.directory.name) == (stored["corpus"], stored["data.synthetic"])
