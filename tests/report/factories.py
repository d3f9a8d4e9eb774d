"""Finished runs without a model: an output is its reference with a fraction of the words corrupted."""

import base64
import gzip
import json
import random
import re
from dataclasses import replace

import numpy as np

from nmt_lightning.files import write_lines, write_text
from nmt_lightning.languages import parse_pair, split_words
from nmt_lightning.metrics.summary import summarise
from nmt_lightning.report.attention_sample import sample_lines, write_attention
from nmt_lightning.run_directory import RunDirectory, RunResult

MARKUP = """</script><img src=x onerror="window.ran=1"><b>{{ 7 * 7 }}</b>"""
LENGTHS = [4, 7, 5, 12, 15, 18, 11, 33, 36, 9] * 4  # none of 20 to 29 words, and none over 39


def corpus():
    """Return sources and references. The second pair is markup."""
    generator = random.Random(0)
    words = [[generator.randrange(50) for _ in range(length)] for length in LENGTHS]
    texts = [[" ".join(f"{prefix}{word}" for word in line) for line in words] for prefix in ("s", "t")]
    for text in texts:
        text[1] = MARKUP
    return texts


def write_run(
    directory,
    name,
    seed=1,
    errors=0.2,
    window=None,
    texts=None,
    table="table4",
    synthetic=True,
    pair="en-de",
    **settings,
):
    """`errors` is the fraction of corrupted words. `window` is the attention's radius, or None for no attention."""
    run, (sources, references) = RunDirectory(directory), texts or corpus()
    generator = random.Random(f"{name} {seed}")
    outputs = [
        " ".join(f"x{word}" if generator.random() < errors else word for word in line.split()) for line in references
    ]
    files = {run.sources: sources, run.references: references, run.hypotheses: outputs, run.before_unk: outputs}
    for path, lines in files.items():
        write_lines(path, lines)
    if window is not None:
        lines = sample_lines(sources, language=parse_pair(pair)[0])
        write_attention(run, {line: _build_band_matrix(sources[line], outputs[line], pair, window) for line in lines})
    curve = ["step,train/loss,val/ppl,val/bleu", "10,4,,", f"10,,20,{10 - errors}", "20,3,,", f"20,,9,{20 - errors}"]
    write_lines(run.metrics, curve)
    write_text(run.settings, json.dumps({"seed_everything": seed, **settings}))
    result = RunResult(
        name=name,
        row=name,
        seed=seed,
        scale="demo",
        command=["nmt", "run", f"--table={table}"],
        training={"steps": 20, "train_seconds": 1.0, "precision": "32-true", "devices": 1},
        corpus={"name": "generated", "pair": pair, "key": "0123", "synthetic": synthetic},
        precision="fp32",
        versions={"torch": "2.0"},
        hardware="test CPU",
        scores={"ppl": 9.0, "parameters": 1000, **summarise(outputs, [references], sources, pair=pair)},
    )
    run.write_result(result)
    return run


def update_result(run, scores=None, **fields):
    """Replace `fields` of the run's result, and update its `scores`; None removes a score."""
    result = run.read_result()
    scores = {key: value for key, value in (result.scores | (scores or {})).items() if value is not None}
    run.write_result(replace(result, scores=scores, **fields))


def read_page_data(page):
    return json.loads(gzip.decompress(base64.b64decode(re.search('id="data">(.*?)<', page)[1])))


def _build_band_matrix(source, output, pair, radius):
    source_length, output_length = map(len, map(split_words, (source, output), parse_pair(pair), strict=True))
    rows, columns = np.ogrid[:output_length, :source_length]
    weights = np.exp(-abs(rows - columns)) * (abs(rows - columns) <= radius)
    return weights / weights.sum(1, keepdims=True).clip(min=1e-30)
