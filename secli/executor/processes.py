"""Processes, for work that holds the GIL or can take a process down, as PESQ's C code can."""

import sys
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from functools import partial

from threadpoolctl import threadpool_limits

from secli.executor import Executor, FatalJobError, Pending
from secli.executor.forks import end_with_command, fork_server

_WAITING_PER_PROCESS = 8
_MOST_ON_WINDOWS = 61


class Processes(Executor):
    """Each process starts with `modules` imported, and calls `prepare` first."""

    def __init__(
        self, count: int, *modules: str, prepare: Callable[[], None] | None = None
    ) -> None:
        count = min(count, _MOST_ON_WINDOWS) if sys.platform == "win32" else count
        self._count, self.most_waiting = count, count * _WAITING_PER_PROCESS
        self._start = partial(
            ProcessPoolExecutor,
            mp_context=fork_server(__name__, *modules),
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
    # `kill_workers` would not wait for them to end.
    for worker in list((pool._processes or {}).values()):
        worker.kill()
    pool.shutdown(cancel_futures=True)


def _begin(prepare: Callable[[], None] | None) -> None:
    threadpool_limits(1)
    end_with_command()
    if prepare:
        prepare()
