"""What `secli enhance` does, in one call."""

import io
import os
from contextlib import nullcontext
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from secli.atomic import replacing
from secli.audio.formats import format_for_output
from secli.audio.limits import check_rate
from secli.audio.pcm import Quantiser
from secli.audio.recording import damage_record
from secli.backends.network import Network
from secli.enhance.cleaning import Findings, cleaned_blocks
from secli.enhance.enhancer import Model, as_floats, channel_count, network_of
from secli.enhance.files import FileCleaning
from secli.enhance.options import Options, TypedRanges, parse_ranges
from secli.enhance.spool import Spool
from secli.errors import SecliError, describe
from secli.graph.locate import shipped_models
from secli.manifest import Record

type FilePath = str | os.PathLike[str]

_shipped_network = cache(network_of)


def _network(model: Model, live: bool) -> Network:
    """A file of the user's may change between calls, so only shipped models are kept."""
    if isinstance(model, str) and model in shipped_models():
        return _shipped_network(model, live)
    return network_of(model, live)


def denoise(
    samples: ArrayLike,
    rate: int,
    *,
    model: Model = "default",
    live: bool = False,
    limit_db: float | None = None,
    spare: TypedRanges | None = None,
    loudness: float | None = None,
    separate_channels: bool = False,
) -> NDArray[Any]:
    """A whole recording, cleaned, in the same shape. int16 gives int16, and floats float32."""
    check_rate(rate)
    options = Options(limit_db, parse_ranges(spare), loudness, separate_channels)
    floats, is_int16 = as_floats(samples)
    columns = floats.reshape(-1, channel_count(floats.shape))
    blocks = cleaned_blocks([columns], rate, _network(model, live), options, Findings())
    if loudness is not None:
        from secli.enhance.loudness import at_loudness

        spool = Spool(io.BytesIO(), rate, columns.shape[1])
        for block in blocks:
            spool.append(block)
        blocks = at_loudness(spool, loudness, Findings())
    cleaned = np.concatenate([columns[:0], *blocks]).reshape(floats.shape)
    return Quantiser(16).words(cleaned) if is_int16 else cleaned


def denoise_file(
    source: FilePath,
    target: FilePath,
    *,
    model: Model = "default",
    live: bool = False,
    limit_db: float | None = None,
    spare: TypedRanges | None = None,
    loudness: float | None = None,
    separate_channels: bool = False,
    removed: FilePath | None = None,
    format: str | None = None,
    video: FilePath | None = None,
    overwrite: bool = False,
) -> Record:
    """Write the cleaned file, in the format that its suffix names, and return its record."""
    options = Options(limit_db, parse_ranges(spare), loudness, separate_channels)
    source, pictures = Path(source), Path(video) if video else None
    paths = {"enhanced": Path(target)} | ({"removed": Path(removed)} if removed else {})
    formats = {format_for_output(source, path, format) for path in paths.values()}
    if len(formats) > 1 or len({path.resolve() for path in paths.values()}) < len(paths):
        raise SecliError(f"{removed}: must be another file than {target}, of the same format")
    try:
        for path in filter(os.path.lexists, paths.values()):
            if path.exists() and any(path.samefile(x) for x in (source, pictures) if x):
                raise SecliError(f"{path} is an input, and is never written to")
            if not overwrite:
                raise SecliError(f"{path} exists; overwrite=True replaces it")
        cleaning = FileCleaning(source, _network(model, live), options, formats.pop(), pictures)
        with (
            replacing(paths["enhanced"], [source]) as output,
            replacing(paths["removed"], [source]) if removed else nullcontext() as rest,
        ):
            written, findings = cleaning.write(output, rest)
    except OSError as error:
        raise SecliError(describe(error)) from error
    named = {name: str(path.absolute()) for name, path in {"noisy": source, **paths}.items()}
    left_out = {"left_out": written.left_out} if written.left_out else {}
    return {"id": source.stem, **named, **findings, **damage_record(written.damage), **left_out}
