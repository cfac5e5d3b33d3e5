"""Ways to spare a GPU the wait for Python, which small models spend most of a step in."""

from collections import Counter
from collections.abc import Callable

import torch
from torch import Tensor, nn

from secli.layers.recurrence import Recurrence
from secli.models import architectures

type Named = dict[str, Tensor]

# Libraries choose their kernels, and optimisers make their state, in the first calls.
_PLAIN_CALLS = 3


class Replayed[Result]:
    """Records `work` as a CUDA graph for each shape of its inputs, and then only replays it.

    It must not wait for the GPU. The tensors that it returns are overwritten by the next call.
    """

    def __init__(self, work: Callable[[Named], Result]) -> None:
        self._work, self._stream = work, torch.cuda.Stream()
        self._calls = Counter[tuple[torch.Size, ...]]()
        self._recorded: dict[tuple[torch.Size, ...], tuple[torch.cuda.CUDAGraph, Named, Result]]
        self._recorded = {}

    def __call__(self, inputs: Named) -> Result:
        shapes = tuple(tensor.shape for tensor in inputs.values())
        self._calls[shapes] += 1
        if self._calls[shapes] <= _PLAIN_CALLS:
            return self._plainly(inputs)
        if shapes not in self._recorded:
            graph, places = torch.cuda.CUDAGraph(), {k: x.clone() for k, x in inputs.items()}
            # The loader's thread goes on pinning memory meanwhile.
            with torch.cuda.graph(graph, stream=self._stream, capture_error_mode="thread_local"):
                self._recorded[shapes] = graph, places, self._work(places)
        graph, places, result = self._recorded[shapes]
        for name, place in places.items():
            place.copy_(inputs[name])
        graph.replay()
        return result

    def _plainly(self, inputs: Named) -> Result:
        """On the stream that will record, since autograd remembers it."""
        torch.cuda.synchronize()
        with torch.cuda.stream(self._stream):
            result = self._work(inputs)
        torch.cuda.synchronize()
        return result


def compile_blocks(model: nn.Module) -> None:
    """The innermost blocks repeat, so they compile in a fraction of a whole model's time."""

    def is_block(module: nn.Module) -> bool:
        return type(module).__module__.startswith(architectures.__name__)

    for module in model.modules():
        if isinstance(module, Recurrence):  # the compiler would unroll it
            module.forward = torch.compiler.disable(module.forward)  # type: ignore[method-assign]
        elif is_block(module) and sum(map(is_block, module.modules())) == 1:
            module.compile(dynamic=False)
