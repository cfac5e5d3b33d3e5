"""Rewriting a file that FFmpeg must encode: part by part, with its own tags, and checked."""

from collections.abc import Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from av.container import InputContainer

from secli.audio.containers import demuxer_name, is_cover, is_decodable, open_container
from secli.audio.decoding import BARE_STREAMS
from secli.audio.encoders import encoder_like
from secli.audio.formats import FORMATS, MP4_MUXERS
from secli.audio.mp4 import Movie
from secli.audio.muxers import muxer_options, own_muxer
from secli.audio.outcome import Rewritten
from secli.audio.outline import Outline, Sound
from secli.audio.pieces import assemble, scratch_beside, set_aside, whole, write_pieces
from secli.audio.reading import open_source
from secli.audio.recording import Process, Recording
from secli.audio.remux import TIMED_MUXERS, Remux
from secli.audio.source import Source
from secli.audio.tags import KEEP_THEIR_OWN_TAGS, keep_own_tags
from secli.audio.tracks import Shape, Stretch, Track
from secli.errors import SecliError

# Anything shorter is more likely to be junk that was taken for a frame.
_SHORTEST_PART_SECONDS = 0.25
_ROUGH_SECONDS = 0.5


@dataclass
class Repacking:
    source: Source
    target: Path
    process: Process
    format: str | None
    encoder_options: dict[str, str] = field(default_factory=dict)

    def run(self, first: Recording) -> Rewritten:
        """`first` is the first sound track of the whole source."""
        with ExitStack() as self._stack:
            self._container = self._opened(first)
            if self.format and self._has_the_format():
                self.format = None
            self._muxer = (
                FORMATS[self.format].muxer
                if self.format
                else own_muxer(self.source, self._container)
            )
            if self.source.links and not self.format:
                return self._in_parts([(link, None) for link in self.source.links])
            sounds = self._sounds(self.source, self._container, first)
            result = self._write(self.source, self._container, sounds)
            if any(len(_lasting(sound)) > 1 for sound in sounds.values()):
                return self._with_changes(sounds, result)
            return self._finished(result, sounds)

    def _opened(self, first: Recording) -> InputContainer | None:
        try:
            return self._stack.enter_context(open_container(self.source, bool(self.format)))
        except SecliError:
            if isinstance(first, Track) or not self.format:
                raise
            return None

    def _has_the_format(self) -> bool:
        if not (self._container and self.format):
            return False
        wanted, streams = FORMATS[self.format], self._container.streams
        return (
            own_muxer(self.source, self._container) == wanted.muxer
            and all(encoder_like(s) == wanted.codec for s in filter(is_decodable, streams))
            and (wanted.holds_video or all(map(is_cover, streams.video)))
        )

    def _sounds(
        self,
        source: Source,
        container: Any,
        first: Recording | None,
        shapes: Mapping[int, Shape] = {},
    ) -> dict[int, Recording]:
        indices = [s.index for s in filter(is_decodable, container.streams)] if container else []
        if len(indices) > 1 and self.format and self._muxer not in TIMED_MUXERS:
            raise SecliError(f"has {len(indices)} sound tracks; --format mkv holds them all")
        sounds = {indices[0] if indices else 0: first} if first else {}
        for index in indices[len(sounds) :]:
            sounds[index] = self._stack.enter_context(
                closing(Track(source, index, shapes.get(index)))
            )
        for sound in sounds.values():
            sound.damage = []
            if isinstance(sound, Track) and self._muxer not in TIMED_MUXERS:
                sound.fills_gaps = own_muxer(source, container) in TIMED_MUXERS
        return sounds

    def _write(self, source: Source, container: Any, sounds: dict[int, Recording]) -> Rewritten:
        rate = next(iter(sounds.values())).rate
        options = muxer_options(self._muxer, source, container, rate, self.format)
        with_tags = bool(self.format) or self._muxer not in KEEP_THEIR_OWN_TAGS
        remux = Remux(
            source, container, self._muxer, options, self.format, with_tags, self.encoder_options
        )
        if movie := self._movie_to_graft(container):
            options |= {"movie_timescale": str(movie.timescale), "movflags": "-faststart"}
            with ExitStack() as stack:
                made, numbers = {}, [stream.index for stream in container.streams.audio]
                for index, sound in sounds.items():
                    remux.run(self.target, {index: sound}, self.process, only_sound=True)
                    made[numbers.index(index)] = stack.enter_context(set_aside(self.target))
                movie.graft(self.target, made, convert=bool(self.format))
        else:
            remux.run(self.target, sounds, self.process)
            if not with_tags:
                keep_own_tags(source, self.target, self._muxer)
        self._left_out = frozenset(stream.index for stream in remux.left_out)
        result = Rewritten.of(list(sounds.values()), remux.clipped)
        result.left_out = [_named(s) for s in remux.left_out if not self._is_structure(s)]
        return result

    def _is_structure(self, stream: Any) -> bool:
        """An Ogg skeleton, or the track of chapter titles, which the muxer makes anew."""
        holds_chapters = (
            stream.name == "bin_data" and self._container and self._container.chapters()
        )
        return stream.type == "data" and bool(self.source.is_ogg or holds_chapters)

    def _movie_to_graft(self, container: Any) -> Movie | None:
        if not container or demuxer_name(container) != "mov" or self._muxer not in MP4_MUXERS:
            return None
        if self.source.body.start or (self.format and not FORMATS[self.format].holds_video):
            return None
        with suppress(LookupError, ValueError):
            movie = Movie(self.source.body)
            if movie.takes_grafts and len(movie.sounds) == len(container.streams.audio):
                return movie
        return None

    def _with_changes(self, sounds: dict[int, Recording], result: Rewritten) -> Rewritten:
        """The rate or channels changed part way, which only decoding shows, so start again."""
        stretches = {index: _lasting(sound) for index, sound in sounds.items()}
        if not self.format and self._container and demuxer_name(self._container) in BARE_STREAMS:
            (own,), body = stretches.values(), self.source.body
            bounds = [body.start, *(stretch.place for stretch in own[1:]), body.end]
            parts = map(self.source.part, bounds, bounds[1:])
            return self._in_parts([(part, stretch.shape) for part, stretch in zip(parts, own)])
        # A container holds one shape for a track, so take one that loses nothing.
        widest = {index: _widest(own) for index, own in stretches.items() if own}
        if any(shape[:2] != (sounds[i].rate, sounds[i].channels) for i, shape in widest.items()):
            container = self._stack.enter_context(open_container(self.source, bool(self.format)))
            sounds = self._sounds(self.source, container, None, widest)
            result = self._write(self.source, container, sounds)
        return self._finished(result, sounds)

    def _in_parts(self, parts: list[tuple[Source, Shape | None]]) -> Rewritten:
        """Each part is written and checked by itself, and they are joined as they were."""
        result = Rewritten()
        with scratch_beside(self.target) as joined:
            for part, shape in parts:
                with ExitStack() as self._stack, open_container(part) as container:
                    shapes = {container.streams.audio[0].index: shape} if shape else {}
                    sounds = self._sounds(part, container, None, shapes)
                    for sound in sounds.values():
                        sound.starts_at = result.seconds
                    result += self._write(part, container, sounds)
                    self._check(part, sounds, is_whole=False)
                with open(self.target, "rb") as made:
                    write_pieces(joined, [whole(made)])
            joined.flush()
            assemble(self.target, [whole(joined)])
        self.source.envelope.wrap(self.target)
        return result

    def _finished(self, result: Rewritten, sounds: dict[int, Recording]) -> Rewritten:
        if not self.format:
            self.source.envelope.wrap(self.target)
        self._check(self.source, sounds)
        return result

    def _check(self, source: Source, sounds: dict[int, Recording], is_whole: bool = True) -> None:
        expected = Outline.of(source, self._left_out) if self._container else Outline()
        with _read_back(self.target) as made:
            found = Outline.of(made)
        expected.sounds = [
            _as_heard(sound, outlined, self._muxer in TIMED_MUXERS)
            for sound, outlined in zip(sounds.values(), expected.sounds or found.sounds)
        ]
        if self.format and not FORMATS[self.format].holds_video:
            expected.pictures = []
        if not (is_whole or source.is_ogg):  # its covers and chapters are in the envelope
            expected = replace(found, sounds=expected.sounds)
        expected.check(found, converted=bool(self.format))


@contextmanager
def _read_back(target: Path) -> Iterator[Source]:
    try:
        with open_source(target) as made:
            yield made
    except SecliError:
        raise SecliError("would not come back whole: the output cannot be read") from None


def _as_heard(sound: Recording, outlined: Sound, is_timed: bool) -> Sound:
    """Packets tell a length only roughly, but they show if the decoder has missed much of it."""
    seconds, rate, is_regular = sound.length / sound.rate, outlined.rate, not sound.damage
    if isinstance(sound, Track):
        rate = sound.rate
        is_regular &= not sound.decoder.skipped_bytes and len(sound.stretches) == 1
        if is_timed and sound.clock:
            since, then = sound.clock[-1]
            seconds += then - sound.clock[0][1] - since / sound.rate
        is_regular &= is_timed or len(sound.clock) == 1 or sound.source.is_ogg
    if is_regular and outlined.seconds > seconds + _ROUGH_SECONDS:
        seconds = outlined.seconds
    return Sound(outlined.codec, rate, sound.channels, seconds)


def _lasting(sound: Recording) -> list[Stretch]:
    """The stretches of one rate and number of channels that are long enough to count."""
    lasting: list[Stretch] = []
    for stretch in sound.stretches if isinstance(sound, Track) else ():
        if stretch.seconds >= _SHORTEST_PART_SECONDS and (
            not lasting or lasting[-1].shape[:2] != stretch.shape[:2]
        ):
            lasting.append(stretch)
    return lasting


def _widest(stretches: list[Stretch]) -> Shape:
    shapes = [stretch.shape for stretch in stretches]
    return max(shapes, key=lambda shape: shape.channels)._replace(rate=max(shapes).rate)


def _named(stream: Any) -> str:
    kind = "cover" if is_cover(stream) else "sound" if stream.type == "audio" else stream.type
    return f"{kind} track {stream.index + 1}" + (f" ({stream.name})" if stream.name else "")
