"""The W&B workspace whose first panel is BLEU against source length."""

from typing import Any

import wandb_workspaces.reports.v2 as panels
import wandb_workspaces.workspaces as workspaces

from nmt_lightning.tracking.session import STEP
from nmt_lightning.tracking.tables import LENGTH_AXIS

BY_LENGTH = {"test_by_length/bleu": "BLEU", "test_by_length/output_length": "Output length"}
CURVES = ("val/bleu", "val/ppl", "train/loss", "train/tokens_per_second", "train/learning_rate")


def build_length_workspace(entity: str, project: str) -> Any:
    """A line for each system of each table: the mean of its seeds, in a band from the lowest to the highest."""
    over_seeds: dict[str, Any] = {"groupby_aggfunc": "mean", "groupby_rangefunc": "minmax"}
    sections: dict[str, list[Any]] = {
        "By source length": [
            panels.LinePlot(
                title=f"{title} by source length", x=LENGTH_AXIS, y=[key], title_x="Source words", **over_seeds
            )
            for key, title in BY_LENGTH.items()
        ],
        "Scores": [panels.BarPlot(title=key, metrics=[key]) for key in ("test/bleu", "test/ppl")],
        "Learning curves": [panels.LinePlot(title=key, x=STEP, y=[key], **over_seeds) for key in CURVES],
        "Attention": [panels.MediaBrowser(media_keys=[f"samples/test_attention_{number}"]) for number in (2, 4)],
    }
    return workspaces.Workspace(
        entity=entity,
        project=project,
        name="BLEU by length",
        sections=[workspaces.Section(name=name, panels=plots, is_open=True) for name, plots in sections.items()],
        runset_settings=workspaces.RunsetSettings(groupby=[workspaces.Metric("Group"), workspaces.Config("system")]),
    )
