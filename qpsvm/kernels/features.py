"""Kernels that compute their feature map Φ, and then take inner products."""

import itertools
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import cast

import numpy as np
from numpy.typing import NDArray

from qpsvm.errors import InputError, TooLargeError
from qpsvm.kernels.algebra import Kernel, Linear
from qpsvm.kernels.gram import FeatureGram, Gram
from qpsvm.kernels.standard import Polynomial
from qpsvm.runtime.validation import (
    Floats,
    Matrix,
    Objects,
    Samples,
    dense,
    matrix,
    number,
    require_room,
)

MAX_MONOMIALS, MAX_DEGREE = 1_000_000, 50


@dataclass(frozen=True)
class FeatureMap(Kernel):
    """K(x, z) = ⟨Φ(x), Φ(z)⟩, where `function` maps a matrix of points to one of features."""

    function: Callable[[Matrix], Matrix]
    psd = True

    def __post_init__(self) -> None:
        if not callable(self.function):
            raise InputError(f"FeatureMap needs a function of X, not {self.function!r}")

    def features(self, X: Samples) -> Matrix:
        """Φ(x) for each row of X, dense or sparse."""
        X = self.check(X)
        features = matrix("Φ(X)", self.function(X.copy()))  # the function may work in place
        if features.shape[0] != X.shape[0]:
            raise InputError(
                f"a feature map must return a row for each of the {X.shape[0]} "
                f"points, not shape {features.shape}"
            )
        return features

    def gram(self, X: Matrix, Z: Matrix | None = None) -> Gram:
        left, right = self.features(X), None if Z is None else self.features(Z)
        if right is not None and left.shape[1] != right.shape[1]:
            raise InputError(
                f"a feature map must give every point the same features, but it "
                f"returned {left.shape[1]} and then {right.shape[1]}"
            )
        return FeatureGram(left, right)

    def rational(self, X: Matrix) -> Objects:
        return Linear().rational(self.features(X))


@dataclass(frozen=True)
class PolynomialMap(Polynomial):
    """`Polynomial` by way of its feature map: every monomial, times the root of its weight.

    At degree 2 in the plane, Φ(x) = (1, √2·x₁, √2·x₂, x₁², √2·x₁x₂, x₂²). The limits are degree
    50, a million monomials, and 1 GiB for Φ(X), which is dense.
    """

    def __post_init__(self) -> None:
        super().__post_init__()
        number("coef0 of a feature map", self.coef0, closed=True)

    def features(self, X: Samples) -> Floats:
        """Φ(x) for each row of X."""
        X = self.check(X)
        kernel, (n, d) = cast(Polynomial, self.fit(X)), X.shape
        require_room(
            "The polynomial feature map",
            (n, count_monomials(kernel, d)),
            "Polynomial gives the same kernel without it.",
        )
        factors, weights = expansion(kernel, d)
        with np.errstate(over="ignore", invalid="ignore"):
            features = monomials(X, factors)
            features *= np.sqrt(weights)
        if not np.isfinite([features.min(), features.max()]).all():
            raise InputError(f"{kernel} overflows on X; scale the features")
        return features

    def gram(self, X: Matrix, Z: Matrix | None = None) -> Gram:
        # Prediction needs only the values, and those are the same without the features.
        return FeatureGram(self.features(X)) if Z is None else super().gram(X, Z)


def count_monomials(kernel: Polynomial, d: int) -> int:
    """The number of terms of `expansion`, if it is within the limits."""
    q = kernel.degree
    if q > MAX_DEGREE:
        raise TooLargeError(f"writing out a polynomial is limited to degree {MAX_DEGREE}, not {q}")
    count = math.comb(d + q - (kernel.coef0 == 0), q)
    if count > MAX_MONOMIALS:
        raise TooLargeError(
            f"degree {q} in {d:,} variables has {count:,} monomials; the limit is "
            f"{MAX_MONOMIALS:,}. Polynomial solves and predicts without them."
        )
    return count


def expansion(kernel: Polynomial, d: int) -> tuple[NDArray[np.int32], Floats]:
    """The multinomial theorem: (γ⟨x, z⟩ + coef0)^q = Σ weightₘ·m(x)·m(z) over monomials m.

    Returns each monomial as its q factors, where j stands for xⱼ and x₀ = 1, and the weights.
    """
    q, count = kernel.degree, count_monomials(kernel, d)
    choices = itertools.combinations_with_replacement(range(kernel.coef0 == 0, d + 1), q)
    factors = np.fromiter(itertools.chain.from_iterable(choices), np.int32).reshape(count, q)
    weights, repeats = np.ones(count), np.zeros(count)
    for t in range(q):  # builds q!/(k₀!·k₁!⋯), where kⱼ counts the repeats of factor j
        repeats = np.where(factors[:, t] == factors[:, t - 1], repeats + 1, 1)
        weights *= np.where(factors[:, t] == 0, kernel.coef0, float(kernel.gamma))
        weights = weights * (t + 1) / repeats
    return factors, weights


def monomials(X: Matrix, factors: NDArray[np.int32]) -> Floats:
    """The value of each monomial of `expansion` at each row of X."""
    out, step = np.ones((X.shape[0], len(factors))), 2**16 // len(factors) + 1
    for start in range(0, len(out), step):  # by strips, so that the result is the only large array
        points = np.insert(dense(X[start : start + step]), 0, 1.0, axis=1)
        for column in factors.T:
            out[start : start + step] *= points.take(column, axis=1)
    return out
