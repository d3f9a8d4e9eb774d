"""Builds an English-French corpus from the consolidated federal Acts and regulations of Canada."""

import hashlib
import logging
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from importlib.resources.abc import Traversable
from pathlib import Path

from nmt_lightning.data.cache import build_directory_once, compute_cache_key, compute_listing_digest
from nmt_lightning.errors import UserError
from nmt_lightning.files import write_lines
lazy from nmt_lightning.data.download import download_archive
lazy from nmt_lightning.data.laws_xml import align_provisions, parse_body

NAME = "canada-laws"
LANGUAGES = ("en", "fr")
REPOSITORY_URL = "https://github.com/justicecanada/laws-lois-xml"
COMMIT = "d6853c4af2ae0b7ab8c205a0e95ee734b9945c31"
# Part of the cache key: increment it when the same XML would give other text.
BUILDER_VERSION = 1
# Excludes five documents at COMMIT, such as the Income Tax Act. The documented corpus depends on this limit.
MAX_FILE_BYTES = 4 * 2**20 - 1
# Each split's pair count, and its maximum fraction of a smaller corpus.
EVALUATION_SIZES = {"test": (5000, 0.1), "val": (2000, 0.05)}
MAX_EVALUATION_DOCUMENT_PAIRS = 250  # no single document dominates a score

_DIRECTORIES = {"eng/acts": "fra/lois", "eng/regulations": "fra/reglements"}
_FRENCH_PREFIXES = {"SOR-": "DORS-", "SI-": "TR-", "C.R.C.,_c._": "C.R.C.,_ch._"}

logger = logging.getLogger("nmt_lightning")
Document = list[tuple[str, str]]  # (English, French) pairs


def is_checkout(directory: Path) -> bool:
    return any((directory / name).is_dir() for names in _DIRECTORIES.items() for name in names)


def prepare_laws(cache_directory: Path, checkout: Path | None) -> Path:
    """Return a cached directory of `<split>.<language>` files, built from `checkout` or a download of `COMMIT`."""

    def write_text_files(directory: Path) -> None:
        if checkout is not None:
            documents = _read_documents(checkout, str(checkout))
        else:
            url = f"{REPOSITORY_URL}/archive/{COMMIT}.zip"
            with download_archive(url, directory, f"retry, or pass --data a clone of {REPOSITORY_URL}") as archive:
                documents = _read_documents(archive / f"laws-lois-xml-{COMMIT}", url)
        for split, pairs in split_documents(documents).items():
            for side, language in enumerate(LANGUAGES):
                write_lines(directory / f"{split}.{language}", (pair[side] for pair in pairs))

    revision = COMMIT if checkout is None else [compute_listing_digest(checkout / name) for name in ("eng", "fra")]
    text_directory = cache_directory / f"{NAME}-{compute_cache_key(BUILDER_VERSION, revision)}"
    build_directory_once(text_directory, write_text_files)
    return text_directory


def _read_documents(root: Traversable, location: str) -> dict[str, Document]:
    """Return the aligned pairs of each document under `root`, by English filename. `location` is for messages."""
    logger.info("Aligning the English and French laws in %s", location)
    documents: dict[str, Document] = {}
    unpaired_count = oversized_count = 0
    for english_file, french_file in _pair_files(root):
        if english_file is None or french_file is None:
            unpaired_count += 1
            continue
        english_xml, french_xml = english_file.read_bytes(), french_file.read_bytes()
        if max(len(english_xml), len(french_xml)) > MAX_FILE_BYTES:
            oversized_count += 1
            continue
        bodies = parse_body(english_xml, str(english_file)), parse_body(french_xml, str(french_file))
        if pairs := list(align_provisions(*bodies)):
            documents[english_file.name] = pairs
    if not documents:
        expected = " or ".join(f"{english} and {french}" for english, french in _DIRECTORIES.items())
        raise UserError(f"{location} has no provision in both languages; expected matching XML files in {expected}")
    logger.info(
        f"Aligned {len(documents):,} documents; skipped {unpaired_count:,} in one language only "
        f"and {oversized_count:,} of 4 MiB or more"
    )
    return documents


def _pair_files(root: Traversable) -> Iterator[tuple[Traversable | None, Traversable | None]]:
    """Yield the English and French file of each document; a missing one is None."""
    for english_directory, french_directory in _DIRECTORIES.items():
        french_files = _list_xml_files(root / french_directory)
        for name, english_file in _list_xml_files(root / english_directory).items():
            for english_prefix, french_prefix in _FRENCH_PREFIXES.items():
                if name.startswith(english_prefix):
                    name = french_prefix + name.removeprefix(english_prefix)
            yield english_file, french_files.pop(name, None)
        yield from ((None, french_file) for french_file in french_files.values())


def _list_xml_files(directory: Traversable) -> dict[str, Traversable]:
    files = directory.iterdir() if directory.is_dir() else ()
    return {file.name: file for file in files if file.name.endswith(".xml") and not file.name.startswith(".")}


def split_documents(documents: dict[str, Document]) -> dict[str, Document]:
    """Assign whole documents to splits, in the order of their names' hashes, and remove repeated sentences.

    A validation or test sentence occurs in no other document, in either language.
    """
    names = sorted(documents, key=lambda name: hashlib.sha256(name.encode()).digest())
    document_counts = Counter(key for pairs in documents.values() for key in _get_sentence_keys(pairs))
    pair_count = sum(map(len, documents.values()))
    limits = {split: min(size, fraction * pair_count) for split, (size, fraction) in EVALUATION_SIZES.items()}
    splits: dict[str, Document] = {split: [] for split in ("train", *limits)}
    for name in names:
        pairs = documents[name]
        split = next((split for split, limit in limits.items() if len(splits[split]) < limit), "train")
        if not splits["train"] or len(pairs) > MAX_EVALUATION_DOCUMENT_PAIRS:
            split = "train"
        if split != "train":
            unique_pairs = [p for p in pairs if all(document_counts[key] == 1 for key in _get_sentence_keys([p]))]
            split, pairs = (split, list(_remove_repeats(unique_pairs))) if unique_pairs else ("train", pairs)
        splits[split] += pairs
    splits["train"] = list(_remove_repeats(splits["train"]))
    return {split: pairs for split, pairs in splits.items() if pairs}


def _get_sentence_keys(pairs: Document) -> set[str]:
    """Return the lowercase letters of each sentence, so that repeats match whatever their numbers and punctuation."""
    return {re.sub(r"[\W\d]+", "", sentence.lower()) for pair in pairs for sentence in pair}


def _remove_repeats(pairs: Iterable[tuple[str, str]]) -> Iterator[tuple[str, str]]:
    seen_keys: set[str] = set()
    for pair in pairs:
        if seen_keys.isdisjoint(keys := _get_sentence_keys([pair])):
            seen_keys |= keys
            yield pair
