"""`nmt workspace`: the BLEU-by-length view of a W&B project."""

from importlib.util import find_spec

from nmt_lightning.cli import Parser
from nmt_lightning.errors import UserError
lazy from nmt_lightning.tracking.session import get_entity, get_project, require_login, translate_wandb_errors
lazy from nmt_lightning.tracking.workspace import build_length_workspace


def main(arguments: list[str]) -> None:
    Parser("workspace", epilog="WANDB_ENTITY and WANDB_PROJECT choose the project.").parse_args(arguments)
    if find_spec("wandb_workspaces") is None:
        raise UserError("this needs the `workspaces` extra: pip install wandb-workspaces")

    require_login(allow_offline=False)

    with translate_wandb_errors("save the workspace"):
        print(build_length_workspace(get_entity(), get_project()).save().url)
