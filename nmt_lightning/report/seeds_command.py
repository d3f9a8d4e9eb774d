"""The shell command that trains the seeds that a table's claims lack."""

import argparse
import shlex
from collections.abc import Sequence

from nmt_lightning.files import get_packaged_directory

RECOMMENDED_SEEDS = 3


def build_seeds_command(run_arguments: Sequence[str], rows: Sequence[str]) -> str | None:
    """Return the command that runs `rows` with the options in `run_arguments`, those of one `nmt run` of the table.

    Return None if `run_arguments` name no table.
    """
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    for flag in ("--table", "--row", "--seed", "--out"):
        parser.add_argument(flag)
    separator = run_arguments.index("--") if "--" in run_arguments else len(run_arguments)
    options, run_options = parser.parse_known_args(run_arguments[:separator])
    if options.table is None:
        return None
    run_options += [f"--out={options.out}"] if options.out else []
    if options.table in (path.stem for path in get_packaged_directory("sweeps").glob("*.yaml")):
        grid = [options.table, f"--seeds={RECOMMENDED_SEEDS}", f"--only={','.join(rows)}"]
        return shlex.join(["nmt", "reproduce", *grid, *run_options, *run_arguments[separator + 1 :]])
    # `nmt reproduce` takes a sweep file, and a run records only its table file.
    seeds = " ".join(str(seed + 1) for seed in range(RECOMMENDED_SEEDS))
    arguments = shlex.join([f"--table={options.table}", *run_options, *run_arguments[separator:]])
    run_command = f'nmt run --row="$row" --seed="$seed" {arguments}'
    loop = f"for seed in {seeds}; do for row in {shlex.join(rows)}; do {run_command}; done; done"
    return f"{loop}; nmt report {shlex.quote(options.out)}" if options.out else loop
