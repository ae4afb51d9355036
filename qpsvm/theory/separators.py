"""Whether a plane separates the classes, and the perceptron, which finds just any such plane."""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike

from qpsvm.errors import NotCertifiedError, NotSeparableError
from qpsvm.formulations import HardMargin, inputs
from qpsvm.kernels import Linear
from qpsvm.kernels.algebra import KernelLike
from qpsvm.model import Model, column_names
from qpsvm.runtime.ownership import private
from qpsvm.runtime.validation import Floats, Labels, Matrix, Samples, integer
from qpsvm.solving import solve
from qpsvm.solving.infeasibility import obstruction
from qpsvm.theory.rkhs import mercer_kernel


@dataclass(frozen=True, eq=False)
class Separability:
    """True if the classes are separable. If not, `witness` and `weights` prove it.

    As in `NotSeparableError`, they are a point of both convex hulls and the mix that gives it.
    """

    reason: str
    witness: Floats | None = None
    weights: Floats | None = None

    def __bool__(self) -> bool:
        return self.weights is None

    def __repr__(self) -> str:
        return self.reason


def separable(
    X: Samples, y: ArrayLike, *, kernel: KernelLike = None, bias: bool = True
) -> Separability:
    """Whether some f = ⟨w, Φ(x)⟩ + b has yᵢf(xᵢ) > 0 for every sample.

    Raises `NotCertifiedError` if float64 can prove neither answer.
    """
    svm = HardMargin(X, y, kernel=kernel, bias=bias)
    if svm.kernel.strictly_positive and obstruction(svm) is None:
        return Separability(f"separable: {svm.kernel} separates any distinct points")
    try:
        return Separability(f"separable, with a margin of {solve(svm).margin:.4g}")
    except NotSeparableError as error:
        return Separability(str(error), error.witness, error.weights)
    except NotCertifiedError as error:
        point = error.solution.point
        if (point.xi + 8 * point.noise).max() < 1:  # not the widest plane, but it does separate
            return Separability("separable, with a margin too thin to maximise in float64")
        raise


@dataclass(frozen=True, eq=False)
class Perceptron:
    """Where the perceptron stopped.

    Attributes
    ----------
    model : Model
    updates : int
        The number of mistakes that it corrected.
    separated : bool
        False if it stopped at `max_updates`.
    margin : float
        2·min yᵢf(xᵢ)/‖w‖, to compare with an SVM's 2/‖w‖. It is positive only if `separated`.
    X, y
        The samples and their labels, for `plot.boundary`.
    """

    model: Model
    updates: int
    separated: bool
    margin: float
    X: Matrix = field(repr=False)
    y: Labels = field(repr=False)


def perceptron(
    X: Samples,
    y: ArrayLike,
    *,
    kernel: KernelLike = None,
    bias: bool = True,
    max_updates: int = 10_000,
) -> Perceptron:
    """Cycle through the samples in order, and where yᵢf(xᵢ) ≤ 0 add yᵢΦ(xᵢ) to w and yᵢ to b.

    Without a bias it makes at most R²‖w*‖² updates, where w* is the hard margin's (Novikoff).
    """
    max_updates, step = integer("max_updates", max_updates), len(inputs.with_bias(bias, 1))
    kernel, points = mercer_kernel(kernel, X)
    gram, everyone = kernel.gram(points), np.arange(points.shape[0])
    classes, sign, _ = inputs.two_classes(y, len(everyone))
    coef, outputs, b, i, updates = np.zeros(len(sign)), np.zeros(len(sign)), 0.0, -1, 0
    while len(wrong := np.flatnonzero(sign * (outputs + b) <= 0)) and updates < max_updates:
        i = wrong[np.searchsorted(wrong, i + 1) % len(wrong)]
        coef[i] += sign[i]
        b += step * sign[i]
        outputs += sign[i] * gram.block(np.array([i]), everyone)[0]
        updates += 1

    norm, used = max(float(coef @ outputs), 0.0) ** 0.5, np.flatnonzero(coef)
    model = Model(
        kernel,
        kernel.landmarks(points, used),
        coef[used],
        float(b),
        points.T @ coef if isinstance(kernel, Linear) else None,
        classes,
        points.shape[1] if points.ndim == 2 else None,
        column_names(X),
    )
    margin = 2 * (sign * (outputs + b)).min() / norm if norm else 0.0
    labels = classes[(sign > 0).astype(int)]
    return Perceptron(model, updates, len(wrong) == 0, float(margin), private(points), labels)
