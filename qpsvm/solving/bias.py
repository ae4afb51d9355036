"""Where no row is free, b is any point of an interval. Take its middle, whichever solver ran."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from qpsvm.certificate import Point
from qpsvm.problems import Answer
from qpsvm.runtime.validation import EPS, Floats, Mask

# In units of A. A solver that ends at one end of the interval leaves the row there off its bound
# by its own error. Taking too many rows for bounded is safe: the equality then fails.
NEARLY_BOUNDED = 1e-3
SLOP = 4 * EPS  # relative to α, or to the sum of a group


class Room(NamedTuple):
    """Which α can rise, and which can fall."""

    can_rise: Mask
    can_fall: Mask

    @property
    def free(self) -> Mask:
        return self.can_rise & self.can_fall


def room(point: Point, vertex: bool) -> Room:
    """The room of each α. `vertex` says whether the solver puts α exactly on its bounds.

    An interior-point answer never reaches a bound. Of a row's two complementary quantities, the
    distance to the bound and the residual, the smaller one is then the zero.
    """
    d, alpha, (T, A, _, _) = point.declaration, point.alpha, point.yardsticks
    pull = 0.0 if vertex else point.residual * A / (d.scales.target or T) / d.leverage
    slop = SLOP * np.abs(alpha)
    return Room(
        alpha + np.maximum(pull, 0) + slop < d.upper, alpha + np.minimum(pull, 0) - slop > d.lower
    )


def on_bounds(point: Point) -> Answer | None:
    """The answer with α put on its bounds in each group where that keeps the equality, if any."""
    d, equalities, alpha = point.declaration, point.declaration.equalities, point.alpha
    if not equalities.grouped:
        return None
    nearest = np.where(alpha - d.lower <= d.upper - alpha, d.lower, d.upper)
    near = np.abs(alpha - nearest) <= NEARLY_BOUNDED * point.yardsticks.multiplier / d.leverage
    for g, total in enumerate(equalities.totals):
        members = equalities.group == g
        if near[members].all() and (alpha != nearest)[members].any():
            terms = (equalities.orientation * nearest)[members]
            if abs(terms.sum() - total) <= SLOP * np.abs(terms).sum():
                alpha = np.where(members, nearest, alpha)
    if alpha is point.alpha:
        return None
    return replace(point.answer, alpha=alpha, u=None, w=None, outputs=None)


def middle(point: Point, room: Room) -> tuple[Floats, tuple[float, float]]:
    """u with each level that no free row fixes in the middle of its interval, and how far b may
    go down and up from there."""
    d, equalities = point.declaration, point.declaration.equalities
    loose = np.bincount(equalities.group[room.free], minlength=equalities.count + 1)[:-1] == 0
    if not (equalities.grouped and loose.any()):
        return point.u, (0.0, 0.0)
    middles = equalities.patterns @ equalities.multipliers(point.gradient, *room)
    levels = np.where(loose, middles, equalities.patterns @ point.u)
    weights = d.offset @ equalities.from_levels
    loose &= weights != 0
    bounds = equalities.level_bounds(point.gradient, *room)
    down, up = np.sort(weights[loose, None] * (bounds - levels[:, None])[loose]).sum(axis=0)
    return equalities.from_levels @ levels, (float(down), float(up))
