"""Classic SMO on a small dense block, with the second-order selection of Fan, Chen and Lin."""

import numpy as np

from qpsvm.runtime.jit import compiled
from qpsvm.runtime.validation import Array


@compiled
def _ranked(score: float, position: int, mask: int) -> int:
    """An integer that orders like `score` and ends in `position`: its maximum vectorises."""
    bits = np.float64(score).view(np.int64)
    return ((bits ^ ((bits >> 63) & 0x7FFFFFFFFFFFFFFF)) & ~mask) | position  # type: ignore[return-value]


@compiled
def _select_pair(H: Array, diagonal: Array, residual: Array, alpha: Array, lower: Array,
                 upper: Array, first: int, mask: int) -> tuple[int, int, float]:  # fmt: skip
    """The row i that most wants to rise, the partner j that gains most, and the violation."""
    top = -(2**63)
    for k in range(len(alpha)):
        top = max(top, _ranked(residual[k] if alpha[k] < upper[k] else -np.inf, k, mask))
    i = top & mask
    if not alpha[i] < upper[i]:
        return i, i, 0.0
    row, own, highest = H[first + i, first : first + len(alpha)], diagonal[i], residual[i]
    best = widest = 0
    for k in range(len(alpha)):
        gap = max(highest - residual[k], 0.0) if alpha[k] > lower[k] else 0.0
        curvature = max(own + diagonal[k] - 2 * row[k], 1e-14 * own + 1e-290)
        best = max(best, _ranked(gap * gap / curvature, k, mask))
        widest = max(widest, int(np.float64(gap).view(np.int64)))
    return i, best & mask, np.int64(widest).view(np.float64)  # type: ignore[return-value]


@compiled
def _select_single(residual: Array, alpha: Array, lower: Array, upper: Array, mask: int) -> int:
    top = 0
    for k in range(len(alpha)):
        room = alpha[k] < upper[k] if residual[k] > 0 else alpha[k] > lower[k]
        top = max(top, _ranked(abs(residual[k]) if room else 0.0, k, mask))
    return top & mask if top > mask else -1


@compiled
def optimise(H: Array, diagonal: Array, residual: Array, alpha: Array, lower: Array, upper: Array,
             edges: Array, tol: float, max_steps: int) -> int:  # fmt: skip
    """Update `alpha` and its gradient `residual` until no violation exceeds `tol`.

    ``edges[g]:edges[g + 1]`` is a group whose sum is fixed, so its rows move in pairs. Rows past
    the last edge move singly. Returns the number of steps.
    """
    size, steps, mask = len(alpha), 0, 1
    while mask < size:
        mask = 2 * mask + 1
    while True:
        before = steps
        for g in range(len(edges)):
            paired = g + 1 < len(edges)
            a, b = edges[g], edges[g + 1] if paired else size
            if a == b or steps >= max_steps:
                continue
            if paired:
                i, j, violation = _select_pair(H, diagonal[a:b], residual[a:b], alpha[a:b],
                                               lower[a:b], upper[a:b], a, mask)  # fmt: skip
                i, j = a + i, a + j
                if violation <= tol or residual[i] <= residual[j]:
                    continue
                # Along eᵢ − eⱼ the objective is a parabola; stop at its top or at a bound.
                curvature = diagonal[i] + diagonal[j] - 2 * H[i, j]
                length = (residual[i] - residual[j]) / max(curvature, 1e-14 * diagonal[i] + 1e-290)
                rise, fall = upper[i] - alpha[i], alpha[j] - lower[j]
                length = min(length, rise, fall)
                alpha[i] = upper[i] if length == rise else alpha[i] + length
                alpha[j] = lower[j] if length == fall else alpha[j] - length
                rising, falling = H[i], H[j]
                for k in range(size):
                    residual[k] -= length * (rising[k] - falling[k])
            else:
                i = a + _select_single(residual[a:b], alpha[a:b], lower[a:b], upper[a:b], mask)
                if i < a or 2 * abs(residual[i]) <= tol:
                    continue
                new = min(
                    max(alpha[i] + residual[i] / max(diagonal[i], 1e-290), lower[i]), upper[i]
                )
                length, alpha[i], rising = new - alpha[i], new, H[i]
                for k in range(size):
                    residual[k] -= length * rising[k]
            steps += 1
        if steps == before:
            return steps
