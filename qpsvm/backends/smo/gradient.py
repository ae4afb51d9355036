"""Keep the gradient up to date on the rows that are in play."""

import math

import numpy as np

from qpsvm.backends.smo.cache import ColumnCache
from qpsvm.kernels.gram import Gram
from qpsvm.qp import BoxQP, RowGram, tuning
from qpsvm.runtime.validation import Floats, Ints


class LiveRows:
    """α and the gradient on the live rows. The others sleep, and catch up when `focus` wakes them.

    Attributes
    ----------
    rows : ndarray
        The live rows of the whole problem, ascending. All other arrays follow it.
    objective : float
        The dual objective of the whole problem.
    blur, drift : float
        If it is kept with a rough `gram`: the error of the gradient, and of its entries that were
        last made sharp.
    """

    def __init__(self, qp: BoxQP, alpha: Floats, budget: float, gram: Gram | None = None) -> None:
        self.whole, self._alpha, self.Q = qp, alpha, RowGram(qp.S, gram or qp.gram)
        self._cache = ColumnCache(self.Q.gram, budget)
        self._unit_error = self.Q.gram.roughness * float(qp.norms.max()) ** 2
        self.rows, self.alpha = np.arange(len(alpha)), alpha.copy()
        self.passes = 0  # of `sharpen`
        self.refresh()

    @property
    def complete(self) -> bool:
        return len(self.rows) == len(self._alpha)

    def all_alpha(self) -> Floats:
        """α on every row."""
        self._alpha[self.rows] = self.alpha
        return self._alpha

    def all_gradients(self) -> Floats:
        """The gradient on every row, as it was when a sleeping row was last live."""
        self._gradient[self.rows] = self.gradient
        return self._gradient

    def refresh(self) -> None:
        """Compute the gradient anew, without the rounding that its updates have gathered."""
        alpha = self.all_alpha()
        self._gradient = self.whole.gradient(alpha)
        self.blur, self.drift, self._sharp = 0.0, 0.0, np.ones(len(alpha), bool)
        self._history: list[tuple[Ints, Floats]] = []  # for each focus, what moved and from where
        self._seen = np.zeros(len(alpha), np.int64)  # how much of it each gradient entry reflects
        self.objective = float(alpha @ (self.whole.target + self._gradient) / 2)
        self._select(self.rows)

    def hessian(self, chosen: Ints, exact: bool) -> Floats:
        """The Hessian on some live rows."""
        rows = self.rows[chosen]
        values = None if exact and self._unit_error else self._cache.block
        return self.whole.hessian(rows, self.whole.Q.block(rows, values))

    def blurred(self, push: Floats, worst: float) -> Ints | None:
        """The rows near their margins, if their errors have come to matter beside `worst`."""
        reach = tuning.BLUR_REACH * self.blur
        if worst >= reach:
            return None
        newly_near = (push > -reach) & ~self._sharp[self.rows]
        if self.drift > tuning.DRIFT_SHARE * worst or self.blur > worst and newly_near.any():
            return np.flatnonzero(push > -2 * reach)
        return None

    def sharpen(self, chosen: Ints) -> Floats:
        """Compute the gradient of some live rows in float64. Returns its change.

        This is iterative refinement: later moves are small, and so are their errors.
        """
        qp, rows, alpha = self.whole, self.rows[chosen], self.all_alpha()
        if self.drift == 0 and self._sharp[rows].all():
            return np.zeros(len(rows))
        self.passes += 1
        support, before = np.flatnonzero(alpha), self.gradient[chosen]
        outputs = qp.Q.dot(rows, support, alpha[support])
        self.gradient[chosen] = qp.target[rows] - outputs - qp.ridge[rows] * alpha[rows]
        self._sharp[:], self._sharp[rows], self.drift = False, True, 0.0
        # The errors of points that lie close together are alike, and add up faster.
        change = self.gradient[chosen] - before
        self.blur = max(self.blur, float(np.abs(change).max(initial=0.0)))
        return change

    def move(self, chosen: Ints, new: Floats) -> float:
        """Set α on some live rows. Returns roughly the nanoseconds spent on kernel values."""
        change = new - self.alpha[chosen]
        self.alpha[chosen] = new
        chosen, change = chosen[change != 0], change[change != 0]
        if len(chosen) == 0:
            return 0.0
        before = self.gradient[chosen]
        outputs, work = self._cache.dot(*self.whole.S.terms(self.rows[chosen], change))
        self.gradient -= self._S @ outputs
        self.gradient[chosen] -= self.ridge[chosen] * change
        self.objective += float(change @ (before + self.gradient[chosen]) / 2)
        error = self._unit_error * math.sqrt(change @ change)
        self.blur, self.drift = math.hypot(self.blur, error), math.hypot(self.drift, error)
        return work

    def focus(self, rows: Ints) -> None:
        """Make exactly `rows` live."""
        moved = self.alpha != self._initial
        self._history.append((self.rows[moved], self._initial[moved]))
        self._gradient[self.rows], self._seen[self.rows] = self.gradient, len(self._history)
        alpha, seen = self.all_alpha(), self._seen[rows]
        then = alpha.copy()
        for age in range(len(self._history) - 1, seen.min() - 1, -1):
            changed, old = self._history[age]
            then[changed] = old
            if len(waking := rows[seen == age]):
                since = np.flatnonzero(alpha != then)
                change = alpha[since] - then[since]
                self._gradient[waking] -= self.Q.dot(waking, since, change)
        self._select(rows)

    def _select(self, rows: Ints) -> None:
        qp, self.rows = self.whole, rows
        self.alpha, self.gradient = self._alpha[rows], self._gradient[rows]
        self.target, self.lower, self.upper = qp.target[rows], qp.lower[rows], qp.upper[rows]
        self.ridge, self.norms, self.leverage = qp.ridge[rows], qp.norms[rows], qp.leverage[rows]
        self.group, self._initial = qp.equalities.group[rows], self.alpha.copy()
        points, self._S = qp.S.take(rows).compressed()
        self._cache.serve(points)
