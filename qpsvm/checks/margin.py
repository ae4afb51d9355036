"""A second opinion on a dual that is too large for a second engine.

Most multipliers of a large problem lie on a bound. With those held there, what is left is a small
QP in the rows on or near the margin. The first answer only says which rows these are, and where
the others are held. It is not trusted on that either: the certificate judges every row of the
result, so a row that was held on the wrong bound fails it.
"""

import math
from dataclasses import dataclass, replace
from typing import Self, cast

import numpy as np

from qpsvm.backends import offers
from qpsvm.errors import TooLargeError
from qpsvm.kernels.gram import StoredGram
from qpsvm.qp import QP, Backend, BoxQP, Equalities, Options, Result, RowGram, RowMap
from qpsvm.qp.box import MAX_DENSE_ENTRIES
from qpsvm.runtime.validation import Floats, Ints, Mask
from qpsvm.solving import Solution

# Rows on a bound that are solved for too. The engine must then find the support among them for
# itself, and they confine b where no row is free. So many cost any engine under a second.
NEAR = 200


@dataclass(frozen=True, eq=False)
class Split:
    """The live rows of a dual: `rows` are solved for, and the others held.

    Attributes
    ----------
    rows : ndarray of int
    alpha : ndarray
        The α of each held row in the user's units, and 0 for `rows`.
    """

    rows: Ints
    alpha: Floats

    @classmethod
    def at(cls, solution: Solution) -> Self:
        """The rows that are free in `solution`, and the `NEAR` others nearest to their margins."""
        d, point = solution.formulation, solution.point
        live, sizes = d.live, point.yardsticks
        alpha, lower, upper = point.alpha[live], d.lower[live], d.upper[live]
        bound = np.where(alpha - lower <= upper - alpha, lower, upper)
        # An interior-point answer is never on a bound, so ask which of the two is nearer to 0.
        off_margin = np.abs(point.residual[live])
        off_bound = np.abs(alpha - bound) * d.leverage[live]
        free = off_bound * sizes.output > off_margin * sizes.multiplier
        # A row that meets an equality alone cannot move. Crammer–Singer has one for most samples.
        group, count = d.equalities.group[live], d.equalities.count
        alone = free & (np.bincount(group, free)[group] == 1) & (group < count)

        chosen, bounded = free & ~alone, np.flatnonzero(~free)
        chosen[bounded[np.argsort(off_margin[bounded], kind="stable")[:NEAR]]] = True
        chosen |= alone & np.isin(group, group[chosen])
        return cls(np.flatnonzero(chosen), np.where(chosen, 0.0, np.where(alone, alpha, bound)))

    @property
    def held(self) -> int:
        """The number of rows that are held."""
        return len(self.alpha) - len(self.rows)

    def holds(self, solution: Solution) -> bool:
        """Whether `solution` has every held row where it was held, to its tolerance."""
        moved = np.abs(solution.alpha[solution.formulation.live] - self.alpha)
        limit = solution.kkt.tol * solution.point.yardsticks.multiplier
        return bool((np.delete(moved, self.rows) <= limit).all())


@dataclass(frozen=True)
class OnMargin:
    """A backend that gives `engine` the rows of `split` alone, from a cold start.

    `unit` is the QP's unit of α. It declines if the engine would need more than `patience` seconds.
    """

    engine: Backend
    split: Split
    unit: float
    patience: float = math.inf

    @property
    def name(self) -> str:
        return f"{self.engine.name} (margin)"

    def solve(self, qp: QP, options: Options) -> Result:
        whole, rows, alpha = cast(BoxQP, qp), self.split.rows, self.split.alpha / self.unit
        too_many = f"even the {len(rows):,} rows on or near the margin are too many"
        if len(rows) ** 2 > MAX_DENSE_ENTRIES:
            raise TooLargeError(too_many)
        used = np.bincount(whole.E.take(rows).point, minlength=len(whole.cost)) > 0
        part = _part(whole, rows, alpha, used)
        if offers.seconds(self.engine, part, "dual") > self.patience:
            raise TooLargeError(too_many)

        result = self.engine.solve(part, replace(options, start=None))
        alpha[rows] = result.x
        u = None if result.y is None else _variables(whole, alpha, used, result.y)
        engine = result.engine or self.engine.name
        return Result(
            alpha, u, result.status, engine, result.iterations, result.limit, result.vertex
        )


def _part(whole: BoxQP, rows: Ints, held: Floats, used: Mask) -> BoxQP:
    """The dual in `rows`. What the others supply comes off its targets and `used` equalities."""
    part, size, others = whole.take(rows), len(rows), np.flatnonzero(held)
    supplied = whole.Q.dot(rows, others, held[others]) if len(others) else 0.0
    # On its own block of Q, no engine sees the other points or factors their Gram matrix.
    identity = RowMap.one_each(np.arange(size), np.ones(size), size)
    return replace(
        part,
        Q=RowGram(identity, StoredGram(whole.Q.block(rows), symmetric=True)),
        target=part.target - supplied,
        E=RowMap.of(part.E.tocsr()[:, used]),
        cost=(whole.cost - whole.E.adjoint(held))[used],
        rational=None,
    )


def _variables(whole: BoxQP, alpha: Floats, used: Mask, y: Floats) -> Floats:
    """u: the engine's own for the equalities that it saw, and for the rest what suits α best."""
    u = np.zeros(len(used))
    u[used] = y[: used.sum()]
    if not used.all():
        rest = Equalities(RowMap.of(whole.E.tocsr()[:, ~used]), whole.cost[~used])
        residual = whole.gradient(alpha) - whole.E @ u
        u[~used] = rest.multipliers(residual, alpha < whole.upper, alpha > whole.lower)
    return u
