"""What the primal and the dual share: units, printing, and the answer that they map back to."""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

import numpy as np

from qpsvm.problems import notation
from qpsvm.qp import QP, BoxQP, Result, RowGram
from qpsvm.runtime.validation import Floats, Mask

if TYPE_CHECKING:
    from qpsvm.formulations import Formulation

DRAGGED = 1e3  # typical targets; a mean beyond that sets the units under a squared loss


@dataclass(frozen=True, eq=False)
class Answer:
    """A claimed solution in the formulation's units, and relative to its `origin`.

    `u` may be missing. `w` is given only for explicit features. A kernel primal gives its own
    `outputs` S⟨w, Φ(X)⟩ instead, which stationarity compares with those that α implies.
    """

    alpha: Floats
    u: Floats | None = None
    w: Floats | None = None
    outputs: Floats | None = None


@dataclass(frozen=True, eq=False, repr=False)
class Problem:
    """One side of a formulation. It prints as mathematics, and converts to a QP and back.

    The QP measures α in `alpha_unit`s and ξ in `output_unit`s, with `centre` taken off the
    outputs. These are 1, 1 and 0 unless the problem came from `scaled`.

    Past the kink of its loss, a row pulls on f with the same force however far its target is. So
    the QP draws a target in to `horizon` output units, and a fill value of 1e37 costs a solver no
    digits. The optimum is the same as long as such rows end on their bounds.
    """

    formulation: "Formulation"
    alpha_unit: float = 1.0
    output_unit: float = 1.0
    centre: float = 0.0
    horizon: float = math.inf

    @property
    def side(self) -> str:
        return type(self).__name__.lower()

    def scaled(self, horizon: float = math.inf) -> Self:
        """The same problem in units that make its numbers about 1, which is what solvers get."""
        d = self.formulation
        target, spread, capacity = d.scales.target, d.scales.spread, d.scales.capacity
        # A typical α is at its limit, or large enough to move an output by a typical target.
        alpha = min(capacity, target / spread if target else np.abs(d.cost).max(initial=0) or 1.0)
        centre = d.centre if abs(d.centre) > 2 * target else 0.0
        # A squared loss has no kink: one far target drags all of f and α to its own size.
        shortfall = d.target - d.signs * centre
        squared = np.isinf(np.where(shortfall > 0, d.upper, d.lower)) & (d.ridge > 0)
        drag = np.abs(shortfall[squared]).sum() / len(d.live) / target if target else 0.0
        growth = drag if drag > DRAGGED else 1.0
        # Powers of four scale, and have square roots that scale, without rounding.
        sizes = (growth * alpha, growth * (target or spread * alpha))
        alpha_unit, output_unit = (4.0 ** round(math.log(size, 4)) for size in sizes)
        return type(self)(d, alpha_unit, output_unit, centre, horizon if target else math.inf)

    def beyond_horizon(self) -> Mask:
        """The rows whose targets the QP draws in to its `horizon`."""
        d = self.formulation
        target = d.target - d.signs * self.centre
        bound = np.where(target > 0, d.upper, d.lower)
        linear = np.isfinite(bound) & (d.lower < d.upper)
        return linear & (np.abs(target) > self.horizon * self.output_unit * d.leverage)

    def targets(self) -> Floats:
        """The formulation's targets less the centre, and drawn in to the horizon."""
        d = self.formulation
        target = d.target - d.signs * self.centre
        if np.abs(target).max() > (limit := self.horizon * self.output_unit):
            far = self.beyond_horizon()
            target[far] = np.sign(target[far]) * limit * d.leverage[far]
        return target

    def to_qp(self) -> QP:
        """The problem as minimise ½x'Px + q'x subject to l ≤ Ax ≤ u, without switched-off rows."""
        raise NotImplementedError

    def from_qp(self, result: Result) -> Answer:
        """The inverse of `to_qp`: α, u and w from a backend's x and y."""
        raise NotImplementedError

    def to_x(self, answer: Answer) -> Floats:
        """The QP's x for an answer, to start a backend from."""
        raise NotImplementedError

    def to_u(self, answer: Answer) -> Floats | None:
        """An answer's free variables in the QP's units."""
        return None if answer.u is None else (answer.u - self._u_centre) / self.output_unit

    def to_w(self, answer: Answer) -> Floats | None:
        """An answer's w in the QP's units."""
        return None if answer.w is None else answer.w / self._w_unit

    def _program(self) -> BoxQP:
        """The formulation's live rows, in this problem's units."""
        d, A, T = self.formulation, self.alpha_unit, self.output_unit
        program = BoxQP(
            RowGram(d.S.scaled(math.sqrt(A / T)), d.gram),
            target=self.targets() / T,
            lower=d.lower / A,
            upper=d.upper / A,
            ridge=d.ridge * (A / T),
            E=d.E,
            cost=d.cost / A,
            scales=d.scales.in_units(A, T),
        )
        return program if len(d.live) == len(d.target) else program.take(d.live)

    @property
    def _u_centre(self) -> Floats | float:
        shift = self.formulation.shift
        return 0.0 if shift is None else shift[0] * self.centre

    @property
    def _w_unit(self) -> float:
        return math.sqrt(self.alpha_unit * self.output_unit)

    def _answer(self, alpha: Floats, u: Floats | None, w: Floats | None) -> Answer:
        """Undo `_program`."""
        d = self.formulation
        everywhere = np.zeros(len(d.target))
        everywhere[d.live] = alpha * self.alpha_unit
        if u is not None:
            u = u * self.output_unit + self._u_centre
        if w is None or d.Q.explicit:
            return Answer(everywhere, u, None if w is None else w * self._w_unit)
        return Answer(everywhere, u, outputs=d.Q.outputs(w * self._w_unit))

    def __repr__(self) -> str:
        return notation.as_text(notation.lines(self.formulation, self.side))

    def latex(self) -> str:
        """The problem and its KKT conditions as a LaTeX ``aligned`` block."""
        return notation.as_latex(notation.lines(self.formulation, self.side))

    def _repr_latex_(self) -> str:
        return f"$${self.latex()}$$"
