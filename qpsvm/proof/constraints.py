"""Move a primal point until it provably meets every hard constraint."""

from collections.abc import Iterator

import numpy as np
from flint import arb, fmpq

from qpsvm.proof.balls import (
    ZERO,
    Balls,
    Fractions,
    Indices,
    Mask,
    array,
    ball_matrix,
    balls,
    fractions,
    independent_rows,
    zeros,
)
from qpsvm.proof.program import Program
from qpsvm.proof.space import Vector

MAX_PROJECTED_ROWS = 1000  # a verified solve takes cubic time, and several matrices of balls
MAX_EXACT_ROWS = 200  # for elimination in fractions, whose digits grow with the size
PROJECTIONS = 3  # each may break further rows, which join the next
OVERSHOOT = 1 + 2**-20  # a step just to the boundary would leave a ball on both sides of it


def broken(program: Program, xi: Balls) -> Mask:
    """The rows whose loss may be infinite at the shortfalls ξ."""
    too_high, too_low = ~program.has_upper & ~(xi <= 0), ~program.has_lower & ~(xi >= 0)
    return (program.ridge == 0) & (too_high | too_low)


def stepped(program: Program, w: Vector, u: Balls) -> Iterator[tuple[Vector, Balls]]:
    """Points (w, ξ) that may be feasible: this one, then stretched, then with one variable moved.

    Stretching w and u mends any hard margin, and moving a radius mends any ball or tube.
    """
    supply = program.supply(w, u)
    xi = program.target - supply
    yield w, xi
    rows = broken(program, xi)
    if not rows.any():
        return
    if (length := _length(xi[rows], supply[rows])) is not None:
        yield w * (1 + length), xi - supply * length
    for column in balls(program.E.T):
        if (length := _length(xi[rows], column[rows])) is not None:
            yield w, xi - column * length


def projected(program: Program, w: Vector, u: Balls, active: Mask) -> tuple[Vector, Balls] | None:
    """The nearest point (w, ξ) at which the hard rows that are active or broken have ξ = 0.

    No ball shows that ξ is exactly 0. But a verified linear solve shows that such a point exists,
    and encloses it.
    """
    xi = program.target - program.supply(w, u)
    hard = (program.ridge == 0) & ~(program.has_lower & program.has_upper)
    tight = (active & hard) | broken(program, xi)
    for _ in range(PROJECTIONS):
        if not 0 < tight.sum() <= MAX_PROJECTED_ROWS:
            return None
        rows, gram = _essential(program, np.flatnonzero(tight))
        try:
            weights = array(ball_matrix(gram).solve(ball_matrix(xi[rows, None])))[:, 0]
        except ZeroDivisionError:  # FLINT cannot show that the rows are independent
            return None
        step = zeros(len(xi))
        step[rows] = weights
        [change] = program.space.vectors(program.coef(step))
        moved = xi - program.supply(change, step @ program.E)
        moved[tight] = ZERO
        if not (further := broken(program, moved)).any():
            return w + change, moved
        tight |= further
    return None


def _length(xi: Balls, rates: Balls) -> arb | None:
    """A step after which every ξ − step·rate has passed 0, if they are all on the same side."""
    if not ((rates > 0) | (rates < 0)).all():
        return None
    steps = xi / rates
    longest = max(steps, key=lambda step: abs(step.mid()))
    size = max(step.abs_upper() for step in steps) + max(step.rad() for step in steps)
    return (size * (-OVERSHOOT if longest < 0 else OVERSHOOT)).mid()


def _essential(program: Program, rows: Indices) -> tuple[Indices, Balls]:
    """Rows at which ξ = 0 implies it for all, and their Gram matrix as functions of (w, u)."""
    distinct = {_equation(program, row): row for row in rows}
    rows = np.array(list(distinct.values()))
    gram = program.gram(rows, rows) + program.E[rows] @ program.E[rows].T
    system = np.column_stack([gram, program.target[rows]])
    if len(rows) <= MAX_EXACT_ROWS:
        exact = fractions(system.ravel()).reshape(system.shape)
        if np.array_equal(balls(exact), system):
            kept = independent_rows(exact)[0]
            return rows[kept], gram[np.ix_(kept, kept)]
    return rows, gram


def _equation(program: Program, row: int) -> tuple[object, ...]:
    """A key that two rows share only if ξ = 0 is the same equation for both."""
    sample = program.index[row]
    x = program.X[sample]
    if not program.kernel.by_formula:
        point = sample
    elif isinstance(x, str | np.ndarray):
        point = x if isinstance(x, str) else x.tobytes()
    else:
        point = x.indices.tobytes(), x.data.tobytes()
    target = fmpq(1) if program.sphere else program.declared_target[row]  # in units of K(x, x)/2
    numbers: Fractions = np.array([program.sign[row], target, *program.E[row]])
    return point, *numbers / next(filter(None, numbers), 1)
