"""Measure each difference between two answers to one problem, and say what it means.

The objective and w are unique, so there a difference beyond the gaps is an error. α and the free
variables need not be. A difference in them is "not unique" only if both answers are certified,
they agree in all that is unique, and `uniqueness` finds the direction that joins them.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from qpsvm.certificate.residuals import EXCUSED
from qpsvm.checks import agreement, uniqueness
from qpsvm.problems.typeset import subscript
from qpsvm.qp import yardsticks
from qpsvm.runtime.cached import cached_property
from qpsvm.runtime.validation import EPS, Floats, Ints, Mask
from qpsvm.solving import Solution

SAME, NOT_UNIQUE, WITHIN_TOL, ERROR = "same", "not unique", "within tol", "error"
STATES = ("zero", "free", "bounded")
ZERO, FREE, BOUNDED = range(3)
LISTED = 5  # a vector of up to so many entries is shown entry by entry


@dataclass(frozen=True)
class Quantity:
    """One line of a comparison.

    Attributes
    ----------
    first, second : float
        Its value in each answer; of a vector, the size that `name` says.
    difference, allowed : float or None
        How far apart they are, and how much of that the certificates' errors account for. Of a
        vector, both are for the entry furthest beyond its allowance, or else furthest apart.
    verdict : {"same", "not unique", "within tol", "error"} or None
    """

    name: str
    first: float
    second: float
    difference: float | None = None
    allowed: float | None = None
    verdict: str | None = None


class Differences:
    """Two solutions of one problem, whose certificates are at the same tolerance."""

    def __init__(self, first: Solution, second: Solution) -> None:
        self.first, self.second, self.pair = first, second, (first, second)
        self.d, self.tol = first.formulation, first.kkt.tol
        self.certified = [solution for solution in self.pair if solution.kkt.ok]
        # One may be on a polynomial kernel's values, and the other on its monomials.
        self.same_space = first.formulation.Q.explicit == second.formulation.Q.explicit

    def quantities(self) -> dict[str, Quantity]:
        """Every line, by a short key."""
        lines = {"objective": self.objective, "w": self.w}
        if self.first.w is not None and self.second.w is not None:
            lines |= _entries("w", self.first.w, self.second.w)
        lines |= dict(self._variables())
        has_interval = self.d.offset.ndim == 1 and self.d.offset.any() and self.d.equalities.grouped
        if has_interval and len(self.certified) == 2:
            for end, name in enumerate(("least b", "greatest b")):
                one, other = (float(solution.b_interval[end]) for solution in self.pair)
                lines[name] = Quantity(name, one, other)
        lines |= {"f": self.f, "alpha": self.alpha, "slack": self._slack()}
        for state in (FREE, BOUNDED):
            one, other = (int((states == state).sum()) for states in self.states)
            lines[STATES[state]] = Quantity(f"{STATES[state]} rows", one, other)
        return lines

    @cached_property
    def sound(self) -> bool:
        """Whether both are certified, and agree in everything that is unique."""
        unique = (self.objective, self.w, self.f)
        return len(self.certified) == 2 and all(line.verdict != ERROR for line in unique)

    @cached_property
    def states(self) -> list[Ints]:
        """For each answer, each row's position in `STATES`, to the certificate's tolerance."""
        return [row_states(solution) for solution in self.pair]

    @cached_property
    def objective(self) -> Quantity:
        values = [solution.objective for solution in self.pair]
        allowed = self._allowed(agreement.objective_error)
        return _line("objective", values, values[0] - values[1], allowed, ERROR)

    @cached_property
    def w(self) -> Quantity:
        one, other = (solution.point for solution in self.pair)
        if one.weights is not None and other.weights is not None:
            apart = float(np.linalg.norm(one.weights - other.weights))
            noise = np.linalg.norm(one.w_noise + other.w_noise) + EPS * np.linalg.norm(one.weights)
        else:
            d = (one if one.w is None else other).formulation
            change = one.coef - other.coef
            apart = abs(float(np.vdot(change, d.gram.outputs(change)))) ** 0.5
            noise = EPS**0.5 * np.linalg.norm(d.norms * (one.alpha - other.alpha))  # it cancels
        allowed = self._allowed(_w_error) + EXCUSED * noise
        sizes = [
            point.squared_norm**0.5 if point.weights is None else np.linalg.norm(point.weights)
            for point in (one, other)
        ]
        return _line("‖w‖", sizes, apart, allowed, ERROR)

    @cached_property
    def values(self) -> list[Floats]:
        """Each answer's decision values on the samples."""
        return [agreement.decision_values(solution) for solution in self.pair]

    @cached_property
    def f(self) -> Quantity:
        agreed = len(self.certified) == 2 and self.objective.verdict == self.w.verdict == SAME
        meaning = NOT_UNIQUE if agreed and self._loose.any() else ERROR
        change = np.abs(self.values[0] - self.values[1]).reshape(self.d.n, -1).max(axis=1)
        sizes = [np.abs(values).max() for values in self.values]
        return _line("max |f|", sizes, change, self._allowed(agreement.decision_error), meaning)

    @cached_property
    def alpha(self) -> Quantity:
        change, allowed = self.first.alpha - self.second.alpha, self._allowed(_resolution)
        moved = np.abs(change) > allowed
        flat = self.sound and uniqueness.alpha_is_flat(self.first.point, change, moved)
        meaning = self._meaning(flat)
        return _line("Σ |α|", [np.abs(s.alpha).sum() for s in self.pair], change, allowed, meaning)

    def _slack(self) -> Quantity:
        d, slacks = self.d, [solution.slack for solution in self.pair]
        in_w = d.norms * self._allowed(_w_error)
        by_row = in_w + abs(d.E) @ self._u_allowed + self._allowed(_residual_error)
        own = d.owner >= 0
        allowed = d.scale * np.bincount(d.owner[own], by_row[own], d.n).astype(float)
        sizes = [np.abs(slack).sum() for slack in slacks]
        change = slacks[0] - slacks[1]
        return _line("Σ |slack|", sizes, change, allowed, self._meaning(self._loose.any()))

    def _variables(self) -> Iterator[tuple[str, Quantity]]:
        one, other = (solution.point.variables for solution in self.pair)
        # The user's b also carries the error in w, times the distance of the data from 0.
        allowed = self._u_allowed + np.abs(one - other - self._u_change)
        for name, place in self.d.layout.variables.items():
            values, vector = [one[place], other[place]], name in self.d.layout.vectors
            sizes = [np.abs(v).max() if vector else v[0] for v in values]
            verdict = self._meaning(self._loose[place].any())
            label = f"max |{name}|" if vector else name
            yield name, _line(label, sizes, values[0] - values[1], allowed[place], verdict)
            if vector:
                yield from _entries(name, *values).items()

    def _meaning(self, flat: bool | np.bool_) -> str:
        """The verdict on a difference in something that need not be unique."""
        if not self.sound:
            return ERROR
        return NOT_UNIQUE if flat else WITHIN_TOL

    def _allowed(self, error: Callable[[Solution], Floats | float]) -> Floats:
        """The sum of the two answers' errors. One that is not certified is held to the other's."""
        errors = [np.asarray(error(solution)) for solution in self.certified]
        return 2 * np.mean(errors, axis=0) if errors else np.zeros(np.shape(error(self.first)))

    @cached_property
    def _u_change(self) -> Floats:
        one, other = (solution.point for solution in self.pair)
        return one.u - other.u if self.same_space else one.variables - other.variables

    @cached_property
    def _u_sizes(self) -> Floats:
        """Each free variable's mean coefficient in the rows that have it."""
        E = self.d.E
        sums, counts = (np.bincount(E.point, v, E.points) for v in (np.abs(E.value), E.value != 0))
        return np.where(sums > 0, sums / np.maximum(counts, 1), 1.0)

    @cached_property
    def _u_allowed(self) -> Floats:
        """u is read off rows on the margin, and inherits the errors of their outputs."""

        def error(solution: Solution) -> float:
            d, residual = solution.formulation, _residual_error(solution)
            norm = d.norms[_on_margin(solution)].max(initial=yardsticks.typical(d.norms[d.live]))
            return norm * _w_error(solution) + 2 * yardsticks.median(residual[d.live])

        return self._allowed(error) / self._u_sizes

    @cached_property
    def _loose(self) -> Mask:
        """The free variables that differ beyond their errors, in a way that no free row fixes."""
        free = (self.states[0] == FREE) | (self.states[1] == FREE)
        part = uniqueness.loose_part(self.d, self._u_change, free, self._u_sizes)
        explained = np.abs(self._u_change - part) <= self._u_allowed
        return explained.all() & (np.abs(part) > self._u_allowed)


def _w_error(solution: Solution) -> float:
    """√(2·gap), but no more than a gap of tol·‖w‖² gives: a large gap must not excuse itself.

    Where w is about 0, the w that moves an average row by a typical output stands in for it.
    """
    d, kkt = solution.formulation, solution.kkt
    least = kkt.yardsticks.output / (float(d.norms[d.live].mean()) or 1.0)
    return min(kkt.accuracy.w, (2 * kkt.tol) ** 0.5 * max(solution.point.squared_norm**0.5, least))


def _resolution(solution: Solution) -> Floats:
    """The least change in each α that counts: the certificate's, or on the margin a finer one.

    Where most points nearly coincide, the certificate's unit of α is far larger than any α.
    """
    d, sizes, alpha = solution.formulation, solution.kkt.yardsticks, np.abs(solution.alpha)
    unit, margin = sizes.multiplier / d.leverage, _on_margin(solution)
    if norm := d.norms[margin].max(initial=0.0):
        unit[margin] = np.minimum(unit[margin], max(alpha.max(), sizes.output / norm**2))
    return solution.kkt.tol * np.maximum(unit, alpha)


def _on_margin(solution: Solution) -> Ints:
    live = solution.formulation.live
    return live[(np.abs(solution.point.residual) <= _residual_error(solution))[live]]


def _residual_error(solution: Solution) -> Floats:
    """The largest residual of each row that the certificate takes for 0."""
    return solution.kkt.tol * solution.kkt.yardsticks.output + EXCUSED * solution.point.noise


def row_states(solution: Solution) -> Ints:
    """Each row's position in `STATES`, to the certificate's tolerance."""
    d, alpha, near = solution.formulation, solution.alpha, _resolution(solution)
    low, high = alpha <= d.lower + near, alpha >= d.upper - near
    on_zero = low & (d.lower == 0) | high & (d.upper == 0)
    return np.where(on_zero, ZERO, np.where(low | high, BOUNDED, FREE))


def _line(
    name: str,
    sizes: Sequence[float | np.floating],
    change: Floats | float,
    allowed: Floats,
    meaning: str,
) -> Quantity:
    """The line for a `change`. Its verdict is `meaning` if that is more than `allowed`."""
    apart, allowed = np.broadcast_arrays(np.abs(np.ravel(change)), np.ravel(allowed))
    beyond = ~(apart <= allowed)
    worst = int(np.argmax(apart - allowed if beyond.any() else apart))
    first, second, difference, limit = map(float, (*sizes, apart[worst], allowed[worst]))
    return Quantity(name, first, second, difference, limit, meaning if beyond.any() else SAME)


def _entries(name: str, one: Floats, other: Floats) -> dict[str, Quantity]:
    """A line for each entry of a short vector."""
    if one.ndim > 1 or len(one) > LISTED:
        return {}
    names = [name + subscript(str(k)) for k in range(len(one))]
    return {
        entry: Quantity(entry, a, b, abs(a - b))
        for entry, a, b in zip(names, one.tolist(), other.tolist(), strict=True)
    }
