"""The duality gap, summed row by row, and what it says about w and f.

For any (w, u), and any α in its box with E'α = c,

    primal − dual = ½‖w − w(α)‖² + Σ [φ(ξ) + ½·ridge·α² − αξ].

Every term is at least 0, so nothing cancels, and the gap keeps its digits beside any objective.
"""

from typing import NamedTuple

import numpy as np

from qpsvm.certificate import residuals
from qpsvm.certificate.point import Point
from qpsvm.certificate.residuals import EXCUSED, beyond
from qpsvm.qp import yardsticks
from qpsvm.runtime.validation import EPS, Floats

SETTLED = 1e-6  # in units of A: an α this near to its bound has no say in b


class Gap(NamedTuple):
    """The objectives at a feasible primal and a feasible dual point; the optimum lies between.

    `total` is their difference beyond rounding, and `distance` bounds ‖w − w*‖ with the rounding.
    """

    primal: float
    dual: float
    total: float
    distance: float


def duality_gap(point: Point, residual: Floats) -> Gap:
    """The gap at `point`, given each row's `residual` beyond its rounding."""
    d, u, half_norm = point.formulation, point.u, point.squared_norm / 2
    alpha = d.feasible(point.alpha)
    apart = _distance_to(point, alpha)
    sums = abs(d.E).adjoint(np.abs(alpha))
    unmet = np.abs(u) @ np.abs(beyond(d.cost - d.E.adjoint(alpha), EXCUSED * EPS * sums))
    lagrangian = half_norm + d.cost @ u + alpha @ (point.xi - d.ridge * alpha / 2)
    dual = float(lagrangian - apart**2 / 2 - unmet)

    xi = residual + d.ridge * point.alpha
    stretch = _stretch(point, xi)
    if stretch == np.inf:
        return Gap(np.inf, dual, np.inf, np.inf)
    stretching = (stretch - 1) * (d.target - xi) if stretch > 1 else 0.0
    losses = residuals.loss(xi - stretching, d.lower, d.upper, d.ridge)[0]
    # What is still forbidden is for primal feasibility to report.
    primal = stretch**2 * half_norm + stretch * (d.cost @ u) + losses[np.isfinite(losses)].sum()

    residual = residual - stretching - d.ridge * (alpha - point.alpha)
    growth = (stretch - 1) * point.squared_norm**0.5
    rows = residuals.row_gaps(residual, alpha, d.lower, d.upper, d.ridge).sum()
    total = (apart + growth) ** 2 / 2 + rows + unmet
    hidden = EXCUSED * (np.abs(alpha) * point.noise)[residual == 0].sum()
    distance = np.sqrt(2 * (total + hidden)) + growth
    if not total + hidden < np.inf:
        total = distance = np.inf
    return Gap(float(primal), dual, float(total), float(distance))


def error_bounds(point: Point, distance: float, worst_case: bool = False) -> Floats:
    """How far each sample's decision value can be from an optimal one, given ‖w − w*‖.

    By Cauchy–Schwarz an output moves by at most ‖Φ(x)‖·‖w − w*‖. The bias is read off a row on the
    margin, and inherits its error and its residual: those of the most reliable free row or, in
    the `worst_case` that it is not free at the optimum, those of any row.
    """
    d, residual, alpha = point.formulation, point.residual, point.alpha
    errors = np.sqrt(np.abs(d.gram.diagonal[: d.n])) * distance
    if d.offset.any():
        settled = SETTLED * point.yardsticks.multiplier / d.leverage
        movable = residuals.room(residual, alpha, d.lower, d.upper) > settled
        violation = np.abs(beyond(residual, EXCUSED * point.noise))[movable].max(initial=0.0)
        norms = np.sqrt(d.norms**2 + d.ridge)
        free = np.minimum(alpha - d.lower, d.upper - alpha) > settled
        through_b = max(yardsticks.typical(norms[d.live]), yardsticks.quantile(norms[free], 0))
        through_b = norms[d.live].max() if worst_case else through_b
        errors = errors + through_b * distance + violation + EXCUSED * EPS * np.abs(point.b).max()
    return np.nan_to_num(d.scale * errors if d.sphere else errors, nan=np.inf, posinf=np.inf)


def _stretch(point: Point, xi: Floats) -> float:
    """The factor on (w, u) that makes a hard margin that falls short reach its target."""
    d = point.formulation
    broken = (d.ridge == 0) & np.isinf(np.where(xi > 0, d.upper, d.lower)) & (xi != 0)
    if not (broken.any() and (d.target[broken] > 0).all() and (xi[broken] > 0).all()):
        return 1.0
    reached = 1 - (xi[broken] / d.target[broken]).max()
    return float(1 / reached) if reached > 0 else np.inf


def _distance_to(point: Point, alpha: Floats) -> float:
    """‖w − w(α)‖ between the point's w and the one that `alpha` implies, beyond rounding."""
    d = point.formulation
    if point.w is not None:
        mismatch = d.Q.weights(alpha) - point.w
        return float(np.linalg.norm(beyond(mismatch, EXCUSED * point.w_noise)))
    change = alpha - point.alpha
    moved = np.flatnonzero(change)
    if len(moved) == 0:
        return 0.0
    return float(np.sqrt(np.abs(change[moved] @ d.Q.dot(moved, moved, change[moved]))))
