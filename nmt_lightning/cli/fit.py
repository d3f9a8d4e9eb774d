"""`nmt fit`, `nmt validate` and `nmt test`."""

import json

import yaml

from nmt_lightning.cli import Parser
from nmt_lightning.cli.flags import add_trust_flag, split_run_flags, start_tracking
from nmt_lightning.training.config import build_parser, resolve_config
from nmt_lightning.training.config_layers import ConfigLayer
from nmt_lightning.training.job import Job
lazy from nmt_lightning.tracking.runs import fit_tracked

HELP = """\
  -c FILE, --config FILE  a YAML file of options, or the name of one in configs/; repeatable. Flags beat files.
  --model CLASS           Luong (the default), Sutskever, RNNencdec, RNNsearch, Coverage, or a class path.
                          --model.help CLASS shows its options.
  --data SOURCE           short for --data.source
  --print_config          print every option as YAML, and exit
  --trust-code            let a checkpoint or stored config import the classes that it names
  --wandb, --wandb-model  `nmt fit` only: log to W&B; and upload the model as well
"""


def main(arguments: list[str]) -> None:
    command, *arguments = arguments
    parser = Parser(command, add_help=False)
    parser.add_argument("-h", "--help", action="store_true")
    parser.add_argument("--model.help", dest="help_class", nargs="?", const="")
    parser.add_argument("--print_config", action="store_true")
    add_trust_flag(parser)
    options, arguments = parser.parse_known_args(arguments)
    flags, arguments = split_run_flags(arguments) if command == "fit" else (options, arguments)
    arguments += [f"--model={options.help_class}"] if options.help_class else []
    layer = ConfigLayer.from_arguments(arguments)
    config = resolve_config(layer if command == "fit" else layer.select_stored_run(), trust_code=options.trust_code)
    if options.help or options.help_class is not None:
        option_help = build_parser(config.module_class).format_help()
        print(f"usage: nmt {command} [options]\n\n{parser.description}\n\noptions:\n{HELP}\n{option_help}")
    elif options.print_config:
        print(yaml.safe_dump(config.to_dict(), sort_keys=False), end="")
    elif command == "fit":
        job, is_tracked = Job(config), start_tracking(flags)
        job.warn_of_cost()
        fit_tracked(job, flags.wandb_model) if is_tracked else job.fit()
    else:
        job = Job(config)
        scores = job.evaluate("validate" if command == "validate" else "test")
        if job.is_global_zero:
            print(json.dumps({**scores, "synthetic": job.datamodule.corpus.is_demo}))
