"""OSQP, called directly."""

from collections.abc import Mapping
from contextlib import nullcontext
from dataclasses import dataclass, field
from io import StringIO
from typing import Any

import numpy as np
import scipy.sparse as sp

from qpsvm.backends.engines import EngineLimits, engine_memory
from qpsvm.backends.multipliers import multipliers_at
from qpsvm.backends.offers import engine_seconds
from qpsvm.errors import InputError
from qpsvm.qp import QP, BoxQP, Options, Program, Result
from qpsvm.qp.box import require_dense
from qpsvm.runtime.forks import importing
from qpsvm.runtime.interrupts import borrowed_sigint, forward_sigint
from qpsvm.runtime.streams import captured

ACCURATE = {
    "eps_abs": 1e-9,
    "eps_rel": 1e-9,
    "eps_prim_inf": 1e-12,
    "eps_dual_inf": 1e-12,
    "polishing": True,
    "polish_refine_iter": 20,
    "delta": 1e-9,
    "max_iter": 10_000,
    "verbose": False,
}
# Peak memory, measured and rounded up: copies of the matrices, and two factors of the KKT matrix.
BYTES_PER_ENTRY, BYTES_PER_ROW = 80, 300


@dataclass(frozen=True)
class OSQP:
    """The ADMM solver OSQP, with `settings` on top of ones tuned for accuracy."""

    settings: Mapping[str, Any] = field(default_factory=dict)
    name = "osqp"

    def seconds(self, program: Program, side: str) -> float:
        """A rough estimate of its time, from the sizes alone."""
        return engine_seconds(program, on_features=side == "primal")

    def solve(self, qp: QP, options: Options) -> Result:
        """Solve either side by ADMM."""
        if isinstance(qp, BoxQP):
            require_dense(len(qp.q), len(qp.q))
        entries = qp.A.nnz + (len(qp.q) ** 2 if isinstance(qp, BoxQP) else qp.P.nnz)
        with importing:
            import osqp  # noqa: F401  (before asking what memory is left)
        with engine_memory("OSQP", qp, entries, per_entry=BYTES_PER_ENTRY, per_row=BYTES_PER_ROW):
            return self._solve(qp, options)

    def _solve(self, qp: QP, options: Options) -> Result:
        import osqp

        limits = EngineLimits.of(("max_iter", "time_limit"), options, self.settings)
        settings = ACCURATE | dict(self.settings) | limits.settings
        P, engine, status = sp.triu(qp.P, format="csc"), osqp.OSQP(), osqp.SolverStatus
        # OSQP prints its errors and some remarks whatever `verbose` says.
        quiet = (lambda: nullcontext(StringIO())) if settings["verbose"] else captured
        with quiet() as printed:
            try:
                engine.setup(P, qp.q, qp.A, qp.l, qp.u, **settings)
            except osqp.OSQPException as error:
                if error == osqp.SolverError.OSQP_MEM_ALLOC_ERROR:
                    raise MemoryError from error
                if error == osqp.SolverError.OSQP_SETTINGS_VALIDATION_ERROR:
                    raise self._refusal(printed.getvalue()) from error
                return Result(np.zeros(len(qp.q)), np.zeros(len(qp.l)), f"setup error {error}")
            except (TypeError, ValueError, AssertionError) as error:
                if not self.settings:
                    raise
                raise self._refusal(str(error)) from error
        if options.start is not None:
            engine.warm_start(options.start, multipliers_at(qp, options.start, options.tol))
        with borrowed_sigint(), quiet():
            raw = engine.solve(raise_error=False)
        code = raw.info.status_val
        if code == status.OSQP_SIGINT:
            forward_sigint()
            return self._solve(qp, options)  # the program chose to go on

        limit = code in (status.OSQP_MAX_ITER_REACHED, status.OSQP_TIME_LIMIT_REACHED)
        # After any other verdict x and y hold a large finite marker, not an iterate.
        usable = limit or code in (status.OSQP_SOLVED, status.OSQP_SOLVED_INACCURATE)
        if code != status.OSQP_SOLVED:
            limit |= limits.reached(raw.info.iter, raw.info.run_time)
        x, y = (np.array(v) if usable else np.zeros(len(v)) for v in (raw.x, raw.y))
        return Result(x, y, raw.info.status, iterations=raw.info.iter, limit=limit)

    def _refusal(self, reason: str) -> InputError:
        first_line = reason.partition("\n")[0]
        return InputError(f"OSQP refuses the settings {dict(self.settings)}. {first_line}".strip())
