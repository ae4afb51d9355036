"""Check that a Gram matrix is symmetric and positive semidefinite, and undo what rounding broke."""

from contextlib import suppress

import numpy as np
import scipy.linalg

from qpsvm.errors import InputError, KernelNotPSDError, TooLargeError
from qpsvm.kernels.combined import EntrywiseGram
from qpsvm.kernels.gram import Gram, StoredGram
from qpsvm.kernels.rounding import STRIP, Floats, Rounding
from qpsvm.runtime.lapack import factor_on_threads
from qpsvm.runtime.memory import memory_for
from qpsvm.runtime.threads import serial_blas
from qpsvm.runtime.validation import EPS

MAX_CHECKED_ROWS = 20_000
FIRST_ROWS = 1000
NOISE = 64 * EPS  # for each row: float64's own rounding, in the entries and in their factorisation
ASYMMETRY = 1e-10  # what cancellation in float64 may leave between Kᵢⱼ and Kⱼᵢ
NEARLY = 1.2  # the diagonal is raised by at most this times the least that would do, and `MARGIN`
MARGIN = 1.02  # keeps the result positive definite in exact arithmetic too
INVERSE_ITERATIONS = 8  # each gains a factor of 6 on the directions that are not negative
VOUCH = (
    "If you know that it is, say so with Precomputed(assume_psd=True) or "
    "Function(f, assume_psd=True). Indefinite(kernel) settles for a stationary point."
)


class CheckedGram(StoredGram):
    """A symmetric, positive semidefinite matrix.

    `allowance` is the largest change to an entry that it took to make it so, relative to √(KᵢᵢKⱼⱼ).
    """

    def __init__(self, K: Floats, given: Floats) -> None:
        super().__init__(K, symmetric=True)
        self.allowance = 0.0 if K is given else _largest_change(K, given)


def checked(gram: Gram) -> CheckedGram:
    """The matrix of `gram`, stored, once it has proved symmetric and positive semidefinite.

    If it is so only up to the rounding of its entries, the result is a symmetrised copy whose
    diagonal is raised by nearly the least amount that makes it positive semidefinite.
    """
    n = gram.shape[0]
    what = "checking that this kernel is positive semidefinite"
    if n > MAX_CHECKED_ROWS:
        raise TooLargeError(f"{what} is limited to {MAX_CHECKED_ROWS:,} rows, not {n:,}. {VOUCH}")
    copies = 1 if isinstance(gram, StoredGram) else 2
    with memory_for(f"{what} on {n:,} rows", copies * 8 * n * n, VOUCH):
        return _checked(gram)


def symmetrised(K: Floats) -> Floats:
    """K if it is symmetric to float64's rounding, and (K + K')/2 if to that of its entries."""
    norms = _norms(K)
    if _asymmetric_entry(K, norms * np.sqrt(NOISE * len(K))) is None:
        return K
    rounding = Rounding.of(K)
    errors = rounding.units(K.diagonal()) + (rounding.arithmetic + ASYMMETRY / 2) * norms**2
    if entry := _asymmetric_entry(K, np.sqrt(2 * errors)):
        i, j = entry
        raise InputError(
            f"the kernel matrix is not symmetric: K[{i}, {j}] = {K[i, j]:.12g} "
            f"but K[{j}, {i}] = {K[j, i]:.12g}"
        )
    mean = K + K.T
    mean /= 2
    return mean


def _checked(gram: Gram) -> CheckedGram:
    n = gram.shape[0]
    try:
        if n > 4 * FIRST_ROWS:  # most indefinite kernels show it before the whole matrix is formed
            _semidefinite(gram.block(np.arange(FIRST_ROWS), np.arange(FIRST_ROWS)), n)
        K = gram.K if isinstance(gram, StoredGram) else gram.full()
        return CheckedGram(_semidefinite(K, n), K)
    except (KernelNotPSDError, InputError):
        if isinstance(gram, EntrywiseGram):  # a sum or product hides how its parts were rounded
            with suppress(KernelNotPSDError, InputError):
                K = gram.combine(_checked(part).full() for part in gram.parts)
                return CheckedGram(_semidefinite(K, n), gram.full())
        raise


def _semidefinite(given: Floats, n: int) -> Floats:
    """`given` or a mended copy. It is a leading block of an n × n matrix, or all of it."""
    K = symmetrised(given)
    noise = NOISE * n * _norms(K) ** 2
    failed_at = _cholesky(K, noise)[1]
    if not failed_at:
        return K
    if not (rounding := Rounding.of(given)):
        raise _indefinite(K, _witness(K, failed_at), n)

    # Each row is raised in proportion to its own rounding, so no row pays for another's.
    units = np.maximum(rounding.units(K.diagonal()), noise)
    most = len(K) + 2 * np.sqrt(len(K)) * rounding.arithmetic * (K.diagonal() / units).max()
    if failed_at := _cholesky(K, most * units)[1]:
        raise _indefinite(K, _witness(K, failed_at), n)
    lift = _least_lift(K, units, (noise / units).min(), most)
    v = _lowest_direction(K, lift)
    if -(v @ K @ v) > rounding.explains(given, v) + noise @ v**2:
        raise _indefinite(K, v, n)
    K = K.copy() if K is given else K
    K.flat[:: len(K) + 1] += MARGIN * lift * K.any(axis=1)  # a row of zeros needs nothing
    return K


def _norms(K: Floats) -> Floats:
    """√Kᵢᵢ, by which each row is judged. Only a row that is 0 to rounding borrows from others."""
    sizes = np.abs(K.diagonal())
    positive = np.sort(sizes[sizes > 0])
    typical = positive[(len(positive) - 1) // 2] if len(positive) else 1 / EPS
    return np.sqrt(np.maximum(sizes, EPS * typical))


def _cholesky(K: Floats, lift: Floats) -> tuple[Floats, int]:
    """The lower factor of K + diag(lift) on unit diagonal, and the pivot that failed, or 0."""
    # On unit diagonal, one huge row cannot hide a negative direction among the small ones.
    norms = _norms(K)
    scaled = K / norms
    scaled /= norms[:, None]
    scaled.flat[:: len(K) + 1] += lift / norms**2
    with serial_blas():
        return scaled.T, factor_on_threads(scaled)


def _least_lift(K: Floats, units: Floats, low: float, high: float) -> Floats:
    """Nearly the least multiple of `units`, from `low` to `high`, that makes K definite."""
    while high > NEARLY * low:  # these few factorisations take less time than one eigenvalue
        middle = np.sqrt(low * high)
        low, high = (middle, high) if _cholesky(K, middle * units)[1] else (low, middle)
    return high * units


def _lowest_direction(K: Floats, lift: Floats) -> Floats:
    """A unit vector along which K + diag(lift), which is nearly singular, is about least."""
    factor, norms = _cholesky(K, lift)[0], _norms(K)
    v = np.random.default_rng(0).normal(size=len(K)) / np.sqrt(lift)
    for _ in range(INVERSE_ITERATIONS):
        v = scipy.linalg.cho_solve((factor, True), lift * v / norms, check_finite=False) / norms
        v /= np.linalg.norm(v)
    return v


def _witness(K: Floats, failed_at: int) -> Floats:
    """A unit vector v with v'Kv < 0, on leading rows that include the pivot that failed."""
    size = min(len(K), max(failed_at, FIRST_ROWS))
    K, norms = K[:size, :size], _norms(K)[:size]
    value, v = _least_eigenpair(K)
    if value > -size * EPS * np.abs(K.diagonal()).sum():  # lost in the rounding of the huge rows
        v = _least_eigenpair(K / norms / norms[:, None])[1] / norms
    return v / np.linalg.norm(v)


def _least_eigenpair(K: Floats) -> tuple[float, Floats]:
    values, vectors = scipy.linalg.eigh(K, subset_by_index=(0, 0))
    return float(values[0]), vectors[:, 0]


def _indefinite(K: Floats, v: Floats, n: int) -> KernelNotPSDError:
    value = float(v @ K[: len(v), : len(v)] @ v)
    return KernelNotPSDError(
        f"the kernel is not positive semidefinite on these points: the unit vector v in .witness "
        f"has v'Kv = {value:.3g} (so K has a negative eigenvalue, beyond the rounding of its "
        "entries), and the KKT conditions would prove nothing. Clipped(kernel) drops the negative "
        "spectrum, and Indefinite(kernel) settles for a stationary point.",
        value,
        np.pad(v, (0, n - len(v))),
    )


def _asymmetric_entry(K: Floats, roots: Floats) -> tuple[int, int] | None:
    """An entry with |Kᵢⱼ − Kⱼᵢ| > rootsᵢ·rootsⱼ, if there is one."""
    for start in range(0, len(K), STRIP):
        strip = slice(start, start + STRIP)
        with np.errstate(invalid="ignore"):
            difference = np.abs(K[start:, strip] - K[strip, start:].T)
        if not np.isfinite(largest := difference.max()):
            raise InputError("the kernel overflows on X; scale the features")
        if largest <= roots.min() ** 2:
            continue
        # A similarity that is to be clipped may have entries far above its diagonal.
        beyond = difference > np.outer(roots[start:], roots[strip])
        for i, j in zip(*np.nonzero(beyond), strict=True):
            if difference[i, j] > NOISE * len(K) * abs(K[start + i, start + j]):
                return int(start + i), int(start + j)
    return None


def _largest_change(K: Floats, given: Floats) -> float:
    norms = _norms(K)
    strips = (slice(start, start + STRIP) for start in range(0, len(K), STRIP))
    return float(max((np.abs(K[s] - given[s]) / norms / norms[s, None]).max() for s in strips))
