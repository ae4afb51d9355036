"""What the margin and the support vectors say about the error on new points."""

import math
from dataclasses import dataclass

import numpy as np

from qpsvm.errors import InputError
from qpsvm.formulations import SVDD
from qpsvm.kernels.algebra import KernelLike
from qpsvm.runtime.validation import Samples, integer, number, option
from qpsvm.solving import Solution, solve
from qpsvm.theory.rkhs import mercer_kernel, near_origin, solved


def radius(X: Samples, kernel: KernelLike = None, *, about: str = "centre") -> float:
    """The radius R of a ball in feature space that holds every Φ(xᵢ).

    It is the smallest such ball for ``about="centre"``, and max √K(xᵢ, xᵢ) for ``"origin"``.
    """
    option("about", about, ("centre", "origin"))
    kernel, X = mercer_kernel(kernel, X)
    if about == "origin":
        return math.sqrt(kernel.gram(X).diagonal.max())
    [X] = near_origin(kernel, X)
    # With C ≥ 1 the primal objective is at least the largest ‖Φ(xᵢ) − centre‖², so R is not short.
    return math.sqrt(max(solve(SVDD(X, C=2, kernel=kernel)).kkt.primal_objective, 0.0))


def vc_confidence(h: float, n: int, eta: float = 0.05) -> float:
    """√((h(ln(2n/h) + 1) − ln(η/4))/n), for a class of VC dimension h and n samples.

    With probability 1 − η, no function of the class has a risk that exceeds its empirical risk by
    more. Past h = 2n the formula would fall again, so it is held at its peak, which is above 1.
    """
    n, eta = integer("n", n), number("eta", eta, high=1)
    h = min(number("h", h, closed=True), 2 * n)
    growth = h * (math.log(2 * n / h) + 1) if h else 0.0
    return math.sqrt((growth - math.log(eta / 4)) / n)


@dataclass(frozen=True)
class Bounds:
    """The classical bounds for a two-class solution.

    Attributes
    ----------
    n, eta
        The number of samples, and the probability that the guarantee fails.
    margin, radius : float
        2/‖w‖, and R: of the smallest ball, or about the origin where there is no bias.
    empirical_risk : float
        The share of the samples that are misclassified.
    leave_one_out : float
        n_sv/n. Only a support vector can be misclassified when it is left out.
    """

    n: int
    eta: float
    margin: float
    radius: float
    empirical_risk: float
    leave_one_out: float

    @property
    def vc_dimension(self) -> float:
        """The bound h ≤ R²‖w‖². With a bias, one more point than this can be shattered."""
        return (2 * self.radius / self.margin) ** 2

    @property
    def guaranteed_risk(self) -> float:
        """The empirical risk plus `vc_confidence`."""
        return self.empirical_risk + vc_confidence(self.vc_dimension, self.n, self.eta)

    @property
    def vacuous(self) -> bool:
        """Whether the guaranteed risk is 1 or more, which is true of any classifier."""
        return self.guaranteed_risk >= 1

    def __repr__(self) -> str:
        lines = {
            "margin 2/‖w‖": self.margin,
            "radius R": self.radius,
            "VC bound R²‖w‖²": self.vc_dimension,
            "leave-one-out ≤": self.leave_one_out,
            "empirical risk": self.empirical_risk,
            "guaranteed risk": self.guaranteed_risk,
        }
        text = "\n".join(f"{name:<17}{value:.4g}" for name, value in lines.items())
        return f"{text} at η = {self.eta:g}" + " (vacuous)" * self.vacuous


def bounds(solution: Solution, *, eta: float = 0.05) -> Bounds:
    """The margin, radius, VC bound, guaranteed risk and leave-one-out bound of a classifier.

    Each sample of positive weight counts once. The guarantee is a theorem for a class that is
    fixed before the data are seen; with the ‖w‖ of a fit it is a guide.
    """
    d, eta = solved(solution).formulation, number("eta", eta, high=1)
    rows = d.live[d.owner[d.live] >= 0]  # side constraints only narrow the class of functions
    if not (d.two_classes and (d.signs[rows] < 0).any() and (d.S.lengths[rows] == 1).all()):
        raise InputError(
            f"the bounds are for two classes, told apart by the sign of f, which "
            f"{type(d).__name__} does not have"
        )
    if len(d.parts.columns):
        raise InputError("the bounds rest on ‖w‖, which does not limit a semiparametric f")
    if not solution.kkt.ok:
        raise InputError(f"the bounds need an optimal solution; this one is {solution.status!r}")
    samples, first = np.unique(d.owner[rows], return_index=True)
    positive = solution.model.decision_function(d.X)[samples] >= 0
    errors = positive != (d.signs[rows[first]] > 0)
    points = d.kernel.subset(d.X, samples, samples)
    R = radius(points, d.kernel, about="centre" if d.offset.any() else "origin")
    n = len(samples)
    return Bounds(n, eta, solution.margin, R, float(errors.mean()), len(solution.support) / n)
