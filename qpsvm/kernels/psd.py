"""Check that a Gram matrix is symmetric and positive semidefinite."""

import numpy as np
import scipy.linalg

from qpsvm.errors import InputError, KernelNotPSDError, TooLargeError
from qpsvm.kernels.gram import Gram, StoredGram
from qpsvm.runtime.validation import EPS, Array

MAX_CHECKED_ROWS = 20_000
FIRST_ROWS = 1000


def negative_direction(K: Array, n: int) -> tuple[float, Array] | None:
    """(v'Kv, v) for a unit vector v with v'Kv < 0 beyond rounding, or None if there is none.

    K is a leading block of an n × n matrix, or all of it, and v has n entries.
    """
    # On unit diagonal, one huge row cannot hide a negative direction among the small ones.
    sizes = np.abs(K.diagonal())
    norms = np.sqrt(np.maximum(sizes, EPS * sizes.max() or 1.0))
    scaled = K / norms
    scaled /= norms[:, None]
    scaled.flat[:: len(K) + 1] += 64 * n * EPS
    failed_at = scipy.linalg.lapack.dpotrf(scaled.T, lower=1, overwrite_a=1, clean=0)[1]
    if failed_at == 0:
        return None
    size = min(len(K), max(failed_at, FIRST_ROWS))  # the rows up to that pivot hold a witness
    K, norms = K[:size, :size], norms[:size]
    value, v = _least_eigenpair(K)
    if value > -size * EPS * sizes[:size].sum():  # lost in the rounding of the huge rows
        v = _least_eigenpair(K / norms / norms[:, None])[1] / norms
        v /= np.linalg.norm(v)
        value = float(v @ K @ v)
    return value, np.pad(v, (0, n - size))


def _least_eigenpair(K: Array) -> tuple[float, Array]:
    values, vectors = scipy.linalg.eigh(K, subset_by_index=(0, 0))
    return float(values[0]), vectors[:, 0]


def checked(gram: Gram) -> Gram:
    """The matrix of `gram`, stored, once it has proved symmetric and positive semidefinite."""
    n = gram.shape[0]
    if n > MAX_CHECKED_ROWS:
        raise TooLargeError(
            f"this kernel is not positive semidefinite by construction, and checking it is limited "
            f"to {MAX_CHECKED_ROWS:,} rows, not {n:,}. If you know that it is, say so with "
            "Precomputed(assume_psd=True) or Function(f, assume_psd=True)."
        )
    if n > 4 * FIRST_ROWS:  # most indefinite kernels show it before the whole matrix is formed
        _require_psd(gram.block(np.arange(FIRST_ROWS), np.arange(FIRST_ROWS)), n)
    K = gram.K if isinstance(gram, StoredGram) else gram.full()
    _require_psd(K, n)
    return StoredGram(K, symmetric=True)


def _require_psd(K: Array, n: int) -> None:
    _require_symmetric(K)
    if evidence := negative_direction(K, n):
        raise KernelNotPSDError(
            f"the kernel is not positive semidefinite on these points: the unit vector v in "
            f".witness has v'Kv = {evidence[0]:.3g} (so K has a negative eigenvalue), and the KKT "
            "conditions would prove nothing. Clipped(kernel) drops the negative spectrum.",
            *evidence,
        )


def _require_symmetric(K: Array) -> None:
    allowed = 1e-10 * max(K.max(), -K.min())
    if not np.isfinite(allowed):
        raise InputError("the kernel overflows on X; scale the features")
    for start in range(0, len(K), 128):  # by strips, which stay in cache and need no n × n copy
        strip = slice(start, start + 128)
        difference = np.abs(K[start:, strip] - K[strip, start:].T)
        if difference.max() > allowed:
            i, j = (start + k for k in np.unravel_index(difference.argmax(), difference.shape))
            raise InputError(f"the kernel matrix is not symmetric: K[{i}, {j}] = {K[i, j]:.12g} "
                             f"but K[{j}, {i}] = {K[j, i]:.12g}")  # fmt: skip
