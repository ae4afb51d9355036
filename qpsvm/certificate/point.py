"""Evaluate a claimed solution on the kernel values."""

from copy import copy

import numpy as np

from qpsvm.declaration import Declaration
from qpsvm.kernels.gram import absolute_product
from qpsvm.problems import Answer
from qpsvm.qp import yardsticks
from qpsvm.runtime.cached import cached_property
from qpsvm.runtime.validation import EPS, Floats, Mask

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
        ⟨w, Φ(xᵢ)⟩ for each sample.
    gradient : ndarray
        t − s·⟨w, Φ(x)⟩ − ridge·α for each row: the gradient of the dual objective.
    yardsticks : Yardsticks
    """

    def __init__(self, declaration: Declaration, answer: Answer) -> None:
        self.declaration = d = declaration
        self.answer, self.alpha, self.coef = answer, answer.alpha, d.coef(answer.alpha)
        self.w, features = answer.w, d.gram.features
        if features is None:
            self.outputs = d.gram.outputs(self.coef)
            self.squared_norm = max(float(self.coef @ self.outputs), 0.0)
        else:
            if self.w is None:
                self.w = features.T @ self.coef
            self.outputs, self.squared_norm = features @ self.w, float(self.w @ self.w)
        self.gradient = d.target - d.sign * self.outputs[d.index] - d.ridge * self.alpha
        self.yardsticks = d.scales.yardsticks(
            self.alpha[d.live], self.gradient[d.live], d.norms[d.live], self.squared_norm
        )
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
        return self.gradient - self.declaration.E @ self.u

    @property
    def xi(self) -> Floats:
        """Each row's shortfall t − s·⟨w, Φ(x)⟩ − Eu."""
        return self.residual + self.declaration.ridge * self.alpha

    @property
    def variables(self) -> Floats:
        """u for points in the user's own coordinates."""
        return self.u + self.declaration.displacement(self.w)

    @property
    def weights(self) -> Floats | None:
        """w for points in the user's own coordinates."""
        return None if self.w is None else self.w + self.declaration.w_origin

    @property
    def b(self) -> float:
        """The bias of the decision function, for points in the user's own coordinates."""
        return float(self.declaration.offset @ self.variables)

    @cached_property
    def w_noise(self) -> Floats:
        """With explicit features, the rounding error of each entry of Σ coefᵢ Φ(xᵢ)."""
        d = self.declaration
        terms = np.bincount(d.index, np.abs(d.sign * self.alpha), d.n)
        return EPS * absolute_product(d.gram.features, terms, transposed=True)

    @cached_property
    def output_noise(self) -> Floats:
        """The rounding error to expect in each row's s·⟨w, Φ(x)⟩."""
        d = self.declaration
        if self.w is None:
            summing = EPS * np.abs(d.sign * self.outputs[d.index])
            noise = d.norms * yardsticks.noise_in_w(d.norms, self.alpha)
            # That takes each Kᵢⱼ at its bound ‖Φ(xᵢ)‖‖Φ(xⱼ)‖. Where it matters, look at them.
            loud = yardsticks.median(noise[d.live]) > QUIET * self.yardsticks.output
            if loud and (sizes := d.gram.term_sizes(np.abs(self.coef))) is not None:
                noise = np.minimum(noise, EPS * np.abs(d.sign) * sizes[d.index])
            return noise + summing
        doubt = EPS * np.abs(self.w) + (self.w_noise if self.answer.w is None else 0.0)
        noise = absolute_product(d.gram.features, doubt) + d.feature_noise @ np.abs(self.w)
        return np.abs(d.sign) * noise[d.index]

    @property
    def gradient_noise(self) -> Floats:
        """The rounding error to expect in `gradient`."""
        d = self.declaration
        return self.output_noise + EPS * (np.abs(d.target) + d.ridge * np.abs(self.alpha))

    @property
    def noise(self) -> Floats:
        """The rounding error to expect in each residual: float64 cannot tell less from 0."""
        return self.gradient_noise + EPS * (np.abs(self.declaration.E) @ np.abs(self.u))

    def _room(self) -> tuple[Mask, Mask]:
        """Which α can rise, and which can fall, before u is known."""
        d = self.declaration
        vertex = ((self.alpha == d.lower) | (self.alpha == d.upper))[d.live].any()
        near = (NEAR_VERTEX if vertex else NEAR_INTERIOR) * self.yardsticks.multiplier / d.leverage
        return self.alpha + near < d.upper, self.alpha - near > d.lower
