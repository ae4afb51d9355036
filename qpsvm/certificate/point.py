"""Evaluate a claimed solution on the kernel values."""

from functools import cached_property

import numpy as np

from qpsvm.declaration import Declaration
from qpsvm.problems import Answer
from qpsvm.runtime.validation import EPS, Array


class Point:
    """An answer with everything that follows from it: outputs, shortfalls and active sets.

    Entries of ``answer.u`` that are missing or NaN take the values that suit α best.

    Attributes
    ----------
    outputs : ndarray
        ⟨w, Φ(xᵢ)⟩ for each sample.
    xi : ndarray
        Each row's shortfall t − s·⟨w, Φ(x)⟩ − Eu.
    output_unit, alpha_unit : float
        The sizes T and A that make residuals scale-free.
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
        sizes = np.abs(self.alpha)
        self.alpha_unit = self._working_size(sizes)
        self.gradient = d.target - d.sign * self.outputs[d.index] - d.ridge * self.alpha
        self.output_unit = self._output_size(max(sizes.sum(), self.alpha_unit))
        u = answer.u
        if u is None or np.isnan(u).any():
            best = d.equalities.multipliers(self.gradient, *self._guess_room())
            u = best if u is None else np.where(np.isnan(u), best, u)
        self.u = u

    @property
    def residual(self) -> Array:
        """ξ − ridge·α, which is 0 on free rows, ≤ 0 at lower bounds and ≥ 0 at upper bounds."""
        return self.gradient - self.declaration.E @ self.u

    @property
    def xi(self) -> Array:
        return self.residual + self.declaration.ridge * self.alpha

    @property
    def b(self) -> float:
        """The bias of the decision function, for points in the user's own coordinates."""
        d = self.declaration
        return float(d.offset @ self.variables)

    @property
    def variables(self) -> Array:
        """u for points in the user's own coordinates."""
        d = self.declaration
        return self.u if d.origin is None else self.u - d.shift * (d.origin @ self.w)

    @cached_property
    def noise(self) -> Array:
        """The rounding error to expect in each ξ: float64 cannot tell less than this from 0."""
        d = self.declaration
        norms = np.sqrt(np.abs(d.gram.diagonal))
        if self.w is None:
            outputs = norms * np.linalg.norm(norms * self.coef)
        else:
            outputs = np.abs(self.outputs) + np.abs(self.outputs[d.index[d.live]]).mean()
        return EPS * (np.abs(d.sign) * outputs[d.index] + np.abs(d.target) + np.abs(d.E @ self.u))

    def room(self, vertex: bool) -> tuple[Array, Array]:
        """Which α can rise, and which can fall.

        An interior-point answer never reaches a bound. Of a row's two complementary quantities,
        the distance to the bound and the residual, the smaller one is then the zero.
        """
        d = self.declaration
        pull = 0.0 if vertex else self.residual * (self.alpha_unit / self.output_unit)
        slop = 4 * EPS * np.abs(self.alpha)
        return (
            self.alpha + np.maximum(pull, 0) + slop < d.upper,
            self.alpha + np.minimum(pull, 0) - slop > d.lower,
        )

    def settle_bias(self, can_rise: Array, can_fall: Array) -> tuple[float, float]:
        """Return the interval of optimal b, and move to its middle where no row is free."""
        d, equalities = self.declaration, self.declaration.equalities
        loose = np.array([not (can_rise & can_fall)[equalities.group == g].any()
                          for g in range(equalities.count)], bool)  # fmt: skip
        if not (equalities.grouped and loose.any()):
            return self.b, self.b
        middles = equalities.patterns @ equalities.multipliers(self.gradient, can_rise, can_fall)
        levels = np.where(loose, middles, equalities.patterns @ self.u)
        self.u = equalities.from_levels @ levels
        weights = d.offset @ equalities.from_levels
        loose &= weights != 0
        bounds = equalities.level_bounds(self.gradient, can_rise, can_fall)
        reach = np.sort(weights[loose, None] * (bounds - levels[:, None])[loose]).sum(axis=0)
        return self.b + float(reach[0]), self.b + float(reach[1])

    def _working_size(self, sizes: Array) -> float:
        """The size of the multipliers that shape f, which can be far below the largest one.

        A point with both labels has α = C twice, and the two cancel. At C = 10⁸, errors measured
        against them would hide all the rest. So only the distance from a bound counts, and only
        what is left once the copies of a point are summed.
        """
        d = self.declaration
        free = np.minimum(sizes, np.minimum(self.alpha - d.lower, d.upper - self.alpha)).max()
        net = np.abs(np.bincount(d.gram.twins, self.coef)).max() / (np.abs(d.sign).max() or 1.0)
        resolution = 1e-9 * sizes.max()  # a millionth of this is the last digit of α
        return float(max(min(free, net), d.alpha_unit / len(sizes), resolution))

    def _output_size(self, mass: float) -> float:
        """The size of the shortfalls that matter, given `mass` = Σ|α|."""
        d = self.declaration
        # Where all targets are 0, the mean output on the support vectors takes their place.
        size = d.unit or self.squared_norm / mass or 1.0
        if d.shift is not None or not d.offset.any() or np.ptp(d.gram.twins[d.index[d.live]]) == 0:
            return size
        # In one-class problems ρ absorbs whatever the rows share, however large, so only their
        # differences count. If every row is on the boundary, take what one α does to an output.
        variance = (np.abs(self.coef) @ d.gram.diagonal - self.squared_norm / mass) / mass
        return float(max(np.ptp(self.gradient[d.live]), variance * self.alpha_unit, EPS * size))

    def _guess_room(self) -> tuple[Array, Array]:
        """`room` before u is known: α near a bound is on it. If some α is exact, very near."""
        d = self.declaration
        on_bounds = ((self.alpha == d.lower) | (self.alpha == d.upper))[d.live].any()
        near = (1e-12 if on_bounds else 1e-6) * self.alpha_unit
        return self.alpha + near < d.upper, self.alpha - near > d.lower
