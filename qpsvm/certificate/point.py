"""Evaluate a claimed solution on the kernel values."""

from copy import copy
from typing import TYPE_CHECKING

import numpy as np

from qpsvm.certificate.residuals import EXCUSED
from qpsvm.problems import Answer
from qpsvm.qp import yardsticks
from qpsvm.runtime.cached import cached_property
from qpsvm.runtime.validation import EPS, Floats, Mask

if TYPE_CHECKING:
    from qpsvm.formulations import Formulation

# How near to a bound, in units of A, α counts as on it while b is chosen. An interior-point
# answer never reaches a bound; an answer with some α exactly on one is taken at its word.
NEAR_INTERIOR, NEAR_VERTEX = 1e-6, 1e-12
QUIET = 1e-8  # in units of T: a bound on the noise below this is not worth another pass to sharpen


class Point:
    """An answer with everything that follows from it: outputs, shortfalls and their rounding.

    Entries of ``answer.u`` that are missing or NaN take the values that suit α best.

    Attributes
    ----------
    outputs : ndarray
        ⟨w, Φ(xᵢ)⟩ for each point.
    supply : ndarray
        S⟨w, Φ(X)⟩: what w gives each row.
    gradient : ndarray
        t − s·⟨w, Φ(x)⟩ − ridge·α for each row: the gradient of the dual objective.
    yardsticks : Yardsticks
    """

    def __init__(self, formulation: "Formulation", answer: Answer) -> None:
        self.formulation = d = formulation
        self.answer, self.alpha, self.coef = answer, answer.alpha, d.S.adjoint(answer.alpha)
        self.w = answer.w
        if d.Q.explicit:
            self.w = d.Q.weights(self.alpha) if self.w is None else self.w
            self.outputs = d.gram.factor @ d.Q.shaped(self.w)
            self.squared_norm = float(self.w @ self.w)
        else:
            self.outputs = d.gram.outputs(self.coef)
            self.squared_norm = max(float(np.vdot(self.coef, self.outputs)), 0.0)
        self.supply = d.S @ self.outputs
        self.gradient = d.target - self.supply - d.ridge * self.alpha
        live = d.live
        by_row = self.alpha[live], self.gradient[live], self.supply[live], d.norms[live]
        # With an indefinite K, α'Qα may be negative without being small.
        size = abs(float(self.alpha @ self.supply)) if d.gram.doubt else self.squared_norm
        self.yardsticks = yardsticks.of_answer(d.scales, *by_row, size)
        u = answer.u
        if u is None or np.isnan(u).any():
            best = d.equalities.multipliers(self.gradient, *self._room(), self.gradient_noise)
            u = best if u is None else np.where(np.isnan(u), best, u)
        self.u = u

    def at(self, u: Floats) -> "Point":
        """The same α and w with other free variables."""
        moved = copy(self)
        moved.u = u
        return moved

    @property
    def residual(self) -> Floats:
        """ξ − ridge·α, which is 0 on free rows, ≤ 0 at lower bounds and ≥ 0 at upper bounds."""
        return self.gradient - self.formulation.E @ self.u

    @property
    def xi(self) -> Floats:
        """Each row's shortfall t − s·⟨w, Φ(x)⟩ − Eu."""
        return self.residual + self.formulation.ridge * self.alpha

    @property
    def variables(self) -> Floats:
        """u for points in the user's own coordinates."""
        moved = self.u + self.formulation.displacement(self.w)
        return np.where(np.abs(moved) > EXCUSED * EPS * np.abs(self.u), moved, 0.0)  # or it cancels

    @property
    def weights(self) -> Floats | None:
        """w for points in the user's own coordinates."""
        return (
            None
            if self.w is None
            else self.formulation.Q.shaped(self.w + self.formulation.w_origin)
        )

    @property
    def b(self) -> Floats | float:
        """The bias of the decision function, for points in the user's own coordinates."""
        b = self.variables @ self.formulation.offset
        return b if b.ndim else float(b)

    @cached_property
    def w_noise(self) -> Floats:
        """With explicit features, the rounding error of each entry of Σ coefᵢ Φ(xᵢ)."""
        return EPS * self.formulation.Q.weight_terms(self.alpha)

    @cached_property
    def output_noise(self) -> Floats:
        """The rounding error to expect in each row's s·⟨w, Φ(x)⟩."""
        d = self.formulation
        if self.w is None:
            noise = d.norms * yardsticks.noise_in_w(d.norms, self.alpha)
            # That takes each Kᵢⱼ at its bound ‖Φ(xᵢ)‖‖Φ(xⱼ)‖. Where it matters, look at them.
            loud = yardsticks.median(noise[d.live]) > QUIET * self.yardsticks.output
            if loud and (sizes := d.gram.term_sizes(np.abs(self.coef))) is not None:
                noise = np.minimum(noise, EPS * (abs(d.S) @ sizes))
            return noise + EPS * (abs(d.S) @ np.abs(self.outputs))
        doubt = EPS * np.abs(self.w) + (self.w_noise if self.answer.w is None else 0.0)
        of_features = d.feature_noise @ np.abs(d.Q.shaped(self.w))
        return d.Q.output_terms(doubt) + abs(d.S) @ np.tile(of_features, d.S.points)

    @cached_property
    def gradient_noise(self) -> Floats:
        """The rounding error to expect in `gradient`."""
        d = self.formulation
        return self.output_noise + EPS * (np.abs(d.target) + d.ridge * np.abs(self.alpha))

    @property
    def noise(self) -> Floats:
        """The rounding error to expect in each residual: float64 cannot tell less from 0."""
        return self.gradient_noise + EPS * (abs(self.formulation.E) @ np.abs(self.u))

    def _room(self) -> tuple[Mask, Mask]:
        """Which α can rise, and which can fall, before u is known."""
        d = self.formulation
        vertex = ((self.alpha == d.lower) | (self.alpha == d.upper))[d.live].any()
        near = (NEAR_VERTEX if vertex else NEAR_INTERIOR) * self.yardsticks.multiplier / d.leverage
        return self.alpha + near < d.upper, self.alpha - near > d.lower
