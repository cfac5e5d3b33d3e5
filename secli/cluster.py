"""Hands jobs to a Dask cluster whose workers see the same files under the same paths."""

import logging
from collections import deque
from collections.abc import Callable, Generator, Iterable
from itertools import islice
from typing import Any, TypeVar

from distributed import Client, KilledWorker
from distributed.client import FutureCancelledError

from secli.errors import SecliError

Item = TypeVar("Item")
Result = TypeVar("Result")

_CONNECT_SECONDS = 10
_MOST_WAITING = 4_096


def map_on_cluster(
    address: str,
    work: Callable[[Item], Result],
    items: Iterable[Item],
    crashed: Callable[[Item], Result],
) -> Generator[Result, None, None]:
    """Results in order. If a worker dies its jobs run again elsewhere, so they must bear that.

    `crashed` answers for an item that took down one worker after another.
    """
    logging.getLogger("distributed").setLevel(logging.CRITICAL)
    try:
        client: Any = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise SecliError(f"{address}: no Dask scheduler answers there ({error})") from None
    with client:
        remaining, waiting = iter(items), deque[tuple[Item, Any]]()
        while True:
            for item in islice(remaining, _MOST_WAITING - len(waiting)):
                # In a closure, so that Dask does not search a record's strings for its own keys.
                waiting.append((item, client.submit(_bound(work, item), pure=False)))
            if not waiting:
                return
            item, future = waiting.popleft()
            try:
                result = future.result()
            except KilledWorker:
                result = crashed(item)
            except FutureCancelledError:
                raise SecliError(f"{address}: the scheduler went away") from None
            yield result


def _bound(work: Callable[[Item], Result], item: Item) -> Callable[[], Result]:
    def secli_job() -> Result:
        return work(item)

    return secli_job
