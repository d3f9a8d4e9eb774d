"""How the runs of a table share this machine's cores and GPUs."""

import os
from dataclasses import dataclass
from typing import Self

import torch

from nmt_lightning.experiments.run import Run
from nmt_lightning.training.trainer import uses_gpu

MAX_DEFAULT_CPU_JOBS = 8  # each takes a gigabyte or more


@dataclass
class DeviceAllocation:
    rank_count: int  # of each run
    gpu_groups: list[str]  # values of CUDA_VISIBLE_DEVICES, each for one run; empty if the variable is left unchanged
    uses_gpu: bool

    @classmethod
    def for_run(cls, run: Run) -> Self:
        """A run gets one device unless `--trainer.devices` is set: more would enlarge its batches."""
        gpu_count = torch.cuda.device_count() if uses_gpu(run.config.trainer.accelerator) else 0
        requested = str(run.config.trainer.devices).replace("auto", "1")
        if not requested.isdecimal() or not int(requested):  # a list of GPUs, or all of them
            return cls(1, [], gpu_count > 0)
        rank_count = int(requested)
        visible = os.environ.get("CUDA_VISIBLE_DEVICES")
        gpus = visible.split(",") if visible else list(map(str, range(gpu_count)))
        groups = [",".join(gpus[end - rank_count : end]) for end in range(rank_count, gpu_count + 1, rank_count)]
        return cls(rank_count, groups, gpu_count > 0)

    def get_default_job_count(self, scale: str) -> int:
        """On a CPU, small models have a higher throughput concurrently than sequentially."""
        if self.uses_gpu or scale == "paper":
            return max(1, len(self.gpu_groups))
        return max(1, min(torch.get_num_threads(), MAX_DEFAULT_CPU_JOBS) // self.rank_count)

    def get_environment(self, slot: int, slot_count: int) -> dict[str, str]:
        """Return the variables for the run in `slot`. Slots are assigned to the GPU groups round-robin."""
        variables = {"OMP_NUM_THREADS": str(max(1, torch.get_num_threads() // (slot_count * self.rank_count)))}
        if self.gpu_groups:
            variables["CUDA_VISIBLE_DEVICES"] = self.gpu_groups[slot % len(self.gpu_groups)]
        return variables
