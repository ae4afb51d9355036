"""Dual coordinate ascent for wide sparse features, after Hsieh and others (2008).

It keeps w = A'α, so that one multiplier moves at the cost of its row's non-zeros. Single moves
cannot keep E'α = c, so the equalities enter by the method of multipliers: an epoch raises

    t'α − ½‖w‖² − ½α'diag(ridge)α − u'(E'α − c) − ½ρ‖E'α − c‖²,

and then u moves by ρ(E'α − c).
"""

import math
import time
from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp

from qpsvm.backends.coordinate.epoch import epoch
from qpsvm.errors import DeclinedError
from qpsvm.kernels.gram import squared_norms
from qpsvm.kernels.tiled import csr_arrays
from qpsvm.qp import QP, BoxQP, Options, Result, yardsticks
from qpsvm.qp.box import as_box
from qpsvm.runtime.progress import progress
from qpsvm.runtime.validation import Array

RHO = 0.1  # in units of a typical diagonal entry; a larger one would shorten every move
MAX_EPOCHS, MAX_VISITS = 20_000, 3000  # the second is for each row, on average
MAX_EQUALITIES = 100  # each move looks at all of them


@dataclass(frozen=True)
class Coordinate:
    """Coordinate ascent for the linear kernel. It needs only the data and a few vectors.

    It is quick on text and other wide data, and stalls where features are strongly correlated.
    """

    name = "cd"

    def solve(self, qp: QP, options: Options) -> Result:
        box = as_box(qp, self.name)
        if box.gram.features is None:
            raise DeclinedError("cd needs explicit features, as the linear kernel has")
        if len(box.cost) > MAX_EQUALITIES:
            raise DeclinedError(f"cd takes up to {MAX_EQUALITIES} equalities")
        with np.errstate(all="ignore"):  # an unbounded dual overflows, which ends the loop
            return _ascend(box, options)


def _gradient(qp: BoxQP, alpha: Array, w: Array) -> Array:
    """The gradient, where the yardsticks need it: an epoch on few rows costs far less."""
    return qp.target if qp.scales.target else qp.gradient(alpha, w)


def _ascend(qp: BoxQP, options: Options) -> Result:
    deadline = time.monotonic() + (options.time_limit or math.inf)
    X, rng = sp.csr_matrix(qp.Q.factor()), np.random.default_rng(0)
    csr = csr_arrays(X)
    alpha = np.zeros(len(qp.target)) if options.start is None else options.start
    alpha = np.clip(alpha, qp.lower, qp.upper)
    E, rho = qp.E.toarray(), RHO * qp.scales.spread
    w, excess, u = X.T @ alpha, E.T @ alpha - qp.cost, np.zeros(len(qp.cost))
    if options.start is not None:
        u = qp.equalities.multipliers(qp.gradient(alpha), alpha < qp.upper, alpha > qp.lower)
    curvature = squared_norms(X) + qp.ridge + rho * (E**2).sum(axis=1)
    rows = np.column_stack([qp.target, qp.lower, qp.upper, qp.ridge, curvature])
    live = everything = np.arange(len(alpha))
    result = Result(alpha, u, vertex=True, status="stalled")
    worst, woken, visits = math.inf, math.inf, 0
    with progress("cd") as report:
        while result.iterations < MAX_EPOCHS and visits < MAX_VISITS * len(alpha):
            complete, visits = len(live) == len(alpha), visits + len(live)
            live = rng.permutation(live)
            far = worst + 30 * rho * np.abs(excess).sum()  # u is still to move by that much
            count, worst, gap = epoch(csr, rows, E, live, alpha, w, u, excess, rho, far)
            u += rho * excess
            live, result.iterations = live[:count], result.iterations + 1
            sizes = yardsticks.of_answer(qp.scales, alpha, _gradient(qp, alpha, w), qp.norms, w @ w)
            # Restoring the equalities at the end moves one α by the excess.
            worst_after = worst + qp.scales.spread * np.abs(excess).sum()
            error = max(worst_after / sizes.output, gap / sizes.squared_norm)
            if complete and error <= options.tol / 20:
                result.status = "solved"
                break
            if not error < math.inf:
                break
            if result.iterations >= (options.max_iter or math.inf) or time.monotonic() > deadline:
                result.status, result.limit = "limit reached", True
                break
            if complete:
                woken = error
            elif error <= max(woken / 30, options.tol / 25) or result.iterations % 100 == 0:
                live = everything
            report(
                math.log(min(woken, 1) + 1e-16) / math.log(min(options.tol, 0.1)),
                f"violation {error:.0e}",
            )
    result.x = qp.feasible(alpha)
    return result
