"""The Fourier transform of a real frame, as two small matrix products with a twiddle between.

For a size of A × B, sample B·a + b meets bin A·h + l. The first product sums over a, the second
over b.
"""

import math

import numpy as np

from secli.graph.nodes import Array, Node, concat, constant, node


def planes(spectrum: Node) -> tuple[Node, Node]:
    """The real and imaginary parts of a flat spectrum."""
    pairs = spectrum.reshape((-1, 2))
    return pairs.slice(-1, 0, 1).flat(), pairs.slice(-1, 1, 2).flat()


def interleaved(real: Node, imaginary: Node) -> Node:
    return concat([x.reshape((*x.shape, 1)) for x in (real, imaginary)], -1).flat()


def fitted(row: Node, floats: int) -> Node:
    """Cut, or padded with zeros."""
    if (missing := floats - row.shape[0]) > 0:
        return node("pad", row, axis=-1, before=0, after=missing)
    return row.slice(-1, 0, floats) if missing else row


def transform(frame: Node, bins: int, scale: float) -> Node:
    """The first `bins`, which may go on past the highest frequency."""
    first, twiddle, second = _factors(frame.shape[0], bins)
    columns = _transposed(frame.reshape((len(first), -1)))
    real, imaginary = (_product(columns, scale * part) for part in (first.real, first.imag))
    both = _transposed(concat(_turned(real, imaginary, twiddle), -2))
    halves = [_transposed(_product(both, matrix)) for matrix in _as_real(second)]
    # A model that reads phases would take rounding in the two real bins for a whole turn.
    has_value = np.column_stack([np.ones(bins), 2 * np.arange(bins) % frame.shape[0]])
    return fitted(interleaved(*halves), 2 * bins).only_if(constant(has_value.ravel()))


def inverse(spectrum: Node, size: int, scale: float) -> Node:
    """From the `size // 2 + 1` bins of a real frame."""
    bins = size // 2 + 1
    first, twiddle, second = (x.conj() for x in _factors(size, bins))
    # Each bin but those at the two ends also stands for its mirror image.
    images = np.where(2 * np.arange(bins) % size, 2, 1).repeat(2) * scale / size
    padded = fitted(spectrum * constant(images), 2 * len(second) * len(first))
    both = _transposed(concat([x.reshape((len(second), -1)) for x in planes(padded)], -2))
    real, imaginary = (_transposed(_product(both, matrix)) for matrix in _as_real(second.T))
    columns = _product(concat(_turned(real, imaginary, twiddle), -1), _as_real(first)[0])
    return _transposed(columns).flat()


def _factors(size: int, bins: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The matrices of (l, a) and (h, b), and between them the twiddle of (b, l)."""

    def roots(rows: int, columns: int, order: int) -> np.ndarray:
        steps = np.outer(range(rows), range(columns)) % order
        return np.asarray(np.exp(-2j * np.pi / order * steps))

    def cost(first: int) -> float:
        # Vectors lie along the first factor, so it should fill them.
        return (first + size // first) * math.ceil(first / 16) / first

    first = min((n for n in range(1, size + 1) if size % n == 0), key=cost)
    second = size // first
    twiddle, high = roots(second, first, size), math.ceil(bins / first)
    return roots(first, first, first), twiddle, roots(high, second, second)


def _as_real(matrix: np.ndarray) -> tuple[Array, Array]:
    """What gives the real and the imaginary part of a product, from both parts end to end."""
    return np.hstack([matrix.real, -matrix.imag]), np.hstack([matrix.imag, matrix.real])


def _turned(real: Node, imaginary: Node, by: np.ndarray) -> list[Node]:
    cosine, sine = constant(by.real), constant(by.imag)
    return [real * cosine - imaginary * sine, real * sine + imaginary * cosine]


def _product(x: Node, matrix: Array) -> Node:
    return node("linear", x, constant(matrix))


def _transposed(x: Node) -> Node:
    return node("transpose", x, first=-1, second=-2)
