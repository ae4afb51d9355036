"""Carry multipliers over to a similar problem."""

from typing import NamedTuple

import numpy as np

from qpsvm.formulations import Formulation
from qpsvm.runtime.jit import compiled
from qpsvm.runtime.validation import Floats, Ints, Mask


class Box(NamedTuple):
    """The bounds ``lower[rows]`` and ``upper[rows]``."""

    lower: Floats
    upper: Floats
    rows: Ints


@compiled
def carry(alpha: Floats, old: Box, new: Box, start: Floats) -> None:
    """Copy `alpha` to `start`, but an α on a bound other than 0 moves with that bound."""
    for k in range(len(alpha)):
        was, now, start[k] = old.rows[k], new.rows[k], alpha[k]
        if alpha[k] != 0 and alpha[k] == old.upper[was] and new.upper[now] < np.inf:
            start[k] = new.upper[now]
        if alpha[k] != 0 and alpha[k] == old.lower[was] and new.lower[now] > -np.inf:
            start[k] = new.lower[now]


def moved(alpha: Floats, old: Formulation, new: Formulation, rows: Ints | None = None) -> Floats:
    """`alpha` of `old` as a start for `new`, which has those `rows` of it; by default all.

    A row that `old` does not have is given as −1, and starts at 0.
    """
    own, start = np.arange(len(new.target)), np.empty(len(new.target))
    kept = own if rows is None else rows
    known = np.where(kept < 0, 0.0, alpha[kept])
    carry(known, Box(old.lower, old.upper, kept), Box(new.lower, new.upper, own), start)
    return start


def remaining_rows(problem: Formulation, gone: Mask) -> Ints:
    """The rows that look at none of the samples that are `gone`, and the side constraints."""
    S = problem.S
    lost = np.zeros(S.points, bool)
    lost[: problem.n] = gone
    remains = np.ones(len(S), bool)
    remains[S.row[lost[S.point]]] = False
    return np.flatnonzero(remains | (problem.owner < 0))
