"""The audio-visual commands of `prepare-data`."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from secli.cli.shared import PATH, emit, example, jobs_option, overwrite_option

_root_argument = click.argument("root", type=PATH)


def _split_option[F: Callable[..., Any]](
    *names: str, default: str | None = None
) -> Callable[[F], F]:
    whole = "" if default else "  [default: all]"
    return click.option(
        "--split", type=click.Choice(names), default=default, help=f"The part to list.{whole}"
    )


def _list_videos(reader: str, root: Path, split: str | None, jobs: int | None) -> None:
    from secli.cli.listing import emit_listing
    from secli.data import video_corpora

    records = getattr(video_corpora, reader)(root, split)
    emit_listing(video_corpora.with_mouths(root, records, jobs))


@click.command(epilog=example("secli prepare-data videos talks/ --split train > train.jsonl"))
@_root_argument
@_split_option("train", "valid", "test")
@jobs_option
def videos(**given: Any) -> None:
    """List videos of clean speech, and cache their mouths.

    Each top folder is one speaker. A tenth of the speakers is for validation, and a tenth for
    test; of a lone speaker, a tenth of the videos.
    """
    _list_videos("folder_clips", **given)


@click.command(epilog=example("secli prepare-data grid grid/ --split valid > valid.jsonl"))
@_root_argument
@_split_option("train", "valid", "test")
@jobs_option
def grid(**given: Any) -> None:
    """List GRID, and cache its mouths.

    ROOT holds s<N>/<code>.mpg, or is one talker's folder. A tenth of the talkers is for
    validation, and a tenth for test; of a lone talker, a tenth of the sentences.
    """
    _list_videos("grid_clips", **given)


@click.command(epilog=example("secli prepare-data lrs3 lrs3/ --split train > train.jsonl"))
@_root_argument
@_split_option("train", "valid", "test", default="train")
@jobs_option
def lrs3(**given: Any) -> None:
    """List LRS3, and cache its mouths.

    ROOT holds {pretrain,trainval,test}/<talk>/<number>.mp4. One talk in fifty is for validation.
    """
    _list_videos("lrs3_clips", **given)


@click.command(epilog=example("secli prepare-data avse avsec/ --split dev > dev.jsonl"))
@_root_argument
@_split_option("train", "dev", "eval", default="train")
@jobs_option
def avse(**given: Any) -> None:
    """List the AVSE challenge's scenes, and cache their mouths.

    ROOT holds <split>/scenes/, of editions 1 to 4. Videos in <split>/lips/ are preferred.
    """
    _list_videos("avse_scenes", **given)


@click.command(epilog=example("secli prepare-data cec2 clarity_CEC2_data/ > noise.jsonl"))
@_root_argument
@_split_option("train", "dev", default="train")
@click.option(
    "--kind", type=click.Choice(["noise", "speech", "music"]), default="noise", help="Which ones."
)
def cec2(root: Path, split: str, kind: str) -> None:
    """List the interferers of Clarity's CEC2.

    ROOT holds clarity_data/<split>/interferers/<kind>/.
    """
    from secli.cli.listing import emit_listing
    from secli.data.video_corpora import cec2_interferers

    emit_listing(cec2_interferers(root, split, kind))


@click.command(
    "mix-videos",
    epilog=example("secli prepare-data mix-videos test.jsonl --snr 0 0 -o mixed/ > mixed.jsonl"),
)
@click.argument("manifest", type=PATH)
@click.option("-o", "--output", type=PATH, required=True, help="The folder for the sound.")
@click.option("--noise", type=PATH, multiple=True, help="Noise: a folder or manifest.")
@click.option("--snr", type=(float, float), default=(-5, 5), help="Lowest and highest, in dB.")
@click.option(
    "--talkers",
    type=click.FloatRange(0, 1),
    default=0.0,
    help="With --noise, the share of mixtures that have a competing talker instead.",
)
@click.option(
    "--same-talker",
    type=click.FloatRange(0, 1),
    default=0.5,
    help="The share of competing clips that are drawn from the target's own speaker.",
)
@click.option("--count", type=click.IntRange(min=1), help="Mixtures.  [default: one a video]")
@click.option("--seed", type=click.IntRange(min=0), default=0, help="Decides every mixture.")
@overwrite_option
def mix_videos(
    manifest: Path, output: Path, noise: list[Path], snr: tuple[float, float], **given: Any
) -> None:
    """Mix each video's sound with noise, or with another video's."""
    from secli.data.mix_settings import MixSettings
    from secli.data.talkers import TalkerMixer, VideoSettings
    from secli.data.video_mixtures import write_mixtures

    shares = {name: given.pop(name) for name in ("talkers", "same_talker")}
    settings = VideoSettings.parse(shares | {"stagger_seconds": 0})
    mixer = TalkerMixer([manifest], noise, MixSettings.parse({"snr_db": snr}), settings)
    emit(write_mixtures(mixer, output, **given))


VIDEO_COMMANDS = (videos, grid, lrs3, avse, cec2, mix_videos)
