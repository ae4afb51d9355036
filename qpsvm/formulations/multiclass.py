"""One problem for all classes. Each has its own function fₖ, and the largest wins."""

import numpy as np
from numpy.typing import ArrayLike

from qpsvm.certificate import Point
from qpsvm.declaration import At, Entry, Penalty, Rows, Symbol
from qpsvm.formulations import inputs
from qpsvm.formulations.base import Formulation
from qpsvm.kernels.algebra import KernelLike
from qpsvm.runtime.validation import Floats, Ints, Samples, number


def _lead(i: Ints, own: Ints, k: Ints) -> At:
    """By how much sample i's own class leads class k."""
    sample = Symbol("i", i)
    return At(sample, output=Symbol("yᵢ", own)) - At(sample, output=Symbol("k", k))


class WestonWatkins(Formulation):
    """minimise ½ Σₖ‖wₖ‖² + C Σᵢ Σ over k ≠ yᵢ of max(0, 1 + fₖ(xᵢ) − f_yᵢ(xᵢ)).

    fₖ(x) = ⟨wₖ, Φ(x)⟩ + bₖ. Only the differences of the biases matter, so they sum to 0. The
    multipliers are by sample, and within a sample by class.
    """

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
        classes, self.y, weight = inputs.many_classes(y, n, sample_weight)
        i, k = np.nonzero(self.y[:, None] != np.arange(len(classes)))
        price = inputs.weighted(Symbol("C", number("C", C)), weight, i)
        rows = Rows(1, 1, Penalty(upper=price), at=_lead(i, self.y[i], k), over="k ≠ yᵢ")
        super().__init__(
            X, rows, kernel=kernel, outputs=len(classes), bias=bias, classes=classes, weights=weight
        )


class CrammerSinger(Formulation):
    """minimise ½ Σₖ‖wₖ‖² + C Σᵢ max(0, max over k ≠ yᵢ of 1 + fₖ(xᵢ) − f_yᵢ(xᵢ)).

    A sample pays for its worst class only, so its rows f_yᵢ(xᵢ) − fₖ(xᵢ) + ξᵢ ≥ [k ≠ yᵢ] share one
    slack, a free variable. The row k = yᵢ says ξᵢ ≥ 0, and in the dual Σₖ αᵢₖ = C.
    """

    def __init__(
        self,
        X: Samples,
        y: ArrayLike,
        *,
        C: float = 1.0,
        kernel: KernelLike = None,
        bias: bool = False,
        sample_weight: ArrayLike | None = None,
    ) -> None:
        n = inputs.count(X, kernel)
        classes, self.y, weight = inputs.many_classes(y, n, sample_weight)
        i, k = np.divmod(np.arange(n * len(classes)), len(classes))
        wrong, slack = Symbol("[k ≠ yᵢ]", 1.0 * (k != self.y[i])), Entry(Symbol("i", i))
        super().__init__(
            X,
            Rows(1, wrong, free={"ξ": slack}, at=_lead(i, self.y[i], k)),
            kernel=kernel,
            outputs=len(classes),
            bias=bias,
            cost={"ξ": inputs.weighted(Symbol("C", number("C", C)), weight)},
            classes=classes,
            weights=weight,
        )

    def slack(self, point: Point) -> Floats:
        """ξᵢ: how far each sample's own class falls short of leading every other by 1."""
        shared = point.u[self.layout.variables["ξ"]]
        return shared + point.xi.reshape(self.n, -1).max(axis=1)
