"""Kernels whose values the user supplies."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from qpsvm.errors import InputError
from qpsvm.kernels.base import Kernel
from qpsvm.kernels.gram import FunctionGram, Gram, StoredGram
from qpsvm.kernels.standard import Linear
from qpsvm.runtime.rational import fractions
from qpsvm.runtime.validation import Array, Ints, Matrix, dense, require_room

GRAM_MATRICES = "Gram matrices"


@dataclass(frozen=True)
class Precomputed(Kernel):
    """X is the Gram matrix; to predict, pass K(new points, training points).

    The matrix is checked to be positive semidefinite, in O(n³), unless `assume_psd` vouches for it.
    If only its rounding, to float32 or to six digits, keeps it from being so, a copy is mended.
    """

    assume_psd: bool = False
    domain = GRAM_MATRICES

    @property
    def psd(self) -> bool:
        return self.assume_psd

    def __call__(self, X: Any, Z: Any = None) -> Array:
        return self.check(X).copy()

    def check(self, X: Any, name: str = "X") -> Matrix:
        X = super().check(X, name)
        if not isinstance(X, np.ndarray):
            require_room("The precomputed kernel", X.shape, "Pass the points and a kernel.")
        return dense(X)

    def gram(self, X: Matrix, Z: Matrix | None = None) -> Gram:
        if Z is None and X.shape[0] != X.shape[1]:
            raise InputError(f"with a precomputed kernel X must be square, not {X.shape}")
        return StoredGram(X, self.assume_psd) if Z is None else StoredGram(X.take(Z, axis=1))

    def landmarks(self, X: Matrix, rows: Ints) -> Matrix:
        return rows

    def subset(self, X: Matrix, rows: Ints, training: Ints) -> Matrix:
        part = np.empty((len(rows), len(training)))  # it owns its data, so nobody need copy it
        StoredGram(X).fill(rows, training, part)
        return part

    def rational(self, X: Matrix) -> Array:
        return fractions(X)


@dataclass(frozen=True)
class Function(Kernel):
    """A Python function that maps two sets of points to their Gram block.

    Its Gram matrix is checked like a precomputed one, unless `assume_psd` vouches for it.
    """

    function: Callable[[Matrix, Matrix], Matrix]
    assume_psd: bool = False

    @property
    def psd(self) -> bool:
        return self.assume_psd

    def gram(self, X: Matrix, Z: Matrix | None = None) -> Gram:
        return FunctionGram(self.function, X, Z)

    def rational(self, X: Matrix) -> Array:
        return fractions(self.gram(X).full())


def as_kernel(kernel: Any) -> Kernel:
    """A kernel from a `Kernel`, a function of two sets of points, or None for the linear one."""
    if kernel is None:
        return Linear()
    if isinstance(kernel, Kernel):
        return kernel
    if callable(kernel) and not isinstance(kernel, type):
        return Function(kernel)
    raise InputError(
        f"kernel must be an object such as RBF(gamma=0.5) from qpsvm.kernels, "
        f"or a function of two sets of points, not {kernel!r}"
    )
