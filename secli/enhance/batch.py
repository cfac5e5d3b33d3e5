"""Running a plan: each output appears whole or not at all, and one failure stops nothing else."""

import errno
import os
from collections.abc import Iterator
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from secli.atomic import clear_leftovers, replacing
from secli.audio.recording import NoSoundError, Recording
from secli.console import say
from secli.enhance.cleaner import Cleaner
from secli.enhance.ledger import Ledger, digest
from secli.enhance.plan import Job, Plan
from secli.enhance.tally import Progress, Tally
from secli.enhance.threads import core_count, map_in_threads
from secli.errors import SecliError, describe
from secli.manifest import Record

_DISK_FULL = (errno.ENOSPC, errno.EDQUOT)


@dataclass(frozen=True)
class Outcome:
    state: Literal["enhanced", "done before", "passed over", "failed", "disk full"]
    message: str = ""
    seconds: float = 0.0
    clipped: int = 0


class _StoppedError(Exception):
    """The run is ending, so a job under way gives up."""


class Batch:
    def __init__(
        self, plan: Plan, overwrite: bool = False, resume: bool = False, jobs: int | None = None
    ) -> None:
        """Raises if outputs exist and neither `overwrite` nor `resume` says what to do."""
        existing = [job for job in plan.jobs if job.replaces]
        if existing and not (overwrite or resume):
            others = f", as do {len(existing) - 1:,} more outputs" if len(existing) > 1 else ""
            choices = "--resume keeps what is done, --overwrite replaces it"
            raise SecliError(f"{plan.target(existing[0])} exists{others}; {choices}")
        self._plan, self._overwrite, self._resume = plan, overwrite, resume
        self._ledger = Ledger(plan.folder)
        cores = jobs or core_count()
        self._at_once = max(1, min(cores, len(plan.jobs)))
        self._threads_per_job = -(-cores // self._at_once)
        self._stopping = False
        self._progress = Progress(plan.jobs)
        self.tally = Tally(passed_over=plan.passed_over, failed=len(plan.faults))

    def run(self, cleaner: Cleaner) -> Iterator[Record]:
        """The records of the recordings that are done, in order. Failures go to stderr."""
        plan = self._plan
        for fault in plan.faults:
            say(fault)
        clear_leftovers(map(plan.target, plan.jobs))
        outcomes = map_in_threads(
            lambda job: self._attempt(job, cleaner), plan.jobs, self._at_once, self._stop
        )
        with closing(self._progress), closing(outcomes):
            for job, outcome in zip(plan.jobs, outcomes):
                if outcome.state == "disk full":
                    raise SecliError(f"{outcome.message}; make room, then add --resume")
                self.tally.count(outcome.state, outcome.seconds, outcome.clipped, job.source)
                if outcome.state == "failed":
                    say(outcome.message)
                elif outcome.state != "passed over":
                    yield from plan.records(job)

    def _stop(self) -> None:
        self._stopping = True

    def _attempt(self, job: Job, cleaner: Cleaner) -> Outcome:
        try:
            return self._do(job, cleaner)
        except SecliError as error:
            silent_video = isinstance(error, NoSoundError) and job.found_in_folder
            return Outcome("passed over" if silent_video else "failed", str(error))
        except OSError as error:
            if error.filename and Path(error.filename) == Path(job.source):
                return Outcome("failed", describe(error))
            message = f"{job.source}: cannot write {self._plan.target(job)}: {error.strerror}"
            return Outcome("disk full" if error.errno in _DISK_FULL else "failed", message)
        except Exception as error:  # one file that upsets a decoder must not end an archive's run
            return Outcome("failed", f"{job.source}: cannot be processed ({error!r})")
        finally:
            self._progress.finish(job)

    def _do(self, job: Job, cleaner: Cleaner) -> Outcome:
        target = self._plan.target(job)
        recipe = digest(cleaner.recipe(job), self._plan.format)
        if job.replaces:
            made_by = self._ledger.recipe_of(job.name)
            if self._resume and made_by == recipe:
                return Outcome("done before")
            if made_by is None:
                self._check_may_replace(job, target)
        seconds = 0.0

        def on_block(recording: Recording, block_seconds: float) -> None:
            nonlocal seconds
            if self._stopping:
                raise _StoppedError
            seconds += block_seconds
            self._progress.advance(job, recording.seconds, block_seconds)

        with replacing(Path(target)) as partial:
            clipped = cleaner.clean(
                job, partial, self._plan.format, on_block, self._threads_per_job
            )
            # On a disk that ignores case, two names can turn out to be one.
            if not job.replaces and os.path.lexists(target):
                raise SecliError(f"{job.source}: {target} appeared during the run, and is kept")
            self._ledger.add(job.name, _as_private_as(job.source, partial), recipe)
        return Outcome("enhanced", seconds=seconds, clipped=clipped)

    def _check_may_replace(self, job: Job, target: str) -> None:
        foreign = f"{job.source}: {target} was not made by secli, or has changed since"
        if self._plan.among_inputs:
            raise SecliError(f"{foreign}; it lies in an input folder, so it is kept")
        if not self._overwrite:
            raise SecliError(f"{foreign}; add --overwrite to replace it")


def _as_private_as(source: str, output: Path) -> os.stat_result:
    """Let nobody read the output who may not read the input, and return the output's status."""
    status = output.stat()
    mode = status.st_mode & (os.stat(source).st_mode | 0o700)
    if mode != status.st_mode:
        with suppress(OSError):  # some disks have no permissions
            output.chmod(mode)
    return status
