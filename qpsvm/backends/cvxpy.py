"""Any solver that CVXPY knows."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import scipy.sparse as sp

from qpsvm.errors import InputError
from qpsvm.qp import QP, BoxQP, Options, Result
from qpsvm.qp.box import require_dense
from qpsvm.runtime.validation import option

# At their defaults these engines stop short of 1e-6, or call a bounded problem unbounded.
ACCURATE: dict[str, dict[str, Any]] = {
    "CLARABEL": {"tol_gap_abs": 1e-12, "tol_gap_rel": 1e-12, "tol_feas": 1e-12,
                 "static_regularization_constant": 1e-12, "tol_infeas_abs": 0.0,
                 "tol_infeas_rel": 0.0},
    "OSQP": {"eps_abs": 1e-9, "eps_rel": 1e-9},
    "SCS": {"eps_abs": 1e-9, "eps_rel": 1e-9},
}  # fmt: skip
LIMIT_NAMES = {
    "CLARABEL": ("max_iter", "time_limit"),
    "OSQP": ("max_iter", "time_limit"),
    "SCS": ("max_iters", "time_limit_secs"),
    "HIGHS": ("qp_iteration_limit", "time_limit"),
}


@dataclass(frozen=True)
class CVXPY:
    """Solve through CVXPY, with `settings` passed to the solver.

    The default is Clarabel, since CVXPY left alone would pick OSQP and so check OSQP against
    itself. Clarabel, an interior-point method, takes no warm start.
    """

    solver: str = "CLARABEL"
    settings: Mapping[str, Any] = field(default_factory=dict)
    name = "cvxpy"

    def solve(self, qp: QP, options: Options) -> Result:
        import cvxpy as cp

        solver = str(self.solver).upper()
        if solver != "CLARABEL":
            option("solver", solver, cp.installed_solvers())
        x = cp.Variable(len(qp.q))
        objective = _quadratic(qp, x) / 2 + qp.q @ x
        A, lower, upper = sp.csr_matrix(qp.A), qp.l, qp.u
        equal = lower == upper
        below, above = ~equal & np.isfinite(lower), ~equal & np.isfinite(upper)
        sides = [(equal, 1, lambda Ax: Ax == upper[equal]),
                 (below, -1, lambda Ax: Ax >= lower[below]),
                 (above, 1, lambda Ax: Ax <= upper[above])]  # fmt: skip
        parts = [(rows, sign, make(A[rows] @ x)) for rows, sign, make in sides if rows.any()]
        problem = cp.Problem(cp.Minimize(objective), [part[2] for part in parts])

        # The three steps of Problem.solve, which would also print warnings.
        settings = ACCURATE.get(solver, {}) | _limits(solver, options) | dict(self.settings)
        result = Result(np.zeros(len(qp.q)), np.zeros(len(lower)), engine=solver.lower())
        try:
            data, chain, inverse = problem.get_problem_data(solver, solver_opts=settings)
            raw = chain.invert(chain.solve_via_data(problem, data, solver_opts=settings), inverse)
        except cp.SolverError as error:
            result.status = str(error)
            return result
        result.status, result.limit = raw.status, raw.status == cp.USER_LIMIT
        result.iterations = int(raw.attr.get("num_iters") or 0)
        if raw.status in cp.settings.SOLUTION_PRESENT:
            problem.unpack(raw)
            result.x, result.y = np.asarray(x.value), np.zeros(len(lower))
            for rows, sign, constraint in parts:
                result.y[rows] += sign * constraint.dual_value
        return result


def _quadratic(qp: QP, x: Any) -> Any:
    """x'Px; through a thin factor where there is one, which is many times faster."""
    import cvxpy as cp

    features = qp.gram.features if isinstance(qp, BoxQP) else None
    if isinstance(qp, BoxQP) and features is not None:
        if not sp.issparse(features) and 2 * features.shape[1] > len(qp.q):
            return cp.quad_form(x, qp.P, assume_PSD=True)
        require_dense(features.size, 1)
        ridge = cp.quad_form(x, sp.diags(qp.ridge), assume_PSD=True) if qp.ridge.any() else 0
        return cp.sum_squares(qp.factor().T @ x) + ridge
    return cp.quad_form(x, qp.P, assume_PSD=True)


def _limits(solver: str, options: Options) -> dict[str, Any]:
    limits = (options.max_iter, options.time_limit)
    if limits == (None, None):
        return {}
    if solver not in LIMIT_NAMES:
        raise InputError(f"give {solver} its limits under its own names, in CVXPY(settings=...)")
    return {name: v for name, v in zip(LIMIT_NAMES[solver], limits, strict=True) if v is not None}
