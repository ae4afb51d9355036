"""The sparse matrix S that says what each row asks of f."""

from dataclasses import dataclass, replace

import numpy as np
import scipy.sparse as sp

from qpsvm.runtime.cached import cached_property
from qpsvm.runtime.jit import compiled
from qpsvm.runtime.validation import Floats, Ints, Mask, Sparse


@dataclass(frozen=True, eq=False)
class RowMap:
    """S, with (S f)[r] = Σ value·f[point, output] over the entries ``starts[r]:starts[r + 1]``.

    f has a row for each of `points` points, and a column for each output if there are several.
    The coefficients E of the free variables are a row map too, whose points are the variables.

    Unlike a SciPy matrix it costs next to nothing to make, and `single`, where a row is one value
    of f times a sign, needs no sums.
    """

    starts: Ints
    point: Ints
    output: Ints
    value: Floats
    points: int
    outputs: int = 1

    @classmethod
    def one_each(cls, point: Ints, value: Floats, points: int) -> "RowMap":
        """Row r is value[r]·f[point[r]]."""
        size = len(point)
        return cls(np.arange(size + 1), point, np.zeros(size, np.int64), value, points)

    @classmethod
    def of(cls, matrix: Sparse, outputs: int = 1) -> "RowMap":
        """From a matrix whose column point·outputs + output belongs to f[point, output]."""
        matrix = sp.csr_matrix(matrix)
        point, output = np.divmod(matrix.indices.astype(np.int64), outputs)
        points = matrix.shape[1] // outputs
        return cls(matrix.indptr.astype(np.int64), point, output, matrix.data, points, outputs)

    def __len__(self) -> int:
        return len(self.starts) - 1

    @cached_property
    def lengths(self) -> Ints:
        """The number of entries of each row."""
        return self.starts[1:] - self.starts[:-1]

    @cached_property
    def single(self) -> bool:
        """Whether each row is one value of f times a number."""
        return self.outputs == 1 and len(self.point) == len(self) and bool(self.lengths.all())

    @cached_property
    def row(self) -> Ints:
        """The row of each entry."""
        rows = np.arange(len(self))
        return rows if self.single else np.repeat(rows, self.lengths)

    @cached_property
    def column(self) -> Ints:
        """The position of each entry in f, flattened."""
        return self.point if self.outputs == 1 else self.point * self.outputs + self.output

    @cached_property
    def first(self) -> Ints:
        """The point of each row's first entry; −1 for a row that does not look at f."""
        if self.single:
            return self.point
        return np.where(self.lengths > 0, np.append(self.point, -1)[self.starts[:-1]], -1)

    def __matmul__(self, f: Floats) -> Floats:
        """S f."""
        terms = self.value * f.ravel()[self.column]
        return terms if self.single else _sums(self.row, terms, len(self))

    def adjoint(self, alpha: Floats) -> Floats:
        """S'α, shaped like f."""
        terms = self.value * (alpha if self.single else alpha[self.row])
        sums = _sums(self.column, terms, self.points * self.outputs)
        return sums if self.outputs == 1 else sums.reshape(self.points, self.outputs)

    def terms(self, rows: Ints, alpha: Floats) -> tuple[Ints, Floats]:
        """S[rows]'α without its zeros, as points and their coefficients."""
        points, part = self.take(rows).compressed()
        return points, part.adjoint(alpha)

    def __abs__(self) -> "RowMap":
        return replace(self, value=np.abs(self.value))

    def by_point(self, values: Floats) -> Floats:
        """S f for the f whose outputs all have these values."""
        return self @ (values if self.outputs == 1 else np.repeat(values, self.outputs))

    def scaled(self, factor: Floats | float) -> "RowMap":
        """Each row times its factor."""
        each = factor[self.row] if isinstance(factor, np.ndarray) else factor
        return replace(self, value=self.value * each)

    def take(self, rows: Ints) -> "RowMap":
        """Some rows only."""
        if self.single:
            return RowMap.one_each(self.point[rows], self.value[rows], self.points)
        lengths = self.lengths[rows]
        starts = np.concatenate([[0], np.cumsum(lengths)])
        kept = np.arange(starts[-1]) + np.repeat(self.starts[rows] - starts[:-1], lengths)
        entries = self.point[kept], self.output[kept], self.value[kept]
        return RowMap(starts, *entries, self.points, self.outputs)

    def touches(self, rows: Mask) -> Mask:
        """Which points the chosen rows look at."""
        return np.bincount(self.point[rows[self.row]], minlength=self.points) > 0

    def compressed(self) -> tuple[Ints, "RowMap"]:
        """The points that occur, ascending, and the same rows as a map on those alone."""
        position = np.zeros(self.points, np.int64)
        position[self.point] = 1
        used = np.flatnonzero(position)
        position[used] = np.arange(len(used))
        return used, replace(self, point=position[self.point], points=len(used))

    def sandwich(self, K: Floats) -> Floats:
        """S(K ⊗ I)S' for the Gram matrix K of the points."""
        return _sandwich(K, self.starts, self.point, self.output, self.value)

    def tocsr(self) -> Sparse:
        """As a SciPy matrix, with the columns of `of`."""
        shape = (len(self), self.points * self.outputs)
        return sp.csr_matrix((self.value, self.column, self.starts), shape, copy=True)

    def toarray(self) -> Floats:
        """As a dense matrix, with the columns of `of`."""
        width = self.points * self.outputs
        flat = _sums(self.row * width + self.column, self.value, len(self) * width)
        return flat.reshape(len(self), width)


def _sums(positions: Ints, terms: Floats, size: int) -> Floats:
    return np.bincount(positions, terms, size).astype(float, copy=False)  # of none, it gives ints


@compiled
def _sandwich(K: Floats, starts: Ints, point: Ints, output: Ints, value: Floats) -> Floats:
    size = len(starts) - 1
    Q, terms = np.empty((size, size)), np.empty(len(point))
    for r in range(size):
        terms[:] = 0.0
        for e in range(starts[r], starts[r + 1]):
            kernel_row = K[point[e]]
            for f in range(len(point)):
                terms[f] += value[e] * kernel_row[np.uint64(point[f])] * (output[e] == output[f])
        for s in range(size):
            total = 0.0
            for f in range(starts[s], starts[s + 1]):
                total += value[f] * terms[f]
            Q[r, s] = total
    return Q
