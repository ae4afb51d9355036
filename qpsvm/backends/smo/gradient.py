"""Keep the gradient up to date on the rows that are in play."""

import numpy as np

from qpsvm.backends.smo.cache import ColumnCache
from qpsvm.qp import BoxQP
from qpsvm.runtime.validation import Array


class LiveRows:
    """α and the gradient on the live rows. The others sleep, and catch up when `focus` wakes them.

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
        self.objective = float(alpha @ (qp.target + self._residual) / 2)
        self._history: list[tuple[Array, Array]] = []  # for each focus, what moved and from where
        self._seen = np.zeros(len(alpha), np.int64)  # how much of it each gradient entry reflects
        self._cache = ColumnCache(qp.gram, budget)
        self._select(np.arange(len(alpha)))

    @property
    def complete(self) -> bool:
        return len(self.rows) == len(self._alpha)

    def all_alpha(self) -> Array:
        """α on every row."""
        self._alpha[self.rows] = self.alpha
        return self._alpha

    def all_residuals(self) -> Array:
        """The gradient on every row, as it was when a sleeping row was last live."""
        self._residual[self.rows] = self.residual
        return self._residual

    def refresh(self) -> None:
        """Compute the gradient anew, without the rounding that its updates have gathered."""
        alpha = self.all_alpha()
        self._residual, self._history = self.whole.residual(alpha), []
        self._seen[:] = 0
        self.objective = float(alpha @ (self.whole.target + self._residual) / 2)
        self._select(self.rows)

    def hessian(self, chosen: Array) -> Array:
        """The Hessian on some live rows."""
        return self.qp.hessian(chosen, self._cache.block(self._position[chosen]))

    def move(self, chosen: Array, new: Array) -> float:
        """Set α on some live rows. Returns roughly the nanoseconds spent on kernel values."""
        change = new - self.alpha[chosen]
        self.alpha[chosen] = new
        chosen, change = chosen[change != 0], change[change != 0]
        if len(chosen) == 0:
            return 0.0
        qp, before = self.qp, self.residual[chosen]
        outputs, work = self._cache.dot(qp.index[chosen], qp.sign[chosen] * change)
        self.residual -= qp.sign * outputs[self._position]
        self.residual[chosen] -= qp.ridge[chosen] * change
        self.objective += float(change @ (before + self.residual[chosen]) / 2)
        return work

    def focus(self, rows: Array) -> None:
        """Make exactly `rows` live."""
        moved = self.alpha != self._initial
        self._history.append((self.rows[moved], self._initial[moved]))
        self._residual[self.rows], self._seen[self.rows] = self.residual, len(self._history)
        qp, alpha, seen = self.whole, self.all_alpha(), self._seen[rows]
        then = alpha.copy()
        for age in range(len(self._history) - 1, seen.min() - 1, -1):
            changed, old = self._history[age]
            then[changed] = old
            if len(waking := rows[seen == age]):
                moved = np.flatnonzero(alpha != then)
                samples, position = _samples(qp, waking)
                change = qp.sign[moved] * (alpha[moved] - then[moved])
                outputs = qp.gram.dot(samples, qp.index[moved], change)
                self._residual[waking] -= qp.sign[waking] * outputs[position]
        self._select(rows)

    def _select(self, rows: Array) -> None:
        equalities = self.whole.equalities
        self.rows, self.qp = rows, self.whole.take(rows)
        self.norms, self.leverage = self.whole.norms[rows], self.whole.leverage[rows]
        self.alpha, self.residual = self._alpha[rows], self._residual[rows]
        self._initial = self.alpha.copy()
        self.edges = np.searchsorted(equalities.group[rows], np.arange(equalities.count + 1))
        samples, self._position = _samples(self.whole, rows)
        self._cache.serve(samples)


def _samples(qp: BoxQP, rows: Array) -> tuple[Array, Array]:
    """The distinct samples behind `rows`, ascending, and each row's position among them."""
    index, position = qp.index[rows], np.zeros(qp.gram.shape[0], np.int64)
    position[index] = 1
    samples = position.nonzero()[0]
    position[samples] = np.arange(len(samples))
    return samples, position[index]
