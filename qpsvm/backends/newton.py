"""Active-set Newton steps: the finish of the SMO, and the `refine` of any backend's answer.

Once it is known which α lie on a bound, the others solve a linear system. A step solves that
system on some rows, walks towards its solution, and pins each row that meets a bound on the way.
The objective never falls, so a step is safe at any time.
"""

import numpy as np
from scipy.linalg import lapack

from qpsvm.qp import BoxQP
from qpsvm.qp.yardsticks import typical
from qpsvm.runtime.threads import for_slices
from qpsvm.runtime.validation import EPS, Array

MAX_ROWS = 4000  # the factorisation takes about half a second, and cannot be interrupted
# In widths of its box, the longest step that a row of almost no curvature may aim for. Pinning a
# longer one would cancel every digit of the others' steps.
LONGEST = 1e6


def step(
    qp: BoxQP, rows: Array, alpha: Array, residual: Array, missing: Array
) -> tuple[Array, Array]:
    """New values for `alpha`, the multipliers of `rows`, with all other rows held still, and the
    change before it was rounded into them. At a large C, w needs the digits that α cannot hold.

    `residual` is the gradient on those rows less Eu, and `missing` is c − E'α.
    """
    lower, upper = qp.lower[rows], qp.upper[rows]
    factor = _cholesky(qp, rows, np.abs(residual) / (LONGEST * (upper - lower)))
    normals = qp.E[rows]
    solved = lapack.dpotrs(factor, np.column_stack([residual, normals]), lower=1)[0].T
    path = _Path(solved[0])
    for normal, column, wanted in zip(normals.T, solved[1:], missing, strict=True):
        path.impose(np.flatnonzero(normal), normal[normal != 0], column, wanted)

    change, pinned = np.zeros(len(rows)), np.zeros(len(rows), bool)
    inverse: dict[int, Array] = {}
    with np.errstate(divide="ignore", invalid="ignore"):
        while True:
            direction = path.direction
            direction[pinned] = 0.0
            bound = np.where(direction > 0, upper, lower)
            reach = np.where(direction != 0, (bound - alpha - change) / direction, np.inf)
            j = int(reach.argmin())
            if not reach[j] < 1:
                break
            if j not in inverse:  # solve for the likely next ones too, at matrix speed
                likely = [k for k in np.argsort(reach, kind="stable")[:128].tolist()
                          if k == j or reach[k] < 1 and k not in inverse]  # fmt: skip
                units = np.zeros((len(rows), len(likely)), order="F")
                units[likely, range(len(likely))] = 1.0
                inverse.update(zip(likely, lapack.dpotrs(factor, units, lower=1)[0].T, strict=True))
            length = max(reach[j], 0.0)
            change += length * direction
            change[j], pinned[j] = bound[j] - alpha[j], True
            direction *= 1 - length
            path.impose(np.array([j]), np.ones(1), inverse.pop(j), 0.0)
    change += direction
    new = snapped(alpha + change, alpha, lower, upper, qp.leverage[rows])
    equalities = qp.equalities.take(rows, normals.T @ alpha + missing)
    return equalities.restore(new, lower, upper, qp.leverage[rows]), change


class _Path:
    """The Newton direction under a growing list of linear constraints.

    With W the inverse Hessian, the constrained inverse is W − U'U: each constraint adds a row to U.
    """

    def __init__(self, direction: Array) -> None:
        self.direction, self._U, self._count = direction.copy(), np.empty((8, len(direction))), 0

    def impose(self, rows: Array, normal: Array, column: Array, wanted: float) -> None:
        """Require normal·direction[rows] = wanted, given `column` = W·normal."""
        U = self._U[: self._count]
        unconstrained = normal @ column[rows]
        column = column - (U[:, rows] @ normal) @ U
        curvature = normal @ column[rows]
        if curvature > 16 * EPS * unconstrained:  # otherwise the others imply it
            self.direction += column * ((wanted - normal @ self.direction[rows]) / curvature)
            if self._count == len(self._U):
                self._U = np.concatenate([U, np.empty_like(U)])
            self._U[self._count] = column / np.sqrt(curvature)
            self._count += 1


def _cholesky(qp: BoxQP, rows: Array, floor: Array) -> Array:
    """Factor the Hessian plus `floor` and the least damping that works. The next step corrects."""
    damping = 1e-13
    while True:
        H = qp.hessian(rows)
        least = 1e-3 * min(qp.scales.spread, typical(H.diagonal()) or np.inf)
        H.flat[:: len(rows) + 1] += floor + damping * np.where(
            H.diagonal() > 0, H.diagonal(), least
        )
        factor, failed = lapack.dpotrf(H.T, lower=1, overwrite_a=1, clean=0)
        if not failed or damping > len(rows):
            return factor
        damping *= 100


def normal_factor(M: Array, weight: Array, diagonal: Array) -> tuple[Array, bool] | None:
    """The Cholesky factor of diag(diagonal) + M'·diag(weight)·M."""
    step, root = max(2048, 2**18 // M.shape[1]), np.sqrt(weight)
    parts: dict[int, Array] = {}

    def task(rows: slice) -> None:
        scaled = M[rows] * root[rows, None]
        parts[rows.start] = scaled.T @ scaled

    for_slices(task, len(M), step)
    normal = np.diag(diagonal) + sum(parts[start] for start in sorted(parts))
    for damping in (0.0, 1e-15, 1e-13, 1e-11):
        factor, failed = lapack.dpotrf(normal + np.diag(damping * normal.diagonal()))
        if not failed:
            return factor, False
    return None


def snapped(alpha: Array, before: Array, lower: Array, upper: Array, leverage: Array) -> Array:
    """`alpha` in its box, and on a bound where only the rounding of a step keeps it off.

    A far row does its work with a tiny α, and a heavy one must not round the others' away.
    """
    sizes = np.maximum(np.abs(alpha), np.abs(before))
    usual = min(sizes.max(initial=0.0), 16 * typical(sizes[sizes > 0]))
    slop = 4 * EPS * np.maximum(sizes, usual / leverage**2)
    alpha = np.where((alpha - lower <= slop) & (alpha - lower <= upper - alpha), lower, alpha)
    return np.where((upper - alpha <= slop) & (alpha != lower), upper, alpha)
