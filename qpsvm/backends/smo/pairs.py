"""Textbook SMO on a small dense block (Platt), with second-order selection (Fan, Chen and Lin).

It maximises a quadratic with the Hessian −H over a box. The rows of a group have a fixed sum, so
they move in pairs; rows in no group move singly. The searches are in `scans`.
"""

import numpy as np

from qpsvm.backends.smo import scans
from qpsvm.runtime.jit import compiled, leaf
from qpsvm.runtime.validation import Floats, Ints

MAX_ROWS = scans.POSITION


@compiled
def optimise(
    H: Floats,
    gradient: Floats,
    alpha: Floats,
    lower: Floats,
    upper: Floats,
    group: Ints,
    count: int,
    tol: float,
    max_steps: int,
) -> int:
    """Update `alpha` and its `gradient` until no violation exceeds `tol`. Returns the steps.

    The rows are in the order of their groups, and those in no group, numbered `count`, come last.
    """
    size, steps, moved = len(alpha), 0, True
    diagonal, ends = np.empty(size), np.empty(size, np.int64)
    for r in range(size - 1, -1, -1):
        diagonal[r] = H[r, r]
        ends[r] = ends[r + 1] if r + 1 < size and group[r] == group[r + 1] else r + 1
    while moved:
        first, moved = 0, False
        while first < size and steps < max_steps:
            last = ends[first]
            if group[first] < count:
                took = _pair_step(H, diagonal, gradient, alpha, lower, upper, first, last, tol)
            else:
                took = _single_step(H, gradient, alpha, lower, upper, first, tol)
            first, steps, moved = last, steps + took, moved or took
    return steps


@leaf
def _pair_step(
    H: Floats,
    diagonal: Floats,
    gradient: Floats,
    alpha: Floats,
    lower: Floats,
    upper: Floats,
    first: int,
    last: int,
    tol: float,
) -> bool:
    """Raise αᵢ and lower αⱼ by the same amount, for the best pair of the rows `first:last`."""
    # i is the row that most wants to rise, and j the partner with which it gains most.
    i = scans.highest(gradient, alpha, upper, first, last)
    j, violation = scans.best_partner(H[i], diagonal, gradient, alpha, lower, i, first, last)
    if violation <= tol or alpha[i] >= upper[i] or gradient[i] <= gradient[j]:
        return False

    # Along eᵢ − eⱼ the objective is a parabola. Stop at its top, or at the first bound.
    curvature = scans.positive(H[i, i] + H[j, j] - 2 * H[i, j], H[i, i])
    rise, fall = upper[i] - alpha[i], alpha[j] - lower[j]
    length = min((gradient[i] - gradient[j]) / curvature, rise, fall)
    alpha[i] = upper[i] if length == rise else alpha[i] + length
    alpha[j] = lower[j] if length == fall else alpha[j] - length

    rising, falling = H[i], H[j]
    for k in range(len(gradient)):
        gradient[k] -= length * (rising[k] - falling[k])
    return True


@leaf
def _single_step(
    H: Floats, gradient: Floats, alpha: Floats, lower: Floats, upper: Floats, first: int, tol: float
) -> bool:
    """Move the α of the worst row from `first` on to the top of its parabola, or to a bound."""
    i = scans.steepest(gradient, alpha, lower, upper, first)
    if i < 0 or 2 * abs(gradient[i]) <= tol:
        return False
    new = min(max(alpha[i] + gradient[i] / scans.positive(H[i, i], 0.0), lower[i]), upper[i])
    length, alpha[i], row = new - alpha[i], new, H[i]
    for k in range(len(gradient)):
        gradient[k] -= length * row[k]
    return True
