"""What a kernel is, and the kernels that its operators make.

They share a file because each needs the other: ``k1 + k2`` is a `Sum`, and a `Sum` is a `Kernel`.
Every operator keeps a kernel positive semidefinite.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from qpsvm.errors import DeclinedError, InputError, TooLargeError
from qpsvm.kernels.combined import PowerGram, ProductGram, weighted_sum
from qpsvm.kernels.gram import FeatureGram, FunctionGram, Gram
from qpsvm.runtime.rational import fractions
from qpsvm.runtime.validation import (
    Floats,
    Ints,
    Matrix,
    Objects,
    Samples,
    integer,
    is_sparse,
    matrix,
    number,
)

GRAM_MATRICES = "Gram matrices"  # the domain of a precomputed kernel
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

    def __call__(self, X: Samples, Z: Samples | None = None) -> Floats:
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

    def check(self, X: Samples, name: str = "X") -> Matrix:
        """Validate points and return them in the form that `gram` takes."""
        return matrix(name, X)

    def fit(self, X: Matrix, weights: Floats | None = None) -> "Kernel":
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

    def rational(self, X: Matrix) -> Objects:
        """The Gram matrix as exact fractions, for kernels whose values are rational."""
        raise DeclinedError(
            f"the exact backend needs rational kernel values, which {self} lacks; "
            "pass its Gram matrix with Precomputed() to solve the rounded problem"
        )

    def __add__(self, other: "KernelLike | int") -> "Kernel":
        if isinstance(other, int) and other == 0:  # what the built-in sum starts from
            return self
        return Sum.of(self, as_kernel(other))

    def __mul__(self, other: "Kernel | float") -> "Kernel":
        return Product.of(self, other) if isinstance(other, Kernel) else Scaled(self, other)

    __radd__ = __add__
    __rmul__ = __mul__
    __array_ufunc__ = None  # so that a NumPy scalar times a kernel reaches __rmul__

    def __pow__(self, exponent: int) -> "Kernel":
        return Power(self, exponent)

    def on(self, columns: ArrayLike) -> "Kernel":
        """This kernel on some columns only, for direct sums and tensor products.

        `columns` is a number from 0, a sequence of them, or a Boolean mask.
        """
        return Columns(self, tuple(np.atleast_1d(columns).tolist()))


@dataclass(frozen=True)
class Linear(Kernel):
    """K(x, z) = ⟨x, z⟩."""

    psd = True

    def gram(self, X: Matrix, Z: Matrix | None = None) -> Gram:
        return FeatureGram(X, Z)

    def rational(self, X: Matrix) -> Objects:
        points = fractions(X)
        return points @ points.T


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

    def rational(self, X: Matrix) -> Objects:
        return fractions(self.gram(X).full())


KernelLike: TypeAlias = Kernel | Callable[[Matrix, Matrix], Matrix] | None  # what `kernel=` takes


def as_kernel(kernel: object) -> Kernel:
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


@dataclass(frozen=True, repr=False)
class _Combination(Kernel):
    """Several kernels on the same points."""

    parts: tuple[Kernel, ...]

    def __post_init__(self) -> None:
        object.__setattr__(self, "parts", tuple(map(as_kernel, self.parts)))
        domains = sorted({part.domain for part in self.parts})
        if GRAM_MATRICES in domains:
            raise InputError(
                "a precomputed kernel has no points to share with another kernel; "
                "add or multiply the Gram matrices themselves"
            )
        if len(domains) != 1:
            raise InputError(
                f"{type(self).__name__} needs kernels on one kind of point, "
                f"not on {' and '.join(domains) or 'none'}"
            )

    @classmethod
    def of(cls, *kernels: Kernel) -> Self:
        """The combination, kept flat so that a long sum is not a deep one."""
        return cls(tuple(p for k in kernels for p in (k.parts if isinstance(k, cls) else [k])))

    @property
    def domain(self) -> str:
        return self.parts[0].domain

    @property
    def psd(self) -> bool:
        return all(part.psd for part in self.parts)

    def check(self, X: Samples, name: str = "X") -> Matrix:
        for part in self.parts:
            X = part.check(X, name)
        return X

    def fit(self, X: Matrix, weights: Floats | None = None) -> Kernel:
        return replace(self, parts=tuple(part.fit(X, weights) for part in self.parts))


class Sum(_Combination):
    """``k1 + k2``: K₁ + K₂, whose feature map is (Φ₁, Φ₂)."""

    @property
    def strictly_positive(self) -> bool:
        return self.psd and any(part.strictly_positive for part in self.parts)

    def gram(self, X: Matrix, Z: Matrix | None = None) -> Gram:
        grams = [part.gram(X, Z) for part in self.parts]
        return weighted_sum(grams, [1.0] * len(grams), square=Z is None)

    def rational(self, X: Matrix) -> Objects:
        return np.sum([part.rational(X) for part in self.parts], axis=0)

    def __repr__(self) -> str:
        return " + ".join(map(repr, self.parts))


class Product(_Combination):
    """``k1 * k2``: K₁K₂ entry by entry, whose feature map is Φ₁ ⊗ Φ₂ (Schur's theorem)."""

    @property
    def strictly_positive(self) -> bool:
        return all(part.strictly_positive for part in self.parts)

    def gram(self, X: Matrix, Z: Matrix | None = None) -> Gram:
        return ProductGram([part.gram(X, Z) for part in self.parts])

    def rational(self, X: Matrix) -> Objects:
        return np.prod([part.rational(X) for part in self.parts], axis=0)

    def __repr__(self) -> str:
        return " * ".join(map(_operand, self.parts))


@dataclass(frozen=True, eq=False, repr=False)
class Derived(Kernel):
    """A kernel made from one other kernel, whose points it takes."""

    kernel: Kernel

    def __post_init__(self) -> None:
        object.__setattr__(self, "kernel", as_kernel(self.kernel))

    @property
    def domain(self) -> str:
        return self.kernel.domain

    @property
    def psd(self) -> bool:
        return self.kernel.psd

    def check(self, X: Samples, name: str = "X") -> Matrix:
        return self.kernel.check(X, name)

    def fit(self, X: Matrix, weights: Floats | None = None) -> Kernel:
        return replace(self, kernel=self.kernel.fit(X, weights))

    def landmarks(self, X: Matrix, rows: Ints) -> Matrix:
        return self.kernel.landmarks(X, rows)

    def subset(self, X: Matrix, rows: Ints, training: Ints) -> Matrix:
        return self.kernel.subset(X, rows, training)


@dataclass(frozen=True, repr=False)
class Scaled(Derived):
    """``c * k``: cK for c ≥ 0, whose feature map is √c·Φ."""

    factor: float

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(self, "factor", number("a kernel's factor", self.factor, closed=True))

    @property
    def strictly_positive(self) -> bool:
        return self.factor > 0 and self.kernel.strictly_positive

    def gram(self, X: Matrix, Z: Matrix | None = None) -> Gram:
        return weighted_sum([self.kernel.gram(X, Z)], [self.factor], square=Z is None)

    def rational(self, X: Matrix) -> Objects:
        return self.kernel.rational(X) * fractions(self.factor)

    def __repr__(self) -> str:
        return f"{self.factor!r} * {_operand(self.kernel)}"


@dataclass(frozen=True, repr=False)
class Power(Derived):
    """``k ** q``: the product of q copies of K. A fractional power need not be a kernel."""

    exponent: int

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(self, "exponent", integer("a kernel's exponent", self.exponent))

    @property
    def strictly_positive(self) -> bool:
        return self.kernel.strictly_positive

    def gram(self, X: Matrix, Z: Matrix | None = None) -> Gram:
        return PowerGram(self.kernel.gram(X, Z), self.exponent)

    def rational(self, X: Matrix) -> Objects:
        return self.kernel.rational(X) ** self.exponent

    def __repr__(self) -> str:
        return f"{_operand(self.kernel)} ** {self.exponent}"


@dataclass(frozen=True, repr=False)
class Columns(Derived):
    """``k.on(columns)``: K(x[columns], z[columns]).

    On disjoint columns, a sum of these is a direct sum and a product is a tensor product.
    """

    columns: tuple[int, ...]

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.domain != "vectors":
            raise InputError(f"{self.kernel} takes {self.domain}, which have no columns to choose")
        columns = np.atleast_1d(self.columns)
        columns = np.flatnonzero(columns) if columns.dtype == bool else columns
        if len(columns) == 0:
            raise InputError(f"{self.kernel} needs at least one column")
        chosen = tuple(integer("a column", column, low=0) for column in columns.tolist())
        object.__setattr__(self, "columns", chosen)

    def check(self, X: Samples, name: str = "X") -> Matrix:
        X = matrix(name, X)
        if max(self.columns) >= X.shape[1]:
            raise InputError(
                f"the kernel uses column {max(self.columns)}, but {name} has only "
                f"columns 0 to {X.shape[1] - 1}"
            )
        self.kernel.check(self._take(X), f"{name}[:, {list(self.columns)}]")
        return X

    def fit(self, X: Matrix, weights: Floats | None = None) -> Kernel:
        return super().fit(self._take(X), weights)

    def gram(self, X: Matrix, Z: Matrix | None = None) -> Gram:
        return self.kernel.gram(self._take(X), None if Z is None else self._take(Z))

    def rational(self, X: Matrix) -> Objects:
        return self.kernel.rational(self._take(X))

    def _take(self, X: Matrix) -> Matrix:
        columns = list(self.columns)
        return X[:, columns].sorted_indices() if is_sparse(X) else X.take(columns, axis=1)

    def __repr__(self) -> str:
        return f"{_operand(self.kernel)}.on({list(self.columns)})"


def _operand(kernel: Kernel) -> str:
    return f"({kernel})" if isinstance(kernel, _Combination | Scaled | Power) else repr(kernel)
