"""Vectors w of the feature space, in balls."""

from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp
from flint import arb, arb_mat

from qpsvm.proof.balls import Balls, Floats, Indices, array, ball_matrix, balls, dot, zeros
from qpsvm.proof.kernels import KernelValues, strips
from qpsvm.proof.sums import entries
from qpsvm.runtime.validation import Matrix

PANEL = 64  # the columns of K evaluated at a time
KEPT_VALUES = 2_100_000  # about 100 MB at 128 bits: half the matrix of 2,000 support vectors


@dataclass(frozen=True)
class Vector:
    """A vector w by its coordinates in a `Space`, with ⟨w, Φ(x)⟩ for every point.

    Both have a column for each output.
    """

    coordinates: Balls
    outputs: Balls

    def __add__(self, other: "Vector") -> "Vector":
        return Vector(self.coordinates + other.coordinates, self.outputs + other.outputs)

    def __sub__(self, other: "Vector") -> "Vector":
        return Vector(self.coordinates - other.coordinates, self.outputs - other.outputs)

    def __mul__(self, factor: arb | float) -> "Vector":
        return Vector(self.coordinates * factor, self.outputs * factor)


class Space:
    """The feature space of a kernel, where the coordinates of w = Σ coefᵢ Φ(xᵢ) are coef.

    K is evaluated in panels of columns, and only for points that get a coefficient. By symmetry
    a panel leaves out the rows that are the columns of an earlier one.
    """

    def __init__(self, kernel: KernelValues, n: int) -> None:
        self.kernel, self.n = kernel, n
        self._panels: list[tuple[Indices, Indices]] = []
        self._kept: dict[int, arb_mat] = {}
        self._remaining, self._room = np.arange(n), KEPT_VALUES

    def expect(self, points: Indices) -> None:
        """Lay out panels for these points. The values of the earliest ones stay in memory."""
        for columns in strips(np.intersect1d(points, self._remaining), PANEL):
            self._remaining = np.setdiff1d(self._remaining, columns)
            self._panels.append((columns, self._remaining))

    def vectors(self, *coefs: Balls) -> list[Vector]:
        """Σ coefᵢ Φ(xᵢ) for each array of coefficients, in one pass over K."""
        coef = np.column_stack(coefs)
        used, outputs = ~(coef == 0).all(axis=1), zeros(*coef.shape)
        self.expect(np.flatnonzero(used))
        for number, (columns, below) in enumerate(self._panels):
            whole = number in self._kept or used[columns].any()
            if not (used[columns].any() or used[below].any()):
                continue
            below = below if whole else below[used[below]]
            rows = np.concatenate([columns, below])
            K = self._values(number, rows, keep=whole)
            outputs[columns] += array(ball_matrix(coef[rows].T) * K).T
            outputs[below] += array(K * ball_matrix(coef[columns]))[len(columns) :]
        return list(map(Vector, coefs, np.hsplit(outputs, len(coefs))))

    def squared_norm(self, w: Vector) -> arb:
        """‖w‖²."""
        return dot(w.coordinates, w.outputs)

    def _values(self, number: int, rows: Indices, keep: bool) -> arb_mat:
        if number in self._kept:
            return self._kept[number]
        columns = self._panels[number][0]
        K = ball_matrix(self.kernel.block(rows, columns))
        if keep and len(rows) * len(columns) <= self._room:
            self._kept[number] = K
            self._room -= len(rows) * len(columns)
        return K


class LinearSpace(Space):
    """The space of the linear kernel, where the coordinates are the weights themselves."""

    def __init__(self, kernel: KernelValues, X: Matrix) -> None:
        super().__init__(kernel, X.shape[0])
        X = sp.csr_matrix(X)
        # Of a wide matrix only the features that occur are kept. One more holds the rest of a w.
        self._features = np.unique(X.indices)
        self._X = X[:, self._features]

    def vectors(self, *coefs: Balls) -> list[Vector]:
        found = []
        for coef in coefs:
            weights = zeros(len(self._features) + 1, coef.shape[1])
            for point, output in np.argwhere(~(coef == 0)).tolist():
                features, values = entries(self._X, point)
                weights[features, output] += values * coef[point, output]
            found.append(self._with_outputs(weights))
        return found

    def from_weights(self, w: Floats) -> Vector:
        """The vector with these weights."""
        unused = (balls(column[column != 0]) for column in np.delete(w, self._features, axis=0).T)
        rest = np.array([dot(column, column).sqrt() for column in unused])
        return self._with_outputs(np.vstack([balls(w[self._features]), rest]))

    def squared_norm(self, w: Vector) -> arb:
        return dot(w.coordinates, w.coordinates)

    def _with_outputs(self, weights: Balls) -> Vector:
        rows = (entries(self._X, point) for point in range(self.n))
        outputs = [[dot(x, w[features]) for w in weights.T] for features, x in rows]
        return Vector(weights, np.array(outputs, object))
