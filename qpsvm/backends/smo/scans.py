"""The searches of `pairs`, written so that they vectorise. Nothing here is needed to follow SMO.

A loop that remembers where its maximum was runs one row at a time. So each score is packed into an
integer that orders like it and ends in the row's position, and the maximum of those is a plain one.
"""

import numpy as np

from qpsvm.runtime.jit import compiled, leaf
from qpsvm.runtime.validation import Floats

POSITION = 2**14 - 1  # the most rows of a block; a score keeps its other 38 bits
MAGNITUDE = 2**63 - 1
FLATTEST = 1e-14  # of a row's own curvature: what repeated rows are taken to have between them
TINY = 1e-290  # keeps a quotient finite


@compiled
def positive(curvature: float, own: float) -> float:
    """`curvature`, or so little that the step goes on to a bound."""
    return max(curvature, FLATTEST * abs(own) + TINY)  # an indefinite kernel can have Kᵢᵢ < 0


@compiled
def _ranked(score: float, position: int) -> int:
    bits = int(np.float64(score).view(np.int64))
    return ((bits ^ ((bits >> 63) & MAGNITUDE)) & ~POSITION) | position


@leaf
def highest(gradient: Floats, alpha: Floats, upper: Floats, first: int, last: int) -> int:
    """Of the rows `first:last` that can rise, the one with the highest gradient."""
    gradient, alpha, upper = gradient[first:last], alpha[first:last], upper[first:last]
    top = -MAGNITUDE
    for k in range(len(alpha)):
        top = max(top, _ranked(gradient[k] if alpha[k] < upper[k] else -np.inf, k))
    return first + (top & POSITION)


@leaf
def best_partner(
    row: Floats,
    diagonal: Floats,
    gradient: Floats,
    alpha: Floats,
    lower: Floats,
    i: int,
    first: int,
    last: int,
) -> tuple[int, float]:
    """The row that can fall and gains most with i, and how far any such row lies below i."""
    own, top = diagonal[i], gradient[i]
    row, diagonal, gradient = row[first:last], diagonal[first:last], gradient[first:last]
    alpha, lower = alpha[first:last], lower[first:last]
    best = widest = 0
    for k in range(len(alpha)):
        gap = max(top - gradient[k], 0.0) if alpha[k] > lower[k] else 0.0
        gain = gap * gap / positive(own + diagonal[k] - 2 * row[k], own)
        best = max(best, _ranked(gain, k))
        widest = max(widest, int(np.float64(gap).view(np.int64)))
    return first + (best & POSITION), float(np.int64(widest).view(np.float64))


@leaf
def steepest(gradient: Floats, alpha: Floats, lower: Floats, upper: Floats, first: int) -> int:
    """Of the rows from `first` on, the one with the largest gradient that it can follow, or −1."""
    gradient, alpha, lower, upper = gradient[first:], alpha[first:], lower[first:], upper[first:]
    top = 0
    for k in range(len(alpha)):
        room = alpha[k] < upper[k] if gradient[k] > 0 else alpha[k] > lower[k]
        top = max(top, _ranked(abs(gradient[k]) if room else 0.0, k))
    return first + (top & POSITION) if top > POSITION else -1
