"""Gram matrices that are never formed unless someone asks for a block."""

from collections.abc import Callable

import numpy as np
import scipy.linalg

from qpsvm.errors import DeclinedError, InputError
from qpsvm.kernels.tiles import combine, gather, read_only
from qpsvm.runtime.cached import cached_property
from qpsvm.runtime.memory import memory_for
from qpsvm.runtime.threads import for_slices
from qpsvm.runtime.validation import (
    EPS,
    MAX_DENSE_BYTES,
    Floats,
    Ints,
    Matrix,
    dense,
    is_sparse,
    matrix,
    require_room,
)

TALL = 2000  # the samples past which it pays to ask whether the rank is low
STRIP_ENTRIES = 2**15  # a temporary of this size stays in the cache
TASK_ENTRIES, LEAST_TASK_ROWS = 2**17, 32  # enough work to repay a thread
DIAGONAL_BLOCK = 64  # each entry of the diagonal costs so many, and each block a call
LEAST_PIVOT = 16 * EPS  # of the diagonal: a smaller one is rounding


class Gram:
    """The matrix K(xᵢ, zⱼ) between two sets of points, evaluated on demand.

    A subclass gives `shape` and `block`; everything else has a default. `rows` and `columns` are
    integer arrays throughout. From `diagonal` on, the methods are for the square case Z = X.
    """

    shape: tuple[int, int]
    cost = 5.0  # rough nanoseconds an entry; solvers weigh recomputing against storing by it
    features: Matrix | None = None  # Φ with K = ΦΦ', where the kernel has it for free
    allowance = 0.0  # the relative change that made a rounded matrix positive semidefinite
    doubt = ""  # why a matrix that `Indefinite` let through may not be positive semidefinite
    dtype: type[np.floating] = np.float64  # what holds an entry without loss
    roughness = 0.0  # the usual error of an entry beside the diagonal, where it is past float64's

    def require_psd(self, what: str) -> None:
        """Refuse `what`, which holds only for a convex problem, if there is any `doubt`."""
        if self.doubt:
            raise DeclinedError(f"{what} needs a convex problem, but {self.doubt}")

    def rough(self) -> "Gram":
        """A quicker matrix that is good enough to steer a solver by; by default this one."""
        return self

    def block(self, rows: Ints, columns: Ints) -> Floats:
        """A new array K[rows, columns]."""
        raise NotImplementedError

    def fill(self, rows: Ints, columns: Ints, out: Floats) -> None:
        """Write K[rows, columns] into `out`."""

        def task(part: slice) -> None:
            out[part] = self.block(rows[part], columns)

        for_slices(task, len(rows), _rows_a_task(columns))

    def dot(self, rows: Ints, columns: Ints, coef: Floats) -> Floats:
        """K[rows, columns] @ coef, a few rows at a time."""
        out = np.empty((len(rows), *coef.shape[1:]))

        def task(part: slice) -> None:
            out[part] = self.block(rows[part], columns) @ coef

        for_slices(task, len(rows), _rows_a_task(columns))
        return out

    def full(self) -> Floats:
        """The whole matrix."""
        out = np.empty(self.shape)
        self.fill(np.arange(self.shape[0]), np.arange(self.shape[1]), out)
        return out

    @cached_property
    def diagonal(self) -> Floats:
        """K(xᵢ, xᵢ)."""
        parts = np.array_split(np.arange(self.shape[0]), -(-self.shape[0] // DIAGONAL_BLOCK))
        return np.concatenate([self.block(part, part).diagonal() for part in parts])

    @cached_property
    def twins(self) -> Ints:
        """For each sample, the first sample known to be the same point."""
        return np.arange(self.shape[0])

    def outputs(self, coef: Floats) -> Floats:
        """K @ coef, visiting each distinct point once and only the non-zero coefficients."""
        n = self.shape[0]
        merged = np.zeros(coef.shape)
        np.add.at(merged, self.twins, coef)
        distinct = np.flatnonzero(self.twins == np.arange(n))
        used, out = np.flatnonzero(merged.reshape(n, -1).any(axis=1)), np.empty(coef.shape)
        out[distinct] = self.dot(distinct, used, merged[used])
        return out[self.twins]

    def term_sizes(self, coef: Floats) -> Floats | None:
        """|K||coef|, if each value of K is right to its own last digits, however small it is."""
        return None

    @cached_property
    def factor(self) -> Matrix:
        """L with K = LL' to rounding: the features, or a pivoted Cholesky factor without jitter."""
        if self.features is not None:
            return self.features
        self.require_psd("a factor of the kernel")
        if self.shape[0] > TALL and self.thin_factor is not None:
            return self.thin_factor
        require_room("The kernel's factor", self.shape, 'backend="smo" needs none.')
        with memory_for(
            "the kernel's factor", 3 * 8 * self.shape[0] ** 2, 'backend="smo" needs none.'
        ):
            return cholesky(self.full())

    def is_thin(self, rank: int) -> bool:
        """Whether K has at most this rank, judged on twice as many evenly spaced samples."""
        samples = np.linspace(0, self.shape[0] - 1, 2 * rank).astype(np.int64)
        return cholesky(self.block(samples, samples)).shape[1] <= rank

    def low_rank(self, most: int = 500) -> int | None:
        """A round bound on the rank, if there is one up to `most`."""
        return next((rank for rank in (25, 100, 500) if rank <= most and self.is_thin(rank)), None)

    @cached_property
    def thin_factor(self) -> Floats | None:
        """`factor`, from one column of K at a time; None unless the rank is low."""
        if not (rank := self.low_rank()):
            return None
        n, left = self.shape[0], self.diagonal.copy()
        rows, sizes = np.arange(n), np.where(left > 0, left, 1.0)
        L = np.empty((min(2 * rank + 50, MAX_DENSE_BYTES // (8 * n)), n))
        for k in range(len(L)):
            pivot = (left / sizes).argmax()
            if left[pivot] <= (k + 1) * LEAST_PIVOT * sizes[pivot]:
                return L[:k].T.copy() if k else np.zeros((n, 1))
            column = self.block(rows[[pivot]], rows)[0] - L[:k, pivot] @ L[:k]
            L[k] = column / np.sqrt(left[pivot])
            left -= L[k] ** 2
        return None


class FeatureGram(Gram):
    """K = ΦΨ' for explicit features. A product with it is two matrix-vector products."""

    features: Matrix

    cost = 1.0

    def __init__(self, X: Matrix, Z: Matrix | None = None) -> None:
        self.features, self._right = X, X if Z is None else Z
        self.shape = (X.shape[0], self._right.shape[0])

    def block(self, rows: Ints, columns: Ints) -> Floats:
        return np.ascontiguousarray(dense(self.features[rows] @ self._right[columns].T))

    def dot(self, rows: Ints, columns: Ints, coef: Floats) -> Floats:
        w = self._right[columns].T @ coef
        few = 4 * len(rows) < self.shape[0]
        return self.features[rows] @ w if few else (self.features @ w)[rows]

    def outputs(self, coef: Floats) -> Floats:
        return self.features @ (self._right.T @ coef)

    @cached_property
    def diagonal(self) -> Floats:
        return squared_norms(self.features)

    @cached_property
    def twins(self) -> Ints:
        return first_copies(self.features)


class StoredGram(Gram):
    """A Gram matrix that is in memory already."""

    cost = 1.5

    def __init__(self, K: Floats, symmetric: bool = False) -> None:
        self.K, self.shape, self._symmetric = K, K.shape, symmetric

    def block(self, rows: Ints, columns: Ints) -> Floats:
        return gather(read_only(self.K), rows, columns)

    def dot(self, rows: Ints, columns: Ints, coef: Floats) -> Floats:
        if not self._symmetric or coef.ndim > 1 or len(rows) < len(columns):
            return super().dot(rows, columns, coef)
        return combine(read_only(self.K), columns, coef, rows)  # which reads fewer rows of K

    def term_sizes(self, coef: Floats) -> Floats:
        return absolute_product(self.K, coef)

    @cached_property
    def diagonal(self) -> Floats:
        return self.K.diagonal().copy()


class FunctionGram(Gram):
    """The Gram matrix of a Python function of two sets of points."""

    def __init__(self, function: Callable[[Matrix, Matrix], Matrix], X: Matrix, Z: Matrix) -> None:
        self._function, self._left, self._right = function, X, X if Z is None else Z
        self.shape = (X.shape[0], self._right.shape[0])

    def block(self, rows: Ints, columns: Ints) -> Floats:
        shape = (len(rows), len(columns))
        if 0 in shape:
            return np.zeros(shape)
        K = self._function(self._left[rows], self._right[columns])
        if np.shape(K) != shape:
            raise InputError(
                f"kernel(X, Z) must return the {shape[0]} × {shape[1]} Gram block of "
                f"its two sets of points, not shape {np.shape(K)}"
            )
        return np.array(dense(matrix("kernel(X, Z)", K)))


def _rows_a_task(columns: Ints) -> int:
    return max(LEAST_TASK_ROWS, TASK_ENTRIES // max(len(columns), 1))


def cholesky(K: Floats) -> Floats:
    """L with K = LL' to rounding, and a column for each pivot above rounding. It overwrites K."""
    # Pivoting on unit diagonal keeps the small rows as accurate as the large ones.
    norms = np.sqrt(np.where(K.diagonal() > 0, K.diagonal(), 1.0))
    K /= norms
    K /= norms[:, None]
    L, pivots, rank, _ = scipy.linalg.lapack.dpstrf(K.T, LEAST_PIVOT, lower=1, overwrite_a=1)
    if rank == 0:
        return np.zeros((len(K), 1))
    return np.tril(L[:, :rank])[np.argsort(pivots)] * norms[:, None]


def squared_norms(X: Matrix) -> Floats:
    """‖xᵢ‖² for each row."""
    return X.power(2) @ np.ones(X.shape[1]) if is_sparse(X) else np.einsum("ij,ij->i", X, X)


def absolute_product(X: Matrix, v: Floats, transposed: bool = False) -> Floats:
    """|X||v| or |X|'|v|: the size of the terms of a product, which sets its rounding error."""
    v = np.abs(v)
    if is_sparse(X):
        return abs(X).T @ v if transposed else abs(X) @ v
    step = STRIP_ENTRIES // X.shape[1] + 1
    strips = [slice(start, start + step) for start in range(0, len(X), step)]
    if transposed:
        return np.sum([np.abs(X[strip]).T @ v[strip] for strip in strips], axis=0)
    return np.concatenate([np.abs(X[strip]) @ v for strip in strips])


def first_copies(X: Matrix) -> Ints:
    """For each row, the first row equal to it."""
    # Equal rows have equal projections; einsum, unlike BLAS, rounds every row the same way.
    direction = np.sin(np.arange(1.0, X.shape[1] + 1) ** 2)
    keys = X @ direction if is_sparse(X) else np.einsum("ij,j->i", X, direction)
    if np.diff(np.sort(keys)).all():
        return np.arange(len(keys))
    _, first, inverse = np.unique(keys, return_index=True, return_inverse=True)
    twins = first[inverse]
    repeats = np.flatnonzero(twins != np.arange(len(twins)))
    if len(repeats):
        impostors = repeats[np.ravel((X[repeats] != X[twins[repeats]]).sum(axis=1)) > 0]
        twins[impostors] = impostors
    return twins
