"""From a command's inputs to its jobs. What could lose data is refused here, before any work."""

import errno
import os
import re
import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from secli.audio.find import has_audio_suffix, walk
from secli.audio.formats import FORMATS, format_for_output
from secli.audio.segments import Segment, real_segment
from secli.enhance.options import Ranges, parse_ranges
from secli.errors import SecliError, describe
from secli.manifest import NOISY_FIELDS, Record, is_stored, read_records, recording_in, source_name
from secli.paths import below_common_folder

HIDDEN = "hidden"
_MANIFEST_SUFFIXES = (".jsonl", ".ndjson", ".json")


@dataclass(slots=True)
class Job:
    """Paths are strings, which take a fifth of the memory in a large batch."""

    source: str
    name: str
    """The output's path below the output folder."""
    records: tuple[Record, ...] = ()
    """The records that asked for it, if it came from a manifest."""
    id: str = ""
    found_in_folder: bool = False
    replaces: bool = False
    """Whether the output existed when the run began."""
    replaces_removed: bool = False
    segment: Segment | None = None

    def spare(self) -> Ranges:
        """Its records' ranges."""
        try:
            return tuple(x for record in self.records for x in parse_ranges(record.get("spare")))
        except SecliError as error:
            raise SecliError(f"{self.source}: its 'spare': {error}") from None

    def video(self) -> Path:
        """Its records' `video`, or else the recording itself."""
        videos = {record.get("video") or self.source for record in self.records} or {self.source}
        if len(videos) > 1:
            raise SecliError(
                f"{self.source}: has one output, but its records name different videos"
            )
        if (video := videos.pop()) != self.source and not os.path.isfile(video):
            raise SecliError(f"{self.source}: its video {video} is not a file")
        return Path(video)


class Place(NamedTuple):
    """Where a batch's files of one kind go."""

    folder: str
    only_name: str | None = None
    """If the user named the one file."""

    def name(self, job: Job) -> str:
        return self.only_name or job.name

    def path(self, job: Job) -> str:
        return os.path.join(self.folder, self.name(job))


@dataclass
class Plan:
    folder: str
    format: str | None
    jobs: list[Job] = field(default_factory=list)
    faults: list[str] = field(default_factory=list)
    passed_over: Counter[str] = field(default_factory=Counter)
    """The files in folders that are not taken, by suffix or as `HIDDEN`."""
    among_inputs: bool = False
    """Whether an output folder is inside an input folder."""
    removed: Place | None = None

    def target(self, job: Job) -> str:
        return os.path.join(self.folder, job.name)

    def targets(self, job: Job) -> list[str]:
        return [self.target(job), *([self.removed.path(job)] if self.removed else [])]

    def records(self, job: Job, findings: Record) -> list[Record]:
        given = job.records or ({"noisy": _absolute(job.source)},)
        made = dict(zip(("enhanced", "removed"), self.targets(job))) | findings
        return [{"id": job.id or job.name, **record, **made} for record in given]


def make_plan(
    inputs: Sequence[str],
    output: str,
    format: str | None = None,
    shard: tuple[int, int] = (1, 1),
    video: str | None = None,
    removed: str | None = None,
) -> Plan:
    """`inputs` are recordings, folders and manifests. `shard` is (I, N), counted from 1."""
    folder, name = _place(inputs, output)
    plan = Plan(folder, format, removed=_place(inputs, removed) if removed else None)
    if name:
        plan.format = format_for_output(inputs[0], output, format)
        plan.jobs.append(Job(inputs[0], name, id=Path(inputs[0]).stem))
    else:
        _name_outputs(plan, [job for source in inputs for job in _jobs_of(source, plan)])
    if video is not None:
        _give_video(plan, video)
    if removed:
        _check_removed(plan, removed)
    _protect_inputs(plan)
    for job in plan.jobs:
        job.spare()
    if not (plan.jobs or plan.faults):
        raise SecliError(f"no recordings in {', '.join(map(source_name, inputs))}")
    plan.jobs = plan.jobs[shard[0] - 1 :: shard[1]]
    return plan


def _absolute(path: str) -> str:
    # Not `abspath`: taking out '..' changes where a path through a link leads.
    return str(Path(path).absolute())


def _place(inputs: Sequence[str], output: str) -> Place:
    if _names_one_file(inputs, output):
        return Place(*os.path.split(_absolute(output)))
    if os.path.exists(output) and not os.path.isdir(output):
        raise SecliError(f"{output}: not a folder")
    return Place(_absolute(output))


def _check_removed(plan: Plan, removed: str) -> None:
    paths = [os.path.realpath(path) for job in plan.jobs for path in plan.targets(job)]
    for path, count in Counter(paths).most_common(1):
        if count > 1:
            raise SecliError(f"{path} would be both an output and what was removed from one")
    if plan.removed and plan.removed.only_name:
        source, output = plan.jobs[0].source, plan.target(plan.jobs[0])
        if format_for_output(source, removed, None) != format_for_output(source, output, None):
            raise SecliError(f"{removed}: its suffix must be that of the output, {output}")


def _is_manifest(source: str) -> bool:
    piped = not is_stored(source) and not has_audio_suffix(source)
    return piped or source.lower().endswith(_MANIFEST_SUFFIXES)


def _names_one_file(inputs: Sequence[str], output: str) -> bool:
    if output.endswith(("/", os.sep)) or os.path.isdir(output):
        return False
    if len(inputs) == 1 and not (os.path.isdir(inputs[0]) or _is_manifest(inputs[0])):
        return bool(Path(output).suffix)
    if has_audio_suffix(output):
        raise SecliError(f"{output}: these inputs need a folder; end its name with / if it is one")
    return False


def _jobs_of(source: str, plan: Plan) -> Iterator[Job]:
    if os.path.isdir(source):
        yield from _jobs_in_folder(source, plan)
    elif source != "-" and not os.path.lexists(source):
        plan.faults.append(f"{source}: {os.strerror(errno.ENOENT)}")
    elif _is_manifest(source):
        yield from _jobs_in_manifest(source, plan)
    else:
        yield Job(source, os.path.basename(source))


def _jobs_in_folder(folder: str, plan: Plan) -> Iterator[Job]:
    outputs = [plan.folder, *([plan.removed.folder] if plan.removed else [])]
    plan.among_inputs |= any(
        Path(x).resolve().is_relative_to(Path(folder).resolve()) for x in outputs
    )
    for found in walk(folder, leave_out=outputs, with_hidden=True):
        if isinstance(found, OSError):
            plan.faults.append(describe(found))
        elif (name := os.path.basename(found)).startswith("."):
            plan.passed_over[HIDDEN] += not name.startswith(".secli-")
        elif has_audio_suffix(found):
            yield Job(os.path.join(folder, found), found, found_in_folder=True)
        else:
            plan.passed_over[os.path.splitext(name)[1].lower() or "without a suffix"] += 1


def _jobs_in_manifest(manifest: str, plan: Plan) -> Iterator[Job]:
    """Outputs keep their paths below the deepest folder that holds all the recordings."""
    jobs = []
    for number, record in enumerate(read_records(manifest), start=1):
        if source := recording_in(record, NOISY_FIELDS):
            record = {sys.intern(key): value for key, value in record.items()}  # shared, for memory
            try:
                jobs.append(_job_of_record(source, record))
            except SecliError as error:
                plan.faults.append(f"{source_name(manifest)}, record {number}: {error}")
        else:
            plan.faults.append(f"{source_name(manifest)}, record {number}: it has no 'noisy' path")
    whole = [job for job in jobs if not job.segment]
    for job, name in zip(whole, below_common_folder([job.name for job in whole])[1]):
        job.name = name
    yield from jobs


def _job_of_record(source: str, record: Record) -> Job:
    """A segment's output is named after its id, and holds only sound."""
    if not (segment := real_segment(path := Path(source), record)):
        return Job(source, os.path.abspath(source), (record,))
    name = segment.name_after(path.stem) if record.get("id") is None else str(record["id"])
    if "\0" in name or any(part[:1] in ("", ".") for part in re.split(r"[/\\]", name)):
        raise SecliError(f"its id, '{name}', cannot name a file in the output folder")
    own = path.suffix[1:].lower()
    suffix = own if own in FORMATS and not FORMATS[own].holds_video else "flac"
    return Job(source, f"{name}.{suffix}", (record,), segment=segment)


def _name_outputs(plan: Plan, jobs: list[Job]) -> None:
    stems = Counter(os.path.splitext(job.name)[0] for job in jobs)
    named: dict[str, Job] = {}
    for job in jobs:
        stem = os.path.splitext(job.name)[0]
        if not any("id" in record for record in job.records):
            job.id = (stem if stems[stem] == 1 else job.name).replace(os.sep, "/")
        job.name = f"{stem}.{plan.format}" if plan.format else job.name
        first = named.setdefault(job.name, job)
        if first is job:
            continue
        if os.path.realpath(first.source) != os.path.realpath(job.source):
            both = f"{first.source} and {job.source}"
            raise SecliError(f"{both} would both be written to {plan.target(job)}")
        if first.segment != job.segment:
            both = f"two parts of {job.source}"
            raise SecliError(f"{both} would be written to {plan.target(job)}; give each its own id")
        first.records += job.records
    plan.jobs = list(named.values())


def _give_video(plan: Plan, video: str) -> None:
    if len(plan.jobs) > 1:
        raise SecliError("--video goes with one recording; for more, a manifest names each `video`")
    for job in plan.jobs:
        given = job.records or ({"noisy": _absolute(job.source)},)
        job.records = tuple(record | {"video": _absolute(video)} for record in given)


def _protect_inputs(plan: Plan) -> None:
    existing = {}
    for job in plan.jobs:
        for flag, target in zip(("replaces", "replaces_removed"), plan.targets(job)):
            if os.path.lexists(target):
                setattr(job, flag, True)
                existing[_identity(target)] = target
    existing.pop(None, None)
    for job in plan.jobs if existing else ():
        others = (record.get(name) for record in job.records for name in ("clean", "video"))
        for source in filter(None, (job.source, *others)):
            if clash := existing.get(_identity(source)):
                raise SecliError(f"{clash} is an input, and is never written to")


def _identity(path: str) -> tuple[int, int] | None:
    try:
        status = os.stat(path)
    except OSError, ValueError:
        return None
    return status.st_dev, status.st_ino
