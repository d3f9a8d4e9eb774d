"""The notes under a table: the data, the protocol, and what the figures leave out."""

from collections import ChainMap
from typing import Any

from nmt_lightning.report.tables import describe_intervals, describe_joining, get_line_unit
from nmt_lightning.run_directory import RunResult
from nmt_lightning.table import Table

DEMO_NOTE = "The corpus is synthetic: these figures test the pipeline, and are no evidence about the papers."


def build_notes(definition: Table, table: dict[str, Any], results: list[RunResult]) -> list[str]:
    corpus, columns, rows = table["corpus"], table["columns"], table["rows"]
    scores = ChainMap(*(result.scores for result in results))  # each from the first run that records it
    notes = [DEMO_NOTE] if table["synthetic"] else []
    if joining := describe_joining(corpus):
        notes.append(
            f"{joining}, in training and test. Every test sentence occurs {corpus['concatenate']} times, so counts are "
            "of lines, and intervals and tests resample blocks of consecutive sentences."
        )
    notes.append(
        f"Ours: {corpus['name']} {corpus['pair']} at {table['scale']} scale, "
        f"{table['sentences']:,} test {get_line_unit(corpus)}. "
        f"BLEU is cased, detokenised sacreBLEU ({table['signature']}). {_describe_precision(rows)}".rstrip()
    )
    deviation = " ± is the standard deviation over seeds." * any(len(row["seeds"]) > 1 for row in rows)
    notes.append(f"Brackets are {describe_intervals(rows)}.{deviation}")
    if held_out := results[0].held_out:
        notes.append(f"{held_out:.0%} of the training pairs are held out from every row.")
    if multi_model_rows := [row for row in rows if row["members"] + row["rerankers"] > 1]:
        counts = (
            f"{row['name']} has {row['members']}" + f", and {row['rerankers']} to rerank" * bool(row["rerankers"])
            for row in multi_model_rows
        )
        notes.append(f"Models: {'; '.join(counts)}.")
    if "search_seconds" in columns:
        hardware = next(result.hardware for result in results if "search_seconds" in result.scores)
        notes.append(
            "Seconds are the wall time to translate the test set, from text to text, with the model loaded and after "
            f"a pass to warm up. Hardware: {hardware}."
        )
    if "bleu_no_unk" in columns and "no_unk_sentences" in scores:
        notes.append(
            f"No UNK: the {scores['no_unk_sentences']:,} pairs without an unknown word, decoded with UNK forbidden."
        )
    if "paper_test_sentences" in scores and "tokenised_bleu" in columns:
        notes.append(
            f"Tokenised BLEU follows the paper's protocol, on its {scores['paper_test_sentences']:,} test sentences."
        )
    if definition.paper_setting:
        comparable = "Only our tokenised BLEU shares that protocol" if "tokenised_bleu" in columns else None
        caveat = comparable or "That is another corpus or protocol, so compare the order of the rows, not the figures"
        notes.append(f"Paper: {definition.paper_setting}. {caveat}.")
    if "aer" in columns and "aligner_aer" in scores:
        notes.append(
            "AER is of the attention under forced decoding, lower being better. "
            f"The EM aligner (IBM Model 2) scores {scores['aligner_aer']:.1f}."
        )
    return [*notes, *definition.notes, *definition.notes_at.get(table["scale"], [])]


def _describe_precision(rows: list[dict[str, Any]]) -> str:
    precisions = " and ".join(sorted({precision for row in rows for precision in row["precisions"] if precision}))
    unrecorded_rows = [row["name"] for row in rows if None in row["precisions"]]
    if not unrecorded_rows:
        return f"Decoding is in {precisions}." if precisions else ""
    caveat = "record no decoding precision, and may have been decoded in int8 or bf16"
    if not precisions:
        return f"The runs {caveat}."
    return f"Runs of {', '.join(unrecorded_rows)} {caveat}; the other runs were decoded in {precisions}."
