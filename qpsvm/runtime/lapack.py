"""Cholesky factors, for Python and for compiled code; `compiler` links the second to LAPACK."""

from scipy.linalg import lapack

from qpsvm.runtime.validation import Floats


def factor(A: Floats) -> bool:
    """Write R with A = R'R over the upper triangle of A, and say whether A is positive definite."""
    return not lapack.dpotrf(A.T, lower=1, overwrite_a=1, clean=0)[1]


def solve(R: Floats, B: Floats) -> None:
    """Write (R'R)⁻¹b over each row b of B."""
    if B.size:
        lapack.dpotrs(R.T, B.T, lower=1, overwrite_b=1)
