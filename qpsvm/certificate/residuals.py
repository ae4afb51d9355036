"""The KKT conditions row by row, as functions of plain arrays.

A row's residual is g = ξ − ridge·α. At the optimum g = 0, or α is on the bound that g pushes it to.
"""

import math

import numpy as np

from qpsvm.qp import RowMap
from qpsvm.runtime.validation import Floats

# Rounding errors are estimated by their usual size. This many times that is taken for rounding.
EXCUSED = 8.0


def beyond(values: Floats, rounding: Floats) -> Floats:
    """What is left of each value once its own rounding error is taken off."""
    return np.sign(values) * np.maximum(np.abs(values) - rounding, 0.0)


def room(residual: Floats, alpha: Floats, lower: Floats, upper: Floats) -> Floats:
    """How far each α is from the bound that its residual pushes it to."""
    return np.maximum(np.where(residual > 0, upper - alpha, alpha - lower), 0.0)


def loss(xi: Floats, lower: Floats, upper: Floats, ridge: Floats) -> tuple[Floats, Floats]:
    """φ(ξ) for each row, and the a that attains it; a is infinite where ξ is forbidden."""
    with np.errstate(divide="ignore", invalid="ignore"):
        best = np.clip(np.where(xi == 0, 0.0, xi / ridge), lower, upper)
        return np.where(np.isinf(best), np.inf, best * (xi - ridge * best / 2)), best


def row_gaps(
    residual: Floats, alpha: Floats, lower: Floats, upper: Floats, ridge: Floats
) -> Floats:
    """Each row's share φ(ξ) + ½·ridge·α² − αξ of the duality gap.

    That is the loss of g over the box as seen from α. So it is never negative, and a row on its
    proper bound adds exactly 0, however large its loss. A broken hard constraint has no finite
    loss; it adds |αg|, which is what moving its target by g would do to the objective.
    """
    gaps = loss(residual, lower - alpha, upper - alpha, ridge)[0]
    return np.where(np.isinf(gaps), np.abs(alpha * residual), gaps)


def shortfall_of_equalities(E: RowMap, alpha: Floats, cost: Floats) -> Floats:
    """c − E'α, summed exactly, so that two huge multipliers cannot swallow the others."""
    used = np.flatnonzero(alpha[E.row])
    used = used[np.argsort(E.point[used], kind="stable")]
    terms = -E.value[used] * alpha[E.row[used]]
    if not np.isfinite(np.abs(terms).sum()):
        return np.full(len(cost), np.inf)
    parts = np.split(terms, np.cumsum(np.bincount(E.point[used], minlength=len(cost)))[:-1])
    return np.array([math.fsum([c, *row.tolist()]) for c, row in zip(cost, parts, strict=False)])
