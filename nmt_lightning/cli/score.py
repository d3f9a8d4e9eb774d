"""`nmt score`: the log-probability of given translations."""

import json

from nmt_lightning.chunks import enumerate_chunks, locate_line_errors
from nmt_lightning.cli import Parser
from nmt_lightning.cli.model_options import add_model_options, add_pair_options, check_output_path, load_translator
from nmt_lightning.cli.output import open_output
from nmt_lightning.files import STANDARD_STREAM, get_display_name, read_parallel_lines

CHUNK_PAIRS = 4096  # sorted by length together; bounds the memory


def main(arguments: list[str]) -> None:
    parser = Parser("score", epilog="Prints each target's natural log-probability, its end symbol included.")
    add_model_options(parser)
    add_pair_options(parser)
    parser.add_argument("--output", default=STANDARD_STREAM, metavar="F", help="default: standard output")
    parser.add_argument("--json", action="store_true", help="write JSON Lines, with each token's log-probability")
    options = parser.parse_args(arguments)

    check_output_path(options.output, options.models, options.src, options.tgt)
    translator = load_translator(options)
    with open_output(options.output) as stream:
        for start, pairs in enumerate_chunks(read_parallel_lines(options.src, options.tgt), CHUNK_PAIRS):
            with locate_line_errors(f"{get_display_name(options.src)} or {get_display_name(options.tgt)}", start):
                scores = translator.score(*zip(*pairs, strict=True))
            for index, tokens in enumerate((array.tolist() for array in scores), start):
                record = {"index": index, "log_probability": sum(tokens), "token_log_probabilities": tokens}
                print(json.dumps(record) if options.json else f"{sum(tokens):.4f}", file=stream)
            stream.flush()
