"""Back-translation (Sennrich et al. 2016): monolingual text through a reverse model, into training pairs.

Each chunk's translations are saved whole under its number. So a killed run goes on with the same chunks, hence the
same batches and the same rounding, and ends with the same bytes.
"""

import hashlib
import logging
from dataclasses import asdict
from pathlib import Path
from typing import Any

import yaml

from nmt_lightning.chunks import enumerate_chunks, locate_line_errors
from nmt_lightning.data.tokenizers import MAX_SENTENCE_TOKENS
from nmt_lightning.errors import UserError
from nmt_lightning.files import lock_directory, read_lines, read_yaml, write_lines, write_text
from nmt_lightning.inference.translator import Translator, split_sentences
from nmt_lightning.languages import parse_pair

logger = logging.getLogger("nmt_lightning")

CHUNK_LINES = 4096
RECORD_FILE = "backtranslation.yaml"
WORK_DIRECTORY = ".backtranslation"


def backtranslate(translator: Translator, input_path: str | Path, output_directory: str | Path, **search: Any) -> None:
    """Writes the input and its translation as `train.<language>`. The same call resumes, or finds them finished."""
    source, directory = Path(input_path), Path(output_directory)
    work = directory / WORK_DIRECTORY
    names = [f"train.{language}" for language in parse_pair(translator.model.pair)]
    options = asdict(translator.resolve_search_options(**search))
    digest, total = compute_text_digest(source), _count_translatable(translator, source)
    record = {
        "model": [model.fingerprint() for model in translator.models],
        "rerank": [model.fingerprint() for model in translator.rerankers],
        "input": digest,
        **options,
        "precision": translator.precision,
        "batch_size": translator.batch_size,
    }
    with lock_directory(work):  # not the directory itself, which a table's runner holds
        _check_or_write_record(directory, record)
        if not all((directory / name).exists() for name in names):
            parts = _translate_missing(translator, source, work, total, search)
            if compute_text_digest(source) != digest:
                raise UserError(f"{source} changed while it was being translated; choose another --out")
            # Only LF ends a line for us, but other readers also break at CR, U+2028 and the like.
            write_lines(work / names[0], (" ".join(line.splitlines()) for line in read_lines(source)))
            write_lines(work / names[1], (line for part in parts for line in read_lines(part)))
            for name in names:
                (work / name).replace(directory / name)
        _remove_parts(directory)


def compute_text_digest(source: Path) -> str:
    """Return the SHA-256 of the decoded lines of `source`; compression and line endings do not affect it."""
    if str(source) == "-" or (source.exists() and not source.is_file()):
        raise UserError(f"{source}: the input must be a file, because resuming reads it again")
    digest = hashlib.sha256()
    for line in read_lines(source):
        digest.update(f"{line}\n".encode())
    return digest.hexdigest()


def _translate_missing(
    translator: Translator, source: Path, work: Path, total: int, search: dict[str, Any]
) -> list[Path]:
    """The files that hold each chunk's translations, in order."""
    parts = []
    for start, lines in enumerate_chunks(read_lines(source), CHUNK_LINES):
        parts.append(work / f"lines-{start + 1}-{start + len(lines)}")
        if not parts[-1].exists():
            best = [translations[0] for translations in translator.search(lines, **search)]
            for number in (number for number, translation in enumerate(best, start + 1) if translation.capped):
                logger.warning("%s:%d: the translation was cut off at the length limit", source, number)
            write_lines(parts[-1], (translation.text for translation in best))
            logger.info("Translated %d of %d lines", start + len(lines), total)
    return parts


def _count_translatable(translator: Translator, source: Path) -> int:
    """The number of lines. One that is too long is refused now: fixing it later would forbid resuming."""
    count = 0
    for count, line in enumerate(read_lines(source), 1):
        if len(line) >= MAX_SENTENCE_TOKENS:  # a shorter line has too few characters for too many tokens
            with locate_line_errors(str(source), count - 1):
                for model in (*translator.models, *translator.rerankers):
                    split_sentences(model.source_tokenizer, [line])
    return count


def _check_or_write_record(directory: Path, record: dict[str, Any]) -> None:
    """The directory must hold no corpus yet, or one begun with the same `record`."""
    if (directory / RECORD_FILE).exists():
        earlier = read_yaml(directory / RECORD_FILE)
        if changed := [name for name, value in record.items() if earlier.get(name) != value]:
            raise UserError(
                f"{directory} was begun with another {', '.join(changed)}; repeat that or choose another --out"
            )
    elif existing := sorted(directory.glob("train.*")):
        raise UserError(f"{existing[0]} exists and is not a back-translation; choose another --out")
    else:
        _remove_parts(directory)  # of unknown origin without their record
        write_text(directory / RECORD_FILE, yaml.safe_dump(record, sort_keys=False))


def _remove_parts(directory: Path) -> None:
    for part in (directory / WORK_DIRECTORY).glob("lines-*"):
        part.unlink()
