"""Threads, for work that releases the GIL, as the engine, NumPy and the codecs do."""

from collections.abc import Callable, Generator, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import cycle
from operator import call

from secli.executor import Executor, Pending

# Enough that one long recording at the head of the line does not leave the other cores idle.
_MOST_WAITING = 2_048
_MOST_BEHIND = 4


class Threads(Executor):
    def __init__(self, count: int, lanes: int = 1, most_waiting: int = _MOST_WAITING) -> None:
        """Jobs are dealt in turn to the `lanes`, each of which has `count` threads."""
        self.most_waiting = most_waiting
        self._pools = [ThreadPoolExecutor(count) for _ in range(lanes)]
        self._turns = cycle(self._pools)

    def __exit__(self, *_: object) -> None:
        for pool in self._pools:
            pool.shutdown(cancel_futures=True)

    def submit[Result](self, job: Callable[[], Result]) -> Pending[Result]:
        future = next(self._turns).submit(job)
        return Pending(future.done, future.result)


def side_by_side[Item, Result](
    steps: Sequence[Callable[[Item], Result]], items: Iterable[Item]
) -> Generator[tuple[Result, ...]]:
    """Each step takes every item in turn, in a thread of its own, and may lag a few behind."""
    with Threads(1, lanes=len(steps), most_waiting=_MOST_BEHIND * len(steps)) as threads:
        results = threads.map(call, (partial(step, item) for item in items for step in steps))
        yield from zip(*[results] * len(steps))
