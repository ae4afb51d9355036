"""Say why an answer is not certified, and name only remedies that apply to its formulation."""

import math

import numpy as np

from qpsvm.formulations import Formulation
from qpsvm.kernels import Linear, Polynomial
from qpsvm.qp import yardsticks
from qpsvm.runtime.validation import dense
from qpsvm.solving.solution import Solution

LEAST_TOL = 1e-13  # a residual is a sum of many terms, each rounded to 1e-16
UNSCALED = 100.0  # a feature this large, after any centring, is worth standardising
NOISY = 100  # rounding errors within this factor of tol are named as the cause
SAMPLE_ROWS, MOST_COLUMNS = 1000, 10_000  # of X, that are made dense to see its size


def noise(solution: Solution) -> float:
    """The rounding error of the rows on the margin or, if none came near it, of a typical row."""
    point = solution.point
    size = solution.formulation.scales.target or point.yardsticks.output
    usual = yardsticks.median(point.output_noise) / size
    return solution.kkt.rounding.relative or usual


def explain(solution: Solution, automatic: bool) -> str:
    """Which conditions an uncertified solution fails, the likely cause, and the remedies."""
    kkt, remedies = solution.kkt, list(_remedies(solution.formulation))
    if solution.status == "limit" and not kkt.tol < kkt.rounding.relative < math.inf:
        cause = "It stopped at an iteration or time limit."
        remedies = ["give a larger max_iter or time_limit"]
    elif kkt.tol < LEAST_TOL:
        cause, remedies = "Such a tol is below the rounding error of float64.", ["raise it"]
    elif kkt.convexity and np.isinf(solution.formulation.ceiling).any():
        cause = f"The dual is probably unbounded: α has no upper bound, and {kkt.convexity.detail}."
        remedies = ['use slack="l1" with a finite C', "Clipped(kernel)"]
    elif noise(solution) > kkt.tol / NOISY or "rounding" in solution.engine_status:
        cause = (
            "The problem is beyond float64: the terms of f(x) are so large that rounding errors "
            "reach the tolerance."
        )
    else:
        cause = "The problem is probably ill-conditioned."
        remedies = ['try backend="auto"'] * (not automatic) + remedies
    if advice := ", or ".join(remedies):
        cause += f" {advice[0].upper()}{advice[1:]}."
    failed = [c for c in kkt.failures if c is not kkt.convexity]
    failures = "; ".join(f"{c.name} {c.relative:.1e}" for c in failed)
    goal = "stationary" if kkt.convexity else "optimal"
    return (
        f"{solution.engine} said {solution.engine_status!r}, but its answer is not {goal} at "
        f"tol={kkt.tol:g} ({failures}). {cause}"
    )


def _remedies(d: Formulation) -> list[str]:
    """Changes to the problem that make the terms of f smaller beside f itself."""
    remedies = []
    if isinstance(d.kernel, Linear | Polynomial):
        narrow = d.X.shape[1] <= MOST_COLUMNS
        rows = dense(d.X[yardsticks.sample(d.n, SAMPLE_ROWS)]) if narrow else d.X.data
        if np.abs(rows).max(initial=0.0) > UNSCALED:
            remedies.append("standardise the features")
    if isinstance(d.kernel, Polynomial) and d.kernel.degree > 2:
        remedies.append("lower the degree")
    return [*remedies, *d.remedies]
