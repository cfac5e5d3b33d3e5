"""Doing one job: its output appears whole or not at all, and replaces only what it may."""

import errno
import os
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Literal

from secli.atomic import replacing
from secli.audio.recording import Damage, NoSoundError
from secli.backends.network import Network
from secli.batch.ledger import Entry, Ledger
from secli.batch.plan import Job
from secli.enhance.files import OnBlock, clean_file, needs_pictures
from secli.errors import SecliError, describe
from secli.identity import digest, file_stamp
from secli.privacy import Access

_DISK_FULL = (errno.ENOSPC, errno.EDQUOT)


@dataclass(frozen=True)
class Outcome:
    state: Literal["enhanced", "done before", "passed over", "failed", "disk full"]
    message: str = ""
    seconds: float = 0.0
    clipped: int = 0
    damage: tuple[Damage, ...] = ()
    left_out: tuple[str, ...] = ()


@dataclass(frozen=True)
class Outputs:
    """A batch's output folder, and its rules."""

    folder: str
    format: str | None
    among_inputs: bool
    overwrite: bool
    resume: bool
    limit_db: float | None

    @cached_property
    def _ledger(self) -> Ledger:
        return Ledger(self.folder)

    def target(self, job: Job) -> str:
        return os.path.join(self.folder, job.name)

    def attempt(self, job: Job, network: Network, on_block: OnBlock, threads: int = 1) -> Outcome:
        try:
            return self._do(job, network, on_block, threads)
        except SecliError as error:
            silent_video = isinstance(error, NoSoundError) and job.found_in_folder
            return Outcome("passed over" if silent_video else "failed", str(error))
        except OSError as error:
            if error.filename and Path(error.filename) == Path(job.source):
                return Outcome("failed", describe(error))
            message = f"{job.source}: cannot write {self.target(job)}: {error.strerror}"
            return Outcome("disk full" if error.errno in _DISK_FULL else "failed", message)
        except ModuleNotFoundError:  # every other file would lack it too
            raise
        except Exception as error:
            return Outcome("failed", f"{job.source}: {describe(error)}")

    def _do(self, job: Job, network: Network, on_block: OnBlock, threads: int) -> Outcome:
        target = self.target(job)
        made_from, video = digest(file_stamp(job.source), network.fingerprint, self.limit_db), None
        if needs_pictures(network):
            made_from = digest(made_from, file_stamp(video := job.video()))
        made_from = digest(made_from, self.format)
        if job.replaces:
            entry = self._ledger.entry_of(job.name)
            if self.resume and entry and entry.made_from == made_from:
                return Outcome("done before", damage=entry.damage)
            if entry is None:
                self._check_may_replace(job, target)
        access = Access.of([job.source])
        if job.found_in_folder:
            _mirror_folder(
                os.path.dirname(job.source), os.path.dirname(target), job.name.count(os.sep)
            )
        with replacing(Path(target), made_from=access) as partial:
            result = clean_file(
                Path(job.source),
                partial,
                network,
                self.limit_db,
                self.format,
                video,
                threads,
                on_block,
            )
            # On a disk that ignores case, two names can turn out to be one.
            if not job.replaces and os.path.lexists(target) and not self._just_made(job, made_from):
                raise SecliError(f"{job.source}: {target} appeared during the run, and is kept")
            entry = Entry(made_from, tuple(result.damage))
            self._ledger.add(job.name, partial.stat(), entry, access)
        return Outcome(
            "enhanced", "", result.seconds, result.clipped, entry.damage, tuple(result.left_out)
        )

    def _just_made(self, job: Job, made_from: str) -> bool:
        """By another run, or by a cluster's worker that died with the output written."""
        entry = Ledger(self.folder).entry_of(job.name)
        return entry is not None and entry.made_from == made_from

    def _check_may_replace(self, job: Job, target: str) -> None:
        foreign = f"{job.source}: {target} was not made by secli, or has changed since"
        if self.among_inputs:
            raise SecliError(f"{foreign}; it lies in an input folder, so it is kept")
        if not self.overwrite:
            raise SecliError(f"{foreign}; add --overwrite to replace it")


def _mirror_folder(source: str, folder: str, depth: int) -> None:
    """Make `folder`, and `depth` of those above it, no more open than their inputs' folders."""
    if os.path.isdir(folder):
        return
    if depth:
        _mirror_folder(os.path.dirname(source), os.path.dirname(folder), depth - 1)
    else:
        os.makedirs(os.path.dirname(folder), exist_ok=True)
    with suppress(FileExistsError):
        Access.of([source]).create_folder(Path(folder))
