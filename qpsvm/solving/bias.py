"""Where no row is free, b is any point of an interval. Take its middle, whichever solver ran."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from qpsvm.certificate import Point
from qpsvm.problems import Answer
from qpsvm.qp import levels
from qpsvm.runtime.validation import EPS, Floats, Mask

SLOP = 4 * EPS  # relative to α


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
    d, alpha, (T, A, _, _) = point.formulation, point.alpha, point.yardsticks
    pull = 0.0 if vertex else point.residual * A / (d.scales.target or T) / d.leverage
    slop = SLOP * np.abs(alpha)
    return Room(
        alpha + np.maximum(pull, 0) + slop < d.upper, alpha + np.minimum(pull, 0) - slop > d.lower
    )


def on_bounds(point: Point) -> Answer | None:
    """The answer with α put on its bounds in each group where that keeps the equality, if any."""
    d, equalities, alpha = point.formulation, point.formulation.equalities, point.alpha
    if not equalities.grouped:
        return None
    alpha, box = alpha.copy(), (d.lower, d.upper, d.leverage, point.yardsticks.multiplier)
    if not levels.settle(alpha, *box, equalities.orientation, equalities.group, equalities.totals):
        return None
    return replace(point.answer, alpha=alpha, u=None, w=None, outputs=None)


def middle(point: Point, room: Room) -> tuple[Floats, tuple[float, float]]:
    """u with whatever no free row fixes in the middle of its range, and how far b may go down and
    up from there, if it is one number."""
    d, equalities = point.formulation, point.formulation.equalities
    if not equalities.grouped:
        u = equalities.multipliers(point.gradient, *room, point.gradient_noise)
        return u, (0.0, 0.0)
    loose = np.bincount(equalities.group[room.free], minlength=equalities.count + 1)[:-1] == 0
    if not loose.any():
        return point.u, (0.0, 0.0)
    bounds = equalities.level_bounds(point.gradient, *room)
    level = np.where(loose, levels.middles(bounds)[:-1], equalities.levels_of(point.u))
    weights = equalities.per_level(d.offset) if d.offset.ndim == 1 else np.zeros(len(level))
    loose &= weights != 0
    down, up = np.sort(weights[loose, None] * (bounds - level[:, None])[loose]).sum(axis=0)
    return equalities.variables(level), (float(down), float(up))
