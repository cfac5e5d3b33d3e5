"""Records for folders of videos, and for the corpora of audio-visual enhancement."""

import os
import re
import zlib
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

from secli.audio.find import find_audio
from secli.audio.formats import VIDEO_SUFFIXES
from secli.console import progress
from secli.data.folders import Listing, scan_folder
from secli.data.splits import FEWEST_GROUPS, held_out
from secli.errors import SecliError, describe
from secli.executor import core_count
from secli.executor.threads import Threads
from secli.manifest import Record
from secli.video.pictures import has_sound
from secli.video.store import cache_mouths

# (noisy, clean) endings, of editions 1 to 3 and of edition 4's mono and binaural forms.
_SCENE_SOUNDS = (
    ("mixed", "target"),
    ("mono_mix", "target_mono_anechoic"),
    ("mix", "target_anechoic"),
)
_TENTH = 10


def _videos_below(folder: Path) -> list[Path]:
    found = find_audio(folder.absolute()) if folder.is_dir() else []
    return [path for path in found if path.suffix.lower() in VIDEO_SUFFIXES]


def _split_of(name: str, period: int) -> str:
    """One name in `period` is for test and one for validation, whatever else is there."""
    return {0: "test", 1: "valid"}.get(zlib.crc32(os.fsencode(name)) % period, "train")


def _clip(name: str, speaker: str, video: Path) -> Record:
    return {"id": name, "speaker": speaker, "video": str(video), "clean": str(video)}


def folder_clips(root: Path, split: str | None) -> Iterable[Record]:
    """A video's speaker is its top folder, since those below it may be one speaker's sessions."""
    clips, videos = [], _videos_below(root)
    common = Path(os.path.commonpath([video.parent for video in videos] or [root]))
    for video in videos:
        name = video.relative_to(root.absolute()).with_suffix("").as_posix()
        speaker = (*video.parent.relative_to(common).parts, common.name)[0]
        clips.append(_clip(name, speaker, video))
    return _part(clips, split, lambda clip: clip["id"])


def grid_clips(root: Path, split: str | None) -> Iterable[Record]:
    """A name spells its sentence, so a lone talker says no sentence in two splits."""
    clips = []
    for video in _videos_below(root):
        talkers = [found[0] for part in video.parts[:-1] if (found := re.match(r"s\d+", part))]
        speaker = talkers[-1] if talkers else video.parent.name
        clips.append(_clip(f"{speaker}/{video.stem}", speaker, video))
    return _part(clips, split, lambda clip: Path(clip["video"]).stem)


def _part(
    clips: Sequence[Record], split: str | None, name_of: Callable[[Record], str]
) -> list[Record]:
    """Talkers stay whole. A lone one is divided by names; of two, so is the one held out."""
    talkers = {clip["speaker"] for clip in clips}
    held = held_out(talkers, 1 / _TENTH)

    def part_of(clip: Record) -> str:
        if len(talkers) >= FEWEST_GROUPS:
            return held.get(clip["speaker"], "train")
        if len(talkers) == 1:
            return _split_of(name_of(clip), _TENTH)
        return _split_of(name_of(clip), 2) if held[clip["speaker"]] == "test" else "train"

    return [clip for clip in clips if split in (None, part_of(clip))]


def lrs3_clips(root: Path, split: str) -> Iterable[Record]:
    """Validation takes one talk in fifty from `trainval`; training leaves those talks out."""
    parts = {"train": ("pretrain", "trainval"), "valid": ("trainval",), "test": ("test",)}[split]
    for part in parts:
        for video in _videos_below(root / part):
            talk = video.parent.name
            if split == "test" or (split == "valid") == (_split_of(talk, 50) == "valid"):
                yield _clip(f"{part}/{talk}/{video.stem}", talk, video)


def avse_scenes(root: Path, split: str) -> Iterable[Record]:
    scenes = root.absolute() / split / "scenes"
    found: dict[str, Record] = {}
    for noisy_end, clean_end in _SCENE_SOUNDS:
        for noisy in scenes.glob(f"[!.]*_{noisy_end}.wav"):
            name = noisy.name.partition("_")[0]
            lips = scenes.with_name("lips") / f"{name}_silent.mp4"
            clean = scenes / f"{name}_{clean_end}.wav"
            video = lips if lips.exists() else scenes / lips.name
            record = {"id": name, "noisy": str(noisy), "video": str(video)}
            found.setdefault(name, record | ({"clean": str(clean)} if clean.exists() else {}))
    return (found[name] for name in sorted(found))


def cec2_interferers(root: Path, split: str, kind: str) -> Listing:
    data = root / "clarity_data" if (root / "clarity_data").is_dir() else root
    return scan_folder(data / split / "interferers" / kind)


def with_mouths(root: Path, records: Iterable[Record], jobs: int | None) -> Listing:
    """Crop each video's mouths into the cache, and leave out the videos that are of no use."""
    if not root.is_dir():
        raise SecliError(f"{root}: {'not a' if root.exists() else 'no such'} folder")
    records = list(records)
    if not records:
        raise SecliError(f"{root}: no videos for this split; --help gives the layout")
    listing = Listing()
    with Threads(jobs or core_count()) as threads:
        faults = progress(
            "finding mouths", len(records), "video", iterable=threads.map(_fault, records)
        )
        for record, fault in zip(records, faults, strict=True):
            if fault:
                listing.faults.append(fault)
            else:
                listing.records.append(record)
    return listing


def _fault(record: Record) -> str | None:
    video = Path(record["video"])
    try:
        cache_mouths(video)
        if record.get("clean") == record["video"] and not has_sound(video):
            return f"{video}: has no sound"
    except (SecliError, OSError) as error:
        return describe(error)
    return None
