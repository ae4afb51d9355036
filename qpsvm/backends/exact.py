"""An active-set method in rational arithmetic, which ends with a duality gap of exactly 0."""

from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from qpsvm.backends.ipm import IPM
from qpsvm.backends.limits import Limits
from qpsvm.backends.offers import accepted, dual_only
from qpsvm.backends.refine import refine
from qpsvm.errors import DeclinedError, TooLargeError
from qpsvm.qp import QP, BoxQP, Options, Program, Result
from qpsvm.runtime.forks import importing
from qpsvm.runtime.rational import fractions
from qpsvm.runtime.validation import Floats, Objects

MAX_ROWS = 200  # the digits of the fractions grow with the rows
DENOMINATOR = 10**6  # where α is not unique its starting values may stay, so they are kept simple


@dataclass(frozen=True)
class Exact:
    """Solve a dual of up to 200 rows in fractions, for kernels with rational values."""

    name = "exact"

    def declines(self, program: Program, side: str) -> str:
        """Why it cannot take this side of `program`; empty if it can."""
        if side == "dual" and not program.equalities.grouped:
            return "exact needs equalities that split into groups with ±1 coefficients"
        return dual_only(self, side)

    def solve(self, qp: QP, options: Options) -> Result:
        """Maximise a dual by an active-set method, without rounding."""
        box, limits = accepted(self, qp), Limits(options)
        if len(box.target) > MAX_ROWS:
            raise TooLargeError(
                f"the exact backend takes up to {MAX_ROWS} constraint rows, not "
                f'{len(box.target):,}; backend="smo" takes any number'
            )
        if box.rational is None:
            raise DeclinedError("the exact backend needs the problem in fractions")
        guess = IPM().solve(box, options)
        alpha = (refine(box, guess.x, guess.y, guess.w) or guess).x
        pivots = _Pivots(box, alpha, **box.rational())
        status = pivots.run(limits)
        result = Result(np.zeros(len(alpha)), None, status, iterations=pivots.count, vertex=True)
        result.limit = status == "limit reached"
        result.exact = None if status == "unbounded" else pivots.answer()
        return result


class _Pivots:
    """The method of van de Panne and Whinston, on z = ±α, whose groups have plain sums.

    The rows of `basis` have equal gradients within each group, and their KKT matrix is never
    singular. One violating row after another is driven until it joins them or meets a bound.
    """

    def __init__(
        self,
        qp: BoxQP,
        guess: Floats,
        Q: Objects,
        target: Objects,
        lower: Objects,
        upper: Objects,
        ridge: Objects,
        E: Objects,
        cost: Objects,
        unit: Fraction,
    ) -> None:
        self.group, self.groups, self.count = qp.equalities.group, qp.equalities.count, 0
        self.flip = flip = fractions(qp.equalities.orientation)
        self.H = _flint(np.outer(flip, flip) * Q + np.diag(ridge))
        self.target = _flint(target * flip)
        # None is an infinite bound.
        self.lower = _flint(np.where(flip > 0, lower, -upper))
        self.upper = _flint(np.where(flip > 0, upper, -lower))
        firsts = [int((self.group == g).argmax()) for g in range(self.groups)]
        self.patterns = _flint(E[firsts] * flip[firsts, None])
        self.basis, self.members = firsts, _flint(self.group[:, None] == np.arange(self.groups))
        self._start(qp, guess, _solve(self.patterns.T, _flint(cost)), unit)

    def _start(self, qp: BoxQP, alpha: Floats, totals: Objects, unit: Fraction) -> None:
        """Begin at `alpha`, a floating-point answer, and meet the equalities exactly."""
        simple = [Fraction(a).limit_denominator(DENOMINATOR) for a in np.nan_to_num(alpha)]
        self.z = _flint(np.array(simple) * unit * self.flip)
        for at, plus, minus in (
            (qp.upper, self.upper, self.lower),
            (qp.lower, self.lower, self.upper),
        ):
            self.z = np.where(alpha == at, np.where(self.flip > 0, plus, minus), self.z)
        for r, (low, high) in enumerate(zip(self.lower, self.upper, strict=True)):
            self.z[r] = self.z[r] if low is None else max(self.z[r], low)
            self.z[r] = self.z[r] if high is None else min(self.z[r], high)
        free = (qp.lower < alpha) & (alpha < qp.upper)
        self.order = np.argsort(~free, kind="stable").tolist()
        for g in range(self.groups):
            rows = [r for r in self.order if self.group[r] == g]
            self.basis[g] = rows[0]
            for r in rows:
                missing = totals[g] - self.z[rows].sum()
                room = self._room(r, missing)
                self.z[r] += (
                    missing if room is None or room > abs(missing) else room * _sign(missing)
                )
        self.residual = self.target - _times(self.H, self.z)
        if free.any():
            self._jump(list(dict.fromkeys([*self.basis, *np.flatnonzero(free).tolist()])))

    def _jump(self, rows: list[int]) -> None:
        """Make the independent `rows` the basis if that is feasible, which spares a pivot each."""
        columns = np.vstack([self.H[np.ix_(rows, rows)], self.members[rows].T])
        reduced, rank = _matrix(columns).rref()
        leading = (np.array(reduced.entries()).reshape(columns.shape)[:rank] != 0).argmax(axis=1)
        if not (basis := [rows[k] for k in leading]):
            return
        move = self._solve_on(basis, self.residual[basis], _flint(np.zeros(self.groups)))
        rooms = (self._room(row, step) for row, step in zip(basis, move, strict=True))
        if all(room is None or abs(step) <= room for room, step in zip(rooms, move, strict=True)):
            self.basis, self.residual = basis, self.residual - _times(self.H[:, basis], move)
            self.z[basis] += move

    def _solve_on(self, basis: list[int], gradients: Objects, sums: Objects) -> Objects:
        """The move of `basis` that takes `gradients` off it, up to a level, and adds `sums`."""
        members, corner = self.members[basis], _flint(np.zeros((self.groups, self.groups)))
        kkt = np.block([[self.H[np.ix_(basis, basis)], members], [members.T, corner]])
        return _solve(kkt, np.concatenate([gradients, sums]))[: len(basis)]

    def run(self, limits: Limits) -> str:
        while (violator := self._first_violator()) is not None:
            if limits.reached(self.count):
                return "limit reached"
            if not self._drive(*violator):
                return "unbounded"
        return "solved"

    def _first_violator(self) -> tuple[int, int] | None:
        """A row and the way that it pushes. Taking the first is Bland's rule against cycling."""
        pushes = self.residual - self._levels()[self.group]
        movable = (r for r in self.order if pushes[r] != 0 and self._room(r, pushes[r]) != 0)
        return next(((r, _sign(pushes[r])) for r in movable), None)

    def _drive(self, row: int, way: int) -> bool:
        while True:
            self.count += 1
            basis = self.basis
            follow = self._solve_on(basis, self.H[basis, row], self.members[row])
            rows, direction = [*basis, row], np.append(-way * follow, way)
            effect = _times(self.H[:, rows], direction)
            slope, curvature = self.residual[rows] @ direction, effect[rows] @ direction
            stops = [
                (room / abs(rate), self.order.index(r), r)
                for r, rate in zip(rows, direction, strict=True)
                if rate != 0 and (room := self._room(r, rate)) is not None
            ]
            if curvature > 0:
                stops.append((slope / curvature, -1, -1))
            if not stops:
                return False
            length, _, blocker = min(stops)
            self.z[rows] += direction * length
            self.residual = self.residual - effect * length
            if blocker == row:
                return True
            self.basis = [r for r in basis if r != blocker]
            orphaned = (
                self.group[row] < self.groups and self.group[row] not in self.group[self.basis]
            )
            if blocker == -1 or orphaned:
                self.basis.append(row)
                return True

    def _room(self, row: int, way: Any) -> Any:
        bound = self.upper[row] if way > 0 else self.lower[row]
        return None if bound is None else abs(bound - self.z[row])

    def _levels(self) -> Objects:
        """Each group's common gradient, then 0 for the rows in no group."""
        levels = _flint(np.zeros(self.groups + 1))
        levels[self.group[self.basis]] = self.residual[self.basis]
        return levels

    def answer(self) -> tuple[Objects, Objects, Fraction]:
        """α, u and the objective. A level that no free row fixes is the middle of its interval."""
        levels = self._levels()[:-1]
        for g in range(self.groups):
            rows = np.flatnonzero(self.group == g).tolist()
            up, down = (
                [self.residual[r] for r in rows if self._room(r, way) != 0] for way in (1, -1)
            )
            ends = [pick(values) for pick, values in ((max, up), (min, down)) if values]
            levels[g] = sum(ends) / len(ends)
        objective = self.z @ (self.target + self.residual) / 2
        python = np.frompyfunc(lambda q: Fraction(int(q.p), int(q.q)), 1, 1)
        return python(self.z) * self.flip, python(_solve(self.patterns, levels)), python(objective)


def _sign(value: Any) -> int:
    return 1 if value > 0 else -1


def _flint(values: ArrayLike) -> Objects:
    """An array of FLINT rationals, which are far faster than `Fraction`; None for infinity."""
    with importing:
        from flint import fmpq

    def convert(value: Any) -> Any:
        return None if abs(value) == np.inf else fmpq(*Fraction(value).as_integer_ratio())

    return np.frompyfunc(convert, 1, 1)(values)


def _matrix(values: Objects) -> Any:
    with importing:
        from flint import fmpq_mat

    return fmpq_mat(len(values), values.shape[1] if values.ndim > 1 else 1, values.ravel().tolist())


def _solve(matrix: Objects, vector: Objects) -> Objects:
    return np.array(_matrix(matrix).solve(_matrix(vector)).entries(), object)


def _times(matrix: Objects, vector: Objects) -> Objects:
    return np.array((_matrix(matrix) * _matrix(vector)).entries(), object)
