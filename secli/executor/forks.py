"""Worker processes are forks of one server, which imports their libraries once for all.

The command itself is never forked: its threads and CUDA would not survive that. Windows cannot
fork, so there each worker starts afresh.
"""

import multiprocessing
import os
import signal
import sys
import threading
from multiprocessing.context import BaseContext


def fork_server(*modules: str) -> BaseContext:
    """A process has one server, so only the first call's `modules` are imported ahead."""
    if sys.platform == "win32":
        return multiprocessing.get_context("spawn")
    from multiprocessing import forkserver

    forkserver.set_forkserver_preload(list(modules))
    # The server and its forks inherit the mask, so Ctrl-C prints no traceback for each of them.
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    try:
        forkserver.ensure_running()
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)
    return multiprocessing.get_context("forkserver")


def end_with_command(*_: object) -> None:
    """Called in a worker, which would otherwise outlive a command that is killed."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # where there is no mask to inherit

    def watch() -> None:
        if command := multiprocessing.parent_process():
            command.join()
            os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
