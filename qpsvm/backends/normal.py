"""Normal equations on a thin factor, which are as small as w however many rows there are."""

from collections.abc import Callable

import numpy as np
from scipy.linalg import cho_solve, lapack

from qpsvm.runtime.threads import for_slices
from qpsvm.runtime.validation import Floats

STRIP_ROWS, STRIP_ENTRIES = 2048, 2**18  # a strip of at least this size is multiplied at full speed
KEPT_ENTRIES = 2**24  # of the strips' products, which wait to be summed in a fixed order
DAMPINGS = (0.0, 1e-15, 1e-13, 1e-11)  # of the diagonal; the least that works is taken


def weighted_gram(strip: Callable[[slice], Floats], weight: Floats, width: int) -> Floats:
    """M'·diag(weight)·M, where `strip` gives some rows of M. Threads change no bit of it."""
    step, root = max(STRIP_ROWS, STRIP_ENTRIES // width), np.sqrt(weight)
    task_rows = step * (1 + len(weight) // step * width**2 // KEPT_ENTRIES)
    parts: dict[int, Floats] = {}

    def task(part: slice) -> None:
        total = parts[part.start] = np.zeros((width, width))
        for start in range(part.start, part.stop, step):
            rows = slice(start, min(start + step, part.stop))
            scaled = strip(rows) * root[rows, None]
            total += scaled.T @ scaled

    for_slices(task, len(weight), task_rows)
    return sum((parts[start] for start in sorted(parts)), np.zeros((width, width)))


def cholesky_solver(normal: Floats) -> Callable[[Floats], Floats]:
    """The map b ↦ normal⁻¹b. It raises `LinAlgError` if no damping makes `normal` definite."""
    for damping in DAMPINGS:
        factor, failed = lapack.dpotrf(normal + np.diag(damping * normal.diagonal()))
        if not failed:
            break
    else:
        raise np.linalg.LinAlgError("the normal equations are not positive definite")
    return lambda right: cho_solve((factor, False), right, check_finite=False)
