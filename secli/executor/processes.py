"""Processes, for work that holds the GIL or can take a process down, as PESQ's C code can."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from functools import partial

from threadpoolctl import threadpool_limits

from secli.executor import Executor, FatalJobError, Pending

_WAITING_PER_PROCESS = 8


class Processes(Executor):
    """Each process calls `prepare` first. `start_method` is multiprocessing's."""

    def __init__(
        self, count: int, prepare: Callable[[], None] | None = None, start_method: str | None = None
    ) -> None:
        self._count, self.most_waiting = count, count * _WAITING_PER_PROCESS
        self._start = partial(
            ProcessPoolExecutor,
            mp_context=multiprocessing.get_context(start_method),
            initializer=partial(_begin, prepare),
        )
        self._pool = self._start(count)

    def __exit__(self, *_: object) -> None:
        _end(self._pool)

    def submit[Result](self, job: Callable[[], Result]) -> Pending[Result]:
        try:
            future = self._pool.submit(job)
        except BrokenProcessPool:
            _end(self._pool)
            self._pool = self._start(self._count)
            future = self._pool.submit(job)

        def result() -> Result:
            try:
                return future.result()
            except BrokenProcessPool:  # any job under way may be the cause
                return self._alone(job)

        return Pending(future.done, result)

    def _alone[Result](self, job: Callable[[], Result]) -> Result:
        pool = self._start(1)
        try:
            return pool.submit(job).result()
        except BrokenProcessPool:
            raise FatalJobError from None
        finally:
            _end(pool)


def _end(pool: ProcessPoolExecutor) -> None:
    """At once, so that an error or Ctrl-C does not wait for a long job."""
    for worker in list((pool._processes or {}).values()):  # `kill_workers` from Python 3.14
        worker.kill()
    pool.shutdown(cancel_futures=True)


def _begin(prepare: Callable[[], None] | None) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threadpool_limits(1)
    threading.Thread(target=_end_with_parent, daemon=True).start()
    if prepare:
        prepare()


def _end_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
