"""OSQP, called directly."""

import threading
from collections.abc import Mapping
from contextlib import redirect_stdout
from dataclasses import dataclass, field
from io import StringIO
from typing import Any

import numpy as np
import scipy.sparse as sp

from qpsvm.qp import QP, Options, Result

ACCURATE = {"eps_abs": 1e-9, "eps_rel": 1e-9, "eps_prim_inf": 1e-12, "eps_dual_inf": 1e-12,
            "polishing": True, "polish_refine_iter": 20, "delta": 1e-9,
            "max_iter": 10_000}  # fmt: skip
# OSQP swaps the process's Ctrl-C handler and prints whatever `verbose` says: one solve at a time.
_process = threading.Lock()


@dataclass(frozen=True)
class OSQP:
    """The ADMM solver OSQP, with `settings` on top of ones tuned for accuracy."""

    settings: Mapping[str, Any] = field(default_factory=dict)
    name = "osqp"

    def solve(self, qp: QP, options: Options) -> Result:
        P = sp.triu(qp.P, format="csc")
        import osqp

        limits = {"max_iter": options.max_iter, "time_limit": options.time_limit}
        settings = ACCURATE | {k: v for k, v in limits.items() if v} | dict(self.settings)
        engine, status = osqp.OSQP(), osqp.SolverStatus
        with _process, redirect_stdout(StringIO()):
            try:
                engine.setup(P, qp.q, qp.A, qp.l, qp.u, verbose=False, **settings)
            except osqp.OSQPException as error:
                return Result(np.zeros(len(qp.q)), np.zeros(len(qp.l)), f"setup error {error}")
            if options.start is not None:
                engine.warm_start(x=options.start)
            raw = engine.solve(raise_error=False)
        code = raw.info.status_val
        if code == status.OSQP_SIGINT:
            raise KeyboardInterrupt
        limit = code in (status.OSQP_MAX_ITER_REACHED, status.OSQP_TIME_LIMIT_REACHED)
        # After any other verdict x and y hold a large finite marker, not an iterate.
        usable = limit or code in (status.OSQP_SOLVED, status.OSQP_SOLVED_INACCURATE)
        x, y = (np.array(v) if usable else np.zeros(len(v)) for v in (raw.x, raw.y))
        return Result(x, y, raw.info.status, iterations=raw.info.iter, limit=limit)
