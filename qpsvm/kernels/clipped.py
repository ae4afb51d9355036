"""Make any symmetric similarity a kernel by dropping its negative spectrum."""

from dataclasses import dataclass, field, replace

import numpy as np
import scipy.linalg

from qpsvm.errors import InputError, TooLargeError
from qpsvm.kernels import psd
from qpsvm.kernels.algebra import Derived, Kernel
from qpsvm.kernels.gram import FeatureGram, Gram
from qpsvm.runtime.cached import cached_property
from qpsvm.runtime.validation import EPS, Floats, Ints, Matrix

MAX_EIGEN_ROWS = 10_000


@dataclass(frozen=True, eq=False)
class Clipped(Derived):
    """The nearest positive semidefinite kernel on the training points, extended to new ones.

    With K = VΛV' on the training points, only the positive eigenvalues are kept. The feature map
    is Φ(x) = Λ₊^(−½) V₊' k(x), where k(x) holds K(x, xᵢ). That gives V₊Λ₊V₊' on the training
    points, and treats a new point in the same way. Fitting takes O(n³), for up to 10,000 points.

    Attributes
    ----------
    points, projection
        Once fitted: the training points, and V₊Λ₊^(−½).
    """

    points: Matrix = field(default=None, repr=False)
    projection: Floats | None = field(default=None, repr=False)
    psd = True

    def fit(self, X: Matrix, weights: Floats | None = None) -> Kernel:
        if self.projection is not None:
            return self
        kernel = self.kernel.fit(X, weights)
        if kernel.psd:
            return kernel
        projection = positive_spectrum(kernel, X, weights)[1]
        points = kernel.landmarks(X, np.arange(X.shape[0]))
        return replace(self, kernel=kernel, points=points, projection=projection)

    def gram(self, X: Matrix, Z: Matrix | None = None) -> Gram:
        if self.projection is None:
            raise InputError(f"{self} has no values until it is fitted to points")
        left = self.kernel.gram(X, self.points)
        if Z is None:
            return FeatureGram(projected(left, self.projection))
        return _ProjectedGram(left, self.projection, self.kernel.gram(Z, self.points))

    def landmarks(self, X: Matrix, rows: Ints) -> Matrix:
        return X[rows]  # even of a precomputed matrix: Φ needs a point's whole row

    def subset(self, X: Matrix, rows: Ints, training: Ints) -> Matrix:
        return super().subset(X, rows, training) if self.projection is None else X[rows]


class _ProjectedGram(Gram):
    """A·PP'·B'. Taken from the right, a product with it needs the features of no point."""

    def __init__(self, A: Gram, P: Floats, B: Gram) -> None:
        self._A, self._P, self._B = A, P, B
        self.shape = (A.shape[0], B.shape[0])

    @cached_property
    def _explicit(self) -> Gram:
        return FeatureGram(projected(self._A, self._P), projected(self._B, self._P))

    def block(self, rows: Ints, columns: Ints) -> Floats:
        return self._explicit.block(rows, columns)

    def dot(self, rows: Ints, columns: Ints, coef: Floats) -> Floats:
        points = np.arange(len(self._P))
        w = self._P.T @ (self._B.block(columns, points).T @ coef)
        return self._A.dot(rows, points, self._P @ w)


def positive_spectrum(kernel: Kernel, X: Matrix, weights: Floats | None) -> tuple[Floats, Floats]:
    """The eigenvalues Λ₊ of K that are positive beyond rounding, largest first, and V₊Λ₊^(−½).

    A weight counts as a repeat of its point: the matrix is then √W·K·√W, and V₊ is √W·V₊.
    """
    n = X.shape[0]
    if n > MAX_EIGEN_ROWS:
        raise TooLargeError(
            f"the eigenvectors of a Gram matrix are limited to {MAX_EIGEN_ROWS:,} "
            f"points, not {n:,}. Use fewer points."
        )
    K = kernel.gram(X).full()
    if not np.isfinite(K).all():
        raise InputError(f"{kernel} overflows on X; scale the features")
    if not kernel.psd:
        K = psd.symmetrised(K)
    roots = np.ones(n) if weights is None else np.sqrt(weights)
    K *= roots
    K *= roots[:, None]
    values, vectors = scipy.linalg.eigh(K.T, overwrite_a=True, check_finite=False, driver="evd")
    kept = np.flatnonzero(values > n * EPS * np.abs(values).max())[::-1]
    if len(kept) == 0:
        raise InputError(f"{kernel} has no positive eigenvalue on these points")
    return values[kept], vectors.take(kept, axis=1) * roots[:, None] / np.sqrt(values[kept])


def projected(gram: Gram, projection: Floats) -> Floats:
    """The whole of `gram` times a matrix, a strip of rows at a time."""
    strips = np.array_split(np.arange(gram.shape[0]), -(-gram.shape[0] // 512))
    return np.vstack([gram.block(rows, np.arange(gram.shape[1])) @ projection for rows in strips])
