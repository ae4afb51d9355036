"""Kernel values in balls, each from its formula and none from the kernel's own code."""

from collections import Counter
from collections.abc import Callable
from functools import reduce
from typing import Any

import numpy as np
import scipy.sparse as sp
from flint import arb

from qpsvm import kernels
from qpsvm.formulations import Formulation
from qpsvm.proof import sums
from qpsvm.proof.balls import (
    ZERO,
    Balls,
    Floats,
    Indices,
    array,
    ball_matrix,
    balls,
    each,
    power,
    precision,
)
from qpsvm.proof.pieces import pieces
from qpsvm.proof.sums import Block
from qpsvm.runtime.validation import Matrix

STRIP = 256  # the rows evaluated at a time, which bounds the memory for intermediate balls
# The kernels that are built from other kernels or from features.
BUILT: set[type] = {kernels.Sum, kernels.Product, kernels.Scaled, kernels.Power, kernels.Columns}
BUILT |= {kernels.FeatureMap, kernels.Spectrum, kernels.Clipped}

exp, tanh, positive_part = each(arb.exp), each(arb.tanh), each(ZERO.max)


class KernelValues:
    """The Gram matrix of a formulation, on demand.

    Attributes
    ----------
    supplied : bool
        Whether it is a matrix of floats that was given, with no formula behind it.
    assumed_psd : bool
        Whether it takes trust that it is positive semidefinite.
    by_formula : bool
        Whether none of the user's code takes part, so that equal points have equal values.
    """

    def __init__(self, formulation: Formulation) -> None:
        kernel = formulation.kernel
        has_supplied_part = _has_supplied_part(kernel)
        self.assumed_psd = has_supplied_part or not kernel.psd
        # Supplied values that were checked may have been adjusted, and the result is the problem.
        self.supplied = has_supplied_part and not kernel.psd
        self.by_formula = not any(
            isinstance(piece, kernels.FeatureMap) or _has_supplied_part(piece)
            for piece in pieces(kernel)
        )
        if self.supplied:
            self._block = _symmetric(formulation.gram.full())
        else:
            self._block = _block(kernel, formulation.layout.points, formulation.layout.points)

    def block(self, rows: Indices, columns: Indices) -> Balls:
        """K[rows, columns]."""
        return np.vstack([self._block(strip, columns) for strip in strips(rows, STRIP)])

    def diagonal(self, samples: Indices) -> Balls:
        """K(x, x), from blocks that are just large enough to repay a call."""
        return np.concatenate([self._block(part, part).diagonal() for part in strips(samples, 16)])


def strips(indices: Indices, size: int) -> list[Indices]:
    """Consecutive pieces of `size` entries."""
    return [indices[start : start + size] for start in range(0, len(indices), size)]


def _block(kernel: kernels.Kernel, X: Matrix, Z: Matrix) -> Block:
    """The values between X and Z. A subclass may mean anything, so only exact types are known."""
    if type(kernel) in FORMULAS:
        measure, profile = FORMULAS[type(kernel)]
        return _entrywise(lambda values: profile(kernel, values), measure(X, Z))
    match kernel:
        case _ if type(kernel) not in BUILT:
            pass
        case kernels.Sum() | kernels.Product():
            combine = np.add if isinstance(kernel, kernels.Sum) else np.multiply
            parts = [_block(part, X, Z) for part in kernel.parts]
            return lambda rows, columns: reduce(combine, (part(rows, columns) for part in parts))
        case kernels.Scaled():
            return _entrywise(lambda K: K * arb(kernel.factor), _block(kernel.kernel, X, Z))
        case kernels.Power():
            return _entrywise(lambda K: power(K, kernel.exponent), _block(kernel.kernel, X, Z))
        case kernels.Columns():
            chosen = np.array(kernel.columns)
            left = X[:, chosen]
            return _block(kernel.kernel, left, left if Z is X else Z[:, chosen])
        case kernels.FeatureMap():
            left = kernel.features(X)
            return sums.inner_products(left, left if Z is X else kernel.features(Z))
        case kernels.Spectrum():
            counts = _substring_counts([*X, *Z], kernel.k)
            return sums.inner_products(counts[: len(X)], counts[len(X) :])
        case kernels.Clipped():
            return _clipped(kernel, X, Z)
    if Z is X:
        return _symmetric(kernel.gram(X).full())
    gram = kernel.gram(X, Z)
    return lambda rows, columns: balls(gram.block(rows, columns))


def _has_supplied_part(kernel: kernels.Kernel) -> bool:
    """Whether `_block` meets a kernel with no formula, outside a feature map."""
    if type(kernel) not in BUILT:
        return type(kernel) not in FORMULAS
    match kernel:
        case kernels.Sum() | kernels.Product():
            return any(map(_has_supplied_part, kernel.parts))
        case kernels.Scaled() | kernels.Power() | kernels.Columns():
            return _has_supplied_part(kernel.kernel)
    return False


def _entrywise(function: Callable[[Balls], Balls], block: Block) -> Block:
    return lambda rows, columns: function(block(rows, columns))


def _symmetric(K: Floats) -> Block:
    """(K + K')/2, which is all of a supplied matrix that the dual sees."""

    def block(rows: Indices, columns: Indices) -> Balls:
        values, mirrored = K[np.ix_(rows, columns)], K[np.ix_(columns, rows)].T
        if np.array_equal(values, mirrored):
            return balls(values)
        return (balls(values) + balls(mirrored)) / 2

    return block


def _clipped(kernel: kernels.Clipped, X: Matrix, Z: Matrix) -> Block:
    """⟨P'k(x), P'k(z)⟩. The fitted projection P is a parameter, as a fitted γ is."""
    assert kernel.projection is not None
    projection, landmarks = ball_matrix(kernel.projection), np.arange(len(kernel.projection))

    def features(points: Matrix) -> Balls:
        values = _block(kernel.kernel, points, kernel.points)
        parts = strips(np.arange(points.shape[0]), STRIP)
        return np.vstack([array(ball_matrix(values(p, landmarks)) * projection) for p in parts])

    left = features(X)
    right = left if Z is X else features(Z)
    return lambda rows, columns: array(ball_matrix(left[rows]) * ball_matrix(right[columns].T))


def _substring_counts(strings: list[str], k: int) -> Matrix:
    numbers: dict[str, int] = {}
    rows, columns, counts = [], [], []
    for row, string in enumerate(strings):
        for piece, count in Counter(string[i : i + k] for i in range(len(string) - k + 1)).items():
            rows.append(row)
            columns.append(numbers.setdefault(piece, len(numbers)))
            counts.append(float(count))
    return sp.csr_matrix((counts, (rows, columns)), (len(strings), len(numbers) + 1))


def _affine(kernel: kernels.Polynomial | kernels.Sigmoid, products: Balls) -> Balls:
    return products * arb(kernel.gamma) + arb(kernel.coef0)


def _squared_width(kernel: kernels.Cauchy | kernels.Uniform | kernels.Epanechnikov) -> arb:
    with precision(sums.EXACT_BITS):
        return arb(kernel.width) * arb(kernel.width)


def _step(kernel: kernels.Uniform, distances: Balls) -> Balls:
    limit = _squared_width(kernel)
    values = np.full(distances.shape, ZERO.union(arb(1)), object)
    values[distances <= limit], values[distances > limit] = arb(1), ZERO
    return values


# For each kernel: the sum over the features, and the function of that sum.
FORMULAS: dict[type, tuple[Callable[[Matrix, Matrix], Block], Callable[[Any, Balls], Balls]]] = {
    kernels.Linear: (sums.inner_products, lambda k, s: s),
    kernels.Polynomial: (sums.inner_products, lambda k, s: power(_affine(k, s), k.degree)),
    kernels.Sigmoid: (sums.inner_products, lambda k, s: tanh(_affine(k, s))),
    kernels.RBF: (sums.squared_distances, lambda k, s: exp(s * arb(-k.gamma))),
    kernels.Laplacian: (sums.absolute_distances, lambda k, s: exp(s * arb(-k.gamma))),
    kernels.Cauchy: (sums.squared_distances, lambda k, s: 1 / (s / _squared_width(k) + 1)),
    kernels.Uniform: (sums.squared_distances, _step),
    kernels.Epanechnikov: (
        sums.squared_distances,
        lambda k, s: positive_part(-(s - _squared_width(k))),
    ),
    kernels.Histogram: (sums.overlaps, lambda k, s: s),
}
FORMULAS[kernels.PolynomialMap] = FORMULAS[kernels.Polynomial]
