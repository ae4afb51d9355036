"""Carry multipliers over to a similar problem."""

import numpy as np

from qpsvm.formulations import Formulation
from qpsvm.runtime.validation import Floats, Ints, Mask


def moved(alpha: Floats, old: Formulation, new: Formulation, rows: Ints | None = None) -> Floats:
    """`alpha` of `old` as a start for `new`: an α on a bound other than 0 moves with that bound.

    `rows` are the rows of `old` that `new` has, in order; by default all.
    """
    kept = slice(None) if rows is None else rows
    before = start = alpha[kept]
    for was, now in ((old.upper, new.upper), (old.lower, new.lower)):
        start = np.where((before == was[kept]) & (before != 0) & np.isfinite(now), now, start)
    return start


def remaining_rows(problem: Formulation, gone: Mask) -> Ints:
    """The rows that look at none of the samples that are `gone`, and the side constraints."""
    S = problem.S
    lost = np.zeros(S.points, bool)
    lost[: problem.n] = gone
    remains = np.ones(len(S), bool)
    remains[S.row[lost[S.point]]] = False
    return np.flatnonzero(remains | (problem.owner < 0))
