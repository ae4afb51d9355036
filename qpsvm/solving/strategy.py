"""Try backends in turn, and explain a failure."""

import time

from numpy.typing import ArrayLike

from qpsvm.backends import Auto
from qpsvm.errors import DeclinedError, InputError, NotCertifiedError, TooLargeError
from qpsvm.formulations import Formulation
from qpsvm.kernels.gram import TALL
from qpsvm.problems import Answer, Problem
from qpsvm.qp import Backend, Options
from qpsvm.runtime.threads import serial_blas
from qpsvm.runtime.validation import integer, number, vector
from qpsvm.solving.attempt import attempt
from qpsvm.solving.infeasibility import obstruction
from qpsvm.solving.matching import matching_rows
from qpsvm.solving.plan import is_automatic, plan_for
from qpsvm.solving.remedies import explain, noise
from qpsvm.solving.solution import Solution
from qpsvm.solving.warm import moved

FUTILE = 10  # with rounding errors within this factor of tol, another backend does no better


def solve(
    problem: Formulation | Problem,
    backend: str | Auto | Backend = "auto",
    *,
    tol: float = 1e-6,
    max_iter: int | None = None,
    time_limit: float | None = None,
    start: Solution | ArrayLike | None = None,
    refine: bool = True,
    strict: bool = True,
) -> Solution:
    """Solve a formulation, or one of its sides, and prove the answer optimal.

    Only a kernel wrapped in `Indefinite` can lead to less: an answer whose status is "stationary".

    Parameters
    ----------
    problem : Formulation, Primal or Dual
        A formulation stands for its dual.
    backend : {"auto", "smo", "ipm", "cd", "cvxpy", "osqp", "exact"}, Auto or Backend
        "auto" picks by structure, and moves on when a backend stalls.
    tol : float
        The largest scale-free KKT residual, and gap relative to ‖w‖², that count as optimal.
    max_iter, time_limit : optional
        Limits on the engine's iterations and seconds.
    start : Solution or array_like, optional
        An earlier solution, or multipliers α, to start from. Since that solution, samples may
        have been added, removed or reordered.
    refine : bool
        Whether to finish a near miss with active-set Newton steps.
    strict : bool
        If False, return an uncertified answer with its status instead of raising.

    Raises
    ------
    NotCertifiedError, NotSeparableError
    """
    began = time.perf_counter()
    formulation = formulation_of(problem)
    side = problem if isinstance(problem, Problem) else formulation.dual
    tol = number("tol", tol)
    max_iter = None if max_iter is None else integer("max_iter", max_iter)
    time_limit = None if time_limit is None else number("time_limit", time_limit)
    initial = _initial(formulation, start)
    plan = plan_for(side, backend)

    tried: list[Solution] = []
    with serial_blas():
        obstacle = obstruction(formulation)
        if obstacle and strict:
            raise obstacle
        declined = None
        for side, candidate in plan:
            left = time_limit and max(time_limit - (time.perf_counter() - began), 1e-6)
            try:
                solution = attempt(side, candidate, Options(tol, max_iter, left), initial, refine)
            except (DeclinedError, TooLargeError) as error:
                declined = error
                continue
            formulation.reject_degenerate(solution.point, tol)
            tried.append(solution)
            if solution.kkt.stationary or solution.status == "limit" and (max_iter or time_limit):
                break
            if obstacle := obstacle or obstruction(formulation, solution.alpha):
                break
            if _beyond_float64(solution):
                break

    if declined and not tried:
        raise declined
    solution = min(tried, key=lambda each: each.kkt.shortfall)
    solution.seconds = time.perf_counter() - began
    if obstacle:
        if strict:
            raise obstacle
        solution.status = "infeasible"
    if strict and not solution.kkt.stationary:
        raise NotCertifiedError(explain(solution, is_automatic(backend)), solution)
    return solution


def formulation_of(problem: object) -> Formulation:
    """The formulation itself, given it or one of its sides."""
    found = problem.formulation if isinstance(problem, Problem) else problem
    if not isinstance(found, Formulation):
        raise InputError(
            "expected a formulation such as SoftMargin(X, y), or its .primal or .dual, not "
            f"{type(problem).__name__}"
        )
    return found


def _beyond_float64(solution: Solution) -> bool:
    """Whether a large kernel problem was solved to rounding, so that another try is futile."""
    d = solution.formulation
    large = d.n > TALL and d.gram.features is None and d.on_features() is None
    solved = solution.engine_status == "solved"
    return large and solved and noise(solution) > solution.kkt.tol / FUTILE


def _initial(formulation: Formulation, start: Solution | ArrayLike | None) -> Answer | None:
    if start is None:
        return None
    if not isinstance(start, Solution):
        return Answer(vector("start", start, len(formulation.target)))
    old = start.formulation
    rows = matching_rows(old, formulation)
    same_variables = old.layout.variables == formulation.layout.variables
    # A free vector may have an entry for each sample, and so be in another order now.
    keeps_u = same_variables and (rows is None or not old.layout.vectors)
    return Answer(moved(start.alpha, old, formulation, rows), start.point.u if keeps_u else None)
