"""What each model costs. `python -m secli.models.cost` rewrites the table of `secli models`.

Multiply-accumulates are those of convolutions, linear maps and recurrences only.
"""

import json
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional
from torch.overrides import TorchFunctionMode

from secli.audio.framing import MODEL_RATE
from secli.engine.causal import make_causal
from secli.engine.model_file import read_model
from secli.enhance.latency import algorithmic_ms
from secli.export.trace import to_model_file
from secli.layers.bands import mix_bands
from secli.layers.conv import convolve
from secli.layers.recurrence import recur
from secli.manifest import Record
from secli.models.catalogue import TABLE
from secli.models.denoiser import Denoiser, build_model
from secli.models.loading import parameter_count
from secli.models.presets import PRESETS, ModelConfig
from secli.video import MOUTH_PIXELS, SAMPLES_PER_PICTURE
from secli.weights import shipped_models


def _per_output(output: Tensor, x: Tensor, weight: Tensor, *_: Any, **options: Any) -> int:
    if options.get("upsample", 1) > 1:
        return x.shape[:-1].numel() * weight.numel()
    return output.numel() * weight[0].numel()


def _per_input(output: Tensor, x: Tensor, weight: Tensor, *_: Any) -> int:
    return x.numel() * weight[0].numel()


def _per_step(output: Tensor, x: Tensor, inputs: Tensor, hidden: Tensor, *_: Any, **__: Any) -> int:
    return x.shape[:-1].numel() * (inputs.numel() + hidden.numel())


_RULES: dict[Any, Callable[..., int]] = {
    **dict.fromkeys((convolve, mix_bands, functional.linear), _per_output),
    **dict.fromkeys((functional.conv1d, functional.conv2d), _per_output),
    functional.conv_transpose1d: _per_input,
    recur: _per_step,
}


class _Counter(TorchFunctionMode):
    total: int = 0

    def __torch_function__(
        self, func: Any, types: Any, args: Sequence[Any] = (), kwargs: Any = None
    ) -> Any:
        output = func(*args, **(kwargs or {}))
        if func in _RULES:
            self.total += _RULES[func](output, *args, **(kwargs or {}))
        return output


def _macs(model: Denoiser, samples: int) -> int:
    inputs = [torch.zeros(1, samples)]
    if getattr(model, "lips", None):
        inputs.append(torch.zeros(1, samples // SAMPLES_PER_PICTURE, MOUTH_PIXELS, MOUTH_PIXELS))
    counter = _Counter()
    with torch.no_grad(), counter:
        model(*inputs)
    return counter.total


def describe(config: ModelConfig) -> Record:
    model = build_model(config).eval()
    # The cost of one more pair of frames, which leaves out that of the padding at the ends.
    pair = 2 * model.framing.hop
    macs = _macs(model, 2 * pair) - _macs(model, pair)
    graph = to_model_file(model, {}).graph
    lookahead = None if graph is None else make_causal(graph).lookahead_frames
    return {
        "architecture": config["architecture"],
        "parameters": parameter_count(model),
        "macs_per_second": macs * MODEL_RATE // pair,
        "lookahead_frames": lookahead,
        "algorithmic_ms": None if lookahead is None else algorithmic_ms(model.framing, lookahead),
    }


def table_text() -> str:
    shipped = {name: read_model(path).config for name, path in shipped_models().items()}
    rows = [{"name": name, **describe(config)} for name, config in (PRESETS | shipped).items()]
    return "[\n" + ",\n".join(map(json.dumps, rows)) + "\n]\n"


if __name__ == "__main__":
    TABLE.write_text(table_text())
