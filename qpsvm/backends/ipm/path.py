"""Mehrotra's interior-point method on a thin factor Q = AA', linear in the number of rows.

With multipliers z ≥ 0 for the distances s ≥ 0 from α to its bounds, it follows

    Aw + Eu + ridge·α − z_lower + z_upper = t,    w = A'α,    E'α = c,    s·z = μ → 0.

Eliminating everything but (w, u) leaves one small system a step: (I + M'D⁻¹M) with M = [A E].
"""

import time

import numpy as np
import scipy.linalg

from qpsvm.backends.normal import normal_factor
from qpsvm.qp import BoxQP, Options, Result
from qpsvm.runtime.progress import progress
from qpsvm.runtime.validation import EPS, Array, dense, require_room


def follow(
    qp: BoxQP,
    options: Options,
    deadline: float,
    held: Array | float = 0.0,
    constant: float = 0.0,
    goal: float = 1e-14,
) -> Result:
    """Follow the central path until the error is `goal` or stops falling, or α runs away.

    Rows left out of `qp` add `held` to M'α and `constant` to t'α.
    """
    rank = qp.Q.width
    require_room(
        "The factor", (max(len(qp.target), rank), rank + len(qp.cost)), 'backend="smo" needs none.'
    )
    M = np.column_stack([dense(qp.Q.factor()), qp.E.toarray()])
    is_w = (np.arange(M.shape[1]) < rank).astype(float)
    cost = np.concatenate([np.zeros(rank), qp.cost]) - held
    # Row 0 is the lower bound and row 1 the upper; an infinite one keeps z = 0 throughout.
    bounds, side = np.array([qp.lower, qp.upper]), np.array([[1.0], [-1.0]])
    finite = np.isfinite(bounds)
    alpha = np.where(finite.all(axis=0), bounds.mean(axis=0), (side * finite).sum(axis=0))
    alpha += np.where(finite[0] != finite[1], np.where(finite[0], *bounds), 0.0)
    s, z, v = np.where(finite, side * (alpha - bounds), 1.0), 1.0 * finite, np.zeros(M.shape[1])
    pairs = max(finite.sum(), 1)

    best, least, idle = Result(alpha, v[rank:], w=v[:rank]), np.inf, 0
    unmet = 1.0  # the share of the first residuals that remains: they are linear in the step
    with progress("ipm") as report:
        for iteration in range((options.max_iter or 200) + 1):
            row_error = qp.target - M @ v - qp.ridge * alpha + z[0] - z[1]
            sum_error = M.T @ alpha - is_w * v - cost
            gap = np.vdot(s, z)
            size = abs(constant + qp.target @ alpha - v[:rank] @ v[:rank] / 2) + 1e-3 / len(M)
            unit = 1.0 if qp.scales.target else np.abs(M @ v).max() or 1.0
            error = max(gap / size, np.abs(row_error).max() / unit, unmet)
            idle = 0 if error < least or least > 1e-6 else idle + 1
            if error < least or least > 1e-2 and np.isfinite(error):
                best, least = Result(alpha, v[rank:], w=v[:rank]), error
            best.iterations = iteration
            report(np.log(min(least, 1.0) + 1e-14) / np.log(1e-14), f"gap {least:.0e}")
            # On an unbounded dual α grows until A'α is nothing but its rounding error.
            mass, w_size = np.abs(alpha).sum(), np.abs((sum_error + v)[:rank]).max()
            if least <= goal or idle >= 3 or not error < np.inf or EPS * mass > max(w_size, 1e6):
                best.status = "solved" if least <= options.tol else "stalled"
                return best
            if time.monotonic() > deadline:
                break

            ratio = z / s
            weight = 1 / (qp.ridge + ratio[0] + ratio[1] + 1e-30)
            factor = normal_factor(M, weight, is_w)
            if factor is None:
                best.status = "solved" if least <= options.tol else "stalled"
                return best

            target = np.zeros_like(s)  # the predictor aims at s·z = 0
            for corrector in (False, True):
                pull = target / s - z
                right = row_error + pull[0] - pull[1]
                dv = scipy.linalg.cho_solve(
                    factor, sum_error + M.T @ (weight * right), check_finite=False
                )
                d_alpha = weight * (right - M @ dv)
                ds = side * d_alpha * finite
                dz = pull - ratio * ds
                shrink = max(-(ds / s).min(), -(dz / (z + ~finite)).min(), 1e-300)
                length = min(1.0, (0.995 if corrector else 1.0) / shrink)
                if not corrector:
                    centring = (np.vdot(s + length * ds, z + length * dz) / (gap or 1.0)) ** 3
                    target = (centring * gap / pairs - ds * dz) * finite
            alpha, v = alpha + length * d_alpha, v + length * dv
            s, z, unmet = s + length * ds, z + length * dz, unmet * (1 - length)
    best.status, best.limit = "limit reached", True
    return best
