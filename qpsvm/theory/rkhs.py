"""Functions and distances in the reproducing kernel Hilbert space of a kernel."""

from typing import Self

import numpy as np
import scipy.sparse as sp
from numpy.typing import ArrayLike

from qpsvm.errors import InputError, KernelNotPSDError
from qpsvm.kernels import Kernel, Linear, psd
from qpsvm.kernels.algebra import GRAM_MATRICES, KernelLike, as_kernel
from qpsvm.kernels.gram import Gram
from qpsvm.runtime.validation import (
    Floats,
    Matrix,
    Samples,
    dense,
    equal,
    is_sparse,
    number,
    require_room,
    vector,
)
from qpsvm.solving import Solution

CANCELLED = 1e-12  # of its terms: a square that is less negative than this is 0 to rounding


class RKHSFunction:
    """f = Σ coefᵢ K(xᵢ, ·). Functions of one kernel can be added, subtracted and scaled.

    Without `coef` every coefficient is 1, so ``RKHSFunction(kernel, [x])`` is K(x, ·).
    """

    __array_ufunc__ = None  # so that a NumPy scalar times a function reaches __rmul__

    def __init__(self, kernel: KernelLike, X: Samples, coef: ArrayLike | None = None) -> None:
        self.kernel, self.X = mercer_kernel(kernel, X)
        n = self.X.shape[0]
        self.coef = np.ones(n) if coef is None else vector("coef", coef, n)

    @classmethod
    def of(cls, solution: Solution, output: int | None = None) -> Self:
        """The w of a solution, or of one `output`: its f without the bias and any β."""
        d, coef = solved(solution).formulation, solution.coef
        if d.S.outputs > 1 or output is not None:
            if not isinstance(output, int | np.integer) or not 0 <= output < d.S.outputs:
                raise InputError(
                    f"output must say which function of this solution, from 0 to {d.S.outputs - 1}"
                )
            coef = coef.reshape(len(coef), -1)[:, output]
        return cls(d.kernel, d.layout.points, coef)

    def __call__(self, Z: Samples) -> Floats:
        """f(z) for each row of Z."""
        gram, used = against(self.kernel, Z, self.X), np.flatnonzero(self.coef)
        n = gram.shape[0]
        return gram.dot(np.arange(n), used, self.coef[used]) if len(used) else np.zeros(n)

    def inner(self, other: "RKHSFunction") -> float:
        """⟨f, g⟩ = Σᵢⱼ aᵢbⱼK(xᵢ, zⱼ). With g = K(z, ·) it is f(z): the reproducing property."""
        self._require_same_space(other)
        return float(other.coef @ self(other.X))

    @property
    def norm(self) -> float:
        """‖f‖ = √⟨f, f⟩."""
        return max(self.inner(self), 0.0) ** 0.5

    def __add__(self, other: "RKHSFunction | int") -> "RKHSFunction":
        if isinstance(other, int) and other == 0:  # what the built-in sum starts from
            return self
        other = self._require_same_space(other)
        if equal(self.X, other.X):
            return RKHSFunction(self.kernel, self.X, self.coef + other.coef)
        stack = sp.vstack if is_sparse(self.X) or is_sparse(other.X) else np.concatenate
        return RKHSFunction(self.kernel, stack([self.X, other.X]), np.r_[self.coef, other.coef])

    def __mul__(self, factor: float) -> "RKHSFunction":
        return RKHSFunction(self.kernel, self.X, number("a factor", factor, -np.inf) * self.coef)

    def __neg__(self) -> "RKHSFunction":
        return self * -1

    def __sub__(self, other: "RKHSFunction") -> "RKHSFunction":
        return self + -self._require_same_space(other)

    __radd__, __rmul__ = __add__, __mul__

    def __repr__(self) -> str:
        return f"RKHSFunction({self.kernel}, {np.count_nonzero(self.coef)} terms)"

    def _require_same_space(self, other: object) -> "RKHSFunction":
        if not isinstance(other, RKHSFunction):
            raise InputError(f"an RKHSFunction combines with another, not {type(other).__name__}")
        if self.kernel != other.kernel:
            raise InputError(
                f"the functions lie in different spaces, of {self.kernel} and of "
                f"{other.kernel}; give one the other's .kernel"
            )
        if self.X.shape[1:] != other.X.shape[1:]:
            raise InputError(
                f"one function takes {self.X.shape[1]} features and the other {other.X.shape[1]}"
            )
        if self.kernel.domain == GRAM_MATRICES and not equal(self.X, other.X):
            raise InputError("functions of a precomputed kernel must share one Gram matrix")
        return other


def kernel_distance(kernel: KernelLike, X: Samples, Z: Samples | None = None) -> Floats:
    """The matrix of ‖Φ(x) − Φ(z)‖ = √(K(x, x) − 2K(x, z) + K(z, z)); Z defaults to X."""
    kernel = as_kernel(kernel)
    if Z is not None and kernel.domain == GRAM_MATRICES:
        raise InputError("with a precomputed kernel, pass one Gram matrix of all the points")
    X = kernel.check(X)
    points = X if Z is None else kernel.check(Z, "Z")
    require_room("The distances", (X.shape[0], points.shape[0]), "Take fewer points at a time.")
    if X.shape[1:] != points.shape[1:]:
        raise InputError(f"Z has {points.shape[1]} columns, but X has {X.shape[1]}")
    kernel = kernel.fit(points)
    X, points = near_origin(kernel, X, points)
    K = kernel(X, None if Z is None else points)
    left, right = (K.diagonal() if Z is None else kernel.gram(P).diagonal for P in (X, points))
    sums = np.add.outer(left, right)
    squares = sums - 2 * K
    if not np.isfinite(squares).all():
        raise InputError(f"{kernel} overflows on X; scale the features")
    if not kernel.psd and (negative := squares < -CANCELLED * np.abs(sums)).any():
        i, j = np.argwhere(negative)[0]
        raise KernelNotPSDError(
            f"{kernel} gives rows {i} and {j} the squared distance "
            f"{squares[i, j]:.3g}, so it is not positive semidefinite. "
            "Clipped(kernel) drops the negative spectrum."
        )
    return np.sqrt(squares.clip(0))


def near_origin(kernel: Kernel, *sets: Matrix) -> tuple[Matrix, ...]:
    """For the linear kernel, the points moved together so that ‖x‖² does not swamp their distances.

    A column that holds a zero does not move, so a sparse matrix stays sparse.
    """
    if not isinstance(kernel, Linear):
        return sets
    limits = np.vstack([dense(limit) for X in sets for limit in (X.min(axis=0), X.max(axis=0))])
    shift = np.clip(0, limits.min(axis=0), limits.max(axis=0))
    return tuple(
        sp.csr_matrix((X.data - shift[X.indices], X.indices, X.indptr), X.shape)
        if is_sparse(X)
        else X - shift
        for X in sets
    )


def fitted(kernel: KernelLike, X: Samples) -> tuple[Kernel, Matrix]:
    """The kernel fitted to X, and X as it takes it."""
    kernel = as_kernel(kernel)
    X = kernel.check(X)
    kernel = kernel.fit(X)
    if not np.isfinite(kernel.gram(X).diagonal).all():
        raise InputError(f"{kernel} overflows on X; scale the features")
    return kernel, X


def mercer_kernel(kernel: KernelLike, X: Samples) -> tuple[Kernel, Matrix]:
    """`fitted`, for a kernel that must be positive semidefinite on X."""
    kernel, X = fitted(kernel, X)
    if not kernel.psd:
        psd.checked(kernel.gram(X))
    return kernel, X


def against(kernel: Kernel, Z: Samples, X: Matrix) -> Gram:
    """The lazy matrix K(z, x) between a user's new points and the points of a fitted kernel."""
    Z = kernel.check(Z, "Z")
    if Z.shape[1:] != X.shape[1:]:
        raise InputError(f"Z has {Z.shape[1]} columns, but X has {X.shape[1]}")
    return kernel.gram(Z, kernel.landmarks(X, np.arange(X.shape[0])))


def solved(solution: object) -> Solution:
    """`solution`, if it is one."""
    if not isinstance(solution, Solution):
        raise InputError(f"pass the Solution that solve returns, not {type(solution).__name__}")
    return solution
