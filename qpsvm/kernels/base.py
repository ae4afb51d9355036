"""What a kernel is, and how kernels combine."""

from collections.abc import Callable
from typing import Any

import numpy as np

from qpsvm.errors import DeclinedError, InputError, TooLargeError
from qpsvm.kernels.gram import Gram
from qpsvm.runtime.validation import Array, Ints, Matrix, matrix

MAX_BLOCK_ENTRIES = 2**29


class Kernel:
    """A similarity K(x, z) = ⟨Φ(x), Φ(z)⟩. ``kernel(X, Z)`` is the Gram block.

    A subclass implements `gram`. Kernels are immutable: `fit` returns a new one.
    """

    @property
    def domain(self) -> str:
        """What X holds: vectors, strings or Gram matrices. Only kernels on one domain combine."""
        return "vectors"

    @property
    def psd(self) -> bool:
        """Whether every Gram matrix is positive semidefinite by construction."""
        return False

    @property
    def strictly_positive(self) -> bool:
        """Whether distinct points always have linearly independent images Φ(x)."""
        return False

    def __call__(self, X: Any, Z: Any = None) -> Array:
        X = self.check(X)
        square, Z = Z is None, X if Z is None else self.check(Z, "Z")
        if X.shape[0] * Z.shape[0] > MAX_BLOCK_ENTRIES:
            raise TooLargeError(
                f"a Gram block of {X.shape[0]:,} × {Z.shape[0]:,} is past the limit of 4 GiB. "
                "Give the kernel itself to the formulation, which computes values as needed."
            )
        if square:
            return self.fit(X).gram(X).full()
        if X.shape[1:] != Z.shape[1:]:
            raise InputError(f"X has {X.shape[1]} features but Z has {Z.shape[1]}")
        kernel = self.fit(Z)
        return kernel.gram(X, kernel.landmarks(Z, np.arange(Z.shape[0]))).full()

    def check(self, X: Any, name: str = "X") -> Matrix:
        """Validate points and return them in the form that `gram` takes."""
        return matrix(name, X)

    def fit(self, X: Matrix, weights: Array | None = None) -> "Kernel":
        """Settle whatever depends on the training points, such as ``gamma="scale"``."""
        return self

    def gram(self, X: Matrix, Z: Matrix | None = None) -> Gram:
        """The lazy Gram matrix of checked points; Z defaults to X."""
        raise NotImplementedError

    def against(self, Z: Matrix) -> Callable[[Matrix], Gram]:
        """`gram` as a function of X, for many calls with the same Z."""
        return lambda X: self.gram(X, Z)

    def landmarks(self, X: Matrix, rows: Ints) -> Matrix:
        """The training points `rows`, as `gram` takes them for Z."""
        return X[rows]

    def subset(self, X: Matrix, rows: Ints, training: Ints) -> Matrix:
        """The samples `rows`, as input to a problem or model trained on the samples `training`."""
        return X[rows]

    def rational(self, X: Matrix) -> Array:
        """The Gram matrix as exact fractions, for kernels whose values are rational."""
        raise DeclinedError(
            f"the exact backend needs rational kernel values, which {self} lacks; "
            "pass its Gram matrix with Precomputed() to solve the rounded problem"
        )

    def __add__(self, other: "Kernel | int") -> "Kernel":
        from qpsvm.kernels.algebra import Sum

        nothing = isinstance(other, int) and other == 0  # what the built-in sum starts from
        return self if nothing else Sum.of(self, other)

    def __mul__(self, other: "Kernel | float") -> "Kernel":
        from qpsvm.kernels.algebra import Product, Scaled

        return Product.of(self, other) if isinstance(other, Kernel) else Scaled(self, other)

    __radd__ = __add__
    __rmul__ = __mul__
    __array_ufunc__ = None  # so that a NumPy scalar times a kernel reaches __rmul__

    def __pow__(self, exponent: int) -> "Kernel":
        from qpsvm.kernels.algebra import Power

        return Power(self, exponent)

    def on(self, columns: Any) -> "Kernel":
        """This kernel on some columns only, for direct sums and tensor products.

        `columns` is a number from 0, a sequence of them, or a Boolean mask.
        """
        from qpsvm.kernels.algebra import Columns

        return Columns(self, columns)
