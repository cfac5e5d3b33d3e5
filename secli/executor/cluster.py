"""A Dask cluster whose workers see the same files under the same paths."""

import logging
from collections.abc import Callable
from typing import Any

from distributed import Client, KilledWorker
from distributed.client import FutureCancelledError

from secli.errors import SecliError
from secli.executor import Executor, FatalJobError, Pending

_CONNECT_SECONDS = 10


class Cluster(Executor):
    most_waiting = 4_096

    def __init__(self, address: str) -> None:
        self._address = address
        logging.getLogger("distributed").setLevel(logging.CRITICAL)
        try:
            self._client: Any = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError) as error:
            raise SecliError(f"{address}: no Dask scheduler answers there ({error})") from None

    def __exit__(self, *_: object) -> None:
        self._client.close()

    def submit[Result](self, job: Callable[[], Result]) -> Pending[Result]:
        # In a closure, so that Dask does not search a record's strings for its own keys.
        def secli_job() -> Result:
            return job()

        future = self._client.submit(secli_job, pure=False)

        def result() -> Result:
            try:
                outcome: Result = future.result()
            except KilledWorker:
                raise FatalJobError from None
            except FutureCancelledError:
                raise SecliError(f"{self._address}: the scheduler went away") from None
            return outcome

        return Pending(future.done, result)
