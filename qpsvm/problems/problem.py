"""What the primal and the dual share: units, printing, and the answer that they map back to."""

import math
import os
from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

import numpy as np

from qpsvm.kernels import Linear
from qpsvm.kernels.gram import FeatureGram, Gram
from qpsvm.problems import export, notation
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

    def recentred(self, d: "Formulation") -> "Answer":
        """An answer for points in the user's own coordinates, made relative to `origin`."""
        if d.origin is None:
            return self
        w = None if self.w is None else self.w - d.w_origin
        moved = d.displacement(d.Q.weights(self.alpha) if w is None else w)
        return Answer(self.alpha, None if self.u is None else self.u - moved, w)


@dataclass(frozen=True, eq=False, repr=False)
class Problem:
    """One side of a formulation. It prints as mathematics, and converts to a QP and back."""

    formulation: "Formulation"
    alpha_unit: float = 1.0
    output_unit: float = 1.0
    centre: float = 0.0
    horizon: float = math.inf
    for_solver: bool = False

    @property
    def side(self) -> str:
        """Which side it is: "primal" or "dual"."""
        return type(self).__name__.lower()

    def scaled(self, horizon: float = math.inf) -> Self:
        """The same problem in units that make its numbers about 1, which is what solvers get.

        Its QP is `for_solver`, and not the textbook's. It measures α in `alpha_unit`s and ξ in
        `output_unit`s, takes `centre` off the outputs and the formulation's `origin` off the
        features, and leaves the formulation's `scale` out of the objective.

        Past the kink of its loss, a row pulls on f with the same force however far its target is.
        So the QP draws a target in to `horizon` output units, and a fill value of 1e37 costs a
        solver no digits. The optimum is the same as long as such rows end on their bounds.
        """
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
        horizon = horizon if target else math.inf
        return type(self)(d, alpha_unit, output_unit, centre, horizon, for_solver=True)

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
        if d.sphere and self._uncentred:  # a ball's targets are K(x, x)/2
            return self._gram().diagonal[d.S.point] / 2
        if np.abs(target).max() > (limit := self.horizon * self.output_unit):
            far = self.beyond_horizon()
            target[far] = np.sign(target[far]) * limit * d.leverage[far]
        return target

    def to_qp(self) -> QP:
        """The problem as minimise ½x'Px + q'x subject to l ≤ Ax ≤ u, without switched-off rows.

        Its optimal value is the primal's objective, or minus the dual's. `Primal` and `Dual` give
        the order of x and of the rows.
        """
        raise NotImplementedError

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write `to_qp` for other solvers, whole or not at all, as ``.mps`` or ``.npz``.

        In an MPS file the last rows of A, which bound one variable each, are bounds.
        """
        write = export.write_mps if export.format_of(path) == ".mps" else export.write_npz
        qp = self.to_qp()
        write(path, qp, self.outline())

    def outline(self) -> export.Outline:
        """The names of the QP's variables and constraints, and the sizes of its entries."""
        raise NotImplementedError

    def from_qp(self, result: Result) -> Answer:
        """The inverse of `to_qp`: α, u and w from a backend's x and y."""
        raise NotImplementedError

    def to_x(self, answer: Answer) -> Floats:
        """The QP's x for an answer, to start a backend from."""
        raise NotImplementedError

    def to_u(self, answer: Answer) -> Floats | None:
        """An answer's free variables in the QP's units."""
        d, u = self.formulation, answer.u
        if u is not None and self._uncentred:
            u = u + d.displacement(d.Q.weights(answer.alpha) if answer.w is None else answer.w)
        return None if u is None else (u - self._u_centre) / self.output_unit

    def to_w(self, answer: Answer) -> Floats | None:
        """An answer's w in the QP's units."""
        origin = self.formulation.w_origin if self._uncentred else 0.0
        return None if answer.w is None else (answer.w + origin) / self._w_unit

    def program(self) -> BoxQP:
        """The formulation's live rows, in this problem's units."""
        d, A, T = self.formulation, self.alpha_unit, self.output_unit
        program = BoxQP(
            RowGram(d.S.scaled(math.sqrt(A / T)), self._gram()),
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
    def _uncentred(self) -> bool:
        """Whether the QP's features are the user's, where the formulation's are not."""
        return self.formulation.origin is not None and not self.for_solver

    def _gram(self) -> Gram:
        d = self.formulation
        if not self._uncentred:
            return d.gram
        linear = isinstance(d.kernel, Linear)  # adding the origin back would round its points
        return FeatureGram(d.layout.points if linear else d.gram.factor + d.origin)

    @property
    def _scale(self) -> float:
        """The factor on the QP's objective, and so on its multipliers."""
        return 1.0 if self.for_solver else self.formulation.scale

    @property
    def _u_centre(self) -> Floats | float:
        shift = self.formulation.shift
        return 0.0 if shift is None else shift[0] * self.centre

    @property
    def _w_unit(self) -> float:
        return math.sqrt(self.alpha_unit * self.output_unit)

    def _answer(self, alpha: Floats, u: Floats | None, w: Floats | None) -> Answer:
        """Undo `program`."""
        d = self.formulation
        everywhere = np.zeros(len(d.target))
        everywhere[d.live] = alpha * self.alpha_unit
        if u is not None:
            u = u * self.output_unit + self._u_centre
        if w is None or d.Q.explicit:
            answer = Answer(everywhere, u, None if w is None else w * self._w_unit)
            return answer.recentred(d) if self._uncentred else answer
        return Answer(everywhere, u, outputs=d.Q.outputs(w * self._w_unit))

    def __repr__(self) -> str:
        return notation.as_text(notation.lines(self.formulation, self.side))

    def latex(self) -> str:
        """The problem and its KKT conditions as a LaTeX ``aligned`` block."""
        return notation.as_latex(notation.lines(self.formulation, self.side))

    def _repr_latex_(self) -> str:
        return f"$${self.latex()}$$"
