"""Look near a solution for the pair of feasible points that proves the most."""

import math
from typing import NamedTuple

import numpy as np
from flint import arb

from qpsvm.proof import constraints
from qpsvm.proof.balls import (
    INFINITY,
    Balls,
    Floats,
    Fractions,
    Indices,
    Mask,
    above,
    balls,
    floats,
    fraction,
    midpoints,
    precision,
)
from qpsvm.proof.bounds import Bounds, bounds
from qpsvm.proof.equalities import feasible
from qpsvm.proof.hints import Hints
from qpsvm.proof.newton import Newton
from qpsvm.proof.program import Program
from qpsvm.proof.report import Proof
from qpsvm.proof.space import LinearSpace, Vector
from qpsvm.proof.sparse import Tableau
from qpsvm.runtime.threads import serial_blas
from qpsvm.solving import Solution

PRECISIONS = (128, 256, 512, 1024)  # in bits; the next is tried only if rounding was the obstacle
ROUNDS = 30  # of corrections at one precision; a good answer needs one or two
ENTERING = 8  # the rows that may leave their bounds in one round
PROGRESS = 4  # the factor by which a gap must fall for more of the same to be worth it
SHARPNESS = 1e-2  # the share of `distance` that may be uncertainty about w*
NEGLIGIBLE = 1e-24  # a relative gap that leaves twelve digits of w*
LARGE_FACE, GOOD_ENOUGH = 2000, 1e-8  # past this many free rows, this relative gap is left alone
NEAR = 1e-6  # an interior-point method leaves α about this close to a bound, relative to its size
INDEFINITE = 1e-9  # a squared norm this far below 0, relative to its terms, is no mere rounding
# The ends move outward by 256 units of the last place. An interval of one unit would miss the
# optimum as any float64 program prints it.
MARGIN = 2.0**-44

ASSUMED_PSD = "the kernel matrix is positive semidefinite"
AS_WRITTEN = (
    "each parameter is the short fraction that rounds to it, such as 1/3; "
    "with its binary value the problem is unbounded"
)


class Found(NamedTuple):
    """Bounds, whether the solution had a finite w, and what was taken on trust."""

    bounds: Bounds
    has_w: bool
    assumptions: tuple[str, ...]


def best_proof(solution: Solution) -> Proof:
    """`prove`, once the size is known to be within the limits."""
    if (found := best_bounds(solution)) is None:
        return Proof()
    with precision(PRECISIONS[0]):
        return _rounded(found.bounds, solution.formulation.scale, found.has_w, found.assumptions)


def best_bounds(solution: Solution, radius: float | None = None) -> Found | None:
    """The best bounds near a solution; None if no α is feasible.

    The search ends once w* is confined to `radius`, by default to a share of the solution's error.
    """
    # Floats only guide the search, so their overflows are harmless.
    with serial_blas(), np.errstate(all="ignore"):
        attempts = (_with_rising_precision(solution, written, radius) for written in (False, True))
        return next(filter(None, attempts), None)


def _with_rising_precision(
    solution: Solution, as_written: bool, radius: float | None
) -> Found | None:
    alpha, previous = None, None
    for bits in PRECISIONS:
        with precision(bits):
            program = Program(solution.formulation, as_written)
            hints = Hints(solution, isinstance(program.space, LinearSpace))
            if alpha is None:
                alpha = feasible(program, hints.boxed(program), np.zeros(len(program.rows)))
            if alpha is None:
                return None
            search = _Search(program, hints, alpha, radius)
            stalled = search.run(stalled_before=previous is not None)
            if previous is not None and previous.gap < search.best.gap:
                search.best = previous
            assumptions = (ASSUMED_PSD,) * program.kernel.assumed_psd + (AS_WRITTEN,) * as_written
            if search.refuted():
                return Found(Bounds(-INFINITY), False, assumptions)
            found = Found(search.best, hints.has_w, assumptions)
            # With no feasible point yet, more bits may show exactly how hard rows depend on others.
            gap = search.best.gap
            in_vain = previous is not None and gap.is_finite() and not gap * PROGRESS < previous.gap
            if not stalled or in_vain:
                break
            alpha, previous = search.alpha, search.best
            del search, program  # their kernel values, before the next are computed
    return found


def _rounded(best: Bounds, scale: float, has_w: bool, assumptions: tuple[str, ...]) -> Proof:
    margin = best.dual.abs_upper() * MARGIN
    lower = -above((margin - best.dual) * scale) + 0.0
    if not has_w:
        return Proof(lower, assumptions=assumptions)
    # The corrections may have found a better point than the solution's. A w at a distance d from
    # w* costs at least ½d² more, and the interval keeps that, so that a poor answer shows.
    upper = best.dual + best.gap + best.offset * best.offset / 2 + margin
    return Proof(lower, above(upper * scale), above(best.offset + best.radius), assumptions)


class _Search:
    """An active-set method that starts at the solution, and keeps the best bounds that it meets."""

    def __init__(
        self, program: Program, hints: Hints, alpha: Fractions, radius: float | None
    ) -> None:
        self.program, self.alpha, self.u, self.radius = program, alpha, balls(hints.u), radius
        space = program.space
        if isinstance(space, LinearSpace):
            self.claimed, [self.w] = space.from_weights(hints.w), space.vectors(program.coef(alpha))
        else:
            space.expect(program.points(self._free()))  # whose columns each correction needs again
            self.claimed, self.w = space.vectors(balls(hints.w), program.coef(alpha))
        self.best = Bounds(program.dual_objective(alpha, self.w))
        self._offer(self.claimed)

    def run(self, stalled_before: bool) -> bool:
        """Correct α while that helps. Return whether it stalled, which more precision may cure."""
        newton = Newton(self.program, stalled_before)
        face, last_gap, settled = np.empty(0, np.intp), INFINITY, False
        for number in range(ROUNDS):
            order, basis = self._settle_variables(face)
            gap = self._offer(self.w)
            if self._sharp():
                return False
            residual = self._residual()
            if not all(value.is_finite() for value in residual):
                return True
            if settled and not gap * PROGRESS < last_gap:
                break
            if number == 0 and self._move(self._pressed(floats(residual))):
                (order, basis), residual = self._settle_variables(face), self._residual()
            rows = order[self._working_set(basis, residual)[order]]
            alpha, kept = newton.improve(self.alpha, residual, rows)
            self._move(alpha)
            settled, face, last_gap = set(kept) == set(face), kept, gap
        else:
            settled = False
        if not self._sharp():
            self._settle_variables(face)
            if point := constraints.projected(self.program, self.w, self.u, self.alpha != 0):
                self._keep(*point)
        return settled and not newton.exhausted and not self._sharp()

    def refuted(self) -> bool:
        """Whether a vector at hand shows that the kernel matrix is far from semidefinite."""
        program = self.program
        if not program.kernel.assumed_psd:
            return False
        for w in (self.w, self.claimed, self.w - self.claimed):
            terms = (floats(w.coordinates) ** 2).sum(axis=1) @ np.abs(floats(program.diagonal))
            if program.space.squared_norm(w) < -INDEFINITE * float(terms):
                return True
        return bool((program.diagonal < 0).any())

    def _offer(self, w: Vector) -> arb:
        """Try w and its feasible neighbours as the primal point, and return their least gap."""
        return min(self._keep(*point) for point in constraints.stepped(self.program, w, self.u))

    def _keep(self, w: Vector, xi: Balls) -> arb:
        found = bounds(self.program, self.alpha, self.w, w, xi, self.claimed)
        unbounded = not self.best.gap.is_finite()
        if found.gap < self.best.gap or (unbounded and found.dual > self.best.dual):
            self.best = found
        return found.gap

    def _sharp(self) -> bool:
        """Whether a smaller gap would hardly change the proof."""
        if self.radius is not None:
            return bool(self.best.radius <= self.radius)
        best, squared_norm = self.best, self.program.space.squared_norm(self.w)
        size = min(squared_norm.abs_lower(), best.dual.abs_lower())
        share = GOOD_ENOUGH if self._free().sum() > LARGE_FACE else NEGLIGIBLE
        return bool(best.gap <= size * share or best.radius <= best.offset * SHARPNESS)

    def _free(self) -> Mask:
        return self.program.can_rise(self.alpha) & self.program.can_fall(self.alpha)

    def _residual(self) -> Balls:
        program = self.program
        return program.target - program.supply(self.w, self.u) - program.ridge * self.alpha

    def _move(self, alpha: Fractions) -> bool:
        """Go to a feasible point near α, and return whether α differs from the present one."""
        if (alpha == self.alpha).all():
            return False
        found = feasible(self.program, alpha, floats(self._residual()))
        assert found is not None, "a feasible point is known"
        [change] = self.program.space.vectors(self.program.coef(found - self.alpha))
        self.alpha, self.w = found, self.w + change
        return True

    def _rooms(self) -> tuple[Floats, Floats, Floats]:
        """Roughly how far each α can rise and fall, and the distance that counts as near."""
        program, alpha = self.program, self.alpha
        up = np.where(program.has_upper, floats(program.upper - alpha), np.inf)
        down = np.where(program.has_lower, floats(alpha - program.lower), np.inf)
        return up, down, NEAR * np.minimum(up + down, np.abs(floats(alpha)).max())

    def _settle_variables(self, face: Indices) -> tuple[Indices, list[int]]:
        """Set u so that the residual is 0 on a basis of E, from the rows most surely free.

        Returns all rows in that order, and the basis.
        """
        program, residual = self.program, self._residual()
        up, down, near = self._rooms()
        inside = np.minimum(up, down) > near
        doubt = np.where(inside, program.curvature, np.abs(floats(residual)))
        order = np.lexsort((doubt, ~np.isin(np.arange(len(up)), face), ~inside))
        basis = list(Tableau.of_dependencies(program.E, order))
        if all(value.is_finite() for value in residual[basis]):
            # E·change = residual, whose right side is the coefficient of an unknown that is −1.
            right, lengths = len(self.u), [*map(len, program.equalities), math.inf]
            equations = (program.E[row] | {right: fraction(residual[row])} for row in basis)
            for variable, line in Tableau.of(equations, lengths.__getitem__).items():
                self.u[variable] -= line.get(right, 0)
            self.u = midpoints(self.u)
        return order, basis

    def _pressed(self, residual: Floats) -> Fractions:
        """α, with the rows on their bounds that an iterative solver has left just short of them."""
        program, (up, down, near) = self.program, self._rooms()
        room, force = np.where(residual > 0, up, down), np.abs(residual)
        inside = np.minimum(up, down) > near
        noise = np.median(force[inside]) if inside.any() else 0.0
        plain = (room <= near) & (force * NEAR**0.5 > noise)
        pressed = plain | (room <= near) & (room * program.curvature < force)
        return np.where(pressed, np.where(residual > 0, program.upper, program.lower), self.alpha)

    def _working_set(self, basis: list[int], residual: Balls) -> Mask:
        """The free rows, a basis of E, and the rows that pull hardest away from their bounds."""
        program, chosen = self.program, self._free()
        pulled = (residual > 0) & program.can_rise(self.alpha)
        pulled |= (residual < 0) & program.can_fall(self.alpha)
        rows = np.flatnonzero(pulled & ~chosen)
        gain = np.abs(floats(residual[rows])) / np.sqrt(np.abs(program.curvature[rows]))
        chosen[rows[np.argsort(-gain)[:ENTERING]]] = True
        chosen[basis] = True
        return chosen
