"""Threads, for work that releases the GIL, as the engine, NumPy and the codecs do."""

from collections.abc import Callable, Generator, Iterable
from concurrent.futures import ThreadPoolExecutor

from secli.executor import Executor, Pending

# Enough that one long recording at the head of the line does not leave the other cores idle.
_MOST_WAITING = 2_048
_MOST_BEHIND = 4


class Threads(Executor):
    def __init__(self, count: int, most_waiting: int = _MOST_WAITING) -> None:
        self.most_waiting, self._pool = most_waiting, ThreadPoolExecutor(count)

    def __exit__(self, *_: object) -> None:
        self._pool.shutdown(cancel_futures=True)

    def submit[Result](self, job: Callable[[], Result]) -> Pending[Result]:
        future = self._pool.submit(job)
        return Pending(future.done, future.result)


def in_background[Item, Result](
    step: Callable[[Item], Result], items: Iterable[Item]
) -> Generator[Result]:
    """The step takes every item in turn, in a thread of its own, and may lag a few behind."""
    with Threads(1, _MOST_BEHIND) as thread:
        yield from thread.map(step, items)
