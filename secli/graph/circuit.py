"""Graphs that are compiled apart, and wired together to run in turn for each frame."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from secli.graph.causal import CausalGraph

SAMPLES, CONTROLS = -1, -2
"""The sources of wires that no part drives: each frame's input, and what holds for a whole call."""


@dataclass(frozen=True)
class Part:
    """A graph from one row of floats to another. It is built only if its code is not at hand."""

    identity: str
    build: Callable[[], CausalGraph] = field(compare=False)
    skips_silence: bool = False
    """A row of zeros gives zeros, and leaves the state as it was."""


@dataclass(frozen=True)
class Wire:
    """Some of the floats that a source gives. `wire[:, a:b]` cuts it as it would rows of them."""

    source: int
    span: range

    def __getitem__(self, index: Any) -> Wire:
        return Wire(self.source, self.span[index[1]])


class Use(NamedTuple):
    """Each use of a part has a state of its own. Its input is its wires, end to end."""

    part: Part
    wires: tuple[Wire, ...]


@dataclass
class Circuit:
    input_floats: int
    floats_from: Callable[[Part], int]
    uses: list[Use] = field(default_factory=list)
    outputs: tuple[Wire, ...] = ()

    def add(self, part: Part, *wires: Wire) -> Wire:
        self.uses.append(Use(part, wires))
        return Wire(len(self.uses) - 1, range(self.floats_from(part)))
