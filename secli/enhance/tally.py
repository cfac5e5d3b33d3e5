"""What a batch shows on stderr: one progress bar, and a closing tally."""

import os
import sys
import threading
import time
from collections.abc import Sequence
from dataclasses import dataclass, field

from secli.console import progress
from secli.enhance.plan import Job


@dataclass
class Tally:
    enhanced: int = 0
    done_before: int = 0
    passed_over: int = 0
    failed: int = 0
    seconds: float = 0.0
    clipped_samples: int = 0
    clipped_files: int = 0
    first_clipped: str = ""
    began: float = field(default_factory=time.monotonic)

    def count(self, state: str, seconds: float, clipped: int, source: str) -> None:
        counter = state.replace(" ", "_")
        setattr(self, counter, getattr(self, counter) + 1)
        self.seconds += seconds
        if clipped:
            self.clipped_samples += clipped
            self.clipped_files += 1
            self.first_clipped = self.first_clipped or source

    def lines(self) -> list[str]:
        took = time.monotonic() - self.began
        timing = f" ({_duration(self.seconds)} of audio in {_duration(took)})"
        others = {
            "done before": self.done_before,
            "not audio": self.passed_over,
            "failed": self.failed,
        }
        parts = [f"{self.enhanced:,} enhanced{timing if self.enhanced else ''}"]
        parts += [f"{count:,} {what}" for what, count in others.items() if count]
        more = f" and {self.clipped_files - 1:,} more" if self.clipped_files > 1 else ""
        clipping = f"clipped {self.clipped_samples:,} samples, from {self.first_clipped}{more}"
        return [clipping] * bool(self.clipped_samples) + [", ".join(parts)]


def _duration(seconds: float) -> str:
    size, unit = (3_600, "h") if seconds >= 7_200 else (60, "min") if seconds >= 120 else (1, "s")
    return f"{seconds / size:,.1f} {unit}"


class Progress:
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
