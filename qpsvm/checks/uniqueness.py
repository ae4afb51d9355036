"""Evidence that an optimum is not unique: a direction along which the objective is constant.

Two certified answers that differ are no such evidence. A unique α can be so ill-conditioned that
the tolerance leaves it loose. So their difference is projected on the directions that change
nothing, and the projection is checked against the data.
"""

import numpy as np
import scipy.sparse as sp
from scipy.sparse.linalg import lsmr

from qpsvm.certificate import Point
from qpsvm.certificate.residuals import EXCUSED
from qpsvm.formulations import Formulation
from qpsvm.kernels.gram import FeatureGram
from qpsvm.qp import RowGram
from qpsvm.runtime.validation import EPS, Floats, Ints, Mask, Sparse

FLAT = 1e-11  # a cosine this small is what rounding leaves of a right angle in a long iteration
UNEXPLAINED = 0.1  # the share of a difference that may lie outside the flat directions
MOST_STEPS = 2000  # of one projection; one that needs more is too ill-conditioned to show anything
MOST_POINTS = 2000  # whose Gram matrix is decomposed, in about a second


def alpha_is_flat(point: Point, change: Floats, moved: Mask) -> bool:
    """Whether `change` in α is, in the main, a z with Qz = 0, ridge·z = 0, E'z = 0 and t'z = 0.

    Such a z keeps w, the equalities and the dual objective. It is sought on the `moved` rows, where
    the mean of the two answers is strictly inside the box, so that it can be followed both ways.
    """
    d = point.formulation
    rows = np.flatnonzero(moved & (d.ridge == 0))
    if len(rows) == 0 or (span := _span(d, rows)) is None:
        return False
    normals = sp.hstack([span, d.E.take(rows).tocsr()], format="csr")
    z = _orthogonal_part(normals, change[rows])
    rest = np.where(moved, change, 0.0)
    rest[rows] -= z
    # On such a z the residuals have the slope of the targets, without their large common part.
    noise = EXCUSED * point.noise[rows] + FLAT * point.yardsticks.output
    level = abs(point.residual[rows] @ z) <= noise @ np.abs(z)
    return bool(level and np.linalg.norm(rest) <= UNEXPLAINED * np.linalg.norm(change[moved]))


def loose_part(d: Formulation, change: Floats, free: Mask, sizes: Floats) -> Floats:
    """The part of a `change` in u that no `free` row sees; only those rows fix u.

    `sizes` are the variables' typical coefficients, which put them in the same units.
    """
    seen = d.E.take(np.flatnonzero(free)).tocsr() @ sp.diags(1 / sizes)
    return _orthogonal_part(sp.csr_matrix(seen.T), change * sizes) / sizes


def _span(d: Formulation, rows: Ints) -> Sparse | None:
    """Columns that span the range of Q[rows, rows]; None if they would cost too much."""
    points, S = d.S.take(rows).compressed()
    if d.Q.explicit:
        features = d.gram.factor[points]
    elif d.kernel.strictly_positive and not d.gram.allowance:
        # Distinct points are independent, however singular their Gram matrix is in float64.
        features = sp.identity(d.S.points, format="csr")[d.gram.twins[points]]
    elif len(points) <= MOST_POINTS:
        K = d.gram.block(points, points)
        norms = np.sqrt(np.where(K.diagonal() > 0, K.diagonal(), 1.0))
        values, vectors = np.linalg.eigh(K / norms / norms[:, None])
        kept = values > EXCUSED * EPS * values.max(initial=0.0)
        features = vectors[:, kept] * norms[:, None]
    else:
        return None
    return sp.csr_matrix(RowGram(S, FeatureGram(features)).factor())


def _orthogonal_part(normals: Sparse, vector: Floats) -> Floats:
    """The part of `vector` at right angles to every column; 0 unless that is checked to hold."""
    lengths = np.sqrt(np.ravel(normals.power(2).sum(axis=0)))
    used = np.flatnonzero(lengths)
    if len(used) == 0:
        return vector
    normals = normals[:, used] @ sp.diags(1 / lengths[used])
    for _ in range(2):  # the second pass removes the rounding of the first
        fit = lsmr(normals, vector, atol=EPS, btol=EPS, conlim=0, maxiter=MOST_STEPS)[0]
        vector = vector - normals @ fit
    square = np.abs(normals.T @ vector).max() <= FLAT * np.linalg.norm(vector)
    return vector if square else np.zeros(len(vector))
