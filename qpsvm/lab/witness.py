"""Why a problem has no optimum to certify, as a weight on each sample."""

from dataclasses import dataclass, field

import numpy as np
from scipy.spatial import ConvexHull

from qpsvm.errors import KernelNotPSDError, NotSeparableError
from qpsvm.lab.fits import Fit
from qpsvm.runtime.validation import Floats


@dataclass
class Witness:
    """A proof that anyone can check.

    Attributes
    ----------
    weights : ndarray
        One for each sample; `symbol` is their name.
    meeting : (float, float) or None
        A point in both classes' convex hulls, if it has coordinates.
    hulls : list of (int, list of ndarray)
        Those hulls, as the fills of a `Scene`.
    """

    title: str
    text: str
    symbol: str
    weights: Floats
    meeting: tuple[float, float] | None = None
    hulls: list[tuple[int, list[Floats]]] = field(default_factory=list)


def witness(fit: Fit) -> Witness | None:
    """The witness that came with a fit's error, if any did."""
    error = fit.error
    if isinstance(error, KernelNotPSDError):
        return Witness(
            "The kernel is indefinite",
            f"The unit vector v has v′Kv = {error.eigenvalue:.3g} < 0, but a squared length "
            "‖Σ vᵢ Φ(xᵢ)‖² cannot be negative. So no feature map Φ exists, the dual is not "
            "concave, and the KKT conditions would prove nothing.",
            "v",
            error.witness,
        )
    if not isinstance(error, NotSeparableError):
        return None
    found = Witness("No hard margin exists", "", "weight", error.weights)
    place = "in feature space"
    if not fit.choice.bias:
        found.text = (
            "With these weights, Σ weightᵢ yᵢ Φ(xᵢ) = 0. So no w gives every ringed sample a "
            "positive margin. Allow a bias, or slack."
        )
        return found
    if fit.choice.kernel == "linear":
        across, up = np.append(error.witness, 0)[:2]
        found.meeting, found.hulls = (across, up), _hulls(fit)
        place = f"at ({', '.join(f'{x:.3g}' for x in error.witness)})"
    found.text = (
        f"The weighted means of the two classes' ringed samples coincide, {place}. That point is "
        "in both convex hulls, so no plane parts them. Allow slack, or choose a richer kernel."
    )
    return found


def _hulls(fit: Fit) -> list[tuple[int, list[Floats]]]:
    table, hulls = fit.points.table, []
    for label in np.unique(table[:, 2]):
        own = table[table[:, 2] == label, :2]
        if fit.points.shape == "plane" and len(own) > 2:
            # QJ joggles the points, which may all lie on one line.
            hulls.append((int(label), [own[ConvexHull(own, qhull_options="QJ").vertices]]))
    return hulls
