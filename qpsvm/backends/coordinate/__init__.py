"""Dual coordinate ascent for wide sparse features, after Hsieh and others (2008).

It keeps w = A'α, so that one multiplier moves at the cost of its row's non-zeros. Single moves
cannot keep E'α = c, so the equalities enter by the method of multipliers: an epoch raises

    t'α − ½‖w‖² − ½α'diag(ridge)α − u'(E'α − c) − ½ρ‖E'α − c‖²,

and then u moves by ρ(E'α − c).
"""

import math
from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp

from qpsvm.backends.coordinate.epoch import epoch
from qpsvm.backends.limits import Limits
from qpsvm.backends.offers import accepted, dual_only, factor_entries
from qpsvm.backends.system import ROWS_A_POINT
from qpsvm.kernels.gram import squared_norms
from qpsvm.kernels.tiled import csr_arrays
from qpsvm.qp import QP, BoxQP, Options, Program, Result, yardsticks
from qpsvm.runtime.progress import progress
from qpsvm.runtime.validation import Ints, require_room

RHO = 0.1  # in units of a typical diagonal entry; a larger one would shorten every move
MAX_EPOCHS, MAX_VISITS = 20_000, 3000  # the second is for each row, on average
MAX_EQUALITIES = 100  # each move looks at all of them
MARGIN = 0.05  # of the tolerance, since the error is only measured in passing
LAG = 30  # epochs for which u is taken to go on moving as it does, when rows are set aside
# All rows wake once the error has fallen by this factor, or to this share of the tolerance, and
# after so many epochs in any case.
WAKE_GAIN, WAKE_MARGIN, WAKE_EPOCHS = 30, 0.04, 100


@dataclass(frozen=True)
class Coordinate:
    """Coordinate ascent for the linear kernel. It needs only the data and a few vectors.

    It is quick on text and other wide data, and stalls where features are strongly correlated.
    """

    name = "cd"

    def declines(self, program: Program, side: str) -> str:
        """Why it cannot take this side of `program`; empty if it can."""
        if side == "dual" and not program.Q.explicit:
            return "cd needs explicit features, as the linear kernel has"
        if side == "dual" and len(program.cost) > MAX_EQUALITIES:
            return f"cd takes up to {MAX_EQUALITIES} equalities"
        return dual_only(self, side)

    def solve(self, qp: QP, options: Options) -> Result:
        """Maximise a dual one α at a time."""
        box, limits = accepted(self, qp), Limits(options)
        with np.errstate(all="ignore"):  # an unbounded dual overflows, which ends the loop
            ascent = _Ascent(box, options)
            status = ascent.run(limits, options.tol)
            result = Result(box.feasible(ascent.alpha), ascent.u, status, vertex=True)
        result.iterations, result.limit = ascent.epochs, status == "limit reached"
        return result


class _Ascent:
    """α with its w and its excess E'α − c, and u."""

    def __init__(self, qp: BoxQP, options: Options) -> None:
        if len(qp.S) * qp.S.outputs > ROWS_A_POINT * qp.S.points:
            shape = (len(qp.S), factor_entries(qp) // len(qp.S) + len(qp.cost))
            require_room("The rows' features", shape, 'backend="smo" needs none.')
        X, start = sp.csr_matrix(qp.Q.factor()), options.start
        self.qp, self.X, self.E, self.rho = (
            qp,
            csr_arrays(X),
            qp.E.toarray(),
            RHO * qp.scales.spread,
        )
        self.alpha = alpha = np.clip(0.0 if start is None else start, qp.lower, qp.upper)
        self.w, self.excess, self.u = X.T @ alpha, self.E.T @ alpha - qp.cost, 0.0 * qp.cost
        if start is not None:
            room = alpha < qp.upper, alpha > qp.lower
            self.u = qp.equalities.multipliers(qp.gradient(alpha), *room)
        curvature = squared_norms(X) + qp.ridge + self.rho * (self.E**2).sum(axis=1)
        self.rows = np.column_stack([qp.target, qp.lower, qp.upper, qp.ridge, curvature])
        self.worst, self.epochs = math.inf, 0

    def run(self, limits: Limits, tol: float) -> str:
        """Take epochs until one on all rows finds them optimal. Returns the status."""
        live = everything = np.arange(len(self.alpha))
        rng, woken, visits = np.random.default_rng(0), math.inf, 0
        with progress("cd") as report:
            while self.epochs < MAX_EPOCHS and visits < MAX_VISITS * len(everything):
                complete, visits = len(live) == len(everything), visits + len(live)
                live, error = self._epoch(rng.permutation(live))
                if complete and error <= MARGIN * tol:
                    return "solved"
                if not error < math.inf:
                    break
                if limits.reached(self.epochs):
                    return "limit reached"
                gained = error <= max(woken / WAKE_GAIN, WAKE_MARGIN * tol)
                if complete:
                    woken = error
                elif gained or self.epochs % WAKE_EPOCHS == 0:
                    live = everything
                digits = math.log(min(max(woken, tol), 1)) / math.log(min(tol, 0.1))
                report(digits, f"violation {error:.0e}")
        return "stalled"

    def _epoch(self, live: Ints) -> tuple[Ints, float]:
        """Visit `live` and move u. Returns the rows that stay live, and the relative error."""
        qp, alpha, w, excess = self.qp, self.alpha, self.w, self.excess
        settled = self.worst + LAG * self.rho * np.abs(excess).sum()
        state = alpha, w, self.u, excess
        count, self.worst, gap = epoch(self.X, self.rows, self.E, live, *state, self.rho, settled)
        self.u += self.rho * excess
        self.epochs += 1
        # The gradient costs far more than an epoch on few rows, and only some yardsticks read it.
        gradient = qp.target if qp.scales.target else qp.gradient(alpha, w)
        sizes = yardsticks.of_answer(
            qp.scales, alpha, gradient, qp.target - gradient, qp.norms, w @ w
        )
        # Restoring the equalities at the end moves one α by the excess.
        worst = self.worst + qp.scales.spread * np.abs(excess).sum()
        return live[:count], max(worst / sizes.output, gap / sizes.squared_norm)
