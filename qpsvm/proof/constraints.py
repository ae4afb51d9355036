"""Move a primal point until it provably meets every hard constraint."""

from collections.abc import Iterator

import numpy as np
from flint import arb, ctx

from qpsvm.proof.balls import (
    ZERO,
    Balls,
    Indices,
    Mask,
    array,
    ball_matrix,
    balls,
    fractions,
    independent_rows,
    midpoints,
    zeros,
)
from qpsvm.proof.program import Program
from qpsvm.proof.space import Vector
from qpsvm.proof.sparse import ONE, Line, Tableau, add, diagonal, sandwich, times

MAX_PROJECTED_ROWS = 1000  # a verified solve takes cubic time, and several matrices of balls
MAX_EXACT_ROWS = 200  # for elimination in fractions, whose digits grow with the size
PROJECTIONS = 3  # each may break further rows, which join the next
OVERSHOOT = 1 + 2**-20  # a step just to the boundary would leave a ball on both sides of it
DEPTH = 4  # how far inside its boundary a row is put, in units of the largest error

Primal = tuple[Vector, Balls]  # w, and the shortfalls ξ that it has with some u


def stepped(program: Program, w: Vector, u: Balls) -> Iterator[Primal]:
    """Points that may be feasible: this one, then stretched, then with free variables moved.

    Stretching w and u mends any hard margin. Moving a radius mends any ball or tube, and raising
    each sample's own slack mends its rows.
    """
    supply = program.supply(w, u)
    xi = program.target - supply
    yield w, xi
    if not _broken(program, xi).any():
        return
    if (length := _length(program, np.arange(len(xi)), xi, supply)) is not None:
        yield w * (1 + length), xi - supply * length
    xi = xi.copy()
    for column in sorted(program.equalities, key=len):
        rows, rates = np.array(list(column), np.intp), balls(np.array(list(column.values())))
        if (length := _length(program, rows, xi[rows], rates)) is not None:
            xi[rows] -= rates * length
    yield w, xi


def projected(program: Program, w: Vector, u: Balls, active: Mask) -> Primal | None:
    """A feasible point near this one, found by moving the hard rows that are active or broken."""
    xi = program.target - program.supply(w, u)
    hard = (program.ridge == 0) & ~(program.has_lower & program.has_upper)
    tight = (active & hard) | _broken(program, xi)
    if not 0 < tight.sum() <= MAX_PROJECTED_ROWS:
        return None
    if point := _onto(program, w, xi, tight):
        return point
    w, xi = _inside(program, w, xi, tight)
    return _onto(program, w, xi, _broken(program, xi))


def _excess(program: Program, xi: Balls, rows: Indices | slice) -> tuple[Mask, Mask]:
    """Which of these rows may have a shortfall ξ above, and below, what their loss allows."""
    hard = program.ridge[rows] == 0
    too_high = hard & ~program.has_upper[rows] & ~(xi <= 0)
    return too_high, hard & ~program.has_lower[rows] & ~(xi >= 0)


def _broken(program: Program, xi: Balls, rows: Indices | slice = slice(None)) -> Mask:
    too_high, too_low = _excess(program, xi, rows)
    return too_high | too_low


def _length(program: Program, rows: Indices, xi: Balls, rates: Balls) -> arb | None:
    """A step after which ξ − step·rate is allowed in all these rows, if some need it."""
    too_high, too_low = _excess(program, xi, rows)
    broken = too_high | too_low
    if not broken.any():
        return None
    steps, first = xi[broken] / rates[broken], broken.argmax()
    size = max(step.abs_upper() for step in steps) + max(step.rad() for step in steps)
    length = (size * (OVERSHOOT if (rates[first] > 0) == too_high[first] else -OVERSHOOT)).mid()
    return None if _broken(program, xi - rates * length, rows).any() else length


def _onto(program: Program, w: Vector, xi: Balls, tight: Mask) -> Primal | None:
    """The nearest point at which the tight rows have ξ = 0, if it is feasible.

    No ball shows that ξ is exactly 0. But a verified linear solve shows that such a point exists,
    and encloses it.
    """
    if not tight.any():
        return w, xi
    for _ in range(PROJECTIONS):
        if tight.sum() > MAX_PROJECTED_ROWS:
            return None
        rows, gram = _essential(program, np.flatnonzero(tight))
        try:
            weights = ball_matrix(gram).solve(ball_matrix(xi[rows, None]))
        except ZeroDivisionError:  # FLINT cannot show that the rows are independent
            return None
        moved_w, moved = _moved(program, w, xi, rows, array(weights)[:, 0])
        moved[tight] = ZERO
        if not (further := _broken(program, moved)).any():
            return moved_w, moved
        tight = tight | further
    return None


def _inside(program: Program, w: Vector, xi: Balls, tight: Mask) -> Primal:
    """A point at which the tight inequalities may hold strictly.

    It takes no verified solve, so they may depend on each other, as slopes at many points do.
    """
    side = program.has_upper.astype(int) - program.has_lower  # the sign that ξ may have
    depth = DEPTH * max(value.abs_upper() for value in xi[tight])
    for _ in range(PROJECTIONS):
        rows = np.flatnonzero(tight)
        gram, errors = _gram(program, rows), xi[rows] - side[rows].astype(object) * depth
        # Half the bits make a singular matrix regular, and the other half solve it.
        sizes = np.where(gram.diagonal() > 0, gram.diagonal(), 1)
        gram[np.diag_indices(len(rows))] += balls(sizes) / 2 ** (ctx.prec // 2)
        right = ball_matrix(errors[:, None])
        weights = array(ball_matrix(gram).solve(right, nonstop=True, algorithm="approx"))
        point = _moved(program, w, xi, rows, midpoints(weights[:, 0]))
        tight = tight | _broken(program, point[1])
        if not len(rows) < tight.sum() <= MAX_PROJECTED_ROWS:
            break
    return point


def _moved(program: Program, w: Vector, xi: Balls, rows: Indices, weights: Balls) -> Primal:
    """The point after (w, u) has moved along each of these rows by its weight."""
    step = zeros(len(xi))
    step[rows] = weights
    [change] = program.space.vectors(program.coef(step))
    return w + change, xi - program.supply(change, times(program.equalities, step))


def _gram(program: Program, rows: Indices) -> Balls:
    """The inner products of these rows, as functions of (w, u)."""
    S, E = [program.S[row] for row in rows], [program.E[row] for row in rows]
    return program.gram(S, S) + sandwich(E, diagonal(zeros(len(program.cost)) + 1), E)


def _essential(program: Program, rows: Indices) -> tuple[Indices, Balls]:
    """Rows at which ξ = 0 implies it for all, and their Gram matrix."""
    dependencies = Tableau.of_dependencies(_equations(program, rows), np.arange(len(rows)))
    rows = rows[sorted(dependencies)]
    gram = _gram(program, rows)
    system = np.column_stack([gram, program.target[rows]])
    if 0 < len(rows) <= MAX_EXACT_ROWS:
        exact = fractions(system.ravel()).reshape(system.shape)
        if np.array_equal(balls(exact), system):
            kept = independent_rows(exact)
            return rows[kept], gram[np.ix_(kept, kept)]
    return rows, gram


def _equations(program: Program, rows: Indices) -> list[Line]:
    """ξ = 0 for each row, as a line over the target, u and f. Equal points share their f."""
    first: dict[object, int] = {}
    equations, width = [], len(program.cost)
    for row in rows:
        line = dict(program.E[row])
        # A sphere's target is in units of K(x, x)/2.
        add(line, {-1: ONE}, ONE if program.sphere else program.declared_target[row])
        for position, value in program.S[row].items():
            point, output = divmod(position, program.outputs)
            shared = first.setdefault((_identity(program, point), output), position)
            add(line, {width + shared: ONE}, value)
        equations.append(line)
    return equations


def _identity(program: Program, point: int) -> object:
    """A key that two points share only if they have the same Φ(x)."""
    if not program.kernel.by_formula:
        return point
    x = program.X[point]
    if isinstance(x, str | np.ndarray):
        return x if isinstance(x, str) else x.tobytes()
    return x.indices.tobytes(), x.data.tobytes()
