"""The container of model files and checkpoints: safetensors, with a versioned JSON header."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from secli.atomic import replacing
from secli.errors import SecliError
from secli.privacy import Access, Sources

type Header = dict[str, Any]
type Tensors = dict[str, NDArray[Any]]

VERSIONS = {"model": 2, "checkpoint": 2}
MAX_BYTES = 2**31


def write_tensors(
    path: Path,
    kind: str,
    header: Header,
    tensors: Mapping[str, Any],
    made_from: Sources | Access = (),
) -> None:
    text = json.dumps({"kind": kind, "version": VERSIONS[kind], **header}, separators=(",", ":"))
    arrays = {name: np.asarray(tensor, order="C") for name, tensor in tensors.items()}
    with replacing(path, made_from) as partial:
        partial.write_bytes(save(arrays, {"secli": text}))


def read_tensors(path: Path) -> tuple[Header, Tensors]:
    """The header's `kind` is one of `VERSIONS`, in a version that this release reads."""
    if path.stat().st_size > MAX_BYTES:
        raise SecliError(f"{path}: larger than the limit of {MAX_BYTES >> 30} GiB for a model")
    try:
        with safe_open(path, "numpy") as file:
            header = json.loads((file.metadata() or {})["secli"])
            newest, version = VERSIONS[header["kind"]], int(header["version"])
            tensors = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
    except (
        SafetensorError,
        OSError,
        LookupError,
        TypeError,
        ValueError,
        AttributeError,
        OverflowError,
        RecursionError,
    ):
        raise SecliError(f"{path}: not a secli model or checkpoint, or damaged") from None
    if not 1 <= version <= newest:
        raise SecliError(f"{path}: format version {version} needs a newer secli")
    return header, tensors
