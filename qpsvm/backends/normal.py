"""Normal equations on a thin factor, which are as small as w however many rows there are."""

import numpy as np
from scipy.linalg import lapack

from qpsvm.runtime.threads import for_slices
from qpsvm.runtime.validation import Array


def normal_factor(M: Array, weight: Array, diagonal: Array) -> tuple[Array, bool] | None:
    """The Cholesky factor of diag(diagonal) + M'·diag(weight)·M."""
    step, root = max(2048, 2**18 // M.shape[1]), np.sqrt(weight)
    parts: dict[int, Array] = {}

    def task(rows: slice) -> None:
        scaled = M[rows] * root[rows, None]
        parts[rows.start] = scaled.T @ scaled

    for_slices(task, len(M), step)
    normal = np.diag(diagonal) + sum(parts[start] for start in sorted(parts))
    for damping in (0.0, 1e-15, 1e-13, 1e-11):
        factor, failed = lapack.dpotrf(normal + np.diag(damping * normal.diagonal()))
        if not failed:
            return factor, False
    return None
