"""Doing one job: its output appears whole or not at all, and replaces only what it may."""

import errno
import os
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Literal, NamedTuple

from secli.atomic import replacing
from secli.audio.recording import Damage, NoSoundError
from secli.backends.network import Network
from secli.batch.ledger import Entry, Ledger
from secli.batch.plan import Job, Place
from secli.enhance.files import FileCleaning, OnBlock, needs_pictures
from secli.enhance.options import Options, parse_ranges
from secli.errors import SecliError, describe
from secli.identity import digest, file_stamp
from secli.manifest import Record
from secli.privacy import Access

_DISK_FULL = (errno.ENOSPC, errno.EDQUOT)


@dataclass(frozen=True)
class Outcome:
    state: Literal["enhanced", "done before", "passed over", "failed", "disk full"]
    message: str = ""
    findings: Record = field(default_factory=dict)
    clipped: int = 0
    damage: tuple[Damage, ...] = ()
    left_out: tuple[str, ...] = ()

    @property
    def seconds(self) -> float:
        """Of the audio that was cleaned in this run."""
        return float(self.findings["seconds"]) if self.state == "enhanced" else 0.0


class _File(NamedTuple):
    place: Place
    name: str
    recipe: str
    """Differs whenever the file could."""
    replaces: bool

    @property
    def path(self) -> str:
        return os.path.join(self.place.folder, self.name)

    def is_made_by(self, entry: Entry | None) -> bool:
        return entry is not None and entry.made_from == self.recipe

    def was_just_made(self) -> bool:
        """By another run, or by a cluster's worker that died with the file written."""
        return self.is_made_by(Ledger(self.place.folder).entry_of(self.name))


@dataclass(frozen=True)
class Outputs:
    """A batch's output folders, and their rules."""

    places: tuple[Place, ...]
    """Of the cleaned files, and then of what was removed, if that is asked for."""
    format: str | None
    among_inputs: bool
    overwrite: bool
    resume: bool
    options: Options

    @cached_property
    def _ledgers(self) -> dict[Place, Ledger]:
        return {place: Ledger(place.folder) for place in self.places}

    def attempt(self, job: Job, network: Network, on_block: OnBlock, threads: int = 1) -> Outcome:
        try:
            return self._do(job, network, on_block, threads)
        except SecliError as error:
            silent_video = isinstance(error, NoSoundError) and job.found_in_folder
            return Outcome("passed over" if silent_video else "failed", str(error))
        except OSError as error:
            if error.filename and Path(error.filename) == Path(job.source):
                return Outcome("failed", describe(error))
            message = f"{job.source}: cannot write {self.places[0].path(job)}: {error.strerror}"
            return Outcome("disk full" if error.errno in _DISK_FULL else "failed", message)
        except ModuleNotFoundError:  # every other file would lack it too
            raise
        except Exception as error:
            return Outcome("failed", f"{job.source}: {describe(error)}")

    def _do(self, job: Job, network: Network, on_block: OnBlock, threads: int) -> Outcome:
        options = self.options
        if own := job.spare():
            options = replace(options, spare=parse_ranges(options.spare + own))
        video = job.video() if needs_pictures(network) else None
        recipe = self._recipe(job, network, options, video)
        files = [
            _File(place, place.name(job), recipe + kind, replaces)
            for place, kind, replaces in zip(
                self.places, ("", " removed"), (job.replaces, job.replaces_removed)
            )
        ]
        entries = [self._ledgers[x.place].entry_of(x.name) if x.replaces else None for x in files]
        if self.resume and entries[0] and all(map(_File.is_made_by, files, entries)):
            return Outcome("done before", "", entries[0].findings, damage=entries[0].damage)
        for file, entry in zip(files, entries):
            if file.replaces and entry is None:
                self._check_may_replace(job, file.path)
        access = Access.of([job.source])
        for file in files if job.found_in_folder else ():
            own_folder, folder = os.path.dirname(job.source), os.path.dirname(file.path)
            _mirror_folder(own_folder, folder, job.name.count(os.sep))
        format = job.name.rpartition(".")[2] if job.segment else self.format
        cleaning = FileCleaning(
            Path(job.source), network, options, format, video, threads, on_block, job.segment
        )
        with ExitStack() as stack:
            partials = [stack.enter_context(replacing(Path(x.path), access)) for x in files]
            written, findings = cleaning.write(*partials)
            damage = tuple(written.damage)
            for file, partial in zip(files, partials):
                # On a disk that ignores case, two names can turn out to be one.
                if not file.replaces and os.path.lexists(file.path) and not file.was_just_made():
                    raise SecliError(
                        f"{job.source}: {file.path} appeared during the run, and is kept"
                    )
                entry = Entry(file.recipe, damage, findings)
                self._ledgers[file.place].add(file.name, partial.stat(), entry, access)
        return Outcome("enhanced", "", findings, written.clipped, damage, tuple(written.left_out))

    def _recipe(self, job: Job, network: Network, options: Options, video: Path | None) -> str:
        recipe = digest(file_stamp(job.source), network.fingerprint, options.limit_db)
        if video:
            recipe = digest(recipe, file_stamp(video))
        if job.segment:
            recipe = digest(recipe, job.segment)
        return digest(recipe, self.format, *options.beyond_the_limit())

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
