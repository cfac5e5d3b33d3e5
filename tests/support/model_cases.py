"""Small models and inputs for the tests of architectures and back ends."""

from functools import cache

import numpy as np
import torch

from secli.export.trace import to_model_file
from secli.graph.model_file import read_model
from secli.models.loading import random_model, restored_model
from secli.models.registry import PRESETS

_HALO = {"halo": {}}
_NARROW_LACO = {"widths": [4], "blocks": 1}
_NARROW_DPCRN = {"widths": [4, 4, 4, 6, 10]}

# Presets that differ from another only in width or look-ahead run narrow.
_CHANGES = {
    **{f"laco-{ms}ms": _NARROW_LACO for ms in (25, 50, 75, 200)},
    **{f"laco-small-{ms}ms": _NARROW_LACO for ms in (12.5, 75)},
    **{
        f"dpcrn-{size}{halo}": _NARROW_DPCRN
        for size in ("light", "middle")
        for halo in ("", "-halo")
    },
}
CAUSAL = {
    name: config | _CHANGES.get(name, {})
    for name, config in PRESETS.items()
    if config["architecture"] not in ("primek-net", "av-tasnet")
}
CAUSAL["laco-narrow"] = PRESETS["laco-12.5ms"] | _NARROW_LACO
for backbone, share in {
    "gtcrn": 0.1,
    "dpcrn-ultralight": 0.5,
    "lisennet": 0.6,
    "ul-unas": 0.5,
}.items():
    CAUSAL[f"{backbone}+ahead"] = PRESETS[backbone] | {"future_share": share, "blocks": 1}
    CAUSAL[f"{backbone}+ahead+halo"] = CAUSAL[f"{backbone}+ahead"] | _HALO
CAUSAL["gtcrn+ahead+next"] = CAUSAL["gtcrn+ahead"] | {"halo": {"pairing": "next"}}


@cache
def random_pair(name):
    """A model with random weights, and its model file."""
    model = random_model(CAUSAL.get(name, name), seed=1)
    return model, to_model_file(model, {})


def restored(path):
    stored = read_model(path)
    return restored_model(stored.config, stored.tensors, path)


def noise_spectra(framing, frames, seed=0):
    values = np.random.default_rng(seed).standard_normal((frames, 2 * framing.bins), np.float32)
    return values.view(np.complex64)


def whole(model, spectra):
    with torch.no_grad():
        output = model.enhance_spectrum(torch.view_as_real(torch.from_numpy(spectra))[None])
    return torch.view_as_complex(output[0]).numpy()


def streamed(network, spectra, cuts=()):
    stream = network.start()
    parts = [stream.push(part) for part in np.split(spectra, sorted(cuts))]
    return np.concatenate([*parts, stream.finish()])[:, : network.framing.bins]


def difference(actual, expected):
    """The worst frame's error, relative to the typical frame."""
    assert actual.shape == expected.shape
    errors, sizes = (np.linalg.norm(x, axis=1) for x in (actual - expected, expected))
    return errors.max() / sizes.mean()
