"""Places every buffer in one block of state. Scratch memory is reused as soon as it is free."""

from collections.abc import Sequence

from secli.engine.expressions import Buffer
from secli.engine.kernels import aligned

SLACK = 128
"""Floats after the last buffer, which vector loads may run into."""


def place_buffers(uses: Sequence[Sequence[Buffer]]) -> tuple[dict[Buffer, int], int]:
    """From the buffers that each stage uses, the offset of each and the total size, in floats."""
    last_use = {buffer: stage for stage, buffers in enumerate(uses) for buffer in buffers}
    offsets: dict[Buffer, int] = {}
    taken: list[Buffer] = []
    end = 0
    for stage, buffers in enumerate(uses):
        for buffer in buffers:
            if buffer.slots or buffer in offsets:
                continue
            start = 0
            for other in sorted(taken, key=offsets.__getitem__):
                if start + buffer.size <= offsets[other]:
                    break
                start = offsets[other] + aligned(other.size)
            offsets[buffer], end = start, max(end, start + aligned(buffer.size))
            taken.append(buffer)
        taken = [buffer for buffer in taken if last_use[buffer] > stage]
    for buffer in last_use:
        if buffer.slots:
            offsets[buffer], end = end, end + buffer.slots * aligned(buffer.size)
    return offsets, end + SLACK
