"""Running a plan, here or on a cluster. One failure stops nothing else."""

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass, field, replace
from functools import lru_cache, partial
from pathlib import Path

from secli.atomic import clear_leftovers
from secli.audio.recording import Recording, damage_record
from secli.backends.network import Network
from secli.batch.outputs import Outcome, Outputs
from secli.batch.plan import Job, Place, Plan
from secli.batch.tally import BatchBar, Tally
from secli.console import say
from secli.enhance.options import Options
from secli.errors import SecliError
from secli.executor import Executor, choose_executor, core_count
from secli.manifest import Record

_MOST_PLACES_SHOWN = 3


class _Stopped(BaseException):
    """The run is ending, so a job under way gives up."""


class Batch:
    def __init__(
        self,
        plan: Plan,
        options: Options,
        overwrite: bool = False,
        resume: bool = False,
        jobs: int | None = None,
    ) -> None:
        """Raises if outputs exist and neither `overwrite` nor `resume` says what to do."""
        existing = [
            path
            for job in plan.jobs
            for path, exists in zip(plan.targets(job), (job.replaces, job.replaces_removed))
            if exists
        ]
        if existing and not (overwrite or resume):
            others = f", as do {len(existing) - 1:,} more outputs" if len(existing) > 1 else ""
            choices = "--resume keeps what is done, --overwrite replaces it"
            raise SecliError(f"{existing[0]} exists{others}; {choices}")
        self._plan = plan
        places = (Place(plan.folder), *([plan.removed] if plan.removed else []))
        self._outputs = Outputs(places, plan.format, plan.among_inputs, overwrite, resume, options)
        cores = jobs or core_count()
        self._at_once = max(1, min(cores, len(plan.jobs)))
        self._threads_per_job = -(-cores // self._at_once)
        self._stopping = False
        self._progress = BatchBar(plan.jobs)
        self.tally = Tally(passed_over=plan.passed_over.copy(), failed=len(plan.faults))

    def run(
        self, network: Network, reopen: Callable[[], Network], cluster: str | None = None
    ) -> Iterator[Record]:
        """The records of the recordings that are done, in order. Failures go to stderr.

        Native code cannot be sent, so each worker of a cluster calls `reopen` for itself.
        """
        jobs: Iterable[Job] = self._plan.jobs
        attempt = partial(self._attempt, network)
        if cluster:
            jobs = (replace(job, source=str(Path(job.source).absolute())) for job in jobs)
            attempt = partial(_attempt_on_worker, _Order(self._outputs, reopen))
        with choose_executor(cluster, self._local_executor) as executor:
            try:
                yield from self._collect(executor.map(attempt, jobs, _crashed), bool(cluster))
            finally:
                self._stopping = True
        if cluster:
            self._clear_leftovers()

    def _clear_leftovers(self) -> None:
        clear_leftovers(path for job in self._plan.jobs for path in self._plan.targets(job))

    def _local_executor(self) -> Executor:
        if self._at_once == 1:
            return Executor()
        from secli.executor.threads import Threads

        return Threads(self._at_once)

    def _collect(self, outcomes: Iterable[Outcome], late_progress: bool) -> Iterator[Record]:
        plan = self._plan
        for fault in plan.faults:
            say(fault)
        self._clear_leftovers()
        with closing(self._progress):
            for job, outcome in zip(plan.jobs, outcomes):
                if outcome.state == "disk full":
                    raise SecliError(f"{outcome.message}; make room, then add --resume")
                if late_progress:
                    self._progress.advance(job, outcome.seconds, outcome.seconds)
                self.tally.count(outcome, job.source)
                for remark in _remarks(job, outcome):
                    say(remark)
                if outcome.state in ("enhanced", "done before"):
                    yield from plan.records(job, outcome.findings | damage_record(outcome.damage))

    def _attempt(self, network: Network, job: Job) -> Outcome:
        def on_block(recording: Recording, seconds: float) -> None:
            if self._stopping:
                raise _Stopped
            self._progress.advance(job, recording.seconds, seconds)

        try:
            return self._outputs.attempt(job, network, on_block, self._threads_per_job)
        finally:
            self._progress.finish(job)


def _remarks(job: Job, outcome: Outcome) -> Iterator[str]:
    if outcome.state == "failed":
        yield outcome.message
    if outcome.damage:
        places = ", ".join(map(str, outcome.damage[:_MOST_PLACES_SHOWN]))
        more = len(outcome.damage) - _MOST_PLACES_SHOWN
        others = f" and at {more:,} more places" if more > 0 else ""
        yield f"{job.source}: damaged {places}{others}; the rest is cleaned"
    if outcome.left_out:
        yield f"{job.source}: left out {', '.join(outcome.left_out)}, which the output cannot hold"


def _crashed(job: Job) -> Outcome:
    return Outcome("failed", f"{job.source}: every worker that tried it died")


@dataclass(frozen=True)
class _Order:
    """What every job of one run needs. Copies are equal, so a worker opens it only once."""

    outputs: Outputs
    reopen: Callable[[], Network] = field(compare=False)
    run: bytes = field(default_factory=lambda: os.urandom(16))


@lru_cache(maxsize=4)
def _opened(order: _Order) -> tuple[Outputs, Network]:
    return order.outputs, order.reopen()


def _attempt_on_worker(order: _Order, job: Job) -> Outcome:
    outputs, network = _opened(order)
    return outputs.attempt(job, network, lambda *_: None)
