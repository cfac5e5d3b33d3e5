"""Rewrites a frame graph to run one frame at a time, with all of its state explicit.

A layer that looks ahead runs late instead, and whatever joins it is delayed to match. The result
has no `advance`, `running_mean` or `recur` along time, and uses three more things:

- `live`: a second input, 1 for a frame of the recording and 0 for those that flush it.
- `delay` has no inputs, but `source` and `frames`: that node's value so many frames ago, counted
  at its own rate, and zeros before the start. This is the only state. The source may come later.
- `conv` has an input for each time tap, oldest first, then its weight.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache
from operator import add

from secli.graph.cells import merge_groups, next_hidden
from secli.graph.nodes import Array, Node, constant, in_order, node
from secli.graph.shapes import MAX_FRAMES, require


@dataclass(frozen=True)
class CausalGraph:
    nodes: list[Node]
    """In order of execution, without the constants. The last is the output."""
    lookahead_frames: int
    """The output is this many frames late."""
    phase: int = 0
    """The nodes at half the frame rate first run on this frame, 0 or 1."""


def fixed_values(weights: tuple[Node, ...]) -> list[Array]:
    return [weight.array for weight in weights if weight.array is not None]


def make_causal(output: Node) -> CausalGraph:
    rewriter = _Rewriter()
    for original in in_order(output):
        rewriter.rewrite(original)
    result, lag = rewriter.done[output]
    require(lag <= MAX_FRAMES, f"a look-ahead of {lag} frames")
    return replace(as_causal(result, lag), phase=rewriter.phase or 0)


def as_causal(result: Node, lag: int = 0) -> CausalGraph:
    """For a graph whose only state already is `earlier` and `with_state`."""
    nodes = in_order(result)
    known = set(nodes)
    # A value that is only ever read from the past is still computed now.
    for current in nodes:
        if current.op == "delay" and current.attrs["source"] not in known:
            missing = [x for x in in_order(current.attrs["source"]) if x not in known]
            known.update(missing)
            nodes += missing
    output = Node("reshape", (result,), {"shape": list(result.shape)}, result.shape)
    return CausalGraph([*nodes, output], lag)


def _step(x: Node) -> int:
    return 2 if x.half_rate else 1


def earlier(x: Node, frames: int = 1) -> Node:
    if x.array is not None or not frames:
        return x
    if x.op == "delay" and "source" in x.attrs:
        return earlier(x.attrs["source"], x.attrs["frames"] + frames)
    return Node("delay", (), {"source": x, "frames": frames}, x.shape, x.half_rate)


def with_state(like: Node, update: Callable[[Node], Node]) -> Node:
    """A value shaped as `like` that is a function of itself one frame earlier."""
    before = Node("delay", (), {"frames": 1}, like.shape, like.half_rate)
    before.attrs["source"] = after = update(before)
    return after


class _Rewriter:
    """`done` maps each node to its new form and its lag, in frames at the full rate."""

    def __init__(self) -> None:
        self.done: dict[Node, tuple[Node, int]] = {}
        self.phase: int | None = None
        self._live = Node("live", (), {}, ())
        self.delayed = cache(earlier)
        self.live = cache(self._live_at)
        self.within_recording = cache(self._within_recording)

    def _live_at(self, lag: int, half_rate: bool) -> Node:
        live = self.delayed(self._live, lag)
        return node("decimate", live) if half_rate else live

    def _within_recording(self, x: Node, lag: int) -> Node:
        """Outside the recording a layer must see zeros, not the answer of others to silence."""
        if x.op == "concat" and all(part.array is None for part in x.inputs):
            # Gating the parts saves a copy of the whole.
            return replace(x, inputs=tuple(self.within_recording(part, lag) for part in x.inputs))
        return x.only_if(self.live(lag, x.half_rate))

    def rewrite(self, original: Node) -> None:
        found = [self.done.get(x, (x, 0)) for x in original.inputs]
        lag = max((lag for _, lag in found), default=0)
        if original.op == "decimate":
            # All that runs at half the rate shares its frames, which the first such node chooses.
            self.phase = lag % 2 if self.phase is None else self.phase
            lag += (lag - self.phase) % 2
        inputs = [self.delayed(x, (lag - own) // _step(x)) for x, own in found]
        attrs = original.attrs

        def from_start(x: Node) -> Node:
            return self.within_recording(x, lag) if lag else x

        if original.op == "conv":
            (x, weight), frames = inputs, inputs[1].shape[2]
            if frames > 1 and (lag or attrs["future"]):
                x = self.within_recording(x, lag)
            taps = [self.delayed(x, age * attrs["dilation"]) for age in reversed(range(frames))]
            kept = {name: attrs[name] for name in ("stride", "upsample", "padding")}
            result = replace(original, inputs=(*taps, weight), attrs=kept)
            lag += attrs["future"] * _step(x)
        elif original.op == "delay":
            result = self.delayed(from_start(inputs[0]), attrs["frames"])
        elif original.op == "advance":
            result = self.within_recording(inputs[0], lag)
            lag += _step(original)
        elif original.op == "running_mean":
            live = self.live(lag, original.half_rate)
            sums = [
                with_state(x, lambda before: before * attrs["decay"] + x)  # noqa: B023
                for x in (from_start(inputs[0]), live)
            ]
            result = sums[0] * (1 / sums[1].apply("max", 1))
        elif original.op == "recur" and attrs["along"] == "time":
            result = _recur_in_time(original, inputs[0], from_start)
        else:
            result = replace(original, inputs=tuple(inputs))
        self.done[original] = (result, lag)


def _recur_in_time(layer: Node, x: Node, from_start: Callable[[Node], Node]) -> Node:
    weights = merge_groups(fixed_values(layer.inputs[1:]), direction=0)

    input_weights, hidden_weights, input_biases, hidden_biases = (map(constant, x) for x in weights)
    from_input = [node("linear", x, weight) for weight in input_weights]

    def remember(update: Callable[[Node], Node]) -> Node:
        return with_state(layer, lambda before: from_start(update(before)))

    def step(hidden: Node) -> Node:
        from_hidden = [node("linear", hidden, weight) for weight in hidden_weights]
        if layer.attrs["cell"] == "lstm":  # its two products can share one running total
            halves = map(add, from_input, from_hidden), map(add, input_biases, hidden_biases)
        else:
            halves = map(add, from_input, input_biases), map(add, from_hidden, hidden_biases)
        return next_hidden(list(halves[0]), list(halves[1]), hidden, remember)

    return remember(step)
