"""Formulations without labels. Their models predict +1 inside the data and −1 outside."""

from numpy.typing import ArrayLike

from qpsvm.certificate import Point
from qpsvm.declaration import Penalty, Rows, Symbol
from qpsvm.errors import InputError
from qpsvm.formulations import inputs
from qpsvm.formulations.base import Formulation
from qpsvm.kernels.algebra import KernelLike, as_kernel
from qpsvm.model import Model
from qpsvm.runtime.validation import Samples, number

FEASIBLE = 1e-6  # any α that sums to 1 this nearly bounds the optimal ‖w‖ from above


class OneClass(Formulation):
    """minimise ½‖w‖² − ρ + (1/νn) Σ ξᵢ subject to ⟨w, Φ(xᵢ)⟩ ≥ ρ − ξᵢ and ξᵢ ≥ 0.

    The decision value is ⟨w, Φ(x)⟩ − ρ, so b = −ρ. At most a share ν of the samples fall outside.
    """

    remedies = ["use SVDD, which does not depend on the origin"]  # its trouble is a w near 0

    def __init__(
        self,
        X: Samples,
        *,
        nu: float = 0.5,
        kernel: KernelLike = None,
        sample_weight: ArrayLike | None = None,
    ) -> None:
        n = inputs.count(X, kernel)
        weight = inputs.weights(sample_weight, n)
        outliers = Symbol("ν", number("nu", nu, high=1)) * inputs.total(weight, n)
        rows = Rows(1, 0, Penalty(upper=inputs.weighted(1 / outliers, weight)), {"ρ": -1})
        super().__init__(
            X,
            rows,
            kernel=kernel,
            cost={"ρ": -1},
            offset={"ρ": -1},
            classes=(-1, 1),
            weights=weight,
        )

    def model(self, point: Point) -> Model:
        """The decision function. Where the optimum is w = 0 there is none."""
        if point.yardsticks.vanishes and abs(point.alpha.sum() - 1) <= FEASIBLE:
            raise InputError(
                f"the optimum has w = 0, to rounding, so there is no boundary: with {self.kernel} "
                "the origin lies among the samples. Use the RBF kernel, or SVDD."
            )
        return super().model(point)


class SVDD(Formulation):
    """minimise R² + C Σ ξᵢ subject to ‖Φ(xᵢ) − w‖² ≤ R² + ξᵢ and ξᵢ ≥ 0: a ball around the data.

    With 2ρ = ‖w‖² − R² and ξ halved, it is `OneClass` with the targets K(xᵢ, xᵢ)/2. The decision
    value is R² − ‖Φ(x) − w‖². Any C ≥ 1 gives the smallest ball that holds every sample.
    """

    sphere = True
    remedies: list[str] = []  # Σα = 1 whatever C is

    def __init__(
        self,
        X: Samples,
        *,
        C: float = 1.0,
        kernel: KernelLike = None,
        sample_weight: ArrayLike | None = None,
    ) -> None:
        points = as_kernel(kernel).check(X)
        n = points.shape[0]
        weight = inputs.weights(sample_weight, n)
        size = n if weight is None else weight.sum()
        if number("C", C) * size < 1 - inputs.AT_LIMIT:
            raise InputError(f"C={C:g} is infeasible: SVDD needs C ≥ 1/n = {1 / size:.6g}")
        kernel = as_kernel(kernel).fit(points, weight)
        target = Symbol("K(xᵢ, xᵢ)", kernel.gram(points).diagonal) / 2
        rows = Rows(
            1, target, Penalty(upper=inputs.weighted(Symbol("C", float(C)), weight)), {"ρ": -1}
        )
        super().__init__(
            X, rows, kernel=kernel, cost={"ρ": -1}, offset={"ρ": -1}, scale=2, classes=(-1, 1)
        )
