"""What a model costs.

Multiply-accumulates are those of convolutions, linear maps and recurrences only.
"""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional
from torch.overrides import TorchFunctionMode

from secli.layers.bands import mix_bands
from secli.layers.conv import convolve
from secli.layers.recurrence import recur
from secli.layers.stft import analyse
from secli.models.denoiser import Denoiser, Model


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


def macs_per_second(model: Model) -> int:
    """Of the form that streams, where a model has two."""
    if isinstance(model, Denoiser):
        return _per_second(model, lambda noisy: model.live_step(analyse(noisy, model.framing)))
    return _per_second(model, model)


def file_macs_per_second(model: Model) -> int | None:
    """Of the form for files, if there is one, with each frame passed once in each direction."""
    if not (passes := isinstance(model, Denoiser) and model.passes()):
        return None
    onward, backward = passes
    return _per_second(model, lambda noisy: backward(onward(analyse(noisy, model.framing))))


def _per_second(model: Model, run: Callable[..., object]) -> int:
    """From the cost of one more pair of frames, which leaves out the padding at the ends."""
    pair, counters = 2 * model.framing.hop, (_Counter(), _Counter())
    for pairs, counter in enumerate(counters, start=1):
        with torch.no_grad(), counter:
            run(**model.made_up_inputs(pairs * pair))
    return (counters[1].total - counters[0].total) * model.framing.rate // pair
