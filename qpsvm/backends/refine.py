"""Finish any backend's nearly optimal answer: put α on its bounds, and solve for the rest."""

import numpy as np
from scipy.linalg import cho_solve

from qpsvm.backends.face import newton_step
from qpsvm.backends.normal import normal_factor
from qpsvm.kernels.gram import FeatureGram
from qpsvm.qp import BoxQP, Result, yardsticks
from qpsvm.qp.tuning import MAX_FACE
from qpsvm.runtime.validation import EPS, MAX_DENSE_BYTES, Array, dense

NEAR_MISS = 0.05
EXCUSED = 3.0  # times a row's rounding error: well within what the certificate excuses


def refine(qp: BoxQP, alpha: Array, u: Array | None, w: Array | None) -> Result | None:
    """Move a nearly optimal answer onto its bounds and solve for the rest, to rounding.

    Returns None for an answer that is not near, or whose system is too large to factor.
    """
    equalities, gradient = qp.equalities, qp.gradient

    def examine(alpha: Array, w: Array | None) -> tuple[Result, Array, Array]:
        """The answer with its best u, and each row's violation beyond rounding and its residual."""
        residual, can_rise, can_fall = gradient(alpha, w), alpha < qp.upper, alpha > qp.lower
        noise = qp.noise(alpha, w)
        u = equalities.multipliers(residual, can_rise, can_fall, noise)
        residual -= qp.E @ u
        noise += EPS * (abs(qp.E) @ np.abs(u))
        violation = np.maximum(residual * can_rise, -residual * can_fall)
        violation = np.maximum(violation - EXCUSED * noise, 0.0)
        return Result(alpha, u, w=w, vertex=True), violation, residual

    def implied(w: Array | None, alpha: Array) -> Array | None:
        """w, moved to Σ coef Φ(x) only where it differs by more than that sum's rounding."""
        if w is None:
            return None
        return w + _mismatch(qp, alpha, w)

    residual = gradient(alpha, w)
    if u is None:
        near = 1e-6 * np.abs(alpha).max()
        u = equalities.multipliers(residual, alpha + near < qp.upper, alpha - near > qp.lower)
    # Multipliers on a far bound, such as C = 10⁸, say nothing about the size of the free ones.
    depth = np.minimum(np.abs(alpha), np.minimum(alpha - qp.lower, qp.upper - alpha))
    size = max(depth.max(), 1e-6 * np.abs(alpha).max(), 1 / len(alpha))
    squared_norm = float(abs(alpha @ (qp.target - residual - qp.ridge * alpha)))
    unit = (
        qp.scales.target
        or yardsticks.of_answer(qp.scales, alpha, residual, qp.norms, squared_norm).output
    )
    reach = np.minimum(size / qp.leverage, qp.upper - qp.lower)
    stiffness = np.maximum(unit / reach, qp.ridge)
    pull = (residual - qp.E @ u) / stiffness
    projected = np.clip(alpha + pull, qp.lower, qp.upper)
    if not np.abs(projected - alpha).max() <= NEAR_MISS * max(size, np.abs(alpha).max()):
        return None
    on_bound = (projected == qp.lower) | (projected == qp.upper)
    placed = np.where(on_bound, projected, np.clip(alpha, qp.lower, qp.upper))
    best, least = None, np.inf
    if w is not None and (fit := (_smoothed if qp.ridge.all() else _fitted)(qp, placed, u, w)):
        best, violation, _ = examine(*fit)
        if (least := violation.max()) == 0:
            return best
    alpha = qp.feasible(placed)
    w = implied(w, alpha)

    previous = np.inf
    for steps in range(30):
        result, violation, residual = examine(alpha, w)
        free, worst = (qp.lower < alpha) & (alpha < qp.upper), violation.max()
        progress, previous = worst < previous / 2, min(worst, previous) if steps else np.inf
        if steps and worst < least:
            best, least = result, worst
        # Moving onto the bounds disturbs the gradient, so the first step releases no row.
        released = np.flatnonzero(~free & (violation > 0)) if steps else np.empty(0, int)
        if steps and (worst == 0 or not (progress or len(released))):
            break
        released = released[np.argsort(-violation[released])[: max(50, free.sum())]]
        rows = np.concatenate([np.flatnonzero(free), released])
        groups = equalities.group[rows]  # a row that is alone in its group cannot move
        rows = rows[(np.bincount(groups)[groups] > 1) | (groups == equalities.count)]
        if len(rows) > MAX_FACE:
            break
        if len(rows):
            missing, change, alpha = equalities.unmet_shared(alpha), 0 * alpha, alpha.copy()
            H = qp.hessian(rows)
            alpha[rows], change[rows] = newton_step(
                qp, rows, H, alpha[rows], residual[rows], missing
            )
            alpha = qp.feasible(alpha)
            w = None if w is None else implied(w + qp.Q.weights(change), alpha)
    return best


def _mismatch(qp: BoxQP, alpha: Array, w: Array) -> Array:
    """Σ coef Φ(x) − w, without the entries that rounding α to float64 explains.

    At a large C the sum cancels, so a solver's own w is more accurate than the sum.
    """
    difference, rounding = qp.Q.weights(alpha) - w, EXCUSED * EPS * qp.Q.weight_terms(alpha)
    return np.where(np.abs(difference) > rounding, difference, 0.0)


def _smoothed(qp: BoxQP, alpha: Array, u: Array, w: Array) -> tuple[Array, Array] | None:
    """α and w after Newton steps on (w, u), where a ridge makes α a function of them.

    With a squared loss most rows may be free, yet this system is only as large as w.
    """
    free, v = (qp.lower < alpha) & (alpha < qp.upper), np.concatenate([w, u])
    if not len(v) < min(free.sum(), MAX_FACE, MAX_DENSE_BYTES / 8 / len(alpha)):
        return None
    M, is_w = (
        np.column_stack([dense(qp.Q.factor()), qp.E.toarray()]),
        1.0 * (np.arange(len(v)) < len(w)),
    )
    cost, factored = np.concatenate([0 * w, qp.cost]), free[:0]
    for _ in range(8):
        alpha = np.clip((qp.target - M @ v) / qp.ridge, qp.lower, qp.upper)
        free = (qp.lower < alpha) & (alpha < qp.upper)
        if not (settled := np.array_equal(free, factored)):
            factor, factored = normal_factor(M, free / qp.ridge, is_w), free
        if factor is None:
            return None
        sums = np.multiply(M.T, alpha, order="C").sum(axis=1)  # pairwise: at a large C they cancel
        move = cho_solve(factor, sums - is_w * v - cost, check_finite=False)
        alpha, v = alpha - free * (M @ move) / qp.ridge, v + move
        if settled:
            return qp.feasible(alpha), v[: len(w)]
    return None


def _fitted(qp: BoxQP, alpha: Array, u: Array, w: Array) -> tuple[Array, Array] | None:
    """α and w, corrected by least squares so that the free rows sit on their margins and give w.

    A Newton step factors AA', which squares the condition number. On barely separable classes
    that would cost a good w its digits, so this is tried first.
    """
    free = np.flatnonzero((qp.lower < alpha) & (alpha < qp.upper))
    gram, work = qp.gram, len(free) * (len(w) + len(u)) * min(len(free), len(w) + len(u))
    if not isinstance(gram, FeatureGram) or qp.ridge[free].any() or not 0 < work < 2e6:
        return None
    rows = qp.take(free)
    M = np.column_stack([dense(rows.Q.factor()), rows.E.toarray()])
    sizes = np.where(M.any(axis=0), np.abs(M).max(axis=0), 1.0)
    inverse = np.linalg.pinv(M / sizes, 1e-13) / sizes[:, None]
    w = w + (inverse @ (rows.gradient(alpha[free], w) - rows.E @ u))[: len(w)]
    alpha = alpha.copy()
    for _ in range(2):
        missing = np.concatenate([w - qp.Q.weights(alpha), qp.cost - qp.E.adjoint(alpha)])
        alpha[free] += missing @ inverse
    outside = (alpha < qp.lower) | (alpha > qp.upper)
    if outside.any() and len(free) <= 20:  # α is not unique, and this choice left the box
        return _fitted(qp, np.clip(alpha, qp.lower, qp.upper), u, w)
    alpha = qp.feasible(alpha)
    return None if _mismatch(qp, alpha, w).any() else (alpha, w)
