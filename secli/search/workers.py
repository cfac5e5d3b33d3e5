"""Processes that train candidates side by side."""

import multiprocessing
import os
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import contextmanager
from functools import partial
from typing import Any, NoReturn

import torch

from secli.enhance.threads import core_count
from secli.errors import SecliError
from secli.metrics.workers import begin_worker

Map = Callable[[Callable[[Any], Any], Iterable[Any]], Iterator[Any]]

# A Dask worker's threads would share PyTorch's random state.
_ONE_TRAINING = threading.Lock()


def _begin(threads: int) -> None:
    begin_worker()
    torch.set_num_threads(threads)
    # Progress bars from several processes would overwrite one another. Errors come back as values.
    os.dup2(os.open(os.devnull, os.O_WRONLY), 2)


def _alone(work: Callable[[Any], Any], task: Any) -> Any:
    with _ONE_TRAINING:
        return work(task)


def _died(*_: object) -> NoReturn:
    raise SecliError("a worker died, perhaps out of memory; try --resume with fewer") from None


@contextmanager
def mapping_in(workers: int, cluster: str | None = None) -> Iterator[Map]:
    if cluster:
        from secli.cluster import map_on_cluster

        yield lambda work, tasks: map_on_cluster(cluster, partial(_alone, work), tasks, _died)
        return
    if workers == 1:
        yield map
        return
    threads = max(min(core_count() // workers, torch.get_num_threads()), 1)
    others = set(multiprocessing.active_children())
    # PyTorch's thread pools and CUDA do not survive a fork.
    pool = ProcessPoolExecutor(workers, multiprocessing.get_context("spawn"), _begin, (threads,))
    try:
        yield pool.map
    except BrokenProcessPool:
        _died()
    finally:
        # After an error or Ctrl-C, the trainings under way have their checkpoints to go on from.
        for worker in set(multiprocessing.active_children()) - others:
            worker.kill()
        pool.shutdown(cancel_futures=True)
