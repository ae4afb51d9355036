"""The hard margin as the shortest way between two convex hulls."""

import numpy as np
from matplotlib.axes import Axes
from scipy.spatial import ConvexHull

from qpsvm.errors import InputError
from qpsvm.formulations import HardMargin
from qpsvm.plot import style
from qpsvm.plot.regions import boundary
from qpsvm.plot.view import View
from qpsvm.runtime.validation import Floats
from qpsvm.solving import Solution


def hulls(solution: Solution, ax: Axes | None = None, *, legend: bool = True) -> Axes:
    """The convex hull of each class, and their nearest points, for a linear `HardMargin`.

    Each point is Σ αᵢxᵢ / Σ αᵢ over its class. The boundary bisects the segment between them,
    whose length is 2/‖w‖. Short of the optimum they are still in the hulls, but further apart.
    """
    view = View(solution)
    d, X = view.formulation, view.points
    if not isinstance(d, HardMargin) or solution.w is None or "b" not in d.names:
        raise InputError("the hulls belong to a HardMargin with a bias and the linear kernel")
    if X is None or X.shape[1] != 2:
        raise InputError("the hulls need points with two features")
    ax = boundary(solution, ax, slacks=False, legend=False)
    for number, (label, rows) in enumerate(view.groups.items()):
        colour, name = style.colour(number), style.literal(f"hull of {label}")
        ax.fill(*_corners(X[rows]).T, facecolor=(colour, 0.2), edgecolor=colour, label=name)
    if all(solution.alpha[rows].sum() > 0 for rows in view.groups.values()):
        ends = np.array([np.average(X[i], 0, solution.alpha[i]) for i in view.groups.values()])
        name = "nearest points" if solution.kkt.ok else "the points of α"
        label = f"{name}, {np.linalg.norm(ends[1] - ends[0]):.3g} apart"
        ax.plot(*ends.T, color=style.GREEN, marker="*", markersize=11, zorder=5, label=label)
    return style.finish(ax, view.names[0], view.names[1], view.title, legend)


def _corners(X: Floats) -> Floats:
    """The corners of the convex hull, in order."""
    X = np.unique(X, axis=0)
    if len(X) <= 3:
        return X
    # Qhull refuses points on one line unless it may joggle them.
    return X[ConvexHull(X - X.mean(axis=0), qhull_options="QJ").vertices]
