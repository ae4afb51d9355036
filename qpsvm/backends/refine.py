"""Finish any backend's nearly optimal answer: put α on its bounds, and solve for the rest.

Where w is known, a solve in feature space goes first. The face step factors AA', which squares the
condition number, and has an unknown for each free row, of which a squared loss leaves thousands.
"""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from qpsvm.backends.face import newton_step
from qpsvm.backends.system import free_columns, system_of
from qpsvm.errors import TooLargeError
from qpsvm.kernels.gram import FeatureGram
from qpsvm.qp import BoxQP, Result, RowGram, yardsticks
from qpsvm.qp.tuning import MAX_FACE
from qpsvm.runtime.validation import EPS, Floats, Ints, Mask

NEAR_MISS = 0.05  # of the largest α: an answer that must move further is not worth finishing
NEGLIGIBLE = 1e-6  # of the largest α
EXCUSED = 3.0  # times a row's rounding error: well within what the certificate excuses
THIN = 4  # points for each column of a kernel's factor, from which the path's w beats its α
MAX_STEPS, LEAST_RELEASED = 30, 50  # face steps, and the rows that each may take off their bounds
MAX_PASSES, CORRECTIONS = 30, 3  # in feature space: sets of free rows, and solves with each factor
CHEAP = 2e7  # rows × columns² of a solve in feature space that is worth a try on any shape
DRIFT = 1e-4  # of its size: how far the rounding of its residual may move an α without ridge


class _Examined(NamedTuple):
    """An answer with its best u, and each row's residual, and its violation beyond rounding."""

    result: Result
    residual: Floats
    violation: Floats


def refine(qp: BoxQP, alpha: Floats, u: Floats | None, w: Floats | None) -> Result | None:
    """Move a nearly optimal answer onto its bounds and solve for the rest, to rounding.

    `w` is in the coordinates of the kernel's factor. Returns None for an answer that is not near,
    or whose system is too large to factor.
    """
    if w is not None and not qp.Q.explicit:  # a kernel's answer is α alone, so fit α to w
        L, fit = qp.gram.factor, None
        if THIN * L.shape[1] < len(L):
            fit = refine(replace(qp, Q=RowGram(qp.S, FeatureGram(L))), alpha, u, w)
        return replace(fit, w=None) if fit else refine(qp, alpha, u, None)
    gradient = qp.gradient(alpha, w)
    if u is None:
        near = NEGLIGIBLE * np.abs(alpha).max()
        u = qp.equalities.multipliers(gradient, alpha + near < qp.upper, alpha - near > qp.lower)
    if (placed := _on_bounds(qp, alpha, gradient, u)) is None:
        return None
    best, least = None, np.inf
    for result, _, violation in _candidates(qp, placed, u, w):
        if violation.max() < least:
            best, least = result, violation.max()
        if least == 0:
            break
    return best


def _candidates(qp: BoxQP, alpha: Floats, u: Floats, w: Floats | None) -> Iterator[_Examined]:
    if w is not None:
        with suppress(np.linalg.LinAlgError, TooLargeError):
            yield from _in_feature_space(qp, alpha, u, w)
    yield from _on_faces(qp, qp.feasible(alpha), w)


def _on_bounds(qp: BoxQP, alpha: Floats, gradient: Floats, u: Floats) -> Floats | None:
    """α, on each bound that a step along the residual reaches; None if that step is long."""
    # Multipliers on a far bound, such as C = 10⁸, say nothing about the size of the free ones.
    depth = np.minimum(np.abs(alpha), np.minimum(alpha - qp.lower, qp.upper - alpha))
    size = max(depth.max(), NEGLIGIBLE * np.abs(alpha).max(), 1 / len(alpha))
    supply = qp.target - gradient - qp.ridge * alpha
    squared_norm = float(abs(alpha @ supply))
    sizes = yardsticks.of_answer(qp.scales, alpha, gradient, supply, qp.norms, squared_norm)
    reach = np.minimum(size / qp.leverage, qp.upper - qp.lower)
    stiffness = np.maximum((qp.scales.target or sizes.output) / reach, qp.ridge)
    projected = np.clip(alpha + (gradient - qp.E @ u) / stiffness, qp.lower, qp.upper)
    if not np.abs(projected - alpha).max() <= NEAR_MISS * max(size, np.abs(alpha).max()):
        return None
    return np.where(_inside(qp, projected), np.clip(alpha, qp.lower, qp.upper), projected)


def _inside(qp: BoxQP, alpha: Floats) -> Mask:
    return (qp.lower < alpha) & (alpha < qp.upper)


def _examine(qp: BoxQP, alpha: Floats, w: Floats | None) -> _Examined:
    if w is not None:
        # At a large C the sum Σ coef Φ(x) cancels, so w moves to it only beyond its rounding.
        summed, rounding = qp.Q.weights(alpha), EXCUSED * EPS * qp.Q.weight_terms(alpha)
        w = np.where(np.abs(summed - w) > rounding, summed, w)
    residual, can_rise, can_fall = qp.gradient(alpha, w), alpha < qp.upper, alpha > qp.lower
    noise = qp.noise(alpha, w)
    u = qp.equalities.multipliers(residual, can_rise, can_fall, noise)
    residual -= qp.E @ u
    noise += EPS * (abs(qp.E) @ np.abs(u))
    violation = np.maximum(residual * can_rise, -residual * can_fall) - EXCUSED * noise
    return _Examined(Result(alpha, u, w=w, vertex=True), residual, np.maximum(violation, 0.0))


def _on_faces(qp: BoxQP, alpha: Floats, w: Floats | None) -> Iterator[_Examined]:
    """The answers after each face step, until one neither gains nor has rows to release."""
    state, least = _examine(qp, alpha, w), np.inf
    released = np.empty(0, np.int64)  # moving onto the bounds has disturbed the gradient
    for _ in range(MAX_STEPS):
        rows = np.concatenate([np.flatnonzero(_inside(qp, alpha)), released])
        groups = qp.equalities.group[rows]  # a row that is alone in its group cannot move
        rows = rows[(np.bincount(groups)[groups] > 1) | (groups == qp.equalities.count)]
        if len(rows) > MAX_FACE:
            return
        if len(rows):
            missing, change, alpha = qp.equalities.unmet_shared(alpha), 0 * alpha, alpha.copy()
            face = rows, qp.hessian(rows), alpha[rows], state.residual[rows]
            alpha[rows], change[rows] = newton_step(qp, *face, missing)
            alpha, w = qp.feasible(alpha), state.result.w
            state = _examine(qp, alpha, None if w is None else w + qp.Q.weights(change))
        yield state
        free, worst = _inside(qp, alpha), state.violation.max()
        released = np.flatnonzero(~free & (state.violation > 0))
        if not (worst < least / 2 or len(released)):
            return
        released = released[np.argsort(-state.violation[released])]
        released, least = released[: max(LEAST_RELEASED, free.sum())], min(least, worst)


def _in_feature_space(qp: BoxQP, alpha: Floats, u: Floats, w: Floats) -> Iterator[_Examined]:
    """The answers of an active-set method whose unknowns are w and u."""
    free, v, columns = _inside(qp, alpha), np.concatenate([w, u]), len(w) + free_columns(qp)
    least = np.inf
    for _ in range(MAX_PASSES):
        rows = np.flatnonzero(free)
        cheap = len(rows) > 0 and (len(rows) + columns) * columns**2 <= CHEAP
        smaller = len(rows) > MAX_FACE or np.count_nonzero(qp.ridge[rows]) > columns
        if not (cheap or smaller and columns < MAX_FACE):
            return
        alpha, v, pinned = _solve_rows(qp, rows, alpha, v)
        free[pinned] = False
        if len(pinned) == 0:
            state = _examine(qp, qp.feasible(alpha), v[: len(w)])
            yield state
            residual = qp.gradient(alpha, v[: len(w)]) - qp.E @ v[len(w) :]
            wrong = np.where(alpha == qp.lower, residual > 0, residual < 0)
            released, worst = ~free & wrong & (state.violation > 0), state.violation.max()
            if not (worst < least / 2 or released.any()):
                return
            free, least = free | released, min(least, worst)


def _solve_rows(qp: BoxQP, rows: Ints, alpha: Floats, v: Floats) -> tuple[Floats, Floats, Ints]:
    """α and v = (w, u) with `rows` on their margins, and those of them that met a bound instead.

    Rows without ridge may be dependent, so they get a tiny one, which the corrections undo.
    """
    part, rank, alpha, own = qp.take(rows), qp.Q.width, alpha.copy(), alpha[rows]
    M = system_of(part, accurate=True)
    noise = part.noise(own, v[:rank]) + EPS * (abs(part.E) @ np.abs(v[rank:]))
    size = np.minimum(np.abs(own).max() / qp.leverage[rows], part.upper - part.lower) + EPS
    solver = M.solver(1 / np.maximum(part.ridge, (noise + EPS**2) / (DRIFT * size)))
    alpha[rows] = 0.0
    wanted = np.concatenate([-qp.Q.weights(alpha), qp.cost - qp.E.adjoint(alpha)])
    new, moved = own, v
    for _ in range(CORRECTIONS):
        sum_error = wanted - M.adjoint(new)
        sum_error[:rank] += moved[:rank]
        d_alpha, dv = solver(part.target - M @ moved - part.ridge * new, sum_error)
        new, moved = new + d_alpha, moved + dv
    # A row with ridge is simply cut back. One without ends the step, since others make up for it.
    clipped = np.clip(new, part.lower, part.upper)
    share = np.divide(clipped - own, new - own, out=np.ones(len(rows)), where=clipped != new)
    length = share[part.ridge == 0].min(initial=1.0)
    pinned = (clipped != new) & (share <= length)
    if length < 1:
        new, moved = own + length * (new - own), v + length * (moved - v)
    alpha[rows] = np.where(pinned, clipped, new)
    return alpha, moved, rows[pinned]
