"""The Gram matrix of the rows, Q = S(K ⊗ I)S'. It is all that a solver sees of S and K."""

from collections.abc import Callable

import numpy as np
import scipy.sparse as sp

from qpsvm.kernels.gram import Gram, absolute_product
from qpsvm.qp.rowmap import RowMap
from qpsvm.runtime.cached import cached_property
from qpsvm.runtime.validation import Floats, Ints, Matrix, is_sparse

WIDE = 32  # entries; a row with more, such as a mean, is never expanded into a block of K


class RowGram:
    """Q[r, s] = ⟨Aᵣ, Aₛ⟩, where Aᵣ = Σ value·Φ(x) is row r's vector in feature space.

    Q is never formed. With explicit features w is a vector: with several outputs, their weights
    for the first feature, then for the second, and so on.
    """

    def __init__(self, S: RowMap, gram: Gram) -> None:
        self.S, self.gram = S, gram
        self._wide: dict[int, Floats] = {}  # Q's column for each wide row that was asked for

    def take(self, rows: Ints) -> "RowGram":
        """Q[rows, rows]."""
        return RowGram(self.S.take(rows), self.gram)

    def __matmul__(self, alpha: Floats) -> Floats:
        """Qα."""
        return self.S @ self.gram.outputs(self.S.adjoint(alpha))

    def dot(self, rows: Ints, columns: Ints, alpha: Floats) -> Floats:
        """Q[rows, columns] @ alpha."""
        down, left = self.S.take(rows).compressed()
        return left @ self.gram.dot(down, *self.S.terms(columns, alpha))

    def block(self, rows: Ints, values: Callable[[Ints], Floats] | None = None) -> Floats:
        """Q[rows, rows]. `values` gives K on some points, if the caller has a quicker way."""
        values = values or (lambda points: self.gram.block(points, points))
        S = self.S
        if S.single:
            Q, sign = values(S.point[rows]), S.value[rows]
            if (sign != 1).any():
                Q *= sign
                Q *= sign[:, None]
            return Q
        wide = S.lengths[rows] > WIDE
        points, narrow = S.take(rows[~wide]).compressed()
        Q = narrow.sandwich(values(points))
        if wide.any():
            whole = np.empty((len(rows), len(rows)))
            whole[np.ix_(~wide, ~wide)] = Q
            for k in np.flatnonzero(wide):
                whole[k] = whole[:, k] = self._column(int(rows[k]))[rows]
            return whole
        return Q

    def _column(self, row: int) -> Floats:
        if row not in self._wide:
            self._wide[row] = self @ (np.arange(len(self.S)) == row).astype(float)
        return self._wide[row]

    @cached_property
    def norms(self) -> Floats:
        """Σ |value|·‖Φ(x)‖ for each row: the size of its terms, and a bound on ‖Aᵣ‖."""
        return abs(self.S).by_point(np.sqrt(np.abs(self.gram.diagonal)))

    @property
    def explicit(self) -> bool:
        """Whether the kernel has explicit features, and so w has coordinates."""
        return self.gram.features is not None

    @property
    def width(self) -> int:
        """The length of w in the coordinates of `factor`."""
        return self.gram.factor.shape[1] * self.S.outputs

    def shaped(self, w: Floats) -> Floats:
        """w with a column for each output, if there are several."""
        return w if self.S.outputs == 1 else w.reshape(-1, self.S.outputs)

    def outputs(self, w: Floats) -> Floats:
        """Aw."""
        return self.S @ (self.gram.factor @ self.shaped(w))

    def weights(self, alpha: Floats) -> Floats:
        """A'α, the w that α implies."""
        return (self.gram.factor.T @ self.S.adjoint(alpha)).ravel()

    def output_terms(self, w: Floats) -> Floats:
        """|A||w|: the size of the terms of `outputs`, which sets their rounding error."""
        return abs(self.S) @ absolute_product(self.gram.factor, self.shaped(w))

    def weight_terms(self, alpha: Floats) -> Floats:
        """|A|'|α|: the size of the terms of `weights`."""
        terms = abs(self.S).adjoint(np.abs(alpha))
        return absolute_product(self.gram.factor, terms, transposed=True).ravel()

    def factor(self) -> Matrix:
        """A with Q = AA', dense or sparse."""
        L, S = self.gram.factor, self.S
        if S.single and not is_sparse(L):
            return S.value[:, None] * L[S.point]
        A = S.tocsr() @ (L if S.outputs == 1 else sp.kron(L, sp.identity(S.outputs), format="csr"))
        return A.sorted_indices() if is_sparse(A) else A
