"""Solve a tall problem on the rows near the margin only, as Portnoy and Koenker (1997) do.

A random sample places the margin well enough to tell on which bound most rows will end.
"""

from dataclasses import replace

import numpy as np

from qpsvm.backends.ipm.path import follow
from qpsvm.qp import BoxQP, Options, Result
from qpsvm.runtime.validation import Array

RETRIES = 4


def screened(qp: BoxQP, options: Options, deadline: float) -> Result | None:
    """The optimum, or None if the problem is not tall enough or the sample misleads."""
    m = len(qp.target)
    size = int(1.5 * (m * (qp.Q.width + len(qp.cost))) ** (2 / 3))
    boxed = np.isfinite(qp.upper - qp.lower).all() and not qp.ridge.any()
    if not boxed or m < max(3 * size, 10_000) or options.max_iter:
        return None

    def residual(result: Result) -> Array:
        return qp.gradient(np.zeros(m), result.w) - qp.E @ result.y

    sample = qp.take(np.sort(np.random.default_rng(0).choice(m, size, replace=False)))
    sample = replace(sample, lower=sample.lower * m / size, upper=sample.upper * m / size)
    guess = follow(sample, options, deadline, goal=1e-4)
    pushes, steps = residual(guess), guess.iterations
    # An output is as uncertain as its point is long.
    near = np.zeros(m, bool)
    near[np.argpartition(np.abs(pushes) / (qp.norms + qp.norms.mean()), size)[:size]] = True
    for _ in range(RETRIES):
        alpha = np.where(near, 0.0, np.where(pushes > 0, qp.upper, qp.lower))
        held = np.concatenate([qp.Q.weights(alpha), qp.E.adjoint(alpha)])
        rest, constant = qp.take(np.flatnonzero(near)), float(qp.target @ alpha)
        result = follow(rest, options, deadline, held, constant)
        alpha[near], steps = result.x, steps + result.iterations
        wrong = ~near & ((residual(result) > 0) != (pushes > 0))
        if result.limit or result.status == "solved" and not wrong.any():
            return replace(result, x=alpha, iterations=steps)
        if result.status != "solved" or np.count_nonzero(wrong) > size:
            break
        near |= wrong
    return None
