"""The kernel whose Gram matrix the user supplies."""

from dataclasses import dataclass

import numpy as np

from qpsvm.errors import InputError
from qpsvm.kernels.algebra import GRAM_MATRICES, Kernel
from qpsvm.kernels.algebra import Function as Function  # older pickles look for it here
from qpsvm.kernels.gram import Gram, StoredGram
from qpsvm.runtime.rational import fractions
from qpsvm.runtime.validation import Floats, Ints, Matrix, Objects, Samples, dense, require_room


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

    def __call__(self, X: Samples, Z: Samples | None = None) -> Floats:
        return self.check(X).copy()

    def check(self, X: Samples, name: str = "X") -> Matrix:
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

    def rational(self, X: Matrix) -> Objects:
        return fractions(X)
