"""Keep the gradient up to date on the rows that are still in play."""

import numpy as np

from qpsvm.backends.smo.cache import ColumnCache
from qpsvm.qp import BoxQP
from qpsvm.runtime.validation import Array


class LiveRows:
    """α and the gradient on the live rows; the rest are set aside until `wake`.

    Attributes
    ----------
    rows : ndarray
        The live rows of the whole problem, ascending. All other arrays follow it.
    qp : BoxQP
        The problem's fields on those rows.
    edges : ndarray
        Where each equality's group begins, then where the rows in no group do.
    objective : float
        The dual objective of the whole problem.
    """

    def __init__(self, qp: BoxQP, alpha: Array, budget: float) -> None:
        self.whole, self._alpha, self._residual = qp, alpha, qp.residual(alpha)
        self._asleep: list[tuple[Array, Array]] = []  # rows, and all of α when they were set aside
        self._cache = ColumnCache(qp.gram, np.unique(qp.index), budget)
        self._focus(np.arange(len(alpha)))
        self.objective = float(alpha @ (qp.target + self._residual) / 2)

    @property
    def complete(self) -> bool:
        return not self._asleep

    def all_alpha(self) -> Array:
        """α on every row."""
        self._alpha[self.rows] = self.alpha
        return self._alpha

    def move(self, chosen: Array, new: Array) -> float:
        """Set α on some live rows. Returns roughly the nanoseconds spent on kernel values."""
        change = new - self.alpha[chosen]
        self.alpha[chosen] = new
        chosen, change = chosen[change != 0], change[change != 0]
        if len(chosen) == 0:
            return 0.0
        qp, before = self.qp, self.residual[chosen]
        outputs, work = self._cache.dot(*_by_sample(qp, chosen, change))
        self.residual -= qp.sign * outputs[self._position]
        self.residual[chosen] -= qp.ridge[chosen] * change
        self.objective += float(change @ (before + self.residual[chosen]) / 2)
        return work

    def keep(self, mask: Array) -> None:
        """Set aside the live rows outside `mask`."""
        self._residual[self.rows] = self.residual
        alpha = self.all_alpha()
        self._asleep.append((self.rows[~mask], alpha.copy()))
        self._cache.narrow(np.flatnonzero(np.bincount(self._position[mask])))
        self._focus(self.rows[mask])

    def wake(self) -> None:
        """Make every row live. Each catches up on the changes since it was set aside."""
        qp, alpha = self.whole, self.all_alpha()
        self._residual[self.rows] = self.residual
        for rows, then in self._asleep:
            moved = np.flatnonzero(alpha != then)
            samples, position = np.unique(qp.index[rows], return_inverse=True)
            outputs = qp.gram.dot(samples, *_by_sample(qp, moved, (alpha - then)[moved]))
            self._residual[rows] -= qp.sign[rows] * outputs[position]
        self._asleep = []
        self._cache.reset(np.unique(qp.index))
        self._focus(np.arange(len(alpha)))

    def _focus(self, rows: Array) -> None:
        equalities = self.whole.equalities
        self.rows, self.qp = rows, self.whole.take(rows)
        self.alpha, self.residual = self._alpha[rows], self._residual[rows]
        self.edges = np.searchsorted(equalities.group[rows], np.arange(equalities.count + 1))
        self._position = np.searchsorted(self._cache.samples, self.qp.index)


def _by_sample(qp: BoxQP, rows: Array, change: Array) -> tuple[Array, Array]:
    """The samples behind `rows`, and the change in their coefficients."""
    samples, position = np.unique(qp.index[rows], return_inverse=True)
    return samples, np.bincount(position, qp.sign[rows] * change, len(samples)).astype(float)
