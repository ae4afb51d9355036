"""The direction in which an optimum moves, from one solve on its face.

Only rows whose residual is 0 take part. Seen from the optimum, a free row has no bounds, and a row
that is tied (on a bound, with residual 0) has that one. The direction is the optimum of this small
program, whose path is one straight piece: `walk` finds it.
"""

from typing import NamedTuple

import numpy as np

from qpsvm.errors import TooLargeError
from qpsvm.parametric import basis as bases
from qpsvm.parametric import levels, walk
from qpsvm.parametric.follow import MAX_ROWS, equalities_for
from qpsvm.parametric.walk import FREE, LOWER, UPPER, Line, State, Trail
from qpsvm.runtime.validation import Floats
from qpsvm.solving import Solution

# In the certificate's yardsticks, what counts as 0: this, or so many times the answer's own error.
TIE, ERRORS = 1e-9, 10.0
# If the damping carries this share of the equations, they have no solution: α jumps.
JUMP = 1e-3
STEPS = 16  # one, and a few that rounding adds


class Tangent(NamedTuple):
    """The rates of α and u."""

    alpha: Floats
    u: Floats


class Corner:
    """An optimum with the side of each row, and the factor of those on the margin."""

    def __init__(self, solution: Solution) -> None:
        self.d, point = d, _ = solution.formulation, solution.point
        T, A, _, _ = point.yardsticks
        self.g = g = point.residual
        zero = max(TIE, ERRORS * solution.kkt.residual)
        self.slop = zero * T + ERRORS * point.noise
        # An interior-point answer is off its bound by as little as its residual is large.
        near = np.maximum(zero, np.minimum(abs(g) / T, 1.0)) * A / d.leverage
        below, above = point.alpha - d.lower, d.upper - point.alpha
        side = np.where(np.where(below == above, g > 0, above < below), UPPER, LOWER)
        self.side = np.where(np.minimum(below, above) <= near, side, FREE).astype(np.int8)
        on_margin = (self.side == FREE) | (abs(g) <= self.slop)
        self.rows = rows = np.flatnonzero(on_margin & (d.lower < d.upper))
        if len(rows) > MAX_ROWS:
            raise TooLargeError(
                f"{len(rows):,} rows are on the margin; the limit for a derivative is {MAX_ROWS:,}"
            )
        self.E, self.units = equalities_for(d, rows)
        H = np.ascontiguousarray(d.hessian(rows))
        self._basis = bases.factored(H, self.E, np.flatnonzero(self.side[rows] == FREE))

    def tangent(self, target: Floats, lower: Floats, upper: Floats, cost: Floats) -> Tangent | None:
        """The direction for these rates of the program; None if α or u jumps."""
        d, rows, side = self.d, self.rows, self.side[self.rows]
        alpha = np.where(self.side == UPPER, upper, lower)
        alpha[rows] = 0.0
        held = np.flatnonzero(alpha)
        pull = target[rows] - (d.Q.dot(rows, held, alpha[held]) if len(held) * len(rows) else 0.0)
        unmet = cost - d.E.adjoint(alpha)
        unmet[abs(unmet) <= bases.BALANCED * abs(d.E).adjoint(abs(alpha))] = 0.0
        zero = np.zeros(len(rows))
        line = Line(
            np.array([zero, pull]),
            np.array([np.where(side == LOWER, 0.0, -np.inf), lower[rows]]),
            np.array([np.where(side == UPPER, 0.0, np.inf), upper[rows]]),
            np.array([np.zeros(len(cost)), unmet * self.units]),
        )
        basis = self._basis
        if side.any():  # tied rows may come free, and the next direction starts from here again
            own = {key: getattr(basis, key).copy() for key in ("rows", "used", "R", "Z")}
            basis = basis._replace(**own)
        state = State(np.zeros(2), zero.copy(), np.zeros(len(cost)), zero.copy(), side.copy())
        trail = Trail.empty(STEPS, len(rows), len(cost))
        steps, outcome = walk.walk(basis, line, state, 1.0, trail)
        norms = np.sqrt(basis.diagonal)
        sizes = abs(pull) / norms + norms * (abs(lower[rows]) + abs(upper[rows]))
        size = max(sizes.max(initial=0), abs(line.cost[1]).max(initial=0) * norms.max(initial=0))
        if (
            outcome != walk.ARRIVED
            or (basis.damping * abs(state.alpha) * norms > JUMP * size).any()
        ):
            return None
        alpha[rows] = state.alpha
        sides = self.side.copy()
        sides[rows] = trail.side[steps - 1]
        return Tangent(alpha, self._centred(sides, target, alpha, state.u * self.units))

    def _centred(self, side: walk.Sides, target: Floats, alpha: Floats, u: Floats) -> Floats:
        """Where no row is free, u follows the middle of its interval."""
        d = self.d
        if not d.equalities.grouped:  # the shortest u with this effect, as biases that sum to 0
            live = d.lower < d.upper
            return d.equalities.multipliers(d.E @ u, live, live)
        if not (loose := levels.loose_groups(d, d.live, side[d.live])).any():
            return u
        equalities, distance = d.equalities, abs(self.g)
        end = 2 * equalities.group + (side * equalities.orientation > 0)
        least = np.full(2 * equalities.count + 2, np.inf)
        np.minimum.at(least, end[d.live], distance[d.live])
        ends = d.live[(distance <= least[end] + self.slop)[d.live]]
        rate = target - d.Q @ alpha - d.ridge * alpha
        return levels.centred(d, ends, side[ends], loose, u, rate[ends])
