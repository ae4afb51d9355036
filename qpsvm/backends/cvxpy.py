"""Any solver that CVXPY knows."""

import time
from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

import numpy as np
import scipy.sparse as sp

from qpsvm.backends.engines import EngineLimits, engine_memory
from qpsvm.backends.offers import engine_seconds, factor_entries
from qpsvm.errors import InputError
from qpsvm.qp import QP, BoxQP, Options, Program, Result
from qpsvm.qp.box import require_dense
from qpsvm.runtime.forks import importing
from qpsvm.runtime.interrupts import borrowed_sigint, forward_sigint
from qpsvm.runtime.streams import captured
from qpsvm.runtime.validation import is_sparse, option

if TYPE_CHECKING:
    import cvxpy as cp

# At their defaults these engines stop short of 1e-6, or call a bounded problem unbounded.
ACCURATE: dict[str, dict[str, Any]] = {
    "CLARABEL": {
        "tol_gap_abs": 1e-12,
        "tol_gap_rel": 1e-12,
        "tol_feas": 1e-12,
        "static_regularization_constant": 1e-12,
        "tol_infeas_abs": 0.0,
        "tol_infeas_rel": 0.0,
    },
    "OSQP": {"eps_abs": 1e-9, "eps_rel": 1e-9},
    "SCS": {"eps_abs": 1e-9, "eps_rel": 1e-9},
    "HIGHS": {
        "primal_feasibility_tolerance": 1e-10,
        "dual_feasibility_tolerance": 1e-10,
        "qp_regularization_value": 1e-12,
        "small_matrix_value": 1e-12,
    },
    "PIQP": {
        "eps_abs": 1e-11,
        "eps_rel": 1e-12,
        "eps_duality_gap_abs": 1e-12,
        "eps_duality_gap_rel": 1e-13,
    },
}
# So little regularisation can break down on a singular dual. The second try has the default.
STURDY: dict[str, dict[str, Any]] = {"CLARABEL": {"static_regularization_constant": 1e-8}}
LIMIT_NAMES = {
    "CLARABEL": ("max_iter", "time_limit"),
    "OSQP": ("max_iter", "time_limit"),
    "SCS": ("max_iters", "time_limit_secs"),
    "HIGHS": ("qp_iteration_limit", "time_limit"),
    "PIQP": ("max_iter", None),
}
# These engines print whatever `verbose` says, and catch Ctrl-C themselves. CVXPY reports that as a
# solver error, so it is read from their raw answers, by their own codes for it.
INTERRUPTED = {
    "OSQP": lambda raw: raw.info.status_val == 10,
    "SCS": lambda raw: raw["info"]["status_val"] == -5,
}
# Peak memory, measured with Clarabel and rounded up. Most of it is CVXPY's copies of the matrices.
BYTES_PER_ENTRY, BYTES_PER_ROW = 280, 1000
PREFIX = "cvxpy:"


def installed_solvers() -> list[str]:
    """The installed solvers that CVXPY can give a QP, in lower case."""
    with importing:
        import cvxpy as cp
        from cvxpy.reductions.solvers.defines import SOLVER_MAP_CONIC, SOLVER_MAP_QP

        names = cp.installed_solvers()
    cones = {name for name, s in SOLVER_MAP_CONIC.items() if cp.SOC in s.SUPPORTED_CONSTRAINTS}
    return [name.lower() for name in names if name in SOLVER_MAP_QP or name in cones]


@dataclass(frozen=True)
class CVXPY:
    """Solve through CVXPY, with `settings` passed to the solver.

    The default is Clarabel, since CVXPY left alone would pick OSQP and so check OSQP against
    itself. Clarabel, an interior-point method, takes no warm start.
    """

    solver: str = "CLARABEL"
    settings: Mapping[str, Any] = field(default_factory=dict)

    @property
    def name(self) -> str:
        """Its label: "cvxpy" with Clarabel, and such as "cvxpy:piqp" with another solver."""
        solver = str(self.solver).lower()
        return "cvxpy" if solver == "clarabel" else PREFIX + solver

    def seconds(self, program: Program, side: str) -> float:
        """A rough estimate of its time, from the sizes alone."""
        return engine_seconds(program, on_features=True)

    def solve(self, qp: QP, options: Options) -> Result:
        """Solve either side with `solver`."""
        entries = _entries(qp)
        solver = str(self.solver).upper()
        with importing:
            import cvxpy as cp

            if solver != "CLARABEL":
                option("solver", solver, cp.installed_solvers())
        if options.max_iter is not None and solver not in LIMIT_NAMES:
            raise InputError(f"give {solver} max_iter under its own name, in CVXPY(settings=...)")
        limits = EngineLimits.of(LIMIT_NAMES.get(solver, (None, None)), options, self.settings)
        with engine_memory("CVXPY", qp, entries, per_entry=BYTES_PER_ENTRY, per_row=BYTES_PER_ROW):
            return self._solve(qp, solver, limits)

    def _solve(self, qp: QP, solver: str, limits: EngineLimits) -> Result:
        import cvxpy as cp

        x = cp.Variable(len(qp.q))
        objective = _quadratic(qp, x) / 2 + qp.q @ x
        A, lower, upper = sp.csr_matrix(qp.A), qp.l, qp.u
        equal = lower == upper
        below, above = ~equal & np.isfinite(lower), ~equal & np.isfinite(upper)
        sides = [
            (equal, 1, lambda Ax: Ax == upper[equal]),
            (below, -1, lambda Ax: Ax >= lower[below]),
            (above, 1, lambda Ax: Ax <= upper[above]),
        ]
        parts = [(rows, sign, make(A[rows] @ x)) for rows, sign, make in sides if rows.any()]
        problem = cp.Problem(cp.Minimize(objective), [part[2] for part in parts])

        settings = ACCURATE.get(solver, {}) | dict(self.settings) | limits.settings
        result = Result(np.zeros(len(qp.q)), np.zeros(len(lower)), engine=solver.lower())
        try:
            raw, seconds = self._run_or_retry(problem, solver, settings, limits)
        except Exception as error:
            if self.settings and not isinstance(error, MemoryError):
                self._check_settings(solver, settings)
            if not isinstance(error, cp.SolverError):
                raise
            result.status = str(error)
            return result
        result.status, result.iterations = raw.status, int(raw.attr.get("num_iters") or 0)
        if raw.status != cp.OPTIMAL:
            result.limit = raw.status == cp.USER_LIMIT or limits.reached(result.iterations, seconds)
        if raw.status in cp.settings.SOLUTION_PRESENT:
            problem.unpack(raw)
            result.x, result.y = np.asarray(x.value), np.zeros(len(lower))
            for rows, sign, constraint in parts:
                result.y[rows] += sign * constraint.dual_value
        return result

    def _run_or_retry(
        self, problem: "cp.Problem", solver: str, settings: dict[str, Any], limits: EngineLimits
    ) -> tuple[Any, float]:
        """`_run`, and once more with `STURDY` settings if the engine broke down within `limits`."""
        import cvxpy as cp

        raw, seconds = _run(problem, solver, settings)
        broke_down = solver in STURDY and raw.status in (cp.SOLVER_ERROR, cp.OPTIMAL_INACCURATE)
        if not broke_down or limits.reached(int(raw.attr.get("num_iters") or 0), seconds):
            return raw, seconds
        left = replace(limits, seconds=limits.seconds - seconds).settings
        again, more = _run(problem, solver, settings | STURDY[solver] | dict(self.settings) | left)
        better = again.status == cp.OPTIMAL or raw.status == cp.SOLVER_ERROR
        return again if better else raw, seconds + more

    def _check_settings(self, solver: str, settings: Mapping[str, Any]) -> None:
        """Blame the settings if a trivial QP fails too: engines have no common error for them."""
        import cvxpy as cp

        x = cp.Variable()
        try:
            _run(cp.Problem(cp.Minimize(cp.square(x)), [x >= 1]), solver, settings)
        except Exception as error:
            given = dict(self.settings)
            raise InputError(f"{solver} refuses the settings {given}: {error!r}") from error


def _run(problem: "cp.Problem", solver: str, settings: Mapping[str, Any]) -> tuple[Any, float]:
    """The solution and the seconds, by the steps of Problem.solve, which would also warn."""
    own = dict(settings)
    verbose = own.pop("verbose", False)
    data, chain, inverse = problem.get_problem_data(solver, solver_opts=own)
    with ExitStack() as stack:
        if solver in INTERRUPTED:
            stack.enter_context(borrowed_sigint())
            if not verbose:
                stack.enter_context(captured())
        began = time.perf_counter()
        raw = chain.solve_via_data(problem, data, verbose=verbose, solver_opts=own)
        seconds = time.perf_counter() - began
    if solver in INTERRUPTED and INTERRUPTED[solver](raw):
        forward_sigint()
        return _run(problem, solver, settings)  # the program chose to go on
    return chain.invert(raw, inverse), seconds


def _has_thin_factor(qp: BoxQP) -> bool:
    features = qp.gram.features
    return features is not None and (is_sparse(features) or 2 * qp.Q.width <= len(qp.q))


def _entries(qp: QP) -> int:
    """The number of matrix entries that CVXPY will be given, found without forming them."""
    if not isinstance(qp, BoxQP):
        return qp.P.nnz + qp.A.nnz
    rows = len(qp.q)
    if not _has_thin_factor(qp):
        require_dense(rows, rows)
        return rows**2 + qp.A.nnz
    require_dense(qp.gram.factor.size, 1)
    return factor_entries(qp) + qp.A.nnz


def _quadratic(qp: QP, x: "cp.Variable") -> "cp.Expression":
    """x'Px; through a thin factor where there is one, which is many times faster."""
    import cvxpy as cp

    if isinstance(qp, BoxQP) and _has_thin_factor(qp):
        ridge = cp.quad_form(x, sp.diags(qp.ridge), assume_PSD=True) if qp.ridge.any() else 0
        return cp.sum_squares(qp.Q.factor().T @ x) + ridge
    return cp.quad_form(x, qp.P, assume_PSD=True)
