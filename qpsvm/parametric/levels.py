"""Where no row of a group is free, its level is any point of an interval. `solve` takes the middle.

A walk keeps whichever level it came with. These functions find the middle along a piece.
"""

from collections.abc import Iterator

import numpy as np

from qpsvm.parametric.walk import FREE, Sides
from qpsvm.qp import Program, levels
from qpsvm.runtime.validation import Floats, Ints, Mask


def loose_groups(d: Program, rows: Ints, side: Sides) -> Mask:
    """The groups in which none of `rows` is free."""
    equalities = d.equalities
    free = np.bincount(equalities.group[rows[side == FREE]], minlength=equalities.count + 1)
    return (free[:-1] == 0) & equalities.grouped


def centred(d: Program, rows: Ints, side: Sides, loose: Mask, u: Floats, g: Floats) -> Floats:
    """u with the `loose` levels in the middle of what `rows`, with gradient g, allow."""
    equalities = d.equalities
    groups = equalities.orientation[rows], equalities.group[rows], equalities.count
    bounds = levels.level_bounds(g, np.zeros(len(g)), side <= FREE, side >= FREE, *groups)
    level = np.where(loose, levels.middles(bounds)[:-1], equalities.levels_of(u))
    return equalities.variables(level)


def bends(d: Program, rows: Ints, side: Sides, loose: Mask, first: Floats, last: Floats) -> Floats:
    """The shares of a piece at which a middle changes slope, given the gradient at both ends."""
    group, orientation, shares = (
        d.equalities.group[rows],
        d.equalities.orientation[rows],
        [0.0, 1.0],
    )
    for g in np.flatnonzero(loose):
        for end in (1, -1):  # the interval's lower end is a maximum, and its upper end a minimum
            own = (group == g) & (side * orientation == -end)
            if own.any():
                sign = end * orientation[own]
                shares += _overtakings(sign * first[own], sign * (last - first)[own])
    return np.unique(shares)


def _overtakings(value: Floats, slope: Floats) -> Iterator[float]:
    """The s in (0, 1) at which another line becomes the largest of value + s·slope."""
    top = value.argmax()
    while len(steeper := np.flatnonzero(slope > slope[top])):
        meets = (value[top] - value[steeper]) / (slope[steeper] - slope[top])
        if meets.min() >= 1:
            return
        top = steeper[meets.argmin()]
        yield max(float(meets.min()), 0.0)
