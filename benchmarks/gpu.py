"""Times the papers' models on a GPU, on random text with WMT's sentence lengths. Prints Markdown tables.

The first table has training steps in this process: plain PyTorch against our operators. The second has Luong's
model through the commands, beside Eole's if `--eole` names it. `--tiny` runs the same code on a CPU.
"""

import argparse
import itertools
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
from tabulate import tabulate
from torch import Tensor, nn

from benchmarks.commands import EoleRunner, NmtRunner
from benchmarks.plain_models import PlainLuong, PlainRNNsearch
from nmt_lightning.data.batching import Batch
from nmt_lightning.files import write_lines
from nmt_lightning.networks.architectures import build_network
from nmt_lightning.training.job import Job
from nmt_lightning.training.objective import Objective

# Eole has no local attention. On random text, the paper's learning rate diverges.
LUONG = ["--config=paper/luong", "--model.window=global", "--model.recipe.learning_rate=0.01"]
MODELS = {"Luong": LUONG, "RNNsearch": ["--config=paper/bahdanau"], "Coverage": ["--config=paper/tu"]}
TINY = ["--model.embedding_size=8", "--model.hidden_size=8", "--data.batch_sentences=4", "--trainer.accelerator=cpu"]
WARM_UP_PASSES, TIMED_PASSES = 2, 3
TEST_LENGTH, BEAM_SIZE = 25, 12
WMT14_TARGET_TOKENS = 1.3e9  # in Luong's 12 epochs


def write_corpus(directory: Path, pair_count: int, vocabulary_size: int, max_length: int) -> None:
    """Write Zipf-distributed tokens, in sentences with a mean of about half `max_length`. Every token occurs."""
    generator = np.random.default_rng(0)
    vocabulary = np.array([f"w{index}" for index in range(vocabulary_size)])
    probabilities = 1 / np.arange(1, vocabulary_size + 1)
    probabilities /= probabilities.sum()
    base_lengths = max_length * generator.beta(2.2, 2.4, pair_count)
    for language in ("en", "de"):
        lengths = (base_lengths * generator.normal(1, 0.12, pair_count)).round().clip(1, max_length).astype(int)
        tokens = [*vocabulary, *generator.choice(vocabulary, lengths.sum() - vocabulary_size, p=probabilities)]
        sentences = np.split(generator.permutation(tokens), lengths.cumsum()[:-1])
        write_lines(directory / f"train.{language}", map(" ".join, sentences))
        test_sentences = generator.choice(vocabulary, (pair_count // 8, min(TEST_LENGTH, max_length)), p=probabilities)
        write_lines(directory / f"test.{language}", map(" ".join, test_sentences))
    write_lines(directory / "vocabulary", (f"{token}\t1" for token in vocabulary))


def make_training_pass(
    job: Job, batches: list[Batch], model: nn.Module, compute_loss: Callable[[Batch], Tensor]
) -> Callable[[], float]:
    """Return a function that trains on `batches` once and returns the seconds that took."""
    optimizer, device = job.model.recipe.make_optimizer(model, fused=True), batches[0].source.device

    def run_pass() -> float:
        start_time = time.perf_counter()
        for batch in batches:
            optimizer.zero_grad()
            with torch.autocast(device.type, torch.bfloat16, enabled=device.type == "cuda"):
                loss = compute_loss(batch) / batch.step_sentences
            loss.backward()
            nn.utils.clip_grad_norm_(model.parameters(), job.config.trainer.gradient_clip_val)
            optimizer.step()
        torch.get_device_module(device).synchronize()
        return time.perf_counter() - start_time

    return run_pass


def print_profile(run_pass: Callable[[], float], step_count: int) -> None:
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profile:
        run_pass()
    events = sorted(profile.key_averages(), key=lambda event: -event.self_device_time_total)
    rows = [[e.key[:150], e.self_device_time_total / step_count / 1e3, e.count / step_count] for e in events]
    total = ["all", sum(row[1] for row in rows), sum(row[2] for row in rows)]
    print(tabulate([total, *rows[:40]], ["Kernel", "ms a step", "Calls"], floatfmt=".2f"), file=sys.stderr)


def time_steps(job: Job, device: torch.device, step_count: int, profile: bool) -> list[float]:
    """Return target tokens a second for plain PyTorch and for our operators, alternating on the same batches."""
    module, corpus = job.model, job.datamodule.corpus
    vocabulary_sizes = len(corpus.source_tokenizer), len(corpus.target_tokenizer)
    batches = [
        batch._make(part.to(device) if torch.is_tensor(part) else part for part in batch)
        for batch in itertools.islice(job.datamodule.train_dataloader(), step_count)
    ]
    with device:
        network = build_network(module.options, *vocabulary_sizes)
        network.reset_parameters()
        plain = (PlainLuong if module.options.cell == "lstm" else PlainRNNsearch)(module.options, *vocabulary_sizes)
    objective = Objective(network, module.recipe, module.sampling, corpus.splits["train"].target)
    passes = [
        make_training_pass(job, batches, plain, plain.compute_loss),
        make_training_pass(job, batches, network, lambda batch: objective.compute_loss(batch)[0]),
    ]
    rounds = [[run_pass() for run_pass in passes] for _ in range(WARM_UP_PASSES + TIMED_PASSES)]
    if profile:
        print_profile(passes[-1], len(batches))
    token_count = sum(len(batch.non_padding_indices) for batch in batches)
    return [token_count / statistics.median(seconds) for seconds in zip(*rounds[WARM_UP_PASSES:], strict=True)]


def make_eole_runner(program: Path, directory: Path) -> EoleRunner:
    """Eole with the settings of `LUONG`."""
    eole = EoleRunner(program, directory, "bf16")
    eole.config.update(share_vocab=False, tgt_vocab="vocabulary", src_vocab_size=50_000, tgt_vocab_size=50_000)
    eole.config["model"].update(layers=4, hidden_size=1000)
    eole.config["model"]["embeddings"].update(word_vec_size=1000)
    eole.config["model"]["encoder"].update(encoder_type="rnn")
    eole.config["training"].update(batch_type="sents", batch_size=128, bucket_size=128 * 400, world_size=1)
    eole.config["training"].update(gpu_ranks=[0], optim="sgd", learning_rate=0.01, dropout=[0.2], label_smoothing=0.0)
    return eole


def time_commands(directory: Path, eole_program: Path | None, options: list[str], epoch_steps: int) -> None:
    """Training counts the fourth epoch, after the warm-up. Outputs are forced to the source's length."""
    runners = {"nmt-lightning": NmtRunner(directory, directory / "nmt", *LUONG, *options)}
    searches = [f"--beam={BEAM_SIZE} --min-length-ratio=1 --max-length-ratio=1 --unknown=keep"]
    if eole_program:
        runners["Eole"] = make_eole_runner(eole_program, directory)
        limits = f"-min_length {TEST_LENGTH} -max_length {TEST_LENGTH + 1} -max_length_ratio 0"
        searches.append(f"-beam_size {BEAM_SIZE} -batch_size 128 -gpu_ranks 0 {limits}")
    rows = []
    for (name, runner), search in zip(runners.items(), searches, strict=True):
        speed = runner.train(4 * epoch_steps, epoch_steps).compute_speed(first_interval=3)
        translation = runner.translate(search)
        rows.append(
            [name, speed, WMT14_TARGET_TOKENS / speed / 3600, len(translation.lines) / translation.search_seconds]
        )
    headers = ["Luong", "Training, target tokens/s", "Hours for WMT14", f"Beam {BEAM_SIZE}, sentences/s"]
    print(tabulate(rows, headers, "pipe", floatfmt=("", ",.0f", ".1f", ",.0f")))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("--eole", type=Path, help="the eole program")
    parser.add_argument("--profile", action="store_true", help="list the kernels of our training steps")
    parser.add_argument("--tiny", action="store_true", help="check the script on a CPU; the figures mean nothing")
    arguments = parser.parse_args()
    if not arguments.tiny and not torch.cuda.is_available():
        sys.exit("benchmark-gpu needs a CUDA GPU, and PyTorch finds none")
    device, options = torch.device("cpu" if arguments.tiny else "cuda"), TINY if arguments.tiny else []
    pair_count, vocabulary_size, max_length = (8, 10, 5) if arguments.tiny else (12_800, 50_000, 50)
    print(f"{'CPU' if arguments.tiny else torch.cuda.get_device_name()}, torch {torch.__version__}\n")
    with tempfile.TemporaryDirectory() as name:
        directory = Path(name)
        write_corpus(directory, pair_count, vocabulary_size, max_length)
        data_options = [f"--data.source={directory}", f"--data.cache_dir={directory / 'cache'}", "--data.pair=en-de"]
        rows = [
            [model, *time_steps(Job.from_arguments([*config, *data_options, *options]), device, 12, arguments.profile)]
            for model, config in MODELS.items()
        ]
        headers = ["Target tokens/s", "Plain PyTorch", "Our operators"]
        print(tabulate(rows, headers, "pipe", floatfmt=",.0f"), end="\n\n", flush=True)
        torch.cuda.empty_cache()
        time_commands(directory, arguments.eole, options, epoch_steps=2 if arguments.tiny else pair_count // 128)


if __name__ == "__main__":
    main()
