"""Records what a PyTorch model does to a frame, as a frame graph."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

from secli.engine.graph import Node, constant, frame_input
from secli.engine.model_file import BACKWARD, ONWARD, TREBLE, ModelFile, store_graph
from secli.engine.shapes import Shape
from secli.export.operations import KEEPS_ELEMENTS, OPERATIONS
from secli.layers.spectra import multiply
from secli.models.bandnet import BandNet, Hindsight
from secli.models.denoiser import Denoiser
from secli.models.loading import weights_of
from secli.models.treble import Treble

# Sizes that show up any operation that disturbs the batch or time axis.
_BATCH, _FRAMES = 2, 6


def _tensors(value: Any) -> Iterator[Tensor]:
    if isinstance(value, Tensor):
        yield value
    elif isinstance(value, list | tuple):
        for item in value:
            yield from _tensors(item)


class _Recorder(TorchFunctionMode):
    def __init__(self, stored: Mapping[str, Tensor], spectrum: Tensor) -> None:
        super().__init__()
        # Tensors hash by identity, and holding them here keeps that identity unique.
        self.nodes = {x: constant(x.detach().numpy(), name) for name, x in stored.items()}
        self.nodes[spectrum] = frame_input(spectrum.shape[2:])

    def _as_nodes(self, value: Any) -> Any:
        if isinstance(value, list | tuple):
            return [self._as_nodes(item) for item in value]
        if not isinstance(value, Tensor):
            return value
        if value not in self.nodes:
            self.nodes[value] = constant(value.detach().numpy())
        return self.nodes[value]

    def __torch_function__(
        self,
        func: Callable[..., Any],
        types: Any,
        args: Sequence[Any] = (),
        kwargs: dict[str, Any] | None = None,
    ) -> Any:
        kwargs = kwargs or {}
        result = func(*args, **kwargs)
        outputs = list(_tensors(result))
        given = _tensors([args, list(kwargs.values())])
        if not outputs or all(
            x not in self.nodes or self.nodes[x].array is not None for x in given
        ):
            return result
        name = func.__name__.strip("_")
        if name in KEEPS_ELEMENTS:
            nodes = [self.nodes[args[0]]]
        elif name in OPERATIONS:
            options = {key: self._as_nodes(value) for key, value in kwargs.items()}
            recorded = OPERATIONS[name](*self._as_nodes(args), **options)
            nodes = [recorded] if isinstance(recorded, Node) else recorded
        else:
            raise NotImplementedError(f"export cannot record {func.__name__}")
        for output, made in zip(outputs, nodes, strict=True):
            if output.shape[:2] != (_BATCH, _FRAMES // 2 if made.half_rate else _FRAMES):
                raise NotImplementedError(f"{func.__name__} moves the batch or time axis")
            self.nodes[output] = made.reshape(output.shape[2:])
        return result


@torch.no_grad()
def trace(enhance: Callable[[Tensor], Tensor], shape: Shape, weights: Mapping[str, Tensor]) -> Node:
    """The graph of a function of frames of this shape. It refers to `weights` by their names."""
    spectrum = torch.ones(_BATCH, _FRAMES, *shape)
    recorder = _Recorder(weights, spectrum)
    with recorder:
        output = enhance(spectrum)
    return recorder.nodes[output]


def to_model_file(model: Denoiser, origin: dict[str, Any]) -> ModelFile:
    layers, parts, tensors = None, {}, weights_of(model)
    if all(getattr(part, "causal", True) for part in model.eval().modules()):
        weights, spectrum = model.state_dict(keep_vars=True), (model.framing.bins, 2)
        layers, constants = store_graph(trace(model.enhance_spectrum, spectrum, weights))
        tensors |= constants
        graphs = {TREBLE: _treble_graph(model.treble, weights)} if model.treble else {}
        if isinstance(model.network, BandNet) and model.network.hindsight:
            graphs |= _passes(model.network, model.network.hindsight, spectrum, weights)
        for name, graph in graphs.items():
            parts[name], constants = store_graph(graph, f"constant/{name}")
            tensors |= constants
    config = model.config.model_dump(mode="json", exclude_none=True)
    return ModelFile(config, model.framing, layers, tensors, origin, parts=parts)


def _treble_graph(treble: Treble, weights: Mapping[str, Tensor]) -> Node:
    bins = treble.bands.input_bins
    return trace(lambda both: treble(*both.split(list(bins), -2)), (sum(bins), 2), weights)


def _passes(
    network: BandNet, hindsight: Hindsight, spectrum: Shape, weights: Mapping[str, Tensor]
) -> dict[str, Node]:
    """All that the backward pass needs of a frame reaches it as one row."""
    shapes: list[torch.Size] = []

    def onward(noisy: Tensor) -> Tensor:
        handed = (*network.listen(noisy), noisy)
        shapes[:] = (x.shape[2:] for x in handed)
        return torch.cat([x.flatten(-2) for x in handed], dim=-1)

    def backward(row: Tensor) -> Tensor:
        pieces = row.split([shape.numel() for shape in shapes], -1)
        skip, core, noisy = (torch.unflatten(x, -1, shape) for x, shape in zip(pieces, shapes))
        return multiply(noisy, hindsight(skip, core).mask)

    first = trace(onward, spectrum, weights)
    return {ONWARD: first, BACKWARD: trace(backward, first.shape, weights)}
