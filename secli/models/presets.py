"""Named model configurations. Importing this does not import PyTorch."""

from typing import Any

ModelConfig = dict[str, Any]

_HANN = {"taper": "hann"}
_LACO_FRAMING = {"window": 400, "hop": 100, "taper": "hann"}
_LACO_FUTURE_SHARES = {"12.5": 0.0, "25": 0.0625, "50": 0.1, "75": 0.1667, "200": 0.5}

# name: (architecture, widths, widths that spend what HALO saves, framing)
_BACKBONES: dict[str, tuple[str, list[int], list[int], ModelConfig]] = {
    "gtcrn": ("gtcrn", [16, 16], [20, 24], {}),
    "gtcrn-overlap75": ("gtcrn", [16, 16], [20, 24], {"hop": 128}),
    "dpcrn-ultralight": ("dpcrn", [8, 8, 8, 12, 20], [8, 8, 8, 20, 30], {}),
    "dpcrn-light": ("dpcrn", [8, 8, 8, 16, 32], [8, 8, 8, 24, 48], {}),
    "dpcrn-middle": ("dpcrn", [16, 16, 16, 32, 64], [16, 16, 16, 42, 96], {}),
    "dpcrn-large": ("dpcrn", [32, 32, 32, 64, 128], [32, 32, 32, 80, 180], {}),
    "lisennet": ("lisennet", [16], [22], _HANN),
    "ul-unas": ("ul-unas", [12, 24, 24, 32, 16], [12, 24, 24, 32, 32], _HANN),
}


_AV_SIZES = ("encoder", "bottleneck", "repeats", "blocks", "expansion", "visual")
_AV_GRID = {"visual_width": 0.125, "kernel": 640, "basis": "fourier", "mouth_pooling": 3}


def _audio_visual(*sizes: float) -> ModelConfig:
    return {"architecture": "av-tasnet", **dict(zip(_AV_SIZES, sizes))}


def _halo(reduction: str = "gated", restoration: str = "gated") -> ModelConfig:
    return {"halo": {"reduction": reduction, "restoration": restoration}}


def _presets() -> dict[str, ModelConfig]:
    presets: dict[str, ModelConfig] = {
        "default": {
            "architecture": "bandnet",
            "widths": [32, 64],
            "blocks": 4,
            "window": 640,
            "hop": 320,
            "taper": "hann",
            "backward_blocks": 4,
            "detects_speech": True,
            "treble_width": 16,
            "skips_silence": True,
        }
    }
    laco = {"architecture": "laco-senet", "widths": [64], "blocks": 4, **_LACO_FRAMING}
    for milliseconds, share in _LACO_FUTURE_SHARES.items():
        presets[f"laco-{milliseconds}ms"] = laco | {"future_share": share}
    presets["primek-net"] = laco | {"architecture": "primek-net", "future_share": 0.5}
    for name, (architecture, widths, halo_widths, framing) in _BACKBONES.items():
        presets[name] = {"architecture": architecture, "widths": widths, **framing}
        presets[f"{name}-halo"] = presets[name] | {"widths": halo_widths} | _halo()
    wide = {"architecture": "gtcrn", "widths": [24, 24]}
    return presets | {
        "gtcrn-halo-unwidened": presets["gtcrn"] | _halo(),
        "gtcrn-no-overlap": wide | {"hop": 512, "taper": "rectangular"},
        "gtcrn-fixed-fixed": wide | _halo("fixed", "fixed"),
        "gtcrn-decimate-fixed": wide | _halo("decimate", "fixed"),
        "gtcrn-decimate-duplicate": wide | _halo("decimate", "duplicate"),
        "av-baseline": _audio_visual(256, 256, 4, 8, 2.5, 256),
        "av-searched": _audio_visual(192, 192, 3, 6, 2.0, 128),
        "av-handcrafted": _audio_visual(256, 192, 4, 8, 2.5, 128),
        "av-audio-only": _audio_visual(256, 192, 4, 8, 2.0, 0),
        "av-grid": _audio_visual(160, 96, 2, 5, 2.0, 256) | _AV_GRID,
    }


PRESETS = _presets()
