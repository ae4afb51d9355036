"""Regression formulations. A sample weight multiplies C, so that 2 is a repeated row."""

from math import inf

from numpy.typing import ArrayLike

from qpsvm.declaration import Penalty, Rows, Symbol
from qpsvm.errors import InputError
from qpsvm.formulations import inputs
from qpsvm.formulations.base import Formulation
from qpsvm.kernels.algebra import KernelLike
from qpsvm.runtime.validation import Samples, number, vector


class EpsilonSVR(Formulation):
    """minimise ½‖w‖² + C Σ (loss(ξᵢ) + loss(ξᵢ*)) subject to −ε − ξᵢ* ≤ yᵢ − f(xᵢ) ≤ ε + ξᵢ.

    `slack` and `delta` choose the loss as in `SoftMargin`. The first n multipliers belong to
    targets above the tube, and the other n to targets below it.
    """

    row_wise = True

    def __init__(
        self,
        X: Samples,
        y: ArrayLike,
        *,
        C: float = 1.0,
        epsilon: float = 0.1,
        slack: str = "l1",
        kernel: KernelLike = None,
        bias: bool = True,
        sample_weight: ArrayLike | None = None,
        delta: float = 1.0,
    ) -> None:
        n = inputs.count(X, kernel)
        self.y, weight = vector("y", y, n), inputs.weights(sample_weight, n)
        self.epsilon = number("epsilon", epsilon, closed=True)
        target, tube = Symbol("yᵢ", self.y), Symbol("ε", self.epsilon)
        penalty = inputs.slack_penalty(slack, C, weight, delta)
        rows = [Rows(s, s * target - tube, penalty, inputs.with_bias(bias, s)) for s in (1, -1)]
        super().__init__(X, rows, kernel=kernel, weights=weight)


class NuSVR(Formulation):
    """minimise ½‖w‖² + C(νε + (1/n) Σ (ξᵢ + ξᵢ*)), where the tube's half-width ε is a variable.

    At most a share ν of the samples lie outside the tube. LIBSVM's C is this C divided by n.
    """

    def __init__(
        self,
        X: Samples,
        y: ArrayLike,
        *,
        C: float = 1.0,
        nu: float = 0.5,
        kernel: KernelLike = None,
        bias: bool = True,
        sample_weight: ArrayLike | None = None,
    ) -> None:
        n = inputs.count(X, kernel)
        self.y, weight = vector("y", y, n), inputs.weights(sample_weight, n)
        price, target = Symbol("C", number("C", C)), Symbol("yᵢ", self.y)
        penalty = Penalty(upper=inputs.weighted(price / inputs.total(weight, n), weight))
        rows = [Rows(s, s * target, penalty, inputs.with_bias(bias, s) | {"ε": 1}) for s in (1, -1)]
        cost = {"ε": price * Symbol("ν", number("nu", nu, high=1))}
        super().__init__(X, rows, kernel=kernel, cost=cost, weights=weight)


class LeastSquares(Formulation):
    """minimise ½‖w‖² + ½C Σ (yᵢ − f(xᵢ))²: kernel ridge regression, or for y = ±1 the LS-SVM."""

    row_wise = True

    def __init__(
        self,
        X: Samples,
        y: ArrayLike,
        *,
        C: float = 1.0,
        kernel: KernelLike = None,
        bias: bool = True,
        sample_weight: ArrayLike | None = None,
    ) -> None:
        n = inputs.count(X, kernel)
        self.y, weight = vector("y", y, n), inputs.weights(sample_weight, n)
        penalty = Penalty(
            lower=-inf, ridge=1 / inputs.weighted(Symbol("C", number("C", C)), weight)
        )
        rows = Rows(1, Symbol("yᵢ", self.y), penalty, inputs.with_bias(bias, 1))
        super().__init__(X, rows, kernel=kernel, weights=weight)


class Quantile(Formulation):
    """minimise ½‖w‖² + C Σ max(τξᵢ, (τ − 1)ξᵢ) with ξᵢ = yᵢ − f(xᵢ): f is the τ-quantile of y."""

    row_wise = True

    def __init__(
        self,
        X: Samples,
        y: ArrayLike,
        *,
        tau: float = 0.5,
        C: float = 1.0,
        kernel: KernelLike = None,
        bias: bool = True,
        sample_weight: ArrayLike | None = None,
    ) -> None:
        n = inputs.count(X, kernel)
        self.y, weight = vector("y", y, n), inputs.weights(sample_weight, n)
        if number("tau", tau, high=1) == 1:
            raise InputError("tau must be below 1")
        price, level = inputs.weighted(Symbol("C", number("C", C)), weight), Symbol("τ", float(tau))
        penalty = Penalty(price * (level - 1), price * level)
        rows = Rows(1, Symbol("yᵢ", self.y), penalty, inputs.with_bias(bias, 1))
        super().__init__(X, rows, kernel=kernel, weights=weight)
