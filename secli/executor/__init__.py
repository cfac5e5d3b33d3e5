"""Where jobs run: in threads, in processes or on a cluster. `Executor.map` serves all three."""

import os
from collections import deque
from collections.abc import Callable, Generator, Iterable
from functools import partial
from itertools import islice
from typing import NamedTuple, NoReturn, Self

from secli.errors import SecliError


def core_count() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class FatalJobError(Exception):
    """A job took down every worker that tried it."""


class Pending[Result](NamedTuple):
    done: Callable[[], bool]
    result: Callable[[], Result]


def _give_up(_: object) -> NoReturn:
    raise SecliError("a worker died, perhaps out of memory; try again with fewer") from None


class Executor:
    """Runs each job in the caller's thread. Subclasses run them elsewhere, within a `with`."""

    most_waiting = 1

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        """Drops the jobs that have not begun."""

    def submit[Result](self, job: Callable[[], Result]) -> Pending[Result]:
        return Pending(lambda: True, job)

    def map[Item, Result](
        self,
        work: Callable[[Item], Result],
        items: Iterable[Item],
        crashed: Callable[[Item], Result] = _give_up,
    ) -> Generator[Result]:
        """Results in order. If a worker dies its jobs run again, so they must bear that.

        `crashed` answers for an item that took down every worker that tried it.
        """
        remaining, waiting = iter(items), deque[tuple[Item, Pending[Result]]]()
        while True:
            for item in islice(remaining, self.most_waiting - len(waiting)):
                waiting.append((item, self.submit(partial(work, item))))
                if waiting[0][1].done():
                    break
            if not waiting:
                return
            item, pending = waiting.popleft()
            try:
                result = pending.result()
            except FatalJobError:
                result = crashed(item)
            yield result


def choose_executor(cluster: str | None, local: Callable[[], Executor]) -> Executor:
    if not cluster:
        return local()
    from secli.executor.cluster import Cluster

    return Cluster(cluster)
