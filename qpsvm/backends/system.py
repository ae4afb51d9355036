"""The Newton system in feature space. With Q = AA', M = [A E], v = (w, u) and weights D > 0,

    D⁻¹Δα + MΔv = row_error,    M'Δα − (Δw, 0) = sum_error.

Eliminating Δα leaves a least-squares problem in Δv, as small as w however many rows there are.
"""

from collections.abc import Callable
from functools import partial

import numpy as np
import scipy.linalg
import scipy.sparse as sp
from scipy.linalg import lapack

from qpsvm.backends.normal import cholesky_solver, weighted_gram
from qpsvm.qp import Program
from qpsvm.qp.rowgram import WIDE
from qpsvm.runtime.validation import Floats, Ints, Sparse, dense, is_sparse, require_room

Solver = Callable[[Floats, Floats], tuple[Floats, Floats]]  # the two errors ↦ Δα and Δv

MANY_GROUPS = 50  # with more, their columns of M cost more than eliminating them
ROWS_A_POINT = 3  # with more, as for pairs, M would be many times as large as the data
QR_WORK = 5e8  # rows × columns² that an orthogonal factorisation takes in about 0.1 s
DEPENDENT = 1e-13  # a column of E with less than this left of it adds no equality
REMEDY = 'backend="smo" needs none.'


def system_of(qp: Program, accurate: bool) -> "Dense | Factored":
    """The system of a program. If `accurate`, it avoids normal equations where that is cheap."""
    few_rows = qp.S.outputs == 1 and len(qp.S) <= ROWS_A_POINT * qp.S.points
    if few_rows and qp.equalities.count <= MANY_GROUPS:
        return Dense(qp, accurate)
    return Factored(qp)


def free_columns(qp: Program) -> int:
    """How many of the free variables are unknowns of the system, beside w."""
    count = qp.equalities.count
    return len(qp.cost) - (count if count > MANY_GROUPS else 0)


class Dense:
    """M written out, without the columns of E that others span."""

    def __init__(self, qp: Program, accurate: bool) -> None:
        rank, self.size = qp.Q.width, qp.Q.width + len(qp.cost)
        require_room("The factor", (max(len(qp.S), rank), self.size), REMEDY)
        E = qp.E.toarray()
        self.M = np.column_stack([dense(qp.Q.factor()), E])
        self.used = np.concatenate([np.arange(rank), rank + _independent(E)])
        self.is_w = 1.0 * (self.used < rank)
        self.accurate = accurate

    def __matmul__(self, v: Floats) -> Floats:
        return self.M @ v

    def adjoint(self, alpha: Floats) -> Floats:
        """M'α."""
        if self.accurate:  # pairwise, since at a large C the terms cancel
            return np.multiply(self.M.T, alpha, order="C").sum(axis=1)
        return alpha @ self.M

    def solver(self, weight: Floats) -> Solver:
        """Factor the system for D = diag(weight)."""
        if self.accurate and (len(self.M) + self.size) * self.size**2 <= QR_WORK:
            return self._by_reflections(np.sqrt(weight))
        normal = weighted_gram(self.M.__getitem__, weight, self.size)[np.ix_(self.used, self.used)]
        inverse = cholesky_solver(normal + np.diag(self.is_w))

        def solve(row_error: Floats, sum_error: Floats) -> tuple[Floats, Floats]:
            dv = np.zeros(self.size)
            dv[self.used] = inverse((self.adjoint(weight * row_error) - sum_error)[self.used])
            return weight * (row_error - self.M @ dv), dv

        return solve

    def _by_reflections(self, root: Floats) -> Solver:
        """Householder's QR of [√D·M; I 0], with the largest rows first and column pivoting.

        That keeps the digits of each row, however they differ in size (Powell and Reid, 1969).
        Δα comes from the orthogonal factor: a far row's tiny Δα is lost in its residual.
        """
        B = np.vstack([root[:, None] * self.M[:, self.used], np.diag(self.is_w)])
        order, width = np.argsort(-np.abs(B).max(axis=1), kind="stable"), len(self.used)
        (reflectors, tau), R, pivots = scipy.linalg.qr(
            B[order], mode="raw", pivoting=True, check_finite=False
        )
        columns = self.used[pivots]
        triangular = partial(scipy.linalg.solve_triangular, R, check_finite=False)

        def rotated(vector: Floats, transposed: str) -> Floats:
            return lapack.dormqr("L", transposed, reflectors, tau, vector[:, None], 1)[0][:, 0]

        def solve(row_error: Floats, sum_error: Floats) -> tuple[Floats, Floats]:
            right = rotated(np.append(root * row_error, np.zeros(width))[order], "T")
            spanned = triangular(sum_error[columns], trans="T")
            dv, scaled = np.zeros(self.size), np.empty(len(order))
            dv[columns] = triangular(right[:width] - spanned)
            scaled[order] = rotated(np.concatenate([spanned, right[width:]]), "N")
            return root * scaled[: len(root)], dv

        return solve


def _independent(E: Floats) -> Ints:
    """Columns that span those of E."""
    sizes = np.abs(E).max(axis=0, initial=0.0)
    used = np.flatnonzero(sizes)
    if len(used) < 2:
        return used
    R, pivots = scipy.linalg.qr(E[:, used] / sizes[used], mode="r", pivoting=True)
    rank = np.count_nonzero(np.abs(R.diagonal()) > DEPENDENT * abs(R[0, 0]))
    return np.sort(used[pivots[:rank]])


class Factored:
    """M as the product of a sparse G, with the rows' coefficients, and B, with the features.

    The groups' levels are no columns of GB. Each occurs in its own rows only, and is eliminated.
    """

    def __init__(self, qp: Program) -> None:
        self.qp, self.rank, equalities = qp, qp.Q.width, qp.equalities
        L, shared, count = qp.gram.factor, equalities.shared, equalities.count
        self.basis = np.empty((0, 0)) if equalities.grouped else equalities.overlap.basis
        self.width = self.rank + self.basis.shape[1]
        require_room("The Newton system", (max(count, self.width), self.width), REMEDY)
        self.G = sp.hstack([qp.S.tocsr(), qp.E.tocsr()[:, shared]], format="csr")
        if qp.S.outputs == 1 and not is_sparse(L):
            self.B = scipy.linalg.block_diag(L, self.basis)
        else:
            self.B = sp.block_diag([sp.kron(L, sp.identity(qp.S.outputs)), self.basis], "csr")
        self.grouped = rows = np.flatnonzero(equalities.group < count)
        entries = equalities.orientation[rows], (rows, equalities.group[rows])
        self.members = sp.csr_matrix(entries, (len(qp.S), count))

    def __matmul__(self, v: Floats) -> Floats:
        return self.qp.Q.outputs(v[: self.rank]) + self.qp.E @ v[self.rank :]

    def adjoint(self, alpha: Floats) -> Floats:
        """M'α."""
        return np.concatenate([self.qp.Q.weights(alpha), self.qp.E.adjoint(alpha)])

    def solver(self, weight: Floats) -> Solver:
        """Factor the system for D = diag(weight).

        Each group's heaviest row is first taken off all its rows. Otherwise the Schur complement
        would be the difference of two terms of that row's size, and lose the other rows.
        """
        equalities, members, B, rank = self.qp.equalities, self.members, self.B, self.rank
        pivots = self._pivots(weight)
        G, sums = self.G - members @ (pivots @ self.G), members.T.multiply(weight).tocsr()
        mass = abs(members).T @ weight
        mass[mass == 0] = np.inf  # the level of a group without rows stays
        coupling = dense(sums @ G @ B)
        normal = weighted_gram(lambda rows: dense(G[rows] @ B), weight, self.width)
        normal -= weighted_gram(coupling.__getitem__, 1 / mass, self.width)
        inverse = cholesky_solver(normal + np.diag(1.0 * (np.arange(self.width) < rank)))

        def solve(row_error: Floats, sum_error: Floats) -> tuple[Floats, Floats]:
            of_u, at_pivots = sum_error[rank:], pivots @ row_error
            of_groups, row_error = equalities.per_level(of_u), row_error - members @ at_pivots
            of_rest = np.concatenate([sum_error[:rank], of_u[equalities.shared] @ self.basis])
            right = (G.T @ (weight * row_error) + self.G.T @ (pivots.T @ of_groups)) @ B - of_rest
            levels = (sums @ row_error - of_groups) / mass
            dx = inverse(right - levels @ coupling)
            levels -= coupling @ dx / mass
            lifted = B @ dx
            d_alpha = weight * (row_error - G @ lifted - members @ levels)
            du = equalities.variables(levels + at_pivots - pivots @ (self.G @ lifted))
            du[equalities.shared] = self.basis @ dx[rank:]
            return d_alpha, np.concatenate([dx[:rank], du])

        return solve

    def _pivots(self, weight: Floats) -> Sparse:
        """The matrix that picks each group's heaviest row, times its orientation."""
        equalities, rows = self.qp.equalities, self.grouped
        narrow = self.qp.S.lengths[rows] <= WIDE  # a wide row would fill in all the others
        rows = rows[np.argsort(-weight[rows] * narrow, kind="stable")]
        groups, first = np.unique(equalities.group[rows], return_index=True)
        entries = equalities.orientation[rows[first]], (groups, rows[first])
        return sp.csr_matrix(entries, self.members.shape[::-1])
