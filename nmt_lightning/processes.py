"""Stop signals, and termination of child processes when their parent exits."""

import os
import signal
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager

#: Ctrl-C, `kill`, and the warning that SLURM can send before a time limit.
STOP_SIGNALS = tuple(getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGUSR1") if hasattr(signal, name))
_PARENT_VARIABLE = "NMT_PARENT"


class SignalExit(SystemExit):
    """Exits with the status that a shell reports for a process terminated by `signal_number`."""

    def __init__(self, signal_number: int) -> None:
        super().__init__(128 + signal_number)


@contextmanager
def install_signal_handlers(signal_numbers: Iterable[int], handler: Callable[[int], None]) -> Iterator[None]:
    """Call `handler` for `signal_numbers` within the block. Outside the main thread, this does nothing."""
    if threading.current_thread() is not threading.main_thread():
        signal_numbers = ()
    previous_handlers = {number: signal.signal(number, lambda number, _: handler(number)) for number in signal_numbers}
    try:
        yield
    finally:
        for number, previous_handler in previous_handlers.items():
            signal.signal(number, previous_handler or signal.SIG_DFL)


def raise_signal_exit(signal_number: int) -> None:
    """Handle a signal by raising, so that `finally` blocks remove partial files and terminate child processes."""
    raise SignalExit(signal_number)


def get_child_environment(signal_name: str) -> dict[str, str]:
    """Return the variables that make an `nmt` child receive `signal_name` when this process exits, even by SIGKILL."""
    return {_PARENT_VARIABLE: f"{os.getpid()} {signal_name}"} if os.name == "posix" else {}


def watch_parent() -> None:
    """In a child started with `get_child_environment`, start the thread that detects the parent's exit."""

    def poll_parent(parent_pid: str, signal_name: str) -> None:
        while os.getppid() == int(parent_pid):
            time.sleep(0.5)
        os.kill(os.getpid(), signal.Signals[signal_name])

    if value := os.environ.pop(_PARENT_VARIABLE, None):
        threading.Thread(target=poll_parent, args=value.split(), daemon=True).start()


def defer_signals_to_parent(_worker_id: int) -> None:
    """Make a DataLoader worker obey only its parent's stop signals, so that the parent can save a checkpoint first.

    A terminal or a scheduler signals every process of a job.
    """

    def wait_for_parent_signal() -> None:
        while signal.sigwaitinfo(STOP_SIGNALS).si_pid != os.getppid():
            pass
        os._exit(0)

    if hasattr(signal, "sigwaitinfo"):
        signal.pthread_sigmask(signal.SIG_BLOCK, STOP_SIGNALS)
        threading.Thread(target=wait_for_parent_signal, daemon=True).start()
