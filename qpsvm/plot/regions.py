"""The decision boundary and its margins, on a line or in the plane."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba
from scipy.spatial import KDTree

from qpsvm.errors import InputError
from qpsvm.plot import levels, style
from qpsvm.plot.view import GRID, View
from qpsvm.runtime.validation import Floats, Ints
from qpsvm.solving import Solution


def boundary(
    solution: Solution, ax: Axes | None = None, *, slacks: bool = True, legend: bool = True
) -> Axes:
    """The boundary f = 0, the margins, the support vectors and the slacks.

    With one feature the height is f(x), and a slack has its true length ξ. With two, a slack joins
    its sample to the nearest point of its margin, which for the linear kernel is ξ/‖w‖ away.

    Several outputs give each class's region, thresholds the level sets f = θₖ, and a ranking the
    contours of its score. Their slacks belong to pairs, and are not drawn.
    """
    view = View(solution)
    if view.task == "regression":
        raise InputError("a regression has no boundary; use plot.tube")
    if view.task == "outputs":
        raise InputError("several outputs without classes have no boundary; use plot.kkt")
    if view.points is None:
        raise InputError("a boundary needs points with one or two features; plot.kkt takes any")
    ax = style.axes(ax)
    on_line = view.points.shape[1] == 1
    if view.by_sample:
        draw = _on_line if on_line else _in_plane
        draw(ax, view, view.points, view.violated if slacks else view.violated[:0])
    else:
        (levels.on_line if on_line else levels.in_plane)(ax, view, view.points)
    across, up = (*view.names, "f(x)")[:2]
    return style.finish(ax, across, up, view.title, legend)


def _on_line(ax: Axes, view: View, X: Floats, violated: Ints) -> None:
    [x] = view.grid(2 * GRID)
    f = view.solution.model.decision_function(x[:, None])
    style.samples(ax, view, X[:, 0], view.f)
    for side, tint in zip((f <= 0, f >= 0), _tints(view), strict=True):
        style.shade(ax, x, side, tint)
    ax.plot(x, f, color=style.GREY, linewidth=1.2, label="f(x)")
    for level, look in _lines(view):
        ax.axhline(level, **look).set_label("_nolegend_")
        _key(ax, look)
    i = view.formulation.owner[violated]
    style.slacks(ax, np.c_[X[i], view.f[i]], np.c_[X[i], view.level[violated]])
    ax.set_xlim(x[0], x[-1])


def _in_plane(ax: Axes, view: View, X: Floats, violated: Ints) -> None:
    across, up, f = view.surface()
    style.samples(ax, view, X[:, 0], X[:, 1])
    reach = 2 * np.abs(f).max() or 1.0
    # The tiny shift keeps f = 0 on the positive side, as `predict` has it.
    ax.contourf(across, up, f, [-reach, -1e-12 * reach, reach], colors=_tints(view))
    curves, height = {}, 4 if len(view.live) > 500 else 2  # a crowd would hide the lines
    for level, look in _lines(view):
        if f.min() < level < f.max():
            plural = {f"{key}s": look[key] for key in ("color", "linestyle", "linewidth")}
            contour = ax.contour(across, up, f, [level], zorder=height, **plural)
            curves[level] = np.asarray(contour.get_paths()[0].vertices)
            _key(ax, look)
    starts, ends = X[view.formulation.owner[violated]], _feet(view, X, violated, curves)
    drawn = np.isfinite(ends).all(axis=1)
    style.slacks(ax, starts[drawn], ends[drawn])
    style.frame(ax, across, up)


def _feet(view: View, X: Floats, rows: Ints, curves: dict[float, Floats]) -> Floats:
    """For each row, the nearest point of its margin; NaN if that margin is not in the picture."""
    i, levels, w = view.formulation.owner[rows], view.level[rows], view.normal
    if w is not None:
        return X[i] + np.outer(levels - view.f[i], w / (w @ w))
    feet = np.full((len(rows), 2), np.nan)
    for level, curve in curves.items():
        own = np.abs(levels - level) <= view.noise
        feet[own] = curve[KDTree(curve).query(X[i[own]])[1]]
    return feet


def _lines(view: View) -> list[tuple[float, dict]]:
    """The level and the look of the boundary and of each margin."""
    edges = view.edges
    symmetric = len(edges) == 2 and np.isclose(edges[0] / edges[1], -1)
    values = f"±{edges[1]:.3g}" if symmetric else ", ".join(f"{edge:.3g}" for edge in edges)
    solid = {"color": style.INK, "linestyle": "-", "linewidth": 2, "label": "boundary f = 0"}
    dashed = {
        "color": style.INK,
        "linestyle": "--",
        "linewidth": 1,
        "label": f"margin f = {values}",
    }
    return [(0.0, solid), *((edge, dashed) for edge in edges)]


def _key(ax: Axes, look: dict) -> None:
    """Give a line one legend entry, however often it is drawn."""
    if look["label"] not in ax.get_legend_handles_labels()[1]:
        ax.plot([], [], **look)


def _tints(view: View) -> list[tuple[float, float, float, float]]:
    """The shades of f < 0 and f ≥ 0."""
    colours = ("white", style.BLUE) if view.task == "novelty" else (style.BLUE, style.RED)
    return [to_rgba(colour, style.TINT) for colour in colours]
