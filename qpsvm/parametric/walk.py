"""Follow the optimum of a program whose targets, bounds and costs move along a line.

While the same rows are free, α, u and the residuals g = target − Hα − Eu are linear in the position
t on the line. A step goes as far as that holds: until a free α meets a bound, or a bounded row's g
meets 0. That row changes sides, and the next step begins.

At a tie, the direction is the optimum of a small QP on the tied rows. Lemke's method solves it with
the same pivots: each tied row gets an imaginary head start, no two alike, and these stand in for
the distances, so that no set of free rows comes twice.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from qpsvm.parametric.basis import Basis, add, drop, solve, subtract
from qpsvm.qp.yardsticks import GOLDEN
from qpsvm.runtime.jit import borrowed, compiled
from qpsvm.runtime.validation import EPS, Floats

Sides = NDArray[np.int8]
LOWER, FREE, UPPER = -1, 0, 1
PAUSED, ARRIVED, UNBOUNDED, STALLED = range(4)

# Each is a share of the size of the terms. A distance below the first two is a tie, and a rate
# below the other two is rounding. α comes out of a solve, and so is the less accurate.
TIED_ALPHA, TIED_RESIDUAL = 64 * EPS, 4 * EPS
STILL_ALPHA, STILL_RESIDUAL = 1e-12, 32 * EPS
AT_END = 1e-13  # of the line: a breakpoint this near to its end is the end
PIVOTS_A_ROW = 100  # at one tie; Lemke's method takes two or three


class Line(NamedTuple):
    """Each has two rows: the values at t = 0, and their slopes. An infinite bound has slope 0."""

    target: Floats
    lower: Floats
    upper: Floats
    cost: Floats


class State(NamedTuple):
    """An optimum at ``t[0]``, with each row's residual and side. ``t[1]`` is what t lost to
    rounding: the bounded α follow t, and must not drift from the free ones."""

    t: Floats
    alpha: Floats
    u: Floats
    g: Floats
    side: Sides


class Trail(NamedTuple):
    """The state after each step. A row that is on a bound has that side, even if it is free."""

    t: Floats
    alpha: Floats
    u: Floats
    side: Sides

    @classmethod
    def empty(cls, steps: int, rows: int, variables: int) -> "Trail":
        alpha, side = np.empty((steps, rows)), np.empty((steps, rows), np.int8)
        return cls(np.empty(steps), alpha, np.empty((steps, variables)), side)


class Direction(NamedTuple):
    """The rates of α, u and g; and `push`, which is H·dα of the bounded rows alone."""

    alpha: Floats
    u: Floats
    g: Floats
    push: Floats


@compiled
def walk(basis: Basis, line: Line, state: State, end: float, trail: Trail) -> tuple[int, int]:
    """Move `state` towards t = `end`. Returns how much of `trail` was filled, and why no more."""
    basis, line, state, trail = borrowed((basis, line, state, trail))
    size, side = len(state.alpha), state.side
    move = Direction(np.zeros(size), np.zeros(len(state.u)), np.zeros(size), np.zeros(size))
    for r in range(size):
        _push(basis, line, move, r, side[r], 1.0)
    # Two limits a row: a free α's two bounds, or on its own side a bounded row's g = 0.
    distance, rate, lead = np.empty((2, size)), np.empty((2, size)), np.empty((2, size))
    doubt = np.zeros(size)
    steps, pivots, entered, entry_rate = 0, 0, -1, 0.0
    while steps < len(trail.t):
        speed = _direction(basis, line, state, move)
        _limits(basis, line, state, move, speed, doubt, distance, rate)
        limit, length = _nearest(distance, rate)
        if length == 0:
            if pivots == 0:
                _head_starts(basis, side, lead)
            limit, pivots = _break_tie(distance, rate, lead), pivots + 1
            if pivots > PIVOTS_A_ROW * size:
                return steps, STALLED
        else:
            left = (end - state.t[0]) - state.t[1]
            arrives = speed > 0 and length >= left - AT_END * end
            if not arrives and length == np.inf:
                return steps, UNBOUNDED
            limit, length = (-1, left) if arrives else (limit, length)
            _advance(line, state, move, speed, length, limit, distance, rate)
            state.t[0] = end if arrives else state.t[0]
            _record(basis, line, state, trail, steps)
            steps, pivots, entered = steps + 1, 0, -1
            doubt[:] = 0.0
            if arrives:
                return steps, ARRIVED

        upper, r = divmod(limit, size)
        if side[r] == FREE:
            side[r] = UPPER if upper else LOWER
            state.alpha[r] = _bound(line, r, side[r], state.t[0])
            drop(basis, r)
            _push(basis, line, move, r, side[r], 1.0)
            if entered == limit:  # it came free and went straight back: its rate was rounding
                doubt[r] = 4 * entry_rate
            entered = -1
        else:
            _push(basis, line, move, r, side[r], -1.0)
            side[r], entered, entry_rate = FREE, limit, rate[upper, r]
            add(basis, r)
    return steps, PAUSED


@compiled
def _bound(line: Line, r: int, side: int, t: float) -> float:
    if side == UPPER:
        return line.upper[0, r] + t * line.upper[1, r]
    return line.lower[0, r] + t * line.lower[1, r]


@compiled
def _slope(line: Line, r: int, side: int) -> float:
    return line.upper[1, r] if side == UPPER else line.lower[1, r] if side == LOWER else 0.0


@compiled
def _push(basis: Basis, line: Line, move: Direction, r: int, side: int, sign: float) -> None:
    slope = _slope(line, r, side)
    if slope != 0:
        subtract(move.push, -sign * slope, basis.H[r])


@compiled
def _direction(basis: Basis, line: Line, state: State, move: Direction) -> float:
    """Fill in `move`. Returns the rate of t: 1, or 0 while u jumps."""
    size, count, H, rows = len(state.alpha), basis.used[0], basis.H, basis.rows
    for r in range(size):
        move.alpha[r] = _slope(line, r, state.side[r])
        move.g[r] = line.target[1, r] - move.push[r]
    s, terms = line.cost[1].copy(), np.empty(len(state.u))
    for k in range(len(s)):
        total, magnitude = s[k], abs(s[k])
        for r in range(size):
            total -= basis.E[k, r] * move.alpha[r]
            magnitude += abs(basis.E[k, r] * move.alpha[r])
        s[k], terms[k] = total, magnitude
    wanted, free, g = np.empty(count), np.empty(count), move.g
    for i in range(count):
        wanted[i] = g[rows[i]]
    regular = solve(basis, wanted, s, terms, free, move.u)
    if not regular:
        move.alpha[:] = 0.0
        g[:] = 0.0
    for i in range(count):
        move.alpha[rows[i]] = free[i]
    for i in range(0, count - 3, 4):  # this takes most of the time, and four rows share a pass
        a, b, c, d = H[rows[i]], H[rows[i + 1]], H[rows[i + 2]], H[rows[i + 3]]
        p, q, v, w = free[i], free[i + 1], free[i + 2], free[i + 3]
        for r in range(size):
            g[r] -= (p * a[r] + q * b[r]) + (v * c[r] + w * d[r])
    for i in range(count - count % 4, count):
        subtract(g, free[i], H[rows[i]])
    for k in range(len(s)):
        subtract(g, move.u[k], basis.E[k])
    return 1.0 if regular else 0.0


@compiled
def _magnitude(basis: Basis, alpha: Floats) -> float:
    """The size of the terms of w = Σ αΦ(x)."""
    total = 0.0
    for r in range(len(alpha)):
        total += basis.diagonal[r] * alpha[r] ** 2
    return np.sqrt(total)


@compiled
def _limits(
    basis: Basis,
    line: Line,
    state: State,
    move: Direction,
    speed: float,
    doubt: Floats,
    distance: Floats,
    rate: Floats,
) -> None:
    """How far each limit is and how fast it nears, with 0 for what is only rounding."""
    t, in_w, in_dw = state.t[0], _magnitude(basis, state.alpha), _magnitude(basis, move.alpha)
    for r in range(len(state.alpha)):
        norm, side = np.sqrt(basis.diagonal[r]), state.side[r]
        terms = norm * in_dw + speed * (abs(line.target[1, r]) + abs(move.push[r]))
        if side == FREE:
            tied, still = TIED_ALPHA * in_w / norm, STILL_ALPHA * terms / norm**2
            for upper in range(2):
                sign = 2 * upper - 1
                gap = sign * (_bound(line, r, sign, t) - state.alpha[r])
                closing = sign * (move.alpha[r] - speed * _slope(line, r, sign))
                distance[upper, r] = gap if gap > tied else 0.0
                rate[upper, r] = closing if abs(closing) > still else 0.0
            continue
        sizes = norm * in_w + abs(line.target[0, r] + t * line.target[1, r])
        for k in range(len(state.u)):
            sizes += abs(basis.E[k, r] * state.u[k])
            terms += abs(basis.E[k, r] * move.u[k])
        upper, gap, closing = (side + 1) // 2, side * state.g[r], -side * move.g[r]
        distance[upper, r] = gap if gap > TIED_RESIDUAL * sizes else 0.0
        rate[upper, r] = closing if abs(closing) > max(STILL_RESIDUAL * terms, doubt[r]) else 0.0
        distance[1 - upper, r], rate[1 - upper, r] = np.inf, 0.0


@compiled
def _nearest(distance: Floats, rate: Floats) -> tuple[int, float]:
    """The limit that is met first, as upper·rows + row, and after how long."""
    size, limit, length = distance.shape[1], -1, np.inf
    for upper in range(2):
        for r in range(size):
            if rate[upper, r] > 0 and distance[upper, r] < length * rate[upper, r]:
                limit, length = upper * size + r, distance[upper, r] / rate[upper, r]
    return limit, length


@compiled
def _head_starts(basis: Basis, side: Sides, lead: Floats) -> None:
    for r in range(len(side)):
        norm = np.sqrt(basis.diagonal[r])
        lead[0, r] = lead[1, r] = (1 + (r * GOLDEN) % 1) * (1 / norm if side[r] == FREE else norm)


@compiled
def _break_tie(distance: Floats, rate: Floats, lead: Floats) -> int:
    """The tied limit whose head start runs out first. All others lose or gain theirs meanwhile."""
    size, tied = distance.shape[1], rate.copy()
    for upper in range(2):
        for r in range(size):
            tied[upper, r] = rate[upper, r] if distance[upper, r] == 0 else 0.0
    limit, length = _nearest(lead, tied)
    for upper in range(2):
        for r in range(size):
            lead[upper, r] = max(lead[upper, r] - length * tied[upper, r], 0.0)
    lead[limit // size, limit % size] = 0.0
    return limit


@compiled
def _advance(
    line: Line,
    state: State,
    move: Direction,
    speed: float,
    length: float,
    limit: int,
    distance: Floats,
    rate: Floats,
) -> None:
    size, step = len(state.alpha), speed * length + state.t[1]
    t = state.t[0] + step
    state.t[0], state.t[1] = t, step - (t - state.t[0])
    subtract(state.u, -length, move.u)
    subtract(state.g, -length, move.g)
    for r in range(size):
        lower, upper = _bound(line, r, LOWER, t), _bound(line, r, UPPER, t)
        if state.side[r] != FREE:
            state.alpha[r] = upper if state.side[r] == UPPER else lower
        elif limit == r or distance[0, r] == 0 and rate[0, r] == 0:
            state.alpha[r] = lower
        elif limit == size + r or distance[1, r] == 0 and rate[1, r] == 0:
            state.alpha[r] = upper
        else:
            state.alpha[r] = min(max(state.alpha[r] + length * move.alpha[r], lower), upper)


@compiled
def _record(basis: Basis, line: Line, state: State, trail: Trail, step: int) -> None:
    t, tied = state.t[0], TIED_ALPHA * _magnitude(basis, state.alpha)
    trail.t[step] = t
    for k in range(len(state.u)):
        trail.u[step, k] = state.u[k]
    for r in range(len(state.alpha)):
        alpha, side = state.alpha[r], state.side[r]
        if side == FREE:
            below, above = alpha - _bound(line, r, LOWER, t), _bound(line, r, UPPER, t) - alpha
            if min(below, above) * np.sqrt(basis.diagonal[r]) <= tied:
                side = LOWER if below <= above else UPPER
        trail.alpha[step, r], trail.side[step, r] = alpha, side
