"""The cost of a corpus of WMT14's size: preparing it, starting on it again, loader workers, and a long `translate`.

    python benchmarks/corpus_size.py TEXT WORK [--only build,tenth,full,translate,formats] [--no-words]

TEXT is a directory of English-German parallel text with train, val and test. WORK receives Parquet repositories in
wmt/wmt14's layout, made of varied copies of it, and the caches: about 5 GB. Memory is read from Linux's /proc.
"""

import argparse
import random
import resource
import shutil
import subprocess
import sys
import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain, cycle, islice
from pathlib import Path
from xml.sax.saxutils import escape

import pyarrow
import pyarrow.parquet

from nmt_lightning.data.readers.base import Pair
from nmt_lightning.data.readers.directory import DirectoryReader
from nmt_lightning.data.settings import CorpusSettings
from nmt_lightning.files import write_lines, write_text

SIZES = {"tenth": 450_878, "full": 4_508_785}
SHARD_COUNT, ROW_GROUP_SIZE = 3, 1000
FORMAT_SIZES = (300_000, 1_000_000)
TMX_UNIT = '<tu><tuv xml:lang="en"><seg>{}</seg></tuv><tuv xml:lang="de"><seg>{}</seg></tuv></tu>'
PREPARE_SCRIPT = """
import sys
from nmt_lightning.data.corpus import CorpusSettings, prepare_corpus
prepare_corpus(CorpusSettings(source=sys.argv[1], cache_dir=sys.argv[2]))
"""
SCHEMA = pyarrow.schema({"translation": pyarrow.struct({"de": pyarrow.string(), "en": pyarrow.string()})})
DATASET_CARD = "---\nconfigs:\n- config_name: de-en\n  data_files:\n{}---\n".format(
    "".join(f"  - split: {split}\n    path: de-en/{split}-*\n" for split in ("train", "validation", "test"))
)
SUBWORD_OPTIONS = ["--data.tokenizer=bpe", "--data.vocab_size=32000"]
WORD_OPTIONS = ["--data.tokenizer=word", "--data.vocab_size=50000", "--data.joint=false", "--data.split_hyphens=true"]
TINY_MODEL_OPTIONS = [
    "--model.embedding_size=8",
    "--model.hidden_size=8",
    "--trainer.limit_val_batches=0",
    "--trainer.devices=1",
]
SHORT_SEARCH = ["--beam=1", "--max-length-ratio=1", "--max-length-extra=0"]


def generate_variants(pairs: list[Pair]) -> Iterator[Pair]:
    """Cycle through `pairs`, inserting a random word or compound in each side, so the vocabulary keeps growing."""
    generator = random.Random(0)
    pools = [[word for pair in pairs for word in pair[side].split() if word.isalpha()] for side in (0, 1)]

    def insert_word(sentence: str, pool: list[str]) -> str:
        words, word = sentence.split(), generator.choice(pool)
        suffix = generator.choice(pool).lower() if generator.random() < 0.4 else ""
        words.insert(generator.randint(0, len(words)), word + suffix)
        return " ".join(words)

    return ((insert_word(english, pools[0]), insert_word(german, pools[1])) for english, german in cycle(pairs))


def write_parquet(path: Path, pairs: Iterable[Pair]) -> None:
    rows = ({"translation": {"de": german, "en": english}} for english, german in pairs)
    with pyarrow.parquet.ParquetWriter(path, SCHEMA) as writer:
        while group := list(islice(rows, ROW_GROUP_SIZE)):
            writer.write_table(pyarrow.Table.from_pylist(group, SCHEMA))


def build_repository(text: Path, repository: Path, size: int) -> None:
    if (repository / "README.md").exists():  # written last
        return
    reader, directory = DirectoryReader(CorpusSettings(source=text)), repository / "de-en"
    directory.mkdir(parents=True, exist_ok=True)
    copies = islice(generate_variants(list(reader.read_pairs("train"))), size)
    for shard in range(SHARD_COUNT):
        write_parquet(
            directory / f"train-{shard:05}-of-{SHARD_COUNT:05}.parquet", islice(copies, -(-size // SHARD_COUNT))
        )
    for name, split in (("validation", "val"), ("test", "test")):
        write_parquet(directory / f"{name}-00000-of-00001.parquet", reader.read_pairs(split))
    write_text(repository / "README.md", DATASET_CARD)


def measure_memory(pid: int) -> int:
    """Return the proportional set size in bytes of `pid` and its descendants, including mapped files."""
    total = 0
    with suppress(OSError, IndexError):  # the process has exited
        total += 1024 * int(Path(f"/proc/{pid}/smaps_rollup").read_text().split("Pss:")[1].split()[0])
        for children in Path(f"/proc/{pid}/task").glob("*/children"):
            total += sum(measure_memory(int(child)) for child in children.read_text().split())
    return total


def measure_command(
    label: str, arguments: list[str], until: str | None = None, program: str = "-mnmt_lightning"
) -> None:
    """Print a row for one `nmt` command. Wall time ends at the log line that starts with `until`, or at exit."""
    before, started = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]), time.perf_counter()
    process = subprocess.Popen([sys.executable, program, *arguments], stderr=subprocess.PIPE, text=True)
    assert process.stderr is not None
    peak_bytes, seconds, line = 0, None, ""

    def sample_memory() -> None:
        nonlocal peak_bytes
        while process.returncode is None:
            before = time.thread_time()
            peak_bytes = max(peak_bytes, measure_memory(process.pid))
            time.sleep(max(0.2, 50 * (time.thread_time() - before)))  # reading a large process is slow

    threading.Thread(target=sample_memory, daemon=True).start()
    for line in process.stderr:
        if until:
            print(f"  {time.perf_counter() - started:6.1f} s  {line[:100].rstrip()}", file=sys.stderr)
            seconds = seconds or (time.perf_counter() - started if line.startswith(until) else None)
    if process.wait():
        sys.exit(f"{label} failed: {line}")
    seconds = seconds or time.perf_counter() - started
    cpu = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before
    print(f"| {label} | {seconds:.1f} | {cpu:.0f} | {peak_bytes / 1e9:.2f} |", flush=True)


def measure_fit(label: str, work: Path, options: list[str], steps: int = 1) -> None:
    shutil.rmtree(work / "run", ignore_errors=True)
    run_options = [f"--data.cache_dir={work / 'cache'}", f"--out={work / 'run'}", f"--trainer.max_steps={steps}"]
    measure_command(label, ["fit", *TINY_MODEL_OPTIONS, *run_options, *options], until=f"step {steps}/")


def measure_corpus(work: Path, name: str, words: bool) -> None:
    for unit, options in [("words", WORD_OPTIONS)] * words + [("subwords", SUBWORD_OPTIONS)]:
        shutil.rmtree(work / "cache", ignore_errors=True)
        options = [f"--data.source={work / name}", *options]
        for start in ("first", "second"):
            measure_fit(f"{SIZES[name]:,} pairs, {unit}, {start} start", work, options)
    for workers in (0, 4):
        label = f"{SIZES[name]:,} pairs, subwords, 40 steps with {workers} workers"
        measure_fit(label, work, [*options, f"--data.workers={workers}"], steps=40)


def measure_translate(work: Path) -> None:
    shutil.rmtree(work / "run", ignore_errors=True)
    fit = ["fit", "--data.vocab_size=200", *TINY_MODEL_OPTIONS, "--trainer.max_steps=1", f"--out={work / 'run'}"]
    subprocess.run([sys.executable, "-m", "nmt_lightning", *fit], check=True, capture_output=True)
    generator, words = random.Random(0), ["the", "a", "and", "in", "is", "with"]
    for count in (100_000, 1_000_000):
        write_lines(work / "input", (" ".join(generator.choices(words, k=4)) for _ in range(count)))
        files = [f"--input={work / 'input'}", f"--output={work / 'output'}"]
        measure_command(f"translate, {count:,} lines", ["translate", str(work / "run"), *SHORT_SEARCH, *files])
        assert (work / "output").read_bytes().count(b"\n") == count


def measure_formats(text: Path, work: Path) -> None:
    """Prepare the same training pairs from each format, at two sizes. Validation and test pairs are split off."""
    pairs = list(DirectoryReader(CorpusSettings(source=text)).read_pairs("train"))
    directory = work / "formats"
    for size in FORMAT_SIZES:
        for side, language in enumerate(("en", "de")):
            write_lines(
                directory / f"train.{language}", (pair[side] for pair in islice(generate_variants(pairs), size))
            )
        reader = DirectoryReader(CorpusSettings(source=directory), ["train"])
        write_lines(work / "pairs.tsv", chain(["en\tde"], map("\t".join, reader.read_pairs("train"))))
        units = (TMX_UNIT.format(*map(escape, pair)) for pair in reader.read_pairs("train"))
        write_lines(work / "pairs.tmx", chain(['<tmx version="1.4"><body>'], units, ["</body></tmx>"]))
        for source in (directory, work / "pairs.tsv", work / "pairs.tmx"):
            shutil.rmtree(work / "cache", ignore_errors=True)
            label = f"{size:,} pairs, {source.suffix or 'plain text'}, preparation"
            measure_command(label, [PREPARE_SCRIPT, str(source), str(work / "cache")], program="-c")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("text", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("--only", default="tenth,full,translate,formats", type=lambda parts: parts.split(","))
    parser.add_argument("--no-words", action="store_true", help="skip the word vocabulary, which is the slowest")
    options = parser.parse_args()
    for name, size in SIZES.items():
        if {name, "build"} & set(options.only):
            build_repository(options.text, options.work / name, size)
    print("| Command | Wall seconds | CPU seconds | Peak GB |\n|---|---|---|---|")
    for name in filter(options.only.__contains__, SIZES):
        measure_corpus(options.work, name, not options.no_words)
    if "translate" in options.only:
        measure_translate(options.work)
    if "formats" in options.only:
        measure_formats(options.text, options.work)


if __name__ == "__main__":
    main()
