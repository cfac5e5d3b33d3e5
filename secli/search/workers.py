"""What trains candidates side by side."""

import os
import threading
from collections.abc import Callable
from functools import partial

import torch

from secli.executor import Executor, core_count
from secli.executor.processes import Processes

# A Dask worker's threads would share PyTorch's random state.
_ONE_TRAINING = threading.Lock()


def one_at_a_time[Item, Result](work: Callable[[Item], Result], task: Item) -> Result:
    with _ONE_TRAINING:
        return work(task)


def local_trainers(count: int) -> Executor:
    if count == 1:
        return Executor()
    threads = max(min(core_count() // count, torch.get_num_threads()), 1)
    return Processes(count, "secli.search.proxy", prepare=partial(_begin, threads))


def _begin(threads: int) -> None:
    torch.set_num_threads(threads)
    # Progress bars from several processes would overwrite one another. Errors come back as values.
    os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
