"""Work in other processes. PESQ holds the GIL, and its C code can take a process down."""

import os
import signal
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from itertools import chain, islice
from multiprocessing import parent_process
from typing import TypeVar

from threadpoolctl import threadpool_limits

from secli.enhance.threads import core_count

Item = TypeVar("Item")
Result = TypeVar("Result")

_WAITING_PER_JOB = 8


def start_pool(jobs: int) -> ProcessPoolExecutor:
    return ProcessPoolExecutor(jobs, initializer=begin_worker)


def begin_worker() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threadpool_limits(1)
    threading.Thread(target=_end_with_parent, daemon=True).start()


def _end_with_parent() -> None:
    if parent := parent_process():
        parent.join()
        os._exit(1)


def map_in_processes(
    work: Callable[[Item], Result],
    items: Iterable[Item],
    jobs: int | None,
    crashed: Callable[[Item], Result],
) -> Iterator[Result]:
    """Results in order, reading only a little ahead. `crashed` answers for a process that died."""
    jobs, remaining = jobs or core_count(), iter(items)
    while True:
        unanswered: deque[Item] = deque()
        try:
            yield from _map_in_one_pool(work, remaining, jobs, unanswered)
            return
        except BrokenProcessPool:
            # Any of them may be the cause, so the first is tried alone.
            suspect = unanswered.popleft()
            remaining = chain(unanswered, remaining)
        try:
            yield from _map_in_one_pool(work, iter([suspect]), 1, deque())
        except BrokenProcessPool:
            yield crashed(suspect)


def _map_in_one_pool(
    work: Callable[[Item], Result], items: Iterator[Item], jobs: int, unanswered: deque[Item]
) -> Iterator[Result]:
    futures: deque[Future[Result]] = deque()
    pool = start_pool(jobs)
    try:
        while True:
            for item in islice(items, jobs * _WAITING_PER_JOB - len(futures)):
                unanswered.append(item)
                futures.append(pool.submit(work, item))
                if futures[0].done():
                    break
            if not futures:
                return
            result = futures.popleft().result()
            unanswered.popleft()
            yield result
    finally:
        pool.shutdown(wait=not futures, cancel_futures=True)
