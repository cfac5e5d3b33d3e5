"""A file's structure, read back to see that an output has all that its input had."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self

import av

from secli.audio.containers import demuxer_name, is_cover, is_decodable, open_container, packets
from secli.audio.source import Source
from secli.errors import SecliError

# Packets also hold the encoder's lead-in and padding, which is up to a few frames.
_SLACK_SECONDS, _SLACK_SAMPLES = 0.1, 4_096
_CHAPTER_SLACK_SECONDS = 0.01


class Sound(NamedTuple):
    codec: str
    rate: int
    channels: int
    seconds: float


@dataclass
class Outline:
    sounds: list[Sound] = field(default_factory=list)
    pictures: list[int] = field(default_factory=list)
    """How many each video track shows."""
    others: Counter[str] = field(default_factory=Counter)
    chapters: list[float] = field(default_factory=list)

    @classmethod
    def of(cls, source: Source, leave_out: frozenset[int] = frozenset()) -> Self:
        outline = cls()
        with open_container(source) as container:
            counts, seconds = _measured(source, container)
            stream: Any
            for stream in container.streams:
                if stream.index in leave_out:
                    continue
                if is_decodable(stream):
                    own = stream.cctx
                    facts = own.codec.canonical_name, own.rate, own.channels
                    outline.sounds.append(Sound(*facts, seconds.get(stream.index, 0.0)))
                elif stream.type == "video" and not is_cover(stream):
                    outline.pictures.append(counts[stream.index])
                else:
                    outline.others["cover" if is_cover(stream) else stream.type] += 1
            starts = (chapter["start"] * chapter["time_base"] for chapter in container.chapters())
            outline.chapters = sorted(map(float, starts))
        return outline

    def check(self, found: Outline, converted: bool) -> None:
        """Raises unless what was `found` matches. A conversion is asked to change some of it."""
        _compare("sound tracks", len(self.sounds), len(found.sounds))
        for old, new in zip(self.sounds, found.sounds):
            _compare("channels", old.channels, new.channels)
            if not converted:
                _compare(
                    "encoding", f"{old.codec} at {old.rate} Hz", f"{new.codec} at {new.rate} Hz"
                )
            if abs(old.seconds - new.seconds) > _SLACK_SECONDS + _SLACK_SAMPLES / old.rate:
                _compare("length", f"{old.seconds:.2f} s", f"{new.seconds:.2f} s")
        _compare("pictures", self.pictures, found.pictures)
        if not converted:
            for kind in self.others:
                _compare(
                    f"{kind} tracks", self.others[kind], min(self.others[kind], found.others[kind])
                )
            _compare("chapters", len(self.chapters), len(found.chapters))
            for was, now in zip(self.chapters, found.chapters):
                if abs(was - now) > _CHAPTER_SLACK_SECONDS:
                    _compare("chapter's start", f"{was:.2f} s", f"{now:.2f} s")


def _compare(what: str, expected: object, found: object) -> None:
    if found != expected:
        raise SecliError(f"would not come back whole: its {what} would be {found}, not {expected}")


def _measured(source: Source, container: Any) -> tuple[Counter[int], dict[int, float]]:
    """By stream: the packets that are shown, and the seconds from the first to the last's end."""
    counts, first, last = Counter[int](), dict[int, int](), dict[int, int]()
    if demuxer_name(container) == "mov":  # the index spares us reading the pictures
        for video in container.streams.video:
            video.discard = av.stream.Discard.all
            size = container.size
            there = (e for e in video.index_entries if e.pos + e.size <= size)
            counts[video.index] = sum(not entry.is_discard for entry in there)
    for packet in filter(None, packets(source, container)):
        if not packet.is_discard and packet.stream.discard != av.stream.Discard.all:
            counts[index := packet.stream_index] += 1
            start = last.get(index, 0) if packet.pts is None else packet.pts
            first.setdefault(index, max(0, start))
            last[index] = start + (packet.duration or 0)
    bases = {stream.index: stream.time_base for stream in container.streams}
    return counts, {index: float((last[index] - first[index]) * bases[index]) for index in first}
