"""Doing one job: its output appears whole or not at all, and replaces only what it may."""

import errno
import os
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Literal

from secli.atomic import replacing
from secli.audio.recording import NoSoundError, Recording
from secli.enhance.cleaner import Cleaner, OnBlock
from secli.enhance.ledger import Ledger, digest
from secli.enhance.plan import Job
from secli.errors import SecliError, describe

_DISK_FULL = (errno.ENOSPC, errno.EDQUOT)


@dataclass(frozen=True)
class Outcome:
    state: Literal["enhanced", "done before", "passed over", "failed", "disk full"]
    message: str = ""
    seconds: float = 0.0
    clipped: int = 0


@dataclass(frozen=True)
class Outputs:
    """A batch's output folder, and its rules."""

    folder: str
    format: str | None
    among_inputs: bool
    overwrite: bool
    resume: bool

    @cached_property
    def _ledger(self) -> Ledger:
        return Ledger(self.folder)

    def target(self, job: Job) -> str:
        return os.path.join(self.folder, job.name)

    def attempt(self, job: Job, cleaner: Cleaner, on_block: OnBlock, threads: int = 1) -> Outcome:
        try:
            return self._do(job, cleaner, on_block, threads)
        except SecliError as error:
            silent_video = isinstance(error, NoSoundError) and job.found_in_folder
            return Outcome("passed over" if silent_video else "failed", str(error))
        except OSError as error:
            if error.filename and Path(error.filename) == Path(job.source):
                return Outcome("failed", describe(error))
            message = f"{job.source}: cannot write {self.target(job)}: {error.strerror}"
            return Outcome("disk full" if error.errno in _DISK_FULL else "failed", message)

    def _do(self, job: Job, cleaner: Cleaner, on_block: OnBlock, threads: int) -> Outcome:
        target = self.target(job)
        recipe = digest(cleaner.recipe(job), self.format)
        if job.replaces:
            made_by = self._ledger.recipe_of(job.name)
            if self.resume and made_by == recipe:
                return Outcome("done before")
            if made_by is None:
                self._check_may_replace(job, target)
        seconds = 0.0

        def counting(recording: Recording, block_seconds: float) -> None:
            nonlocal seconds
            seconds += block_seconds
            on_block(recording, block_seconds)

        with replacing(Path(target)) as partial:
            clipped = cleaner.clean(job, partial, self.format, counting, threads)
            # On a disk that ignores case, two names can turn out to be one.
            if not job.replaces and os.path.lexists(target) and not self._just_made(job, recipe):
                raise SecliError(f"{job.source}: {target} appeared during the run, and is kept")
            self._ledger.add(job.name, _as_private_as(job.source, partial), recipe)
        return Outcome("enhanced", seconds=seconds, clipped=clipped)

    def _just_made(self, job: Job, recipe: str) -> bool:
        """A cluster does a job again if its worker died, even with the output written."""
        return Ledger(self.folder).recipe_of(job.name) == recipe

    def _check_may_replace(self, job: Job, target: str) -> None:
        foreign = f"{job.source}: {target} was not made by secli, or has changed since"
        if self.among_inputs:
            raise SecliError(f"{foreign}; it lies in an input folder, so it is kept")
        if not self.overwrite:
            raise SecliError(f"{foreign}; add --overwrite to replace it")


def _as_private_as(source: str, output: Path) -> os.stat_result:
    """Let nobody read the output who may not read the input, and return the output's status."""
    status = output.stat()
    mode = status.st_mode & (os.stat(source).st_mode | 0o700)
    if mode != status.st_mode:
        with suppress(OSError):  # some disks have no permissions
            output.chmod(mode)
    return status
