"""Cholesky factors, for Python and for compiled code; `compiler` links the second to LAPACK."""

from functools import partial

from scipy.linalg import blas, lapack

from qpsvm.runtime.threads import for_slices
from qpsvm.runtime.validation import Floats

STRIP, TASK_COLUMNS = 192, 384  # a product of this size runs at full speed


def factor(A: Floats) -> bool:
    """Write R with A = R'R over the upper triangle of A, and say whether A is positive definite."""
    return not lapack.dpotrf(A.T, lower=1, overwrite_a=1, clean=0)[1]


def factor_on_threads(A: Floats) -> int:
    """`factor` for a large A. Returns the pivot that is not positive, counted from 1, or else 0.

    BLAS's own threads would round differently for each count of them.
    """
    for first in range(0, len(A), STRIP):
        above, strip = A[:first, first:], A[first : first + STRIP, first:]
        for_slices(partial(_eliminate, above, strip), strip.shape[1], TASK_COLUMNS)
        corner, failed = lapack.dpotrf(strip[:, : len(strip)])
        if failed:
            return first + failed
        strip[:] = blas.dtrsm(1.0, corner, strip.T, side=1).T
        strip[:, : len(strip)] = corner
    return 0


def _eliminate(above: Floats, strip: Floats, columns: slice) -> None:
    strip[:, columns] -= above[:, : len(strip)].T @ above[:, columns]


def solve(R: Floats, B: Floats) -> None:
    """Write (R'R)⁻¹b over each row b of B."""
    if B.size:
        lapack.dpotrs(R.T, B.T, lower=1, overwrite_b=1)
