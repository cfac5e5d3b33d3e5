"""Causal frame graphs as one ONNX graph, which takes a frame and the state and returns both."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from onnx import GraphProto, TensorProto, ValueInfoProto, helper

from secli.errors import SecliError
from secli.export.onnx_operations import Builder, Operand
from secli.graph.causal import CausalGraph
from secli.graph.circuit import CONTROLS, SAMPLES, Circuit, Part, Wire
from secli.graph.nodes import Array, Node
from secli.graph.shapes import Shape


def _port(name: str, shape: Shape) -> ValueInfoProto:
    return helper.make_tensor_value_info(name, TensorProto.FLOAT, shape)


@dataclass(frozen=True)
class _State:
    name: str
    shape: Shape

    @property
    def next_name(self) -> str:
        return f"next_{self.name}"


def onnx_graph(causal: CausalGraph, bins: int, skips_silence: bool) -> GraphProto:
    """From a spectrum to a spectrum."""
    onnx, states = Builder(), list[_State]()
    output = _Assembler(onnx, states, "noisy", "live").run(causal, skips_silence)
    onnx("Slice", output, [0], [bins], output="enhanced")
    return _graph(
        onnx, [_port("noisy", (bins, 2)), _port("live", ())], [_port("enhanced", (bins, 2))], states
    )


def circuit_graph(
    circuit: Circuit, causal: Callable[[Part], CausalGraph], controls: Array
) -> GraphProto:
    """From a hop of one channel's samples to a hop, and the probability of speech."""
    onnx, states, hop = Builder(), list[_State](), circuit.input_floats
    sources = {SAMPLES: "noisy", CONTROLS: onnx.name(controls)}

    def gathered(wires: Sequence[Wire]) -> str:
        pieces = [onnx("Slice", sources[x.source], [x.span.start], [x.span.stop]) for x in wires]
        return onnx("Concat", *pieces, axis=0)

    for index, (part, wires) in enumerate(circuit.uses):
        shape = next(x.shape for x in causal(part).nodes if x.op == "input")
        given = onnx("Reshape", gathered(wires), list(shape))
        output = _Assembler(onnx, states, given, 1.0).run(causal(part), part.skips_silence)
        sources[index] = onnx("Reshape", output, [-1])
    onnx("Slice", gathered(circuit.outputs), [0], [hop], output="enhanced")
    return _graph(onnx, [_port("noisy", (hop,))], [_port("enhanced", (hop,))], states)


def _graph(
    onnx: Builder, inputs: list[ValueInfoProto], outputs: list[ValueInfoProto], states: list[_State]
) -> GraphProto:
    inputs = inputs + [_port(state.name, state.shape) for state in states]
    outputs = outputs + [_port(state.next_name, state.shape) for state in states]
    return helper.make_graph(onnx.nodes, "secli", inputs, outputs, onnx.constants)


def _around_half_rate(nodes: list[Node]) -> tuple[list[Node], list[Node], list[Node]]:
    """The nodes that run before those at half the frame rate, those, and the rest."""
    later: set[Node] = set()
    for node in nodes:
        if node.op == "restore_rate" or not later.isdisjoint(node.inputs):
            later.add(node)
    if any(node.half_rate for node in later):
        raise SecliError("ONNX export takes only one half-rate part")
    before = [node for node in nodes if not node.half_rate and node not in later]
    return before, [x for x in nodes if x.half_rate], [x for x in nodes if x in later]


class _Assembler:
    """Adds one causal graph, which reads the values named `given` and `live`."""

    def __init__(self, onnx: Builder, states: list[_State], given: str, live: Operand) -> None:
        self.onnx, self.states, self._ports = onnx, states, {"input": given, "live": live}

    def run(self, causal: CausalGraph, skips_silence: bool) -> str:
        onnx, earlier_states, depths = self.onnx, len(self.states), dict[Node, int]()
        for node in causal.nodes:
            if node.op == "delay":
                source = node.attrs["source"]
                depths[source] = max(depths.get(source, 0), node.attrs["frames"])
        # Each is newest first.
        self._histories = {x: self._new_state((depth, *x.shape)) for x, depth in depths.items()}
        before, half_rate, after = _around_half_rate(causal.nodes)
        self.add(before)
        if half_rate:
            exits = [x for x in after if x.op == "restore_rate"]
            self.add_on_even_frames(half_rate, exits, causal.phase)
        self.add([x for x in after if x.op != "restore_rate"])
        for state, value in self.shifted_histories(half_rate=False).items():
            onnx("Identity", value, output=state.next_name)
        output = onnx.name(causal.nodes[-1])
        return (
            self._held_through_silence(output, self.states[earlier_states:])
            if skips_silence
            else output
        )

    def _held_through_silence(self, output: str, states: list[_State]) -> str:
        onnx, renamed = self.onnx, {state.next_name: f"updated_{state.name}" for state in states}
        for node in onnx.nodes:
            node.output[:] = [renamed.get(name, name) for name in node.output]
        loudest = onnx("ReduceMax", onnx("Abs", self._ports["input"]), keepdims=0)
        sounding = onnx("Greater", loudest, 0.0)
        for state in states:
            onnx("Where", sounding, renamed[state.next_name], state.name, output=state.next_name)
        return onnx("Where", sounding, output, 0.0)

    def _new_state(self, shape: Shape) -> _State:
        self.states.append(_State(f"state_{len(self.states)}", shape))
        return self.states[-1]

    def add(self, nodes: list[Node]) -> None:
        onnx = self.onnx
        for node in nodes:
            if node.op in self._ports:
                onnx.names[node] = onnx.name(self._ports[node.op])
            elif node.op == "delay":
                history, age = self._histories[node.attrs["source"]], node.attrs["frames"]
                onnx.names[node] = onnx(
                    "Squeeze", onnx("Slice", history.name, [age - 1], [age]), [0]
                )
            else:
                onnx.names[node] = onnx.lower(node)

    def shifted_histories(self, half_rate: bool) -> dict[_State, str]:
        onnx, shifted = self.onnx, {}
        for source, history in self._histories.items():
            if source.half_rate == half_rate:
                shifted[history] = newest = onnx("Unsqueeze", source, [0])
                if history.shape[0] > 1:
                    older = onnx("Slice", history.name, [0], [-1])
                    shifted[history] = onnx("Concat", newest, older, axis=0)
        return shifted

    def add_on_even_frames(self, nodes: list[Node], exits: list[Node], phase: int) -> None:
        """An `If`. On odd frames, `exits` give what they have held, and the state stays."""
        onnx = self.onnx
        outside, onnx.nodes = onnx.nodes, []
        self.add(nodes)
        held = [self._new_state(node.shape) for node in exits]
        updates = self.shifted_histories(half_rate=True)
        updates |= {state: onnx.name(node.inputs[1]) for state, node in zip(held, exits)}
        states = [*held, *updates]
        evens = [onnx.name(node.inputs[0]) for node in exits]
        on_even = self._branch("even", [*evens, *updates.values()], states)
        on_odd = self._branch("odd", [state.name for state in states], states)
        onnx.nodes = outside
        parity = self._new_state(())
        onnx("Sub", 1.0, parity.name, output=parity.next_name)
        onnx.names |= {node: f"restored_{index}" for index, node in enumerate(exits)}
        results = [*map(onnx.name, exits), *(state.next_name for state in updates)]
        is_even = onnx("Greater" if phase else "Less", parity.name, 0.5)
        choice = helper.make_node("If", [is_even], results, then_branch=on_even, else_branch=on_odd)
        onnx.nodes.append(choice)

    def _branch(self, name: str, values: list[str], like: list[_State]) -> GraphProto:
        """A graph of the nodes made since the last one."""
        onnx = self.onnx
        outputs = [_port(onnx("Identity", x), state.shape) for x, state in zip(values, like)]
        nodes, onnx.nodes = onnx.nodes, []
        return helper.make_graph(nodes, name, [], outputs)
