"""Records what a PyTorch model does to a frame, as a frame graph."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

from secli.export.operations import KEEPS_ELEMENTS, OPERATIONS
from secli.graph.model_file import BACKWARD, ONWARD, TREBLE, ModelFile, store_graph
from secli.graph.nodes import Node, constant, frame_input
from secli.graph.shapes import Shape
from secli.models.denoiser import Denoiser, Model
from secli.models.loading import weights_of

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


def to_model_file(model: Model, origin: dict[str, Any]) -> ModelFile:
    stored, tensors = {}, weights_of(model)
    if isinstance(model, Denoiser) and model.causal:
        for name, graph in _graphs(model.eval()).items():
            stored[name], constants = store_graph(graph, f"constant/{name}".rstrip("/"))
            tensors |= constants
    config, layers = model.config.model_dump(mode="json", exclude_none=True), stored.pop("", None)
    return ModelFile(config, model.framing, layers, tensors, origin, parts=stored)


def _graphs(model: Denoiser) -> dict[str, Node]:
    """The live form has no name."""
    weights, spectrum = model.state_dict(keep_vars=True), (model.framing.bins, 2)
    graphs = {"": trace(model.live_step, spectrum, weights)}
    if treble := model.treble:
        bins = list(treble.bands.input_bins)
        graphs[TREBLE] = trace(lambda x: treble(*x.split(bins, -2)), (sum(bins), 2), weights)
    if passes := model.passes():
        graphs[ONWARD] = trace(passes[0], spectrum, weights)
        graphs[BACKWARD] = trace(passes[1], graphs[ONWARD].shape, weights)
    return graphs
