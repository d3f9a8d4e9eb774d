"""The processes of one run: how they agree, and that they end together."""

import os
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import torch
from lightning.pytorch import Trainer
from lightning.pytorch.plugins.environments import ClusterEnvironment, LightningEnvironment, TorchElasticEnvironment
from lightning.pytorch.utilities import rank_zero_only
from torch import distributed

from nmt_lightning.errors import UserError
from nmt_lightning.processes import SignalExit, get_child_environment

SHUTDOWN_TIMEOUT_SECONDS = 20


def is_first_process() -> bool:
    """Return whether this is rank 0 of its run. It is known before there is a Trainer."""
    return getattr(rank_zero_only, "rank", 0) == 0 and os.environ.get("NODE_RANK", "0") == "0"


class Ranks:
    """Decisions that all ranks must take alike. They go over gloo, so they never wait for a GPU."""

    def __init__(self, trainer: Trainer) -> None:
        self._group = distributed.new_group(backend="gloo") if trainer.world_size > 1 else None

    def reduce_max(self, *values: int) -> list[int]:
        """The maximum of each value over the ranks."""
        if not isinstance(self._group, distributed.ProcessGroup):
            return list(values)
        tensor = torch.tensor(values)
        distributed.all_reduce(tensor, distributed.ReduceOp.MAX, self._group)
        return tensor.tolist()


def get_cluster_plugins(plugins: list[Any]) -> list[ClusterEnvironment]:
    """In a SLURM job of one task, Lightning would wait for `srun` to start the other ranks. It is to start them."""
    has_environment = TorchElasticEnvironment.detect() or any(
        isinstance(plugin, ClusterEnvironment) for plugin in plugins
    )
    return [LightningEnvironment()] if os.environ.get("SLURM_NTASKS") == "1" and not has_environment else []


@contextmanager
def supervise_ranks(trainer: Trainer) -> Iterator[None]:
    """However the block ends, no rank that it started is left, and a failure that they share is reported once."""
    # Lightning's SIGTERM handler starts a collective at an arbitrary point of the step, saves nothing and exits with
    # status 0, and each batch waits for the device to ask about it. There is no public switch.
    # `ResumeCheckpoint` replaces the handler.
    trainer._signal_connector.register_signal_handlers = lambda: None  # type: ignore[method-assign]
    trainer.fit_loop.epoch_loop._broadcast_sigterm_tensor = lambda: None  # type: ignore[method-assign]
    cluster = getattr(trainer.strategy, "cluster_environment", None)
    if cluster is None:
        yield
        return
    if not cluster.creates_processes_externally:
        os.environ.update(get_child_environment("SIGKILL"))
    has_parent = isinstance(cluster, LightningEnvironment) and trainer.local_rank > 0
    children: list[subprocess.Popen[bytes]] = []
    try:
        try:
            yield
        finally:  # out of the list that Lightning watches: it answers a child's failure by killing this process
            watched = getattr(trainer.strategy.launcher, "procs", [])
            children, watched[:] = list(watched), []
        distributed.destroy_process_group()
        _wait_for_children(children, SHUTDOWN_TIMEOUT_SECONDS)
    except UserError, SignalExit:
        if has_parent:
            time.sleep(
                SHUTDOWN_TIMEOUT_SECONDS
            )  # the parent has normally met the same end: it reports that, and kills this rank
        raise
    except RuntimeError as error:  # which is how gloo says that another rank has died
        if has_parent:
            time.sleep(1)  # if that was the parent, `watch_parent` ends this rank without a traceback
        _wait_for_children(children, 1)
        if failed := [child for child in children if child.returncode]:
            rank = trainer.global_rank + 1 + children.index(failed[0])
            raise UserError(f"rank {rank} ended with status {failed[0].returncode}") from error
        raise
    finally:
        for child in children:
            child.kill()
            child.wait()


def _wait_for_children(children: list[subprocess.Popen[bytes]], seconds: float) -> None:
    for child in children:
        with suppress(subprocess.TimeoutExpired):
            child.wait(seconds)
