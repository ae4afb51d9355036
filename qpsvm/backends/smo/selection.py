"""Measure how far each row is from the KKT conditions, and choose the rows to work on."""

from typing import NamedTuple

import numpy as np

from qpsvm.qp import levels, tuning, yardsticks
from qpsvm.runtime.jit import compiled
from qpsvm.runtime.validation import EPS, Floats, Ints, Mask


class Violations(NamedTuple):
    """How hard each row pushes against its group's level, where it has room to move.

    Attributes
    ----------
    residual : ndarray
        The gradient less the level.
    rise, fall, push : ndarray
        The push upward and downward beyond the row's own rounding, −∞ where there is no room, and
        the larger of the two. At the optimum none is positive.
    free : ndarray of bool
    levels : ndarray
    worst, noise : float
        Twice the largest push, and the rounding error of a typical free row.
    """

    residual: Floats
    rise: Floats
    fall: Floats
    push: Floats
    free: Mask
    levels: Floats
    worst: float
    noise: float


@compiled
def violations(
    gradient: Floats,
    alpha: Floats,
    target: Floats,
    lower: Floats,
    upper: Floats,
    norms: Floats,
    noise_in_w: float,
    group: Ints,
    count: int,
) -> Violations:
    """The violations of rows whose groups are plain sums."""
    size = len(alpha)
    noise, plus = np.empty(size), np.ones(size)
    can_rise, can_fall = np.empty(size, np.bool_), np.empty(size, np.bool_)
    for r in range(size):
        own = EPS * (abs(target[r]) + abs(gradient[r]))
        noise[r] = tuning.NOISE_EXCUSED * (norms[r] * noise_in_w + own)
        can_rise[r], can_fall[r] = alpha[r] < upper[r], alpha[r] > lower[r]
    bounds = levels.level_bounds(gradient, noise, can_rise, can_fall, plus, group, count)
    level = levels.middles(bounds)

    residual, rise, fall, push = np.empty(size), np.empty(size), np.empty(size), np.empty(size)
    for r in range(size):
        residual[r] = gradient[r] - level[np.uint64(group[r])]
    for r in range(size):
        rise[r] = residual[r] - noise[r] if can_rise[r] else -np.inf
        fall[r] = -residual[r] - noise[r] if can_fall[r] else -np.inf
        push[r] = max(rise[r], fall[r])
        can_rise[r] &= can_fall[r]
    worst, least, free = 0.0, np.inf, 0
    for r in range(size):
        worst, least = max(worst, 2 * push[r]), min(least, noise[r])
        noise[free] = noise[r]
        free += can_rise[r]
    usual = yardsticks.median(noise[:free]) if free else least
    return Violations(residual, rise, fall, push, can_rise, level[:count], worst, usual)


@compiled
def working_set(state: Violations, size: int, previous: Ints) -> Ints:
    """Up to half from the `previous` rows, and the worst violators in each direction."""
    chosen = np.full(len(state.push), len(state.push) <= size)
    if len(state.push) > size:
        pushes = np.full(len(chosen), -np.inf)
        for r in previous:
            pushes[r] = state.push[r]
        size -= _choose(pushes, size // 2 - 1, chosen)
        size -= _choose(state.rise, size // 2, chosen)
        _choose(state.fall, size, chosen)
    return positions(chosen)


@compiled
def _choose(pushes: Floats, wanted: int, chosen: Mask) -> int:
    """Add the rows with the largest finite `pushes` to `chosen`. Returns how many."""
    scores, count = np.empty(len(pushes)), 0
    for r in range(len(pushes)):
        scores[count] = -pushes[r]
        count += pushes[r] > -np.inf and not chosen[r]
    wanted = min(wanted, count)
    if wanted <= 0:
        return 0
    least, ties = -yardsticks.ranked(scores[:count], wanted - 1), wanted
    for k in range(count):
        ties -= -scores[k] > least
    for r in range(len(pushes)):
        if pushes[r] >= least and not chosen[r]:
            chosen[r] = pushes[r] > least or ties > 0
            ties -= pushes[r] == least
    return wanted


@compiled
def face_rows(state: Violations) -> Ints:
    """The rows of a Newton step: the free ones and the violators."""
    chosen = np.empty(len(state.push), np.bool_)
    for r in range(len(chosen)):
        chosen[r] = state.free[r] or state.push[r] > 0
    return positions(chosen)


@compiled
def positions(mask: Mask) -> Ints:
    """Where `mask` is true."""
    found, count = np.empty(len(mask) + 1, np.int64), 0
    for r in range(len(mask)):
        found[count] = r
        count += mask[r]
    return found[:count]
