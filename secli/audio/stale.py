"""Tags that describe the old samples, such as ReplayGain, and must not pass for the new ones."""

import io
import re
import struct

_NAMES = r"replaygain_|r128_(track|album)_gain|mp3gain_|itunnorm|itunsmpb"
_FRAMES = ("RVA2", "RVAD", "RVA", "RGAD", "MLLT", "MLL", "ASPI", "TSIZ", "TSI")
_NAME = re.compile(_NAMES, re.IGNORECASE)
_ANY_SIGN = re.compile(f"(?i:{_NAMES})|RVA|RGAD|MLLT|ASPI|TSIZ".encode())


def is_stale(name: str) -> bool:
    return bool(_NAME.match(name))


def may_be_stale(tag: bytes) -> bool:
    """A quick look, so that most tags are copied without being parsed."""
    return bool(_ANY_SIGN.search(tag.replace(b"\0", b"")))


def fresh_id3(tag: bytes) -> bytes:
    """An ID3v2 tag of the same size, if what is kept fits."""
    if not may_be_stale(tag):
        return tag
    from mutagen import MutagenError
    from mutagen.id3 import ID3

    try:
        frames = ID3(file := io.BytesIO(tag), translate=False, load_v1=False)
        stale = [
            key
            for key, frame in frames.items()
            if frame.FrameID in _FRAMES or is_stale(getattr(frame, "desc", ""))
        ]
        unknown = [raw for raw in frames.unknown_frames if not raw.startswith(b"RGAD")]
        if not stale and unknown == frames.unknown_frames:
            return tag
        for key in stale:
            del frames[key]
        frames.unknown_frames = unknown
        file.seek(0)
        version = max(3, frames.version[1])
        frames.save(file, 0, version, v23_sep=None, padding=lambda room: max(0, room.padding))
    except MutagenError:  # players cannot read it either
        return tag
    return file.getvalue()


def fresh_ape(tag: bytes) -> bytes:
    if not may_be_stale(tag):
        return tag
    from mutagen import MutagenError
    from mutagen.apev2 import APEv2

    try:
        items = APEv2(io.BytesIO(tag))
        for name in list(filter(is_stale, items)):
            del items[name]
        items.save(file := io.BytesIO())
    except MutagenError:
        return tag
    return file.getvalue()


def fresh_comments(block: bytes) -> bytes:
    """Vorbis comments, as FLAC and Ogg hold them. Those that stay keep their bytes."""
    if not may_be_stale(block):
        return block
    file = io.BytesIO(block)

    def number() -> int:
        return int.from_bytes(file.read(4), "little")

    vendor, kept = file.read(number()), []
    for _ in range(min(number(), len(block) // 4)):
        if not is_stale((comment := file.read(number()))[:32].decode("latin-1")):
            kept.append(comment)
    sized = [struct.pack("<I", len(text)) + text for text in (vendor, *kept)]
    return b"".join([sized[0], struct.pack("<I", len(kept)), *sized[1:], file.read()])
