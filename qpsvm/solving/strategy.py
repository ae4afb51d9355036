"""Try backends in turn, and explain a failure."""

import math
import time
from typing import Any, cast

import numpy as np

from qpsvm.backends import as_backend
from qpsvm.certificate.claim import declaration_of
from qpsvm.certificate.infeasibility import obstruction
from qpsvm.errors import DeclinedError, NotCertifiedError, TooLargeError
from qpsvm.formulations import Formulation
from qpsvm.kernels.gram import TALL
from qpsvm.problems import Answer, Problem
from qpsvm.qp import Backend, Options
from qpsvm.runtime.threads import serial_blas
from qpsvm.runtime.validation import integer, number, vector
from qpsvm.solving.attempt import attempt
from qpsvm.solving.plan import plan_for
from qpsvm.solving.solution import Solution


def solve(
    problem: Formulation | Problem,
    backend: str | Backend = "auto",
    *,
    tol: float = 1e-6,
    max_iter: int | None = None,
    time_limit: float | None = None,
    start: Any = None,
    refine: bool = True,
    strict: bool = True,
) -> Solution:
    """Solve a formulation, or one of its sides, and prove the answer optimal.

    Parameters
    ----------
    problem : Formulation, Primal or Dual
        A formulation stands for its dual.
    backend : {"auto", "smo", "ipm", "cd", "cvxpy", "osqp", "exact"} or Backend
        "auto" picks by structure, and moves on when a backend stalls.
    tol : float
        The largest relative duality gap and scale-free KKT residual that count as optimal.
    max_iter, time_limit : optional
        Limits on the engine's iterations and seconds.
    start : Solution or array_like, optional
        An earlier solution, or multipliers α, to start from.
    refine : bool
        Whether to finish a near miss with active-set Newton steps.
    strict : bool
        If False, return an uncertified answer with its status instead of raising.

    Raises
    ------
    NotCertifiedError, NotSeparableError
    """
    began = time.perf_counter()
    formulation = cast(Formulation, declaration_of(problem))
    side = problem if isinstance(problem, Problem) else formulation.dual
    tol = number("tol", tol)
    max_iter = None if max_iter is None else integer("max_iter", max_iter)
    time_limit = None if time_limit is None else number("time_limit", time_limit)
    initial = _initial(formulation, start)
    automatic = isinstance(backend, str) and backend == "auto"
    plan = plan_for(formulation, side) if automatic else [as_backend(backend)]

    tried: list[Solution] = []
    with serial_blas():
        obstacle = obstruction(formulation)
        if obstacle and strict:
            raise obstacle
        for candidate in plan:
            left = time_limit and max(time_limit - (time.perf_counter() - began), 1e-6)
            try:
                solution = attempt(side, candidate, Options(tol, max_iter, left), initial, refine)
            except (DeclinedError, TooLargeError):
                if not tried and candidate is plan[-1]:
                    raise
                continue
            formulation.reject_degenerate(solution.point, tol)
            tried.append(solution)
            if solution.kkt.ok or solution.status == "limit" and (max_iter or time_limit):
                break
            if obstacle := obstacle or obstruction(formulation, solution.alpha):
                break
            if _beyond_float64(solution):
                break

    solution = min(tried, key=lambda each: each.kkt.shortfall)
    solution.seconds = time.perf_counter() - began
    if obstacle:
        if strict:
            raise obstacle
        solution.status = "infeasible"
    if strict and not solution.kkt.ok:
        raise NotCertifiedError(explain(solution), solution)
    return solution


def _beyond_float64(solution: Solution) -> bool:
    """Whether a large kernel problem was solved to rounding, so that another try is futile."""
    large = solution.formulation.n > TALL and solution.formulation.gram.features is None
    return large and solution.engine_status == "solved" and _noise(solution) > solution.kkt.tol / 10


def _noise(solution: Solution) -> float:
    """The rounding error of the rows on the margin or, if none came near it, of a typical row."""
    point = solution.point
    return solution.kkt.rounding.relative or float(np.median(point.noise)) / point.output_unit


def _initial(formulation: Formulation, start: Any) -> Answer | None:
    if start is None:
        return None
    known = isinstance(start, Solution)
    alpha = vector("start", start.alpha if known else start, len(formulation.index))
    same_variables = known and start.formulation.names == formulation.names
    return Answer(alpha, start.point.u if same_variables else None)


def explain(solution: Solution) -> str:
    """Which conditions an uncertified solution fails, the likely cause, and the remedy."""
    kkt = solution.kkt
    if solution.status == "limit" and not kkt.tol < kkt.rounding.relative < math.inf:
        cause = "It stopped at an iteration or time limit. Give a larger max_iter or time_limit."
    elif kkt.tol < 1e-13:
        cause = "Such a tol is below the rounding error of float64. Raise it."
    elif _noise(solution) > kkt.tol / 100 or "rounding" in solution.engine_status:
        cause = ("The problem is beyond float64: the terms of f(x) are so large that rounding "
                 "errors reach the tolerance. Standardise the features, or lower C or gamma; "
                 'backend="exact" solves small problems without rounding.')  # fmt: skip
    else:
        cause = ('The problem is probably ill-conditioned. Try backend="auto" if you named one, '
                 "standardise the features, or lower C.")  # fmt: skip
    failures = "; ".join(f"{c.name} {c.relative:.1e}" for c in kkt.failures)
    return (f"{solution.engine} said {solution.engine_status!r}, but its answer is not optimal at "
            f"tol={kkt.tol:g} ({failures}). {cause}")  # fmt: skip
