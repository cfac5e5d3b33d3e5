"""A sound track's frames, as a player would get them past whatever is wrong with the file."""

import math
import re
import struct
from collections.abc import Iterator
from itertools import groupby
from typing import Any, NamedTuple

import av
from av.container import InputContainer

from secli.audio.containers import demuxer_name, mark_skips, packets
from secli.audio.envelope import ID3_HEADER
from secli.audio.recording import CUT_SHORT
from secli.audio.source import Source

BARE_STREAMS = {"mp3", "aac", "ac3", "eac3"}
"""Frames one after another, with no clock but their number."""
LONGEST_PAUSE_SECONDS = 600
"""A longer step in a file's times is taken for a wrong time."""

_UNDECODABLE, _MISSING = "it cannot be decoded", "part of it is missing"
_STATE_THEIR_LENGTH = {"mov", "matroska", "flac", "flv", "wv", "ape", "tta", "caf", "asf"}
_HAVE_NO_PAUSES = {"flac", "wv", "ape", "tta"}
_START_ANYWHERE = {*BARE_STREAMS, "mpegts", "mpeg"}
_LENGTH_SLACK_SECONDS = 0.25
_SMALLEST_GAP_SECONDS = 0.015
# A transport stream marks the start of the bundle of frames that lost its end.
_SIGN_TO_GAP_SECONDS = {"mpegts": 1.0}
_MOST_FRAMING_BYTES = 200
# iTunes' numbers: nothing, the lead-in, the padding and the length.
_GAPLESS = re.compile(r"\s*\w+ ([\dA-F]+) \w+ ([\dA-F]+)", re.IGNORECASE)
_TAG_STARTS = (b"TAG", b"APETAGEX", b"LYRICSBEGIN")


class Loss(NamedTuple):
    seconds: float
    cause: str


class Decoder:
    def __init__(self, source: Source, container: InputContainer, stream: Any) -> None:
        self._source, self._container, self._stream = source, container, stream
        self._demuxer = demuxer_name(container)
        if not stream.cctx.codec.lossy or stream.name == "wavpack":
            stream.cctx.options["err_detect"] = "crccheck+explode"
        self.place = 0
        """The byte at which the latest packet lies."""
        self.skipped_bytes = 0
        self._first: Any = None
        self._latest: Any = None
        self._ends: dict[int, Any] = {}
        self._lacked_bytes_at = -math.inf
        """The seconds that had been decoded when bytes were last seen to be missing."""
        self._sync, self._good_bytes, self._good_seconds, self._good_packets = b"", 0, 0.0, 0

    def frames(self) -> Iterator[av.AudioFrame | Loss]:
        """A `Loss` comes before the frame that follows it, or last if the end is torn."""
        expected: float | None = None
        failed: list[Any] = []
        has_losses = False
        for packet in self._own_packets():
            try:
                frames = self._stream.decode(packet)
            except av.FFmpegError:
                failed += [packet] if packet else []
                continue
            for frame in frames:
                if self._demuxer == "mp3":  # the first frame at a new rate is marked with the old
                    frame.rate = self._stream.cctx.rate
                if loss := self._loss_before(frame.time, expected, failed):
                    has_losses = True
                    yield loss
                seconds = frame.samples / frame.rate
                expected = (expected or 0.0 if frame.time is None else frame.time) + seconds
                self._good_seconds += seconds
                failed = []
                yield frame
            if frames and packet:
                self._latest, self._sync = packet, self._sync or bytes(packet)[:2]
                self._good_bytes += packet.size
                self._good_packets += 1
        if self._is_torn(failed) or (self._source.has_lost_pages and not has_losses):
            yield Loss(0, CUT_SHORT)

    def _own_packets(self) -> Iterator[Any]:
        own = self._sifted()
        for packet in _timed_from_page_ends(own) if self._source.has_lost_pages else own:
            self.place = packet.pos or self.place
            if self._first is None:
                self._first = packet
            if packet.has_sidedata("skip_samples"):
                self._mend_skips(packet)
            yield packet
        yield None

    def _mend_skips(self, packet: Any) -> None:
        """Put right how many samples FFmpeg drops at a track's start and at its end."""
        codec, first = self._stream.cctx, self._first
        start, end = struct.unpack_from("<2I", bytes(packet.get_sidedata("skip_samples")))
        if codec.name == "opus" and codec.extradata and packet is first:
            # Older FFmpeg understates it in WebM. The codec's own header has it right.
            start = max(start, int.from_bytes(codec.extradata[10:12], "little"))
        elif codec.name == "vorbis" and self._demuxer == "ogg" and packet.pos == first.pos:
            # In a file of one page it counts the first packet, which gives no sound.
            end = max(0, end - first.duration)
        elif self._demuxer == "mov" and (
            gapless := _GAPLESS.match(self._container.metadata.get("iTunSMPB", ""))
        ):
            # It drops the padding twice if the track's length leaves it out already.
            surplus = packet.pts + first.duration - int(gapless[1], 16) - int(gapless[2], 16)
            end = min(end, max(0, round(surplus * packet.time_base * codec.rate)))
        mark_skips(packet, start, end)

    def _sifted(self) -> Iterator[Any]:
        index, next_byte = self._stream.index, math.inf
        skips_silently = self._demuxer == "matroska"
        for packet in packets(self._source, self._container):
            if packet is None:
                self._lacked_bytes_at = self._good_seconds
                continue
            if packet.pts is not None:
                self._ends[packet.stream_index] = packet
            if skips_silently and packet.pos:
                if packet.pos > next_byte + _MOST_FRAMING_BYTES:
                    self._lacked_bytes_at = self._good_seconds
                laced = packet.pos < next_byte < math.inf  # the packets of a block share its place
                next_byte = (next_byte if laced else packet.pos) + packet.size
            if packet.stream_index == index:
                if packet.is_corrupt:
                    self._lacked_bytes_at = self._good_seconds
                yield packet

    def _loss_before(
        self, time: float | None, expected: float | None, failed: list[Any]
    ) -> Loss | None:
        if expected is None and self._demuxer in _START_ANYWHERE:
            return None
        if self._demuxer in BARE_STREAMS:
            return self._loss_in_bare_stream(failed) if failed else None
        cannot_pause = self._demuxer in _HAVE_NO_PAUSES or self._source.has_lost_pages
        lacks_bytes = self._good_seconds - self._lacked_bytes_at <= _SIGN_TO_GAP_SECONDS.get(
            self._demuxer, 0
        )
        if not (failed or lacks_bytes or cannot_pause):
            return None
        if expected is None:
            expected = _time(failed[0]) if failed else 0.0 if self._source.has_lost_pages else time
        gap = 0.0 if time is None or expected is None else time - expected
        gap = gap if 0 < gap < LONGEST_PAUSE_SECONDS else 0.0
        if failed:
            return Loss(gap, _UNDECODABLE)
        return Loss(gap, _MISSING) if gap > _SMALLEST_GAP_SECONDS else None

    def _loss_in_bare_stream(self, failed: list[Any]) -> Loss | None:
        """The parser hands over whatever is no frame together with the frame after it."""
        junk = b"".join(map(bytes, failed))
        self.skipped_bytes += len(junk)
        if _is_between_files(junk) or not self._good_packets:
            return None
        count = round(len(junk) * self._good_packets / self._good_bytes)
        if count < 2:  # stray bytes, after which players go straight on, or one bad frame
            count = junk.startswith(self._sync)
        return Loss(float(count * self._latest.duration * self._latest.time_base), _UNDECODABLE)

    def _is_torn(self, failed: list[Any]) -> bool:
        if self._demuxer in BARE_STREAMS:  # padding and unknown tags are no damage
            self.skipped_bytes += sum(packet.size for packet in failed)
            failed = [packet for packet in failed[:1] if bytes(packet).startswith(self._sync)]
        if self._source.is_torn or (failed and not self._source.runs_on):
            return True
        ends = ((end.pts + (end.duration or 0)) * end.time_base for end in self._ends.values())
        stated = (self._container.duration or 0) / av.time_base
        return (
            float(max(ends, default=0)) < stated - _LENGTH_SLACK_SECONDS
            and self._states_its_length()
        )

    def _states_its_length(self) -> bool:
        if self._demuxer != "mp3":
            return self._demuxer in _STATE_THEIR_LENGTH
        # Without a summary frame before the first, the length is a guess from the bit rate.
        is_guessed = self._container.duration_estimation_method == "bitrate"
        return not is_guessed and self._source.body == self._source.envelope.body


def _time(packet: Any) -> float | None:
    return None if packet.pts is None else max(0.0, float(packet.pts * packet.time_base))


def _is_between_files(junk: bytes) -> bool:
    """Whether these are the tags that are left where two files were joined."""
    return junk.startswith(_TAG_STARTS) or bool(ID3_HEADER.search(junk))


def _timed_from_page_ends(own: Iterator[Any]) -> Iterator[Any]:
    """FFmpeg times an Ogg page by the one before, so it shows a loss one page late."""
    waiting: list[Any] = []
    for _, grouped in groupby(own, lambda packet: packet.pos):
        page = list(grouped)
        if waiting and None not in (page[0].pts, waiting[-1].pts):
            late = page[0].pts - waiting[-1].pts - (waiting[-1].duration or 0)
            for packet in waiting if late > 0 else ():
                packet.pts = packet.dts = None if packet.pts is None else packet.pts + late
        yield from waiting
        waiting = page
    yield from waiting
