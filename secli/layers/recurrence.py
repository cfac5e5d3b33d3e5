"""GRUs and LSTMs, along time or along the bands."""

from typing import Literal

import torch
from torch import Tensor, nn

from secli.graph.shapes import GATES
from secli.layers.memory import claim_slot
from secli.layers.primitive import primitive

Cell = Literal["gru", "lstm"]
Along = Literal["time", "bands"]


@primitive
def recur(
    x: Tensor,
    input_weight: Tensor,
    hidden_weight: Tensor,
    input_bias: Tensor,
    hidden_bias: Tensor,
    *,
    cell: Cell,
    along: Along,
) -> Tensor:
    """Weights are PyTorch's, stacked as (groups, directions, …). So are the output channels."""
    groups, directions, _, hidden = hidden_weight.shape
    weights = []
    for direction in range(directions):
        # One block-diagonal cell trains faster than a narrow cell for each group.
        for matrix in (input_weight, hidden_weight):
            gates = matrix[:, direction].split(hidden, dim=1)
            weights.append(torch.cat([torch.block_diag(*gate) for gate in gates]))
        for bias in (input_bias, hidden_bias):
            weights.append(bias[:, direction].unflatten(1, (-1, hidden)).transpose(0, 1).flatten())
    axis = 1 if along == "time" else 2
    steps = x.movedim(axis, 0)
    sequence = steps.flatten(1, 2)
    if torch.is_autocast_enabled(x.device.type):
        sequence = sequence.to(torch.get_autocast_dtype("cpu") if x.is_cpu else torch.float32)
        weights = [weight.to(sequence.dtype) for weight in weights]
    start = sequence.new_zeros(directions, sequence.shape[1], groups * hidden)
    options = (weights, True, 1, 0.0, torch.is_grad_enabled(), directions == 2, False)

    def run(part: Tensor, state: tuple[Tensor, ...]) -> tuple[Tensor, ...]:
        """The outputs, then the state after them."""
        if not len(part):
            return (start[:0], *state)
        # Under autocast, cuDNN would take float16, where small gradients vanish.
        with torch.autocast(x.device.type, enabled=False):
            if cell == "gru":
                return torch.gru(part, state[0] if state else start, *options)
            return torch.lstm(part, state or (start, start), *options)

    if along == "time" and (slot := claim_slot(x)):
        first = run(sequence[: slot.kept], slot.state)
        slot.state = first[1:]
        output = torch.cat([first[0], run(sequence[slot.kept :], slot.state)[0]])
    else:
        output = run(sequence, ())[0]
    output = torch.unflatten(output, -1, (directions, groups, hidden)).transpose(-2, -3)
    return output.reshape(*steps.shape[:3], -1).movedim(0, axis)


class Recurrence(nn.Module):
    """Along time, one forward cell shared by the bands; along the bands, one in each direction.

    The channels split into `groups`, each with its own cells. `outputs` counts all of them.
    """

    def __init__(
        self, inputs: int, outputs: int, along: Along, cell: Cell = "gru", groups: int = 1
    ) -> None:
        super().__init__()
        directions = 1 if along == "time" else 2
        if inputs % groups or outputs % (groups * directions):
            raise ValueError(f"{outputs} channels do not split into {groups * directions} cells")
        hidden = outputs // (groups * directions)

        def parameter(*columns: int) -> nn.Parameter:
            values = torch.empty(groups, directions, GATES[cell] * hidden, *columns)
            return nn.Parameter(values.uniform_(-(hidden**-0.5), hidden**-0.5))

        self.input_weight, self.hidden_weight = parameter(inputs // groups), parameter(hidden)
        self.input_bias, self.hidden_bias = parameter(), parameter()
        self.cell, self.along = cell, along

    def forward(self, x: Tensor) -> Tensor:
        weights = (self.input_weight, self.hidden_weight, self.input_bias, self.hidden_bias)
        return recur(x, *weights, cell=self.cell, along=self.along)
