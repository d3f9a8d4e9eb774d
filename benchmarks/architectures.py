"""Times a few training steps of every architecture, each in a process of its own, to find slow configurations.

    python benchmarks/architectures.py DATA [--size small|paper]

The cost is time for each useful FLOP, relative to global-general: 6 for each weight and non-padding token.
"""

import argparse
import itertools
import multiprocessing
import resource
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial

import torch
from tabulate import tabulate

from nmt_lightning.networks.architectures import build_network
from nmt_lightning.ops.hardware import has_fast_bf16, tune_process
from nmt_lightning.training.cost import count_matmul_weights
from nmt_lightning.training.job import Job

SIZES = {
    "small": ["--config=scales/small"],
    "paper": ["--config=scales/paper", "--data.vocab_size=30000", "--data.batch_sentences=80"],
}
LINGUISTIC = ["--config=coverage", "--model.attention=linguistic-coverage"]
MODELS = {
    "global-general": ["--config=luong"],
    "global-concat": ["--config=luong", "--model.attention=concat"],
    "local-m": ["--config=luong", "--model.window=local-m"],
    "local-p": ["--config=luong", "--model.window=local-p"],
    "scheduled sampling": ["--config=luong", "--model.sampling.schedule=always"],
    "rnnencdec": ["--config=rnnencdec"],
    "rnnsearch": ["--config=rnnsearch"],
    "linguistic": LINGUISTIC,
    "linguistic, fertility": [*LINGUISTIC, '--model.attention_args={"fertility": true}'],
    "neural, d=1": ["--config=coverage", '--model.attention_args={"gated": false, "dimension": 1}'],
    "neural gated, d=1": ["--config=coverage", '--model.attention_args={"dimension": 1}'],
    "neural gated, d=10": ["--config=coverage"],
}


def measure_training(arguments: list[str], step_count: int) -> tuple[float, float, int]:
    """Return target tokens a second, seconds for each useful FLOP, and peak megabytes."""
    tune_process()
    job = Job.from_arguments(arguments)
    corpus, sampling = job.datamodule.corpus, job.model.sampling
    network = build_network(job.model.options, len(corpus.source_tokenizer), len(corpus.target_tokenizer))
    network.reset_parameters()
    optimizer = job.model.recipe.make_optimizer(network, fused=True)
    batches = list(itertools.islice(job.datamodule.train_dataloader(), step_count))
    sample_tokens = None if sampling.schedule == "never" else partial(sampling.sample_tokens, truth_probability=0.5)
    for _ in range(2):  # the first pass compiles oneDNN's kernels
        start_time = time.perf_counter()
        for batch in batches:
            optimizer.zero_grad()
            with torch.autocast("cpu", torch.bfloat16, enabled=has_fast_bf16(torch.device("cpu"))):
                loss, _ = network.compute_loss(batch, 0.1, sample_tokens)
            (loss / batch.step_tokens).backward()
            optimizer.step()
        seconds = time.perf_counter() - start_time

    source_tokens = sum(int(batch.source_lengths.sum()) for batch in batches)
    target_tokens = sum(len(batch.non_padding_indices) for batch in batches)
    encoder_weights = count_matmul_weights(network.encoder)
    flops = 6 * (source_tokens * encoder_weights + target_tokens * (count_matmul_weights(network) - encoder_weights))
    return target_tokens / seconds, seconds / flops, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", help="a corpus, as for --data.source")
    parser.add_argument("--size", choices=SIZES, default="small")
    parser.add_argument("--steps", type=int, default=12)
    parser.add_argument("--only", help="models besides global-general, separated by semicolons")
    options = parser.parse_args()
    names = ["global-general", *options.only.split(";")] if options.only else list(MODELS)
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["nmt_lightning.training.job"])
    arguments = [[*SIZES[options.size], *MODELS[name], f"--data.source={options.data}"] for name in names]
    Job.from_arguments(arguments[0]).datamodule.prepare_data()  # in a worker, this would wait for its own workers
    with ProcessPoolExecutor(1, context, max_tasks_per_child=1) as pool:
        results = list(pool.map(measure_training, arguments, itertools.repeat(options.steps)))
    rows = [
        [name, f"{speed:,.0f}", f"{cost / results[0][1]:.2f}", f"{peak:,}"]
        for name, (speed, cost, peak) in zip(names, results, strict=True)
    ]
    print(tabulate(rows, ["Model", "Target tokens/s", "Cost", "Peak MB"], "pipe", disable_numparse=True))


if __name__ == "__main__":
    main()
