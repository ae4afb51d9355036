"""The face of the free rows, and the active-set Newton step on it.

Once it is known which α lie on a bound, the others solve a linear system. A step factors that
system, walks towards its solution, and pins each row that meets a bound on the way. The objective
never falls, so a step is safe at any time.

Each group's sum is kept by one of its rows, the pivot, which makes up for what the others do. So
the unknowns are the other rows, and the system stays positive definite.
"""

from typing import NamedTuple

import numpy as np

from qpsvm.qp import Program, levels, tuning, yardsticks
from qpsvm.runtime import lapack
from qpsvm.runtime.jit import compiled, compiled_sum, leaf
from qpsvm.runtime.validation import Floats, Ints


class Face(NamedTuple):
    """The factored Hessian of some rows. With W its inverse, pins leave the inverse W − U'U.

    Attributes
    ----------
    R : ndarray
        The Cholesky factor of the Hessian in the unknowns.
    rows, pivots, against : ndarray
        For each unknown: its row, its group's pivot or −1, and how the pivot moves when it rises.
    U, used : ndarray
        A row for each constraint that was imposed, and how many those are.
    """

    R: Floats
    rows: Ints
    pivots: Ints
    against: Floats
    U: Floats
    used: Ints


def newton_step(
    qp: Program, rows: Ints, H: Floats, alpha: Floats, residual: Floats, missing: Floats
) -> tuple[Floats, Floats]:
    """`step` on some rows of a program, whose shared equalities lack `missing`. It overwrites H."""
    equalities = qp.equalities
    orientation, normals = equalities.orientation[rows], np.empty((0, len(rows)))
    if not equalities.grouped:
        normals = np.ascontiguousarray(equalities.overlap.normals[rows].T * orientation)
    box = qp.lower[rows], qp.upper[rows], qp.leverage[rows]
    groups = orientation, equalities.group[rows], equalities.count
    return step(H, alpha, residual, *box, *groups, normals, missing)


@compiled
def step(
    H: Floats,
    alpha: Floats,
    residual: Floats,
    lower: Floats,
    upper: Floats,
    leverage: Floats,
    orientation: Floats,
    group: Ints,
    count: int,
    normals: Floats,
    missing: Floats,
) -> tuple[Floats, Floats]:
    """The best α on these rows that keeps each group's sum and adds `missing` to normals·α.

    Returns α, and the change before it was rounded into α: at a large C, w needs those digits.
    """
    size = len(alpha)
    floor = np.empty(size)
    for r in range(size):
        floor[r] = abs(residual[r]) / (tuning.LONGEST_STEP * (upper[r] - lower[r]))
    face = factored(H, floor, orientation, group, count, len(normals))
    vectors = np.empty((1 + len(normals), len(face.rows)))
    reduce(face, residual, vectors[0])
    for k in range(len(normals)):
        reduce(face, normals[k], vectors[1 + k])
    solved = vectors.copy()
    lapack.solve(face.R, solved)
    for k in range(len(normals)):
        impose(face, solved[0], vectors[1 + k], solved[1 + k], missing[k])
    change = _walk(face, solved[0], alpha, lower, upper)
    new, totals = np.empty(size), np.zeros(count + 1)
    for r in range(size):
        new[r] = alpha[r] + change[r]
        totals[group[r]] += orientation[r] * alpha[r]
    snap(new, alpha, lower, upper, leverage)
    # A pinned pivot holds its group's sum only as well as the factor is conditioned.
    levels.meet_sums(new, lower, upper, leverage, orientation, group, totals[:count])
    return new, change


@compiled
def factored(
    H: Floats, floor: Floats, orientation: Floats, group: Ints, count: int, spare: int
) -> Face:
    """The face of H plus `floor` and the least damping that works, in the memory of H.

    It has room for a pin on every row, and for `spare` more constraints.
    """
    size, diagonal = len(H), np.empty(len(H))
    pivot_of = np.full(count + 1, -1)
    for r in range(size):  # the smallest row, which swamps no other's curvature
        diagonal[r], g = abs(H[r, r]), group[r]
        if g < count and (pivot_of[g] < 0 or diagonal[r] < diagonal[pivot_of[g]]):
            pivot_of[g] = r
    rows, pivots, against = np.empty(size, np.int64), np.empty(size, np.int64), np.empty(size)
    unknowns = 0
    for r in range(size):
        p = pivot_of[group[r]]
        if p != r:
            rows[unknowns], pivots[unknowns] = r, p
            against[unknowns] = -orientation[r] * orientation[p] if p >= 0 else 0.0
            unknowns += 1
    R = H.reshape(size * size)[: unknowns * unknowns].reshape((unknowns, unknowns))
    U = np.empty((size + spare, unknowns))
    face = Face(R, rows[:unknowns], pivots[:unknowns], against[:unknowns], U, np.zeros(1, np.int64))
    _eliminate_pivots(face, H)

    flat = tuning.FLAT * (yardsticks.typical(diagonal) or 1.0)
    own, damping = np.empty(unknowns), tuning.DAMPING
    for i in range(unknowns):
        own[i] = R[i, i] + floor[rows[i]]
    while True:
        for i in range(unknowns):
            terms = diagonal[rows[i]] + abs(against[i]) * diagonal[pivots[i]]
            R[i, i] = own[i] + damping * (terms if terms > 0 else flat)
        if lapack.factor(R) or not damping <= size:
            return face
        damping *= tuning.MORE_DAMPING
        for i in range(unknowns):  # the other triangle is as it was
            for j in range(i):
                R[j, i] = R[i, j]


@compiled
def _eliminate_pivots(face: Face, H: Floats) -> None:
    """Write the Hessian in the unknowns to `face.R`, which lies over the start of H."""
    slots, kept = np.full(len(H), -1), 0
    for p in face.pivots:
        if p >= 0 and slots[p] < 0:
            slots[p], kept = kept, kept + 1
    of_pivots = np.zeros((kept + 1, len(face.rows)))  # the last row stands for no pivot
    for p in range(len(H)):
        if slots[p] >= 0:
            reduce(face, H[p], of_pivots[slots[p]])
    row = np.empty(len(face.rows))
    for i in range(len(face.rows)):
        reduce(face, H[face.rows[i]], row)
        pivot = of_pivots[slots[face.pivots[i]] if face.pivots[i] >= 0 else kept]
        target, against = face.R[i], face.against[i]
        for j in range(len(row)):
            target[j] = row[j] + against * pivot[j]


@leaf
def reduce(face: Face, vector: Floats, out: Floats) -> None:
    """A gradient or a normal on the rows, in terms of the unknowns."""
    for i in range(len(out)):
        pivot = np.uint64(max(face.pivots[i], 0))
        out[i] = vector[np.uint64(face.rows[i])] + face.against[i] * vector[pivot]


@leaf
def expand(face: Face, move: Floats, out: Floats) -> None:
    """A move of the unknowns, as a move of all rows."""
    out[:] = 0.0
    for i in range(len(move)):
        out[face.rows[i]] = move[i]
    for i in range(len(move)):
        if face.pivots[i] >= 0:
            out[face.pivots[i]] += face.against[i] * move[i]


@compiled_sum
def impose(face: Face, direction: Floats, normal: Floats, solved: Floats, wanted: float) -> None:
    """Require normal·direction = wanted from now on, given `solved` = W·normal."""
    used, size = face.used[0], len(direction)
    column, entries, count = face.U[used], np.empty(size, np.int64), 0
    unconstrained = reached = 0.0
    for j in range(size):
        column[j] = solved[j]
        if normal[j] != 0:
            entries[count], count = j, count + 1
            unconstrained += normal[j] * solved[j]
            reached += normal[j] * direction[j]
    for k in range(used):
        earlier, overlap = face.U[k], 0.0
        for j in entries[:count]:
            overlap += earlier[j] * normal[j]
        for j in range(size):
            column[j] -= overlap * earlier[j]
    curvature = 0.0
    for j in entries[:count]:
        curvature += normal[j] * column[j]
    if curvature > tuning.IMPLIED * unconstrained:
        for j in range(size):
            direction[j] += column[j] * ((wanted - reached) / curvature)
            column[j] /= np.sqrt(curvature)
        face.used[0] += 1


@compiled
def _walk(face: Face, direction: Floats, alpha: Floats, lower: Floats, upper: Floats) -> Floats:
    """Follow `direction` to its end, pinning each row that meets a bound. Returns the change."""
    size = len(alpha)
    change, move, reach = np.zeros(size), np.empty(size), np.empty(size)
    pinned, slots = np.zeros(size, np.bool_), np.full(size, -1)
    normals = solved = np.empty((0, len(direction)))
    while True:
        expand(face, direction, move)
        first, length = -1, 1.0
        for r in range(size):
            move[r] = 0.0 if pinned[r] else move[r]
            room = (upper[r] if move[r] > 0 else lower[r]) - alpha[r] - change[r]
            reach[r] = max(room / move[r], 0.0) if move[r] != 0 else np.inf
            if reach[r] < length:
                first, length = r, reach[r]
        for r in range(size):
            change[r] += length * move[r]
        if first < 0:
            return change
        if slots[first] < 0:
            normals = _next_pins(face, reach, first, slots)
            solved = normals.copy()
            lapack.solve(face.R, solved)
        change[first] = (upper[first] if move[first] > 0 else lower[first]) - alpha[first]
        pinned[first] = True
        for j in range(len(direction)):
            direction[j] *= 1 - length
        impose(face, direction, normals[slots[first]], solved[slots[first]], 0.0)


@compiled
def _next_pins(face: Face, reach: Floats, first: int, slots: Ints) -> Floats:
    """The normals of `first` and of the rows that will meet a bound next; `slots` says where."""
    share = min(tuning.PINS_AT_ONCE / len(reach), 1.0)
    limit, count = min(yardsticks.quantile(reach, share), 1.0), 1
    for r in range(len(reach)):
        slots[r] = 0 if r == first else -1
        if r != first and reach[r] < limit:
            slots[r], count = count, count + 1
    normals = np.zeros((count, len(face.rows)))
    for i in range(len(face.rows)):
        if slots[face.rows[i]] >= 0:
            normals[slots[face.rows[i]], i] = 1.0
        if face.pivots[i] >= 0 and slots[face.pivots[i]] >= 0:
            normals[slots[face.pivots[i]], i] = face.against[i]
    return normals


@compiled
def snap(alpha: Floats, before: Floats, lower: Floats, upper: Floats, leverage: Floats) -> None:
    """Put `alpha` in its box, and on a bound where only the rounding of a step keeps it off.

    A far row does its work with a tiny α, and a heavy one must not round the others' away.
    """
    sizes, count, largest = np.empty(len(alpha)), 0, 0.0
    for r in range(len(alpha)):
        sizes[count] = max(abs(alpha[r]), abs(before[r]))
        largest = max(largest, sizes[count])
        count += sizes[count] > 0
    usual = min(largest, tuning.USUAL_ALPHA * yardsticks.median(sizes[:count]))
    for r in range(len(alpha)):
        slop = tuning.SNAP * max(abs(alpha[r]), abs(before[r]), usual / leverage[r] ** 2)
        below, above = alpha[r] - lower[r], upper[r] - alpha[r]
        if min(below, above) <= slop:
            alpha[r] = lower[r] if below <= above else upper[r]
