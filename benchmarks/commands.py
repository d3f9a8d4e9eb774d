"""Runs `nmt` and Eole through their commands, and reads the speeds from their logs."""

import csv
import os
import re
import shutil
import statistics
import subprocess
import sys
import time
from pathlib import Path
from typing import Any, NamedTuple

import yaml

from nmt_lightning.files import read_lines

#: Eole at its best. Without these, its large temporaries are mapped and faulted in at every step.
EOLE_ALLOCATOR = {"MALLOC_MMAP_THRESHOLD_": "2000000000", "MALLOC_TRIM_THRESHOLD_": "4000000000"}


class Training(NamedTuple):
    seconds: float  # from start to exit
    losses: list[float]  # of each logging interval
    speeds: list[float]  # target tokens a second, likewise

    def compute_speed(self, first_interval: int = 0) -> float:
        return statistics.harmonic_mean(self.speeds[first_interval:])


class Translation(NamedTuple):
    seconds: float  # from start to exit
    search_seconds: float  # without start-up
    lines: list[str]


def time_command(command: list[Any], directory: Path, environment: dict[str, str]) -> tuple[float, str]:
    """Return the seconds from start to exit, and all that the command printed."""
    arguments = list(map(str, command))
    start_time = time.perf_counter()
    process = subprocess.run(arguments, cwd=directory, env=os.environ | environment, capture_output=True, text=True)
    seconds = time.perf_counter() - start_time
    if process.returncode:
        sys.exit(f"{arguments} failed:\n{process.stderr[-3000:]}")
    print(f"{seconds:7.1f} s  {' '.join(arguments)}", file=sys.stderr)
    return seconds, process.stdout + process.stderr


class EoleRunner:
    """`directory` holds `train.en`, `train.de`, `test.en` and `vocabulary`, already tokenized."""

    def __init__(self, program: Path, directory: Path, dtype: str) -> None:
        self.program, self.directory, self.dtype = program.absolute(), directory, dtype
        self.config = yaml.safe_load(Path(__file__).with_name("eole.yaml").read_text())

    def train(self, step_count: int, log_interval: int) -> Training:
        self.config["report_every"] = log_interval
        self.config["training"].update(train_steps=step_count, compute_dtype=self.dtype)
        (self.directory / "config.yaml").write_text(yaml.safe_dump(self.config))
        shutil.rmtree(self.directory / "model", ignore_errors=True)
        seconds, log = time_command([self.program, "train", "-config", "config.yaml"], self.directory, EOLE_ALLOCATOR)
        records = re.findall(r"xent: *([\d.]+);.*/ *(\d+) tok/s", log)
        return Training(seconds, [float(loss) for loss, _ in records], [float(speed) for _, speed in records])

    def translate(self, options: str) -> Translation:
        arguments = f"predict -model_path model -src test.en -output out -compute_dtype {self.dtype} -batch_type sents"
        command = [self.program, *arguments.split(), *options.split(), "-report_time"]
        seconds, log = time_command(command, self.directory, EOLE_ALLOCATOR)
        search_seconds = sum(map(float, re.findall(r"(?:Step 0 time|including all) \(s\): ([\d.]+)", log)))
        return Translation(seconds, search_seconds, list(read_lines(self.directory / "out")))


class NmtRunner:
    """`options` are those of every `nmt fit`."""

    def __init__(self, data_directory: Path, directory: Path, *options: str) -> None:
        self.data_directory, self.directory, self.options = data_directory, directory, options
        self.program = [sys.executable, "-m", "nmt_lightning"]

    def fit(self, *options: str) -> float:
        """Return the seconds from an empty cache to the trained model."""
        shutil.rmtree(self.directory, ignore_errors=True)
        self.directory.mkdir(parents=True)
        command = [*self.program, "fit", *self.options, f"--data.source={self.data_directory}", "--out=run", *options]
        return time_command(command, self.directory, {"NMT_CACHE": str(self.directory / "cache")})[0]

    def train(self, step_count: int, log_interval: int) -> Training:
        options = f"--trainer.max_steps={step_count}", f"--trainer.log_every_n_steps={log_interval}"
        seconds = self.fit(*options, "--trainer.limit_val_batches=0")  # Eole's run does not validate either
        rows = list(csv.DictReader(read_lines(self.directory / "run/metrics.csv")))
        losses, speeds = ([float(row[f"train/{name}"]) for row in rows] for name in ("loss", "tokens_per_second"))
        return Training(seconds, losses, speeds)

    def translate(self, options: str = "") -> Translation:
        source_path = self.data_directory / "test.en"
        command = [*self.program, "translate", "run", "--input", source_path, "--output", "out", *options.split()]
        seconds, log = time_command(command, self.directory, {})
        search_seconds = float(re.findall(r"line\(s\) in ([\d.]+) s", log)[0])
        return Translation(seconds, search_seconds, list(read_lines(self.directory / "out")))
