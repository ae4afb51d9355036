"""Walk along a family, keep what the certificate accepts, and start afresh where it does not."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from qpsvm.certificate.residuals import EXCUSED
from qpsvm.errors import NotCertifiedError, TooLargeError
from qpsvm.parametric import basis as bases
from qpsvm.parametric import pieces, walk
from qpsvm.parametric.family import Family, along
from qpsvm.parametric.walk import FREE, LOWER, UPPER, Line, Sides, State, Trail
from qpsvm.qp import Program, yardsticks
from qpsvm.runtime.progress import progress
from qpsvm.runtime.validation import EPS, Floats, Ints
from qpsvm.solving import solve

MAX_ROWS = 10_000  # H is dense: 800 MB
BATCH = 256  # steps that are certified together, which makes their kernel sums a matrix product
INSTANT = 1e-10  # of the parameter: a shorter piece is a jump, or a tie that rounding has split
ROUND_DIGITS = 4  # of a family's unit: the numbers that data are recorded in
FRESH_STARTS = 4  # without headway, each with more damping than the one before
IDLE_STEPS = 20  # for each row: so many steps without headway are going round in circles


class Knot(NamedTuple):
    """The end of a piece: each row's side, the α of those that are on no bound, and u."""

    t: float
    side: Sides
    free: Floats
    u: Floats


@dataclass(eq=False)
class Route:
    """A certified path, in the order of t.

    Attributes
    ----------
    knots : list of Knot
        The answer is linear between neighbours. Two at one t are a jump.
    turns : list of float
        The t at which some row changes sides.
    stopped : str or None
        Why the knots end short of the family's length.
    """

    family: Family
    knots: list[Knot] = field(default_factory=list)
    turns: list[float] = field(default_factory=list)
    stopped: str | None = None
    _sides: Sides | None = None  # on the last piece that had a length

    def alpha(self, knots: Sequence[Knot]) -> Floats:
        """A row of α for each knot, on the family's rows."""
        line, t = self.family.line, np.array([knot.t for knot in knots])
        side = np.array([knot.side for knot in knots])
        lower, upper = along(line.lower, t), along(line.upper, t)
        alpha = np.where(side == UPPER, upper, lower)
        free = side == FREE
        alpha[free] = np.concatenate([knot.free for knot in knots]).clip(lower[free], upper[free])
        return alpha

    def between(self, a: Knot, b: Knot, t: float) -> Knot:
        """The answer at t on the piece from a to b."""
        if not a.t < t < b.t:
            return a if t <= a.t else b
        share, side, (first, last) = (t - a.t) / (b.t - a.t), sides_on(a, b), self.alpha([a, b])
        alpha = first + share * (last - first)
        return Knot(t, side, alpha[side == FREE], a.u + share * (b.u - a.u))

    def lasts(self, start: float, end: float) -> bool:
        """Whether the piece between two t has a length."""
        family = self.family
        origin = 1 / family.high if family.reciprocal else family.low
        size = origin + end if origin > 0 else max(-origin, end, family.unit)
        return end - start > INSTANT * min(size, family.length)

    def extend(self, knots: Sequence[Knot], max_pieces: int) -> bool:
        """Add knots. Returns False at the one that would make a piece too many."""
        for knot in knots:
            if self.knots and self.lasts(self.knots[-1].t, knot.t):
                sides = sides_on(self.knots[-1], knot)
                if self._sides is not None and (sides != self._sides).any():
                    if len(self.turns) + 1 >= max_pieces:
                        return False
                    self.turns.append(self.knots[-1].t)
                self._sides = sides
            self.knots.append(knot)
        return True


def sides_on(a: Knot, b: Knot) -> Sides:
    """Each row's side inside the piece from a to b."""
    return a.side * (a.side == b.side)


def equalities_for(d: Program, rows: Ints) -> tuple[Floats, Floats]:
    """E' on `rows` with each equality scaled to the size of √H, and the factors that did it."""
    E = np.ascontiguousarray(d.E.take(rows).toarray().T)
    size = yardsticks.typical(d.norms[d.live] ** 2 + d.ridge[d.live]) or 1.0
    usual = np.array([yardsticks.typical(np.abs(row)) or 1.0 for row in E])
    units = 2.0 ** np.round(np.log2(np.sqrt(size) / usual))  # which scale without rounding
    return E * units[:, None], units


def follow(family: Family, tol: float, max_pieces: int) -> Route:
    """The path from t = 0, as far as it can be certified."""
    if len(family.rows) > MAX_ROWS:
        raise TooLargeError(
            f"this problem has {len(family.rows):,} rows; the limit of an exact path is "
            f"{MAX_ROWS:,}. selection.path solves at a list of values."
        )
    route, walker, failures = Route(family), _Walker(family, tol), 0
    with progress("exact path") as report:
        while failures < FRESH_STARTS:
            began = route.knots[-1].t if route.knots else 0.0
            for knots in walker.batches(route, failures):
                if not route.extend(knots, max_pieces):
                    route.stopped = f"it has more than max_pieces={max_pieces:,} pieces"
                    return route
                if route.knots and route.knots[-1].t >= family.length:
                    return route
                if route.knots:
                    report(route.knots[-1].t / family.length, f"{len(route.turns):,} breakpoints")
            advanced = route.knots and route.lasts(began, route.knots[-1].t)
            failures = 0 if advanced else failures + 1
    route.stopped = "the next piece could not be certified in float64"
    if not route.knots:
        raise NotCertifiedError(
            f"the path cannot start at {family.name}={family.value(0.0):g}: float64 does not "
            "resolve f from α alone. Scale the features, or use selection.path."
        )
    route.extend(walker.salvaged(route), max_pieces)
    return route


class _Walker:
    """The family in the terms of `walk`."""

    def __init__(self, family: Family, tol: float) -> None:
        d, self.family, self.tol = family.template, family, tol
        self.H = np.ascontiguousarray(d.hessian(family.rows))
        self.E, self.units = equalities_for(d, family.rows)
        self.line = family.line._replace(cost=family.line.cost * self.units)
        self.trail = Trail.empty(BATCH, len(self.H), len(self.E))
        self._refused: Knot | None = None

    def batches(self, route: Route, failures: int) -> Iterator[list[Knot]]:
        """Certified knots from the end of `route` on, until one fails.

        It starts from the last knot with a new factor or, if that has failed, from a new solve.
        """
        if route.knots and failures == 0:
            last = route.knots[-1]
            start = last.t, route.alpha([last])[0], last.u
        else:
            t = route.knots[-1].t if route.knots else 0.0
            try:
                start = t, *self._solved(t)
            except NotCertifiedError:
                if not route.knots:
                    raise
                return
        basis, state, side = self._settled(*start, bases.DAMPING * bases.MORE_DAMPING**failures)
        knots = [Knot(start[0], side, state.alpha[side == FREE], state.u * self.units)]
        outcome, idle = walk.PAUSED, 0
        while outcome == walk.PAUSED and idle <= IDLE_STEPS * len(self.H):
            before = state.t[0]
            steps, outcome = walk.walk(basis, self.line, state, self.family.length, self.trail)
            idle = 0 if route.lasts(before, state.t[0]) else idle + steps
            knots += self._knots(steps)
            known = route.knots[-1:]
            judged = known + knots
            good = self._certified(route, judged)
            yield judged[len(known) : good]
            if good < len(judged):
                self._refused = judged[good]
                return
            knots = []

    def salvaged(self, route: Route) -> list[Knot]:
        """A knot as far along the piece that failed as can be certified, to a factor of 2.

        The last piece in C has no end, and float64 gives out somewhere on it.
        """
        last, knot = route.knots[-1], self._refused
        while knot is not None and route.lasts(last.t, knot.t):
            knot = route.between(last, knot, (last.t + knot.t) / 2)
            if self._certified(route, [last, knot]) == 2:
                return [knot]
        return []

    def _knots(self, steps: int) -> Iterator[Knot]:
        trail = self.trail
        t, sides = self._rounded(trail.t[:steps]), trail.side[:steps].copy()
        free = sides == FREE
        parts = np.split(trail.alpha[:steps][free], np.cumsum(free.sum(axis=1)))
        return map(Knot, t.tolist(), sides, parts, trail.u[:steps] * self.units)

    def _certified(self, route: Route, knots: Sequence[Knot]) -> int:
        t, u = np.array([knot.t for knot in knots]), np.array([knot.u for knot in knots])
        return pieces.certified(self.family, t, route.alpha(knots), u, self.tol)

    def _rounded(self, t: Floats) -> Floats:
        """t, with what is within an instant of a round number put on it.

        Where ε meets a target that most samples share, what rounding left of their difference
        would be the certificate's yardstick.
        """
        length, unit = self.family.length, self.family.unit
        if self.family.low > 0:  # an instant is then a share of the value, and not of the unit
            return t
        nearest = t.round(ROUND_DIGITS - int(np.log10(unit)))
        return np.where((abs(nearest - t) <= INSTANT * unit) & (t < length), nearest, t)

    def _solved(self, t: float) -> tuple[Floats, Floats]:
        family = self.family
        d = family.sharing(family.value(t))
        d.gram.require_psd("an exact path")
        point, rows = solve(d, tol=self.tol).point, family.rows
        u = point.u
        if point.formulation is not d:  # it was solved on other features, about another origin
            u = point.variables
        lower, upper = along(self.line.lower, t), along(self.line.upper, t)
        alpha = np.where(point.alpha[rows] <= d.lower[rows], lower, point.alpha[rows])
        return np.where(point.alpha[rows] >= d.upper[rows], upper, alpha).clip(lower, upper), u

    def _settled(
        self, t: float, alpha: Floats, u: Floats, damping: float
    ) -> tuple[bases.Basis, State, Sides]:
        """A near optimum made exact. It is exact for other targets and costs: walk from those."""
        target, lower, upper, cost = (along(member, t) for member in self.line)
        H, E, u = self.H, self.E, u / self.units
        g = target - H @ alpha - u @ E
        side = np.where(alpha <= lower, LOWER, np.where(alpha >= upper, UPPER, FREE))
        side = np.where((lower >= upper) & (g > 0), UPPER, side).astype(np.int8)
        wrong, missing = np.where(side * g > 0, 0.0, g), cost - E @ alpha
        missing[abs(missing) <= EXCUSED * EPS * (abs(E) @ abs(alpha))] = 0.0
        still = np.zeros(len(g))
        members = (target, wrong), (lower, still), (upper, still), (cost, missing)
        basis = bases.factored(H, E, np.flatnonzero(side == FREE), damping)
        state = State(np.zeros(2), alpha.copy(), u, g - wrong, side)
        for _ in range(1 + IDLE_STEPS * len(g) // BATCH):
            steps, outcome = walk.walk(basis, Line(*map(np.array, members)), state, 1.0, self.trail)
            if outcome != walk.PAUSED:
                break
        state.t[:] = t, 0.0
        side = self.trail.side[steps - 1] if outcome == walk.ARRIVED else state.side
        return basis, state, side.copy()
