"""The equalities that are no group, such as a multiclass bias or a semiparametric β."""

from copy import copy

import numpy as np
import scipy.sparse as sp

from qpsvm.qp.tuning import SUM_ROUNDING
from qpsvm.runtime.forks import importing
from qpsvm.runtime.validation import Floats, Ints, Mask, Sparse, require_room

DEPENDENT = 1e-12  # an eigenvalue of E'E this small beside the largest belongs to no equality
UNSEEN = 1e-7  # a row whose normal has less than this along a direction does not limit it


class Overlap:
    """Shared equalities as N'z = `wanted` for z = orientation·α, with N's columns orthogonal.

    Attributes
    ----------
    normals : ndarray
        N, whose rows have length about 1. Each column sums to 0 within each group.
    basis, means : ndarray
        For multipliers λ the free variables are basis·λ, and each group's level falls by
        means·basis·λ.
    idle : ndarray
        The changes of the free variables that the groups' levels make up for in every row.
    """

    def __init__(
        self, columns: Sparse, cost: Floats, orientation: Floats, group: Ints, totals: Floats
    ) -> None:
        require_room("The overlapping equalities", columns.shape, "Use fewer free variables.")
        self.group, self.count = group, len(totals)
        M = orientation[:, None] * columns.toarray()
        self.means = self._means(M, np.ones(len(M)))[:-1]
        M[group < self.count] -= self.means[group[group < self.count]]
        sizes = np.linalg.norm(M, axis=0)
        sizes[sizes == 0] = 1.0
        values, vectors = np.linalg.eigh(M.T @ M / sizes / sizes[:, None])
        kept, vectors = values > DEPENDENT * values.max(initial=0.0), vectors / sizes[:, None]
        # No row sees these changes, such as a constant added to every bias: leave them at 0.
        self.idle = idle = np.linalg.qr(vectors[:, ~kept])[0]
        basis = vectors[:, kept] * np.sqrt(len(M) / max(kept.sum(), 1) / values[kept])
        self.basis = basis - idle @ (idle.T @ basis)
        self.normals = M @ self.basis
        self.wanted = (cost - totals @ self.means) @ self.basis

    def take(self, rows: Ints, unit: float = 1.0) -> "Overlap":
        """The same normals on some rows, for a z that is `unit` times as large."""
        other = copy(self)
        other.normals, other.group = self.normals[rows], self.group[rows]
        other.wanted = self.wanted * unit
        return other

    def _means(self, values: Floats, weights: Floats) -> Floats:
        """The weighted mean of `values` in each group, and 0 for the rows in none."""
        shape, rows = (self.count + 1, len(values)), np.arange(len(values))
        members = sp.csr_matrix((weights * (self.group < self.count), (self.group, rows)), shape)
        totals = members @ np.ones((len(values), 1))
        return members @ values / np.where(totals > 0, totals, 1.0)

    def correction(self, z: Floats, depth: Floats) -> Floats:
        """The move that meets these equalities and keeps each group's sum, in step with `depth`."""
        missing = self.wanted - z @ self.normals
        if (np.abs(missing) <= SUM_ROUNDING * (np.abs(z) @ np.abs(self.normals))).all():
            return np.zeros(len(z))
        centred = self.normals - self._means(self.normals, depth)[self.group]
        weighted = centred * depth[:, None]
        return weighted @ np.linalg.lstsq(centred.T @ weighted, missing)[0]

    def _centred(self, gradient: Floats, free: Mask) -> tuple[Floats, Floats]:
        """The normals and the gradient, less their means over the free rows of each group."""
        both = np.column_stack([self.normals, gradient])
        both -= self._means(both, free.astype(float))[self.group]
        return both[:, :-1], both[:, -1]

    def fitted(self, gradient: Floats, free: Mask) -> tuple[Floats, Floats]:
        """The least λ that puts the free rows on their levels, and a basis of what is open."""
        normals, gradient = (part[free] for part in self._centred(gradient, free))
        values, vectors = np.linalg.eigh(normals.T @ normals)
        known = values > DEPENDENT * max(values.max(initial=0.0), 1.0)
        shared = np.zeros(len(values))
        for _ in range(2):  # the second pass regains what the normal equations lost
            right = (gradient - normals @ shared) @ normals @ vectors[:, known]
            shared += vectors[:, known] @ (right / values[known])
        return shared, vectors[:, ~known]

    def multipliers(self, gradient: Floats, can_rise: Mask, can_fall: Mask) -> Floats:
        """λ that puts the free rows on their levels, and the others as far inside as it can."""
        free = can_rise & can_fall
        shared, unknown = self.fitted(gradient, free)
        if unknown.size == 0:
            return shared
        normals, gradient = self._centred(gradient, free)
        loose = np.bincount(self.group[free], minlength=self.count + 1)[:-1] == 0
        rows = np.flatnonzero(np.append(loose, False)[self.group])
        shape = (len(free), self.count)
        own = sp.csr_matrix((np.ones(len(rows)), (rows, self.group[rows])), shape)[:, loose]
        A = sp.hstack([sp.csr_matrix(normals @ unknown), own], format="csr")
        centre = _centre(A, gradient - normals @ shared, 1.0 * can_rise - 1.0 * can_fall)
        return shared + unknown @ centre[: unknown.shape[1]]


def _centre(A: Sparse, gradient: Floats, side: Floats) -> Floats:
    """The x with the largest t in side·(Ax − gradient) ≥ t, over the rows that x reaches.

    An interior-point method ends in the middle of the optimal face, so ties do not matter.
    """
    with importing:
        import clarabel

    rows = (side != 0) & (abs(A) @ np.ones(A.shape[1]) > UNSEEN)
    size = A.shape[1] + 1
    unit = float(np.median(np.abs(gradient[rows]))) if rows.any() else 0.0
    if not 0 < unit < np.inf:
        return np.zeros(size - 1)
    slacks = sp.hstack([-sp.diags(side[rows]) @ A[rows], np.ones((rows.sum(), 1))])
    capped = sp.vstack([slacks, sp.eye(1, size, size - 1)], format="csc")  # t ≤ 1
    limits = np.append(-side[rows] * gradient[rows] / unit, 1.0)
    settings = clarabel.DefaultSettings()
    settings.verbose = False
    settings.tol_gap_abs = settings.tol_gap_rel = settings.tol_feas = 1e-12
    P, q = sp.csc_matrix((size, size)), -1.0 * (np.arange(size) == size - 1)
    cones = [clarabel.NonnegativeConeT(len(limits))]
    x = clarabel.DefaultSolver(P, q, capped, limits, cones, settings).solve().x
    return unit * np.nan_to_num(np.array(x[:-1]))
