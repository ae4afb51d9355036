"""Newton steps on the free rows. They only propose an α, so nothing here has to be rigorous.

A hinge's gap is of first order in the residuals: at C = 10⁸ the last digit of a float α shows.
"""

import numpy as np
import scipy.linalg
from flint import arb, ctx, fmpq

from qpsvm.proof.balls import (
    Balls,
    Floats,
    Fractions,
    Indices,
    array,
    ball_matrix,
    balls,
    fraction,
    fractions,
    midpoints,
)
from qpsvm.proof.kernels import strips
from qpsvm.proof.program import Program
from qpsvm.proof.sparse import ONE, SIDE, Tableau, combined, diagonal, sandwich, times, transposed
from qpsvm.runtime.validation import EPS

MAX_PRECISE_ROWS = 120  # up to here a system is solved at full precision, and beyond in float64
MAX_STALLED_ROWS = 500  # the same once float64 has stalled: such a solve takes a few seconds
MAX_FLOAT_ROWS = 6000  # a larger system is left alone: this one takes 290 MB
BUDGET = 5_000_000  # the kernel values that all systems together may take, which bounds the time
OVERHEAD = 10_000  # what setting up any system costs, in kernel values
ROW_COST = 20  # and each of its rows, in exact elimination
PRODUCTS = 300  # a solve at full precision costs about size³ over this


class Newton:
    """Steps that zero the residuals on a face, which is a set of rows, and keep E'α as it is."""

    def __init__(self, program: Program, stalled: bool) -> None:
        self.program, self._budget = program, BUDGET
        self._precise_rows = MAX_STALLED_ROWS if stalled else MAX_PRECISE_ROWS
        self._face: _Face | None = None

    @property
    def exhausted(self) -> bool:
        """Whether the budget allows no further system."""
        return self._budget <= 0

    def improve(
        self, alpha: Fractions, residual: Balls, rows: Indices
    ) -> tuple[Fractions, Indices]:
        """A better α in the box, and those of `rows` that did not run into a bound on the way."""
        program, alpha, share = self.program, alpha.copy(), fmpq(1)
        while (face := self._face_of(rows)) and (step := face.step(residual * share)) is not None:
            rows, lengths = face.rows, np.ones(len(step), object)
            for k, row in enumerate(rows.tolist()):
                room = program.room(row, alpha[row], step[k] > 0)
                if room is not None and room < abs(step[k]):
                    lengths[k] = room / abs(step[k])
            length = lengths.min()
            moved = program.clipped(_put(alpha, rows, alpha[rows] + step * length))
            free = rows[(program.can_rise(moved) & program.can_fall(moved))[rows]]
            alpha = program.clipped(_put(moved, free, fractions(balls(moved[free]))))
            if length == 1:
                break
            blocked = np.flatnonzero(lengths == length)
            spare = blocked[blocked >= face.rank]  # without these the face still spans E
            rows = np.delete(rows, spare if len(spare) else blocked[0])
            share *= fraction(arb(1 - length))
        return alpha, rows

    def _face_of(self, rows: Indices) -> "_Face | None":
        if self._face is None or set(self._face.rows) != set(rows):
            if self.exhausted:
                return None
            self._face = None  # frees its matrix before the next is built
            self._face = _Face(self.program, rows, self._precise_rows)
            size = len(rows) - self._face.rank
            self._budget -= size**2 // 2 + ROW_COST * len(rows) + OVERHEAD
            self._budget -= size**3 // PRODUCTS if size <= self._precise_rows else 0
        return self._face


class _Face:
    """The dual's Hessian H on some rows, reduced to the moves that keep E'α.

    The first `rank` rows are a basis: each of the `_moves` changes one of the others by 1, and the
    basis to match. Reducing before rounding removes what all rows share, such as their
    distance from the origin.
    """

    def __init__(self, program: Program, rows: Indices, precise_rows: int) -> None:
        tableau = Tableau.of_dependencies(program.E, rows)
        basic = np.isin(rows, list(tableau))
        self.rows, self.rank = np.concatenate([rows[basic], rows[~basic]]), len(tableau)
        others = rows[~basic] if len(rows) - self.rank <= MAX_FLOAT_ROWS else rows[:0]
        following, size = transposed(tableau.items()), len(others)
        self._moves = moves = [{row: ONE} | following.get(row, {}) for row in others.tolist()]
        self._precise = size <= precise_rows
        self._H = np.zeros((size, size), object if self._precise else float)
        if not size:
            return

        lines, ridge = [combined(program.S, move) for move in moves], balls(program.ridge)
        for strip in strips(np.arange(size), size if self._precise else SIDE):
            below, across = slice(strip[0], size), slice(strip[0], strip[-1] + 1)
            H = program.gram(lines[below], lines[across])
            if program.ridge[rows].any():
                H += sandwich(moves[below], diagonal(ridge), moves[across])
            self._H[below, across] = H
        # A row with no curvature, such as the twin of a basic row, borrows the scale of the rest.
        sizes = np.abs(self._H.diagonal().astype(float))
        fallback = program.curvature[others] * EPS
        self._sizes = np.where(sizes > 0, sizes, np.where(fallback > 0, fallback, EPS))
        if self._precise:
            # A singular system then gives a long step along its null space, as far as a bound.
            self._H[np.diag_indices(size)] += balls(self._sizes) / 2 ** (ctx.prec * 5 // 8)
        else:
            self._factor = _cholesky(self._H, np.sqrt(self._sizes))

    def step(self, residual: Balls) -> Fractions | None:
        """The move of `rows` that zeroes their residuals, or None if none was found."""
        if not self._moves:
            return None
        pull = midpoints(times(self._moves, residual))
        if self._precise:
            H, right = ball_matrix(self._H), ball_matrix(pull[:, None])
            move = array(H.solve(right, nonstop=True, algorithm="approx"))[:, 0]
        elif self._factor is not None:
            roots = np.sqrt(self._sizes)
            scaled = pull.astype(float) / roots
            move = balls(
                scipy.linalg.cho_solve((self._factor, False), scaled, False, False) / roots
            )
        else:
            return None
        if not all(value.is_finite() for value in move):
            return None
        step = combined(self._moves, dict(enumerate(fractions(move))))
        return np.array([step.get(row, fmpq(0)) for row in self.rows.tolist()], object)


def _cholesky(H: Floats, roots: Floats) -> Floats | None:
    """The upper factor of H scaled to a unit diagonal, from its lower triangle and in its place."""
    H /= roots
    H /= roots[:, None]
    H[np.diag_indices(len(H))] += 16 * len(H) * EPS  # more than rounding takes from an eigenvalue
    factor, failed = scipy.linalg.lapack.dpotrf(H.T, overwrite_a=1)
    return None if failed else factor


def _put(values: Fractions, rows: Indices, new: Fractions) -> Fractions:
    values = values.copy()
    values[rows] = new
    return values
