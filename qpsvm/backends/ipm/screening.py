"""Solve a tall problem on the rows near the margin only, as Portnoy and Koenker (1997) do.

A random sample places the margin well enough to tell on which bound most rows will end.
"""

from dataclasses import replace

import numpy as np

from qpsvm.backends.ipm.path import follow
from qpsvm.backends.limits import Limits
from qpsvm.qp import BoxQP, Options, Result
from qpsvm.runtime.validation import Floats

RETRIES = 4  # each adds the rows that turned out to lie on the wrong side
SAMPLE = 1.5  # times (rows × columns)^⅔, which balances the sample against the rows near the margin
LEAST_ROWS, LEAST_SAMPLES = 10_000, 3  # on fewer rows, or sample sizes, one solve is quicker
GUESS = 1e-4  # the sample's own error is larger than this


def screened(qp: BoxQP, options: Options, limits: Limits) -> Result | None:
    """The optimum, or None if the problem is not tall enough or the sample misleads."""
    m = len(qp.target)
    size = int(SAMPLE * (m * (qp.Q.width + len(qp.cost))) ** (2 / 3))
    boxed = np.isfinite(qp.upper - qp.lower).all() and not qp.ridge.any()
    if not boxed or m < max(LEAST_SAMPLES * size, LEAST_ROWS) or options.max_iter:
        return None

    def residual(result: Result) -> Floats:
        return qp.gradient(np.zeros(m), result.w) - qp.E @ np.asarray(result.y)

    sample = qp.take(np.sort(np.random.default_rng(0).choice(m, size, replace=False)))
    sample = replace(sample, lower=sample.lower * m / size, upper=sample.upper * m / size)
    guess = follow(sample, options, limits, goal=GUESS)
    pushes, steps = residual(guess), guess.iterations
    # An output is as uncertain as its point is long.
    near = np.zeros(m, bool)
    near[np.argpartition(np.abs(pushes) / (qp.norms + qp.norms.mean()), size)[:size]] = True
    for _ in range(RETRIES):
        alpha = np.where(near, 0.0, np.where(pushes > 0, qp.upper, qp.lower))
        held = np.concatenate([qp.Q.weights(alpha), qp.E.adjoint(alpha)])
        rest, constant = qp.take(np.flatnonzero(near)), float(qp.target @ alpha)
        result = follow(rest, options, limits, held, constant)
        alpha[near], steps = result.x, steps + result.iterations
        wrong = ~near & ((residual(result) > 0) != (pushes > 0))
        if result.limit or result.status == "solved" and not wrong.any():
            return replace(result, x=alpha, iterations=steps)
        if result.status != "solved" or np.count_nonzero(wrong) > size:
            break
        near |= wrong
    return None
