"""Times `nmt` and Eole on the reference workload, through their commands, in turn. Prints a Markdown table.

Run it on an idle machine, with `make benchmark DATA=<a directory with Multi30k>`.
"""

import argparse
import statistics
import sys
from pathlib import Path

import sacrebleu
import torch
from tabulate import tabulate

from benchmarks.commands import EoleRunner, NmtRunner
from nmt_lightning.data.corpus import CorpusSettings, prepare_corpus
from nmt_lightning.data.tokenizers import SPECIAL_TOKENS, Tokenizer
from nmt_lightning.files import read_lines, write_lines
from nmt_lightning.ops.hardware import has_fast_bf16

SHORT_STEPS, WARM_UP_STEPS, FULL_STEPS = 60, 20, 2000
SAMPLED_SOFTMAX = "--model.recipe.softmax_candidates=1280"
EOLE_SEARCH = "-beam_size 5 -batch_size 64"
SEARCHES = {"exact": "", "--beam-threshold 1.5": "--beam-threshold=1.5"}


def write_eole_corpus(data_directory: Path, directory: Path) -> Tokenizer:
    """Eole reads text that our tokenizer has already split, so its times leave out tokenization and ours do not."""
    tokenizer = prepare_corpus(
        CorpusSettings(source=str(data_directory), cache_dir=str(directory / "cache"))
    ).source_tokenizer
    for name in ("train.en", "train.de", "test.en"):
        write_lines(directory / name, map(" ".join, tokenizer.split(list(read_lines(data_directory / name)))))
    tokens = tokenizer.get_tokens(range(len(SPECIAL_TOKENS), len(tokenizer)))
    write_lines(directory / "vocabulary", (f"{token}\t1" for token in tokens))
    return tokenizer


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a directory with Multi30k as <split>.<language>")
    parser.add_argument("--eole", type=Path, required=True, help="the eole program, in a venv of its own")
    parser.add_argument("--out", type=Path, default=Path("runs/benchmark"))
    parser.add_argument("--rounds", type=int, default=3, help="of each short measurement; the median counts")
    parser.add_argument("--steps", type=int, default=FULL_STEPS, help="of the full runs; 0 leaves them out")
    options = parser.parse_args()
    data_directory, output_directory = options.data.absolute(), options.out.absolute()
    references = list(read_lines(data_directory / "test.de"))
    tokenizer = write_eole_corpus(data_directory, output_directory / "eole")
    eole = EoleRunner(options.eole, output_directory / "eole", "bf16" if has_fast_bf16(torch.device("cpu")) else "fp32")
    full = NmtRunner(data_directory, output_directory / "full", "--config=benchmark")
    sampled = NmtRunner(data_directory, output_directory / "sampled", "--config=benchmark", SAMPLED_SOFTMAX)
    rows = []

    def compute_bleu(lines: list[str]) -> float:
        return sacrebleu.corpus_bleu(lines, [references]).score

    def add_row(name: str, eole_value: float | None, value: float, ratio: float | None = None) -> None:
        eole_cell = "" if eole_value is None else f"{eole_value:,.2f}"
        rows.append([name, eole_cell, f"{value:,.2f}", f"{ratio:.2f}x" if ratio else ""])
        print(*rows[-1], file=sys.stderr)

    def add_speed_row(name: str, eole_speed: float, speed: float) -> None:
        add_row(name, eole_speed, speed, speed / eole_speed)

    def compare_short_runs() -> None:
        rounds = [
            [
                runner.train(SHORT_STEPS, WARM_UP_STEPS).compute_speed(first_interval=1)
                for runner in (eole, full, sampled)
            ]
            for _ in range(options.rounds)
        ]
        eole_speed, *speeds = map(statistics.median, zip(*rounds, strict=True))
        for name, speed in zip(("full", "sampled"), speeds, strict=True):
            add_speed_row(
                f"Steps {WARM_UP_STEPS + 1}-{SHORT_STEPS}, {name} softmax: target tokens/s", eole_speed, speed
            )

    def compare_full_runs() -> None:
        eole_run, run = (runner.train(options.steps, options.steps // 20) for runner in (eole, sampled))
        name = f"{options.steps} steps, sampled softmax"
        add_speed_row(f"{name}: target tokens/s", eole_run.compute_speed(), run.compute_speed())
        add_row(f"{name}: seconds, start to exit", eole_run.seconds, run.seconds, eole_run.seconds / run.seconds)

        rounds = [
            [eole.translate(EOLE_SEARCH), *map(sampled.translate, SEARCHES.values())] for _ in range(options.rounds)
        ]
        eole_results, *results = zip(*rounds, strict=True)
        eole_bleu = compute_bleu([tokenizer.join(line.split()) for line in eole_results[0].lines])
        for search, search_results in zip(SEARCHES, results, strict=True):
            for field, name in (("search_seconds", "without"), ("seconds", "with")):
                speeds = (
                    len(references) / statistics.median(getattr(result, field) for result in system_results)
                    for system_results in (eole_results, search_results)
                )
                add_speed_row(f"Beam 5, {search}, {name} start-up: sentences/s", *speeds)
            add_row(f"BLEU, {search}", eole_bleu, compute_bleu(search_results[0].lines))
        add_row("BLEU, exact, --precision fp32", None, compute_bleu(sampled.translate("--precision=fp32").lines))
        for size in (1, 32):
            lines = sampled.translate(f"--batch-size={size}").lines
            unchanged_fraction = statistics.mean(map(str.__eq__, lines, results[0][0].lines, strict=True))
            add_row(f"Lines unchanged by --batch-size {size}, %", None, 100 * unchanged_fraction)

        recommended = NmtRunner(data_directory, output_directory / "recommended", "--config=recommended")
        seconds = recommended.fit()
        name = "Eole's run against configs/recommended.yaml"
        add_row(f"{name}: seconds", eole_run.seconds, seconds, eole_run.seconds / seconds)
        add_row(f"{name}: BLEU", eole_bleu, compute_bleu(recommended.translate().lines))

    compare_short_runs()
    if options.steps:
        compare_full_runs()
    print(tabulate(rows, ["", "Eole", "nmt-lightning", "Lead"], "pipe", disable_numparse=True))


if __name__ == "__main__":
    main()
