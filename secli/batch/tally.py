"""What a batch shows on stderr: one progress bar, and a closing tally."""

import os
import sys
import threading
import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

from secli.batch.outputs import Outcome
from secli.batch.plan import HIDDEN, Job
from secli.console import progress
from secli.manifest import Record

_MOST_KINDS_SHOWN, _MOST_NAMES_SHOWN = 6, 5
_LEAST_SPEECH_SHARE = 0.02
# Three quarters of the power.
_MUCH_REMOVED_DB = 6


@dataclass
class Tally:
    enhanced: int = 0
    done_before: int = 0
    damaged: int = 0
    passed_over: Counter[str] = field(default_factory=Counter)
    """By suffix, or by another reason."""
    failed: int = 0
    seconds: float = 0.0
    clipped_samples: int = 0
    clipped_files: int = 0
    first_clipped: str = ""
    need_an_ear: dict[str, list[str]] = field(default_factory=dict)
    """The files, by the reason."""
    began: float = field(default_factory=time.monotonic)

    def count(self, outcome: Outcome, source: str) -> None:
        if outcome.state == "passed over":
            self.passed_over["without sound"] += 1
        else:
            counter = outcome.state.replace(" ", "_")
            setattr(self, counter, getattr(self, counter) + 1)
        self.seconds += outcome.seconds
        self.damaged += bool(outcome.damage)
        if reason := _reason_to_listen(outcome.findings):
            self.need_an_ear.setdefault(reason, []).append(source)
        if outcome.clipped:
            self.clipped_samples += outcome.clipped
            self.clipped_files += 1
            self.first_clipped = self.first_clipped or source

    def lines(self) -> list[str]:
        took = time.monotonic() - self.began
        timing = f" ({_duration(self.seconds)} of audio in {_duration(took)})"
        kinds = Counter({kind: n for kind, n in self.passed_over.items() if kind != HIDDEN})
        others = {
            "done before": self.done_before,
            "of them damaged": self.damaged,
            f"not audio ({_commonest(kinds)})": kinds.total(),
            HIDDEN: self.passed_over[HIDDEN],
            "failed": self.failed,
        }
        parts = [f"{self.enhanced:,} enhanced{timing if self.enhanced else ''}"]
        parts += [f"{count:,} {what}" for what, count in others.items() if count]
        more = f" and {self.clipped_files - 1:,} more" if self.clipped_files > 1 else ""
        clipping = f"clipped {self.clipped_samples:,} samples, from {self.first_clipped}{more}"
        listening = [f"listen, as {why}: {_some(names)}" for why, names in self.need_an_ear.items()]
        return listening + [clipping] * bool(self.clipped_samples) + [", ".join(parts)]


def _reason_to_listen(findings: Record) -> str | None:
    if findings.get("speech_share", 1) < _LEAST_SPEECH_SHARE:
        return "no speech was found"
    if "missing_lu" in findings:
        return "peaks kept the loudness too low"
    return "most of the sound went" if findings.get("removed_db", 0) > _MUCH_REMOVED_DB else None


def _some(names: list[str]) -> str:
    more = len(names) - _MOST_NAMES_SHOWN
    return ", ".join(names[:_MOST_NAMES_SHOWN]) + (f" and {more:,} more" if more > 0 else "")


def _commonest(kinds: Counter[str]) -> str:
    shown = dict(kinds.most_common(_MOST_KINDS_SHOWN))
    shown["of other kinds"] = kinds.total() - sum(shown.values())
    return ", ".join(f"{count:,} {kind}" for kind, count in shown.items() if count)


def _duration(seconds: float) -> str:
    size, unit = (3_600, "h") if seconds >= 7_200 else (60, "min") if seconds >= 120 else (1, "s")
    return f"{seconds / size:,.1f} {unit}"


class BatchBar:
    """A bar by seconds of audio. Files not yet opened are reckoned from their size in bytes."""

    def __init__(self, jobs: Sequence[Job]) -> None:
        self._bar = (
            progress("enhancing", None, "s", unit_scale=True) if sys.stderr.isatty() else None
        )
        self._unopened = {} if self._bar is None else {job.name: _size(job.source) for job in jobs}
        self._unopened_bytes = sum(self._unopened.values())
        self._opened_bytes, self._opened_seconds = 0, 0.0
        self._lock = threading.Lock()

    def advance(self, job: Job, stated_seconds: float | None, seconds: float) -> None:
        if self._bar is None:
            return
        with self._lock:
            if size := self._take(job):
                self._opened_bytes += size
                self._opened_seconds += stated_seconds or 0.0
            if stated_seconds is None:
                self._opened_seconds += seconds
            to_open = self._unopened_bytes * self._opened_seconds / max(1, self._opened_bytes)
            self._bar.total = max(self._opened_seconds + to_open, self._bar.n + seconds)
            self._bar.update(seconds)

    def finish(self, job: Job) -> None:
        with self._lock:
            self._take(job)

    def close(self) -> None:
        if self._bar is not None:
            self._bar.close()

    def _take(self, job: Job) -> int:
        size = self._unopened.pop(job.name, 0)
        self._unopened_bytes -= size
        return size


def _size(path: str) -> int:
    return os.path.getsize(path) if os.path.isfile(path) else 0
