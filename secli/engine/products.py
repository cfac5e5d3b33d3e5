"""Linear layers, convolutions and recurrences along the bands, as formulas."""

from collections.abc import Callable, Sequence

import numpy as np

from secli.engine.expressions import Axis, Call, Index, Kernel, Reduce, Tensor
from secli.graph.cells import block_diagonal, next_hidden
from secli.graph.nodes import Array, Node


def linear(x: Tensor, weight: Array) -> Tensor:
    *rows, inner = x.axes
    output, each = Axis(weight.shape[0]), Axis(inner.size)
    product = Call("mul", (x.at(*rows, each), Tensor.of(weight).at(output, each)))
    return Tensor((*rows, output), Reduce("add", each, (product,)))


def conv_margins(layer: Node) -> tuple[int, int]:
    """How many zero bands `convolution` reads below and above its input."""
    (low, high), up = layer.attrs["padding"], layer.attrs["upsample"]
    if up == 1:
        return low, high
    width, steps = layer.inputs[-1].shape[3], -(-layer.shape[0] // up)
    return low // up, max(0, steps + (up + width - 2 - low) // up - layer.inputs[0].shape[0])


def convolution(layer: Node, frames: Sequence[Tensor], weight: Array) -> Tensor:
    """With `upsample`, each band of the result holds that many bands, one after the other."""
    low, up = conv_margins(layer)[0], layer.attrs["upsample"]
    channels, (outputs, group_inputs) = frames[0].shape[1], weight.shape[:2]
    depthwise = group_inputs == 1 and outputs == channels and up == 1
    if not depthwise:
        weight = block_diagonal(weight.reshape(channels // group_inputs, -1, *weight.shape[1:]))
    if up > 1:
        weight = _phases_as_channels(weight, up, layer.attrs["padding"][0])
    band, output, kernel = Axis(-(-layer.shape[0] // up)), Axis(len(weight)), Tensor.of(weight)

    def term(frame: int, tap: Index, channel: Axis) -> Call:
        source = Index(tap.offset - low, {band: layer.attrs["stride"], **tap.strides})
        coefficient = kernel.at(output, channel, Index(frame), tap)
        return Call("mul", (frames[frame].at(source, channel), coefficient))

    if depthwise:
        each = Axis(weight.shape[3])
        terms = [term(frame, Index(0, {each: 1}), output) for frame in range(len(frames))]
    else:
        each = Axis(channels)
        terms = [term(frame, Index(tap), each) for frame, tap in np.ndindex(weight.shape[2:])]
    return Tensor((band, output), Reduce("add", each, tuple(terms)))


def _phases_as_channels(weight: Array, up: int, low: int) -> Array:
    """The kernel that gives `up` neighbouring outputs at once, and meets no inserted zeros."""
    width = weight.shape[3]
    phases = np.zeros(
        (up, *weight.shape[:3], low // up + (up + width - 2 - low) // up + 1), np.float32
    )
    for phase, tap in np.ndindex(up, width):
        source, between = divmod(phase + tap - low, up)
        if not between:
            phases[phase, ..., source + low // up] = weight[..., tap]
    return phases.reshape(-1, *phases.shape[2:])


def scan_bands(
    steps: Axis,
    direction: int,
    projected: Tensor,
    weights: Array,
    biases: Array,
    output: Tensor,
    memory: Tensor,
) -> list[Kernel]:
    """One step of one direction.

    `projected` is the input's share of the gates, (bands, 2, gates, hidden). `output` and the
    LSTM's `memory` are (bands, 2, hidden), with a zero band each side as the first step's state.
    """
    first, move = (steps.size - 1, -1) if direction else (0, 1)
    now, before = Index(first, {steps: move}), Index(first - move, {steps: move})
    unit, kernels = Axis(output.shape[2]), []

    def row(tensor: Tensor, band: Index, *gate: Index) -> Tensor:
        return Tensor((unit,), tensor.at(band, Index(direction), *gate, unit))

    def update_memory(rule: Callable[[Tensor], Tensor]) -> Tensor:
        kernels.append(Kernel((unit,), row(memory, now).load, rule(row(memory, before)).at(unit)))
        return row(memory, now)

    hidden = row(output, before)
    from_input = [row(projected, now, Index(gate)) for gate in range(len(weights))]
    from_hidden = [linear(hidden, w) + Tensor.of(b) for w, b in zip(weights, biases)]
    result = next_hidden(from_input, from_hidden, hidden, update_memory)
    return [*kernels, Kernel((unit,), row(output, now).load, result.at(unit))]
