"""What the certificate reads, and each row's residual.

A row's residual is g = ξ − ridge·α. At the optimum g = 0, or α is on the bound that g pushes it to.
"""

from typing import NamedTuple

import numpy as np

from qpsvm.runtime.jit import compiled
from qpsvm.runtime.validation import EPS, Floats, Ints

# Rounding errors are estimated by their usual size. This many times that is taken for rounding.
EXCUSED = 8.0


class Declared(NamedTuple):
    """The rows that are switched on. Entry e of E is ``E[row[e], variable[e]] = value[e]``."""

    target: Floats
    lower: Floats
    upper: Floats
    ridge: Floats
    norms: Floats
    leverage: Floats
    sign: Floats
    row: Ints
    variable: Ints
    value: Floats
    cost: Floats


class Claim(NamedTuple):
    """An answer, evaluated on kernel values.

    Attributes
    ----------
    supply, noise : ndarray
        S⟨w, Φ(X)⟩, and the rounding error to expect in it.
    feasible, apart
        An α near `alpha` that meets its constraints, and ‖w − w(α)‖ for it.
    """

    alpha: Floats
    u: Floats
    supply: Floats
    noise: Floats
    squared_norm: float
    feasible: Floats
    apart: float


class Residuals(NamedTuple):
    """Each row's g, the rounding error to expect in it, and what is left of g beyond that."""

    value: Floats
    noise: Floats
    clear: Floats


@compiled
def residuals_of(rows: Declared, claim: Claim) -> Residuals:
    """g = t − S⟨w, Φ(X)⟩ − Eu − ridge·α."""
    size = len(rows.target)
    value, noise, clear = np.empty(size), np.empty(size), np.empty(size)
    for r in range(size):
        smooth = rows.ridge[r] * claim.alpha[r]
        value[r] = rows.target[r] - claim.supply[r] - smooth
        noise[r] = claim.noise[r] + EPS * (abs(rows.target[r]) + abs(smooth))
    for e in range(len(rows.row)):
        term = rows.value[e] * claim.u[rows.variable[e]]
        value[rows.row[e]] -= term
        noise[rows.row[e]] += EPS * abs(term)
    for r in range(size):
        clear[r] = beyond(value[r], EXCUSED * noise[r])
    return Residuals(value, noise, clear)


@compiled
def beyond(value: float, rounding: float) -> float:
    """What is left of a value once its own rounding error is taken off. NaN stays NaN."""
    return 0.0 if abs(value) <= rounding < np.inf else value - np.copysign(rounding, value)


@compiled
def room(residual: float, alpha: float, lower: float, upper: float) -> float:
    """How far α is from the bound that its residual pushes it to."""
    return max(upper - alpha if residual > 0 else alpha - lower, 0.0)


@compiled
def loss(xi: float, lower: float, upper: float, ridge: float) -> tuple[float, float]:
    """φ(ξ), and the a that attains it; both are infinite where ξ is forbidden."""
    best = min(max(xi / ridge if xi != 0 else 0.0, lower), upper)
    return np.inf if np.isinf(best) else best * (xi - ridge * best / 2), best


@compiled
def equality_sums(rows: Declared, alpha: Floats, cap: float) -> tuple[Floats, Floats, Floats]:
    """c − E'α; the rounding of α in it; and its size, where no term counts for more than `cap`.

    What each addition loses is summed too, so that two huge α cannot swallow the others.
    """
    count = len(rows.cost)
    missing, lost = rows.cost.copy(), np.zeros(count)
    noise, sizes = np.zeros(count), np.zeros(count)
    for e in range(len(rows.row)):
        k, a = rows.variable[e], alpha[rows.row[e]]
        if a != 0:
            before, term = missing[k], -rows.value[e] * a
            missing[k] = before + term
            taken = missing[k] - before
            lost[k] += (before - (missing[k] - taken)) + (term - taken)
            noise[k] += EXCUSED * EPS * abs(term)
            sizes[k] += abs(rows.value[e]) * min(abs(a), cap)
    for k in range(count):
        missing[k], sizes[k] = missing[k] + lost[k], max(sizes[k], cap)
    return missing, noise, sizes
