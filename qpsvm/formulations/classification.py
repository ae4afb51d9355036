"""Two-class formulations. Any two labels will do; the larger one is positive."""

import numpy as np
from numpy.typing import ArrayLike

from qpsvm.certificate import Point
from qpsvm.declaration import Penalty, Rows, Symbol
from qpsvm.errors import InputError
from qpsvm.formulations import inputs
from qpsvm.formulations.base import Formulation
from qpsvm.kernels.algebra import KernelLike
from qpsvm.runtime.validation import Samples, number


class HardMargin(Formulation):
    """minimise ½‖w‖² subject to yᵢf(xᵢ) ≥ 1, where f(x) = ⟨w, Φ(x)⟩ + b."""

    row_wise = True

    def __init__(
        self, X: Samples, y: ArrayLike, *, kernel: KernelLike = None, bias: bool = True
    ) -> None:
        classes, self.y, _ = inputs.two_classes(y, inputs.count(X, kernel))
        sign = Symbol("yᵢ", self.y)
        rows = Rows(sign, target=1, free=inputs.with_bias(bias, sign))
        super().__init__(X, rows, kernel=kernel, classes=classes)


class SoftMargin(Formulation):
    """minimise ½‖w‖² + C Σ loss(ξᵢ) subject to yᵢf(xᵢ) ≥ 1 − ξᵢ.

    Parameters
    ----------
    X : array_like, sparse matrix or DataFrame
        A row for each sample.
    y : array_like
        Any two labels. The larger becomes yᵢ = +1.
    C : float
        The price of slack. A larger C gives a narrower margin.
    kernel : Kernel or callable, default Linear()
    bias : bool
        Whether f(x) = ⟨w, Φ(x)⟩ + b has its b.
    slack : {"l1", "l2", "huber"}
        The loss: ξ, ξ², or ξ²/2δ up to δ = `delta` and ξ − δ/2 beyond.
    sample_weight : array_like, optional
        Multiplies C for each sample, so that a weight of 2 is a repeated row.
    class_weight : mapping or "balanced", optional
        Multiplies C for each class.
    """

    row_wise = True

    def __init__(
        self,
        X: Samples,
        y: ArrayLike,
        *,
        C: float = 1.0,
        slack: str = "l1",
        kernel: KernelLike = None,
        bias: bool = True,
        sample_weight: ArrayLike | None = None,
        class_weight: inputs.ClassWeight = None,
        delta: float = 1.0,
    ) -> None:
        n = inputs.count(X, kernel)
        classes, self.y, weight = inputs.two_classes(y, n, sample_weight, class_weight)
        own = inputs.weights(sample_weight, n)
        self.class_weighting = inputs.ClassWeighting.of(class_weight, classes, self.y, own)
        sign = Symbol("yᵢ", self.y)
        penalty = inputs.slack_penalty(slack, C, weight, delta)
        rows = Rows(sign, 1, penalty, inputs.with_bias(bias, sign))
        super().__init__(X, rows, kernel=kernel, classes=classes, weights=own)


class NuSVC(Formulation):
    """minimise ½‖w‖² − νρ + (1/n) Σ ξᵢ subject to yᵢf(xᵢ) ≥ ρ − ξᵢ and ξᵢ ≥ 0.

    At most a share ν of the samples are margin errors, and at least ν are support vectors.
    """

    def __init__(
        self,
        X: Samples,
        y: ArrayLike,
        *,
        nu: float = 0.5,
        kernel: KernelLike = None,
        bias: bool = True,
        sample_weight: ArrayLike | None = None,
        class_weight: inputs.ClassWeight = None,
    ) -> None:
        n = inputs.count(X, kernel)
        classes, self.y, weight = inputs.two_classes(y, n, sample_weight, class_weight)
        own = inputs.weights(sample_weight, n)
        self.class_weighting = inputs.ClassWeighting.of(class_weight, classes, self.y, own)
        self.nu = number("nu", nu, high=1)
        sizes = np.bincount(self.y > 0, weight)
        self._largest_nu = largest = 2 * sizes.min() / sizes.sum() if bias else 1.0
        if self.nu > largest * (1 + inputs.AT_LIMIT):
            raise InputError(
                f"nu={nu:g} is infeasible: it cannot exceed twice the share of the "
                f"smaller class, {largest:.6g}"
            )
        sign = Symbol("yᵢ", self.y)
        penalty = Penalty(upper=inputs.weighted(1 / inputs.total(weight, n), weight))
        rows = Rows(sign, 0, penalty, inputs.with_bias(bias, sign) | {"ρ": -1})
        super().__init__(
            X,
            rows,
            kernel=kernel,
            classes=classes,
            cost={"ρ": -Symbol("ν", self.nu)},
            weights=own,
        )

    def margin(self, point: Point) -> float:
        """The distance 2ρ/‖w‖ between the level sets f = −ρ and f = +ρ."""
        return float(point.u[-1]) * super().margin(point)

    @property
    def remedies(self) -> list[str]:
        """What moves the classes' reduced hulls apart, and so w away from 0."""
        raise_nu = [f"raise nu, up to {self._largest_nu:.3g}"] if self.nu < self._largest_nu else []
        return [*raise_nu, "use a richer kernel, such as RBF with a larger gamma"]

    def reject_degenerate(self, point: Point, tol: float) -> None:
        # Any feasible α bounds the optimal ‖w‖ from above, so this needs no optimum.
        feasible = abs(point.alpha.sum() - self.nu) <= tol * self.nu
        if feasible and point.yardsticks.vanishes:
            raise InputError(
                f"nu={self.nu:g} is so small that w = 0, to rounding: more than this share of the "
                f"classes overlaps. To mend that, {', or '.join(self.remedies)}."
            )
