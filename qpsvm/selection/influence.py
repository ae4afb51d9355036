"""Which samples can be removed from a problem without changing its decision function."""

import numpy as np

from qpsvm.formulations import Formulation
from qpsvm.qp import RowMap
from qpsvm.runtime.validation import Ints, Mask, equal
from qpsvm.solving import Solution
from qpsvm.solving.warm import remaining_rows

# Of the largest α. One nearer to a bound may be off it only by the solver's error.
CLEARLY_FREE = 1e-3
RANK_ENTRIES = 2**22  # of E; the rank of a larger one is not worth finding


def idle_samples(solution: Solution) -> Mask:
    """The samples that only rows on the bound α = 0 look at, if the free rows fix u.

    Without those rows α is still optimal, and so is w. If the free rows leave u some room, any
    row may be what ends it, and so what places u in its middle.
    """
    d, alpha = solution.formulation, solution.alpha
    margin = CLEARLY_FREE * np.abs(alpha).max()
    free = (d.lower + margin < alpha) & (alpha < d.upper - margin)
    idle = ~d.S.touches((alpha != 0) | free)[: d.n]  # in a two-sided box, α = 0 is free
    return idle & (idle.any() and _fixes_variables(d, free))


def _fixes_variables(problem: Formulation, free: Mask) -> bool:
    if len(problem.cost) == 0:
        return True
    if not free.any() or len(problem.cost) * len(free) > RANK_ENTRIES:
        return False
    E = problem.E.toarray()
    E /= np.where(E.any(axis=0), np.abs(E).max(axis=0), 1.0)  # each variable has its own unit
    return bool(np.linalg.matrix_rank(E[free]) == np.linalg.matrix_rank(E))


def is_slice(part: Formulation, whole: Formulation, sample: int) -> bool:
    """Whether `part` is `whole` without `sample` and the rows that look at it."""
    rows = remaining_rows(whole, np.arange(whole.n) == sample)
    points = np.delete(np.arange(whole.S.points), sample)
    if len(rows) != len(part.target) or len(points) != part.S.points:
        return False
    arrays = [
        (getattr(part, name), getattr(whole, name)[rows])
        for name in ("target", "lower", "upper", "ridge")
    ]
    arrays += [(part.cost, whole.cost), (part.classes, whole.classes)]
    arrays += zip(part.parts, whole.parts, strict=True)
    return (
        all(np.array_equal(mine, theirs) for mine, theirs in arrays)
        and _same(part.S, whole.S.take(rows), points[part.S.point])
        and _same(part.E, whole.E.take(rows), part.E.point)
        and (part.kernel is whole.kernel or part.kernel == whole.kernel)
        and _same_points(part, whole, points)
    )


def _same(mine: RowMap, theirs: RowMap, renumbered: Ints) -> bool:
    names = ("starts", "output", "value")
    same = all(np.array_equal(getattr(mine, name), getattr(theirs, name)) for name in names)
    return same and np.array_equal(renumbered, theirs.point)


def _same_points(part: Formulation, whole: Formulation, points: Ints) -> bool:
    """A declaration may make its points, or its further points, from all of X."""
    mine, theirs = part.layout.points, whole.kernel.subset(whole.layout.points, points, points)
    return equal(mine, theirs)
