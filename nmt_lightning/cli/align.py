"""`nmt align`: word links from a model's attention."""

from nmt_lightning.alignment.links import format_links
from nmt_lightning.chunks import enumerate_chunks, locate_line_errors
from nmt_lightning.cli import Parser
from nmt_lightning.cli.model_options import add_model_options, add_pair_options, load_translator
from nmt_lightning.files import read_parallel

CHUNK_PAIRS = 4096  # bounds the attention matrices in memory


def main(arguments: list[str]) -> None:
    parser = Parser(
        "align",
        epilog="Prints a line of 0-based source-target links for each pair. Whitespace separates words; "
        "in Chinese, Japanese or Thai each character is one.",
    )
    add_model_options(parser)
    add_pair_options(parser)
    options = parser.parse_args(arguments)

    sources, targets = read_parallel(options.src, options.tgt)
    translator = load_translator(options)
    for start, pairs in enumerate_chunks(zip(sources, targets, strict=True), CHUNK_PAIRS):
        with locate_line_errors(f"{options.src} or {options.tgt}", start):
            links = translator.align(*zip(*pairs, strict=True))
        print("\n".join(map(format_links, links)))
