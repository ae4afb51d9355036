"""The duality gap, summed row by row, and what it says about w and b.

For any (w, u), and any α in its box with E'α = c,

    primal − dual = ½‖w − w(α)‖² + Σ [φ(ξ) + ½·ridge·α² − αξ].

Every term is at least 0, and a row on its proper bound adds exactly 0, however large its loss. So
nothing cancels, and the gap keeps its digits beside any objective.
"""

from typing import NamedTuple

import numpy as np

from qpsvm.certificate.residuals import (
    EXCUSED,
    Claim,
    Declared,
    Residuals,
    beyond,
    equality_sums,
    loss,
    room,
)
from qpsvm.runtime.jit import compiled, leaf

SETTLED = 1e-6  # in units of A: an α this near to its bound has no say in b


class Gap(NamedTuple):
    """The objectives at a feasible primal and a feasible dual point; the optimum lies between.

    `total` is their difference beyond rounding, and `distance` bounds ‖w − w*‖ with the rounding.
    """

    primal: float
    dual: float
    total: float
    distance: float


@compiled
def duality_gap(rows: Declared, claim: Claim, residuals: Residuals) -> Gap:
    """The gap between the claim's (w, u) and its feasible α."""
    missing, noise, _ = equality_sums(rows, claim.feasible, 0.0)
    unmet = price = 0.0
    for k in range(len(missing)):
        unmet += abs(claim.u[k] * beyond(missing[k], noise[k]))
        price += rows.cost[k] * claim.u[k]
    stretch, half_norm = _stretch(rows, residuals), claim.squared_norm / 2
    growth = (stretch - 1) * np.sqrt(claim.squared_norm)
    primal = stretch**2 * half_norm + stretch * price
    dual = half_norm + price - claim.apart**2 / 2 - unmet
    total, hidden = (claim.apart + growth) ** 2 / 2 + unmet, 0.0

    for r in range(len(rows.target)):
        alpha, lower, upper, ridge = claim.feasible[r], rows.lower[r], rows.upper[r], rows.ridge[r]
        smooth = ridge * claim.alpha[r]
        dual += alpha * (residuals.value[r] + smooth - ridge * alpha / 2)
        g = residuals.clear[r]
        if stretch > 1:
            g -= (stretch - 1) * (rows.target[r] - g - smooth)
        paid = loss(g + smooth, lower, upper, ridge)[0]
        primal += paid if paid < np.inf else 0.0  # primal feasibility reports what is forbidden
        # The row's term is the loss of g over the box as seen from α. A broken hard constraint
        # has none; it adds what moving its target by g would do to the objective.
        g -= ridge * (alpha - claim.alpha[r])
        term = loss(g, lower - alpha, upper - alpha, ridge)[0]
        total += term if term < np.inf else abs(alpha * g)
        hidden += EXCUSED * abs(alpha) * residuals.noise[r] if g == 0 else 0.0

    if not total + hidden < np.inf:
        return Gap(np.inf, dual, np.inf, np.inf)
    return Gap(primal, dual, total, np.sqrt(2 * (total + hidden)) + growth)


@leaf
def _stretch(rows: Declared, residuals: Residuals) -> float:
    """The factor on (w, u) that makes a hard margin that falls short reach its target."""
    reached = 1.0
    for r in range(len(rows.target)):
        xi = residuals.clear[r]
        if xi != 0 and rows.ridge[r] == 0 and np.isinf(rows.upper[r] if xi > 0 else rows.lower[r]):
            if xi < 0 or rows.target[r] <= 0:
                return 1.0  # no stretch meets this one
            reached = min(reached, 1 - xi / rows.target[r])
    return 1 / reached if reached > 0 else np.inf


@leaf
def bias_errors(
    rows: Declared, claim: Claim, residuals: Residuals, A: float, usual_norm: float, distance: float
) -> tuple[float, float]:
    """How far b can be from an optimal one, given ‖w − w*‖.

    It is read off a row on the margin, and inherits its error and its residual: those of the most
    reliable free row or, in case that is not free at the optimum, those of any row.
    """
    violation, least, largest = 0.0, np.inf, 0.0
    for r in range(len(rows.target)):
        alpha, lower, upper, g = claim.alpha[r], rows.lower[r], rows.upper[r], residuals.clear[r]
        settled, square = SETTLED * A / rows.leverage[r], rows.norms[r] ** 2 + rows.ridge[r]
        if room(g, alpha, lower, upper) > settled:
            violation = max(violation, abs(g))
        if min(alpha - lower, upper - alpha) > settled:
            least = min(least, square)
        largest = max(largest, square)
    reliable = max(usual_norm, np.sqrt(least) if least < np.inf else 0.0)
    return reliable * distance + violation, np.sqrt(largest) * distance + violation
