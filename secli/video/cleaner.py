"""Cleaning one file with a model that watches the talker."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from secli.audio.outcome import Rewritten
from secli.audio.recording import Recording
from secli.enhance.cleaner import Cleaner
from secli.enhance.ledger import digest, file_stamp
from secli.enhance.plan import Job
from secli.errors import SecliError
from secli.video.mouths import find_mouths
from secli.video.pictures import has_pictures
from secli.video.windows import Sight, WindowedNetwork


@dataclass(frozen=True)
class VideoCleaner(Cleaner):
    network: WindowedNetwork

    def recipe(self, job: Job) -> str:
        return digest(super().recipe(job), file_stamp(_video_of(job)))

    def network_for(self, job: Job, recording: Recording) -> WindowedNetwork:
        video = _video_of(job)
        if video == job.source and not has_pictures(Path(video)):
            raise SecliError("has no pictures, and this model needs them; --video gives them")
        # At some sample rates, a picture's two frames last up to 1% more or less than 40 ms.
        rate = recording.rate / self.network.framing.at_rate(recording.rate).window
        sight = Sight(Path(video), find_mouths(Path(video), rate), recording.channels)
        return replace(self.network, sight=sight)

    def clean(self, job: Job, *args: Any, **options: Any) -> Rewritten:
        try:
            return super().clean(job, *args, **options)
        except SecliError as error:
            # The reader of the sound and that of the pictures each name the file.
            name = f"{Path(job.source)}: "
            raise type(error)(str(error).replace(2 * name, name)) from None


def _video_of(job: Job) -> str:
    """The record's `video`, or else the recording itself."""
    videos: set[str] = {record.get("video") or job.source for record in job.records} or {job.source}
    if len(videos) > 1:
        raise SecliError(f"{job.source}: has one output, but its records name different videos")
    video = videos.pop()
    if video != job.source and not Path(video).is_file():
        raise SecliError(f"{job.source}: its video {video} is not a file")
    return video
