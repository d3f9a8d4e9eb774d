"""`nmt backtranslate`: monolingual text into synthetic training pairs."""

from pathlib import Path

from nmt_lightning.cli import Parser
from nmt_lightning.cli.model_options import add_model_options, add_search_options, get_search_options, load_translator
lazy from nmt_lightning.inference.backtranslation import backtranslate


def main(arguments: list[str]) -> None:
    parser = Parser(
        "backtranslate", epilog="To train en-de, give a de-en model and German text. The same command resumes."
    )
    add_model_options(parser)
    parser.add_argument("--input", type=Path, required=True, metavar="F", help="text in the language that MODEL reads")
    parser.add_argument(
        "--out", type=Path, required=True, metavar="DIR", help="gets train.<language> for both, for --data.synthetic"
    )
    add_search_options(parser)
    options = parser.parse_args(arguments)

    backtranslate(load_translator(options), options.input, options.out, **get_search_options(options))
