"""A paper's own test set, scored by its protocol: Moses-tokenized, cased BLEU without smoothing (multi-bleu.perl)."""

from collections.abc import Sequence
from pathlib import Path

lazy from sacrebleu import DATASETS

from nmt_lightning.data.tokenizers import moses_tokenize
from nmt_lightning.errors import UserError
from nmt_lightning.files import read_parallel
from nmt_lightning.languages import parse_pair
from nmt_lightning.metrics.counts import bleu_counts, bleu_score


def load_paper_test(name: str, pair: str) -> list[list[str]]:
    """Return the sources and references of a sacreBLEU test set, which it downloads once, or of a directory."""
    if Path(name).is_dir():
        return read_parallel(*(Path(name, f"test.{language}") for language in parse_pair(pair)))
    if name not in DATASETS or pair not in DATASETS[name].langpairs:
        raise UserError(f"--paper-test {name} is neither a directory nor a sacreBLEU test set with {pair}")
    try:
        return read_parallel(DATASETS[name].get_source_file(pair), DATASETS[name].get_reference_files(pair)[0])
    except (OSError, SystemExit) as error:
        raise UserError(f"cannot download test set {name} ({error}); give its directory with --paper-test") from None


def compute_tokenized_bleu(hypotheses: Sequence[str], references: Sequence[str], language: str) -> float:
    hypotheses, references = (list(map(" ".join, moses_tokenize(text, language))) for text in (hypotheses, references))
    return bleu_score(bleu_counts(hypotheses, [references], tokenize="none").sum(0), smooth=False)
