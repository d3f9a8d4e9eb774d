"""Hardware capabilities, and the process-wide performance settings that the commands apply."""

import atexit
import ctypes
import gc
import os
import platform
import sys
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import torch

from nmt_lightning.errors import UserError
from nmt_lightning.ops.backend import has_onednn_bf16

MAX_WORKERS = 2  # more threads would contend for the GIL


def choose_device(name: str) -> torch.device:
    """Return the device `name`; `auto` is the first GPU if one is available, else the CPU."""
    if name == "auto":
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    try:
        return torch.empty(0, device=name).device
    except (RuntimeError, AssertionError) as error:
        raise UserError(f"cannot use device {name!r}: {str(error).splitlines()[0]}") from None


def has_fast_bf16(device: torch.device) -> bool:
    """Return whether `device` has native bf16 matmuls. Emulated ones are slower than fp32."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device.type == "cpu" and torch.cpu.get_capabilities().get("avx512_bf16", False) and has_onednn_bf16()


def has_fast_int8(device: torch.device) -> bool:
    has_avx2 = torch.cpu.get_capabilities().get("avx2", False)
    return device.type == "cpu" and has_avx2 and torch.backends.mkldnn.is_available()


def map_in_threads(function: Callable[[Any], Any], items: Sequence[Any], device: torch.device) -> list[Any]:
    """Map `function` over `items` in workers that divide the CPU's threads: a small operator cannot use them all."""
    thread_count = torch.get_num_threads()
    worker_count = min(thread_count, len(items), MAX_WORKERS)
    if device.type != "cpu" or worker_count < 2:
        return list(map(function, items))
    threads_per_worker = thread_count // worker_count
    try:
        with ThreadPoolExecutor(worker_count, initializer=_set_thread_count, initargs=(threads_per_worker,)) as pool:
            return list(pool.map(function, items))
    finally:
        torch.set_num_threads(thread_count)  # new threads inherit the last value set


def _set_thread_count(thread_count: int) -> None:
    torch.get_num_threads()  # a thread's first call resets its count
    torch.set_num_threads(thread_count)


def tune_process() -> None:
    """Tune the garbage collector, oneDNN and malloc. Only the `nmt` commands call it, before the first matmul."""
    gc.freeze()  # otherwise each full collection spends 0.15 s or more on the objects that imports created
    if "triton" in sys.modules:  # its bindings would report every frozen object as a leak
        atexit.register(gc.unfreeze)
    # oneDNN compiles a kernel per shape, at about 1 ms each, and by default caches fewer than one epoch uses.
    os.environ.setdefault("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "8192")
    if platform.libc_ver()[0] == "glibc":
        # Keep freed memory: otherwise every large temporary is mapped and faulted in again at each step.
        trim_threshold, mmap_threshold, arena_max = -1, -3, -8
        libc = ctypes.CDLL(None)
        libc.mallopt(mmap_threshold, 2**30)
        libc.mallopt(trim_threshold, 2**31 - 1)
        libc.mallopt(arena_max, 1)  # a per-thread arena maps and unmaps every allocation over 64 MB
