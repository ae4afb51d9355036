"""The decision boundary and its margins, on a line or in the plane."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba
from matplotlib.lines import Line2D
from numpy.typing import ArrayLike
from scipy.spatial import KDTree

from qpsvm.errors import InputError
from qpsvm.plot import levels, margins, predictions, style
from qpsvm.plot.fitted import Classifier, Fitted
from qpsvm.plot.view import GRID, View, coordinates, mesh
from qpsvm.runtime.validation import Floats, Ints, Samples, dense

# Each boundary leaves an empty line on its axes, whose id tells how many features it had.
FEATURES = {"qpsvm boundary on a line": 1, "qpsvm boundary in the plane": 2}


def boundary(
    solution: Classifier,
    ax: Axes | None = None,
    *,
    X: Samples | None = None,
    y: ArrayLike | None = None,
    slacks: bool = True,
    width: bool = False,
    label: str | None = None,
    legend: bool = True,
) -> Axes:
    """The boundary f = 0 and, of a solution, the margins, the support vectors and the slacks.

    With one feature the height is f(x), and a slack has its true length ξ. With two, a slack joins
    its sample to the nearest point of its margin, which for the linear kernel is ξ/‖w‖ away.

    More classes give each one's region, thresholds the level sets f = θₖ, and a ranking the
    contours of its score. Their slacks belong to pairs, and are not drawn.

    On axes that have a boundary already, it adds only its own line, in another colour and dash.

    Parameters
    ----------
    solution : Solution, Model, Perceptron or fitted scikit-learn classifier
    X, y : array_like, optional
        Samples and labels to draw. A solution and a perceptron draw their own by default.
    width : bool
        Whether to draw the direction of w and the margin's width 2/‖w‖, for a linear f.
    label : str, optional
        The boundary's name in the legend.
    """
    subject, label = Fitted(solution, X, y), label and style.entry(label)
    view, number = subject.view, 0 if ax is None else _drawn(style.axes(ax), subject.features)
    in_full = view is not None and number == 0 and X is None
    steps = view.grid(GRID) if view and in_full else predictions.grid(ax, subject, number > 0)
    plane = margins.plane_of(subject, steps) if width else None
    name = style.entry(subject.name) if number else "boundary"
    ax, look, height = style.axes(ax), style.outline(number, label or name), "f(x)"
    if view and in_full:
        _solution(ax, view, slacks, label)
    elif len(steps) == 1:
        height = predictions.on_line(ax, subject, steps[0], look, number > 0)
    else:
        predictions.in_plane(ax, subject, steps, look, number > 0)
    if plane:
        edges = [-1.0, 1.0] if subject.edges is None else subject.edges
        if not in_full:
            margins.lines(ax, plane, edges, look["color"])
        margins.arrows(ax, plane, edges, look["color"], number)
    ax.add_line(Line2D([], [], gid=list(FEATURES)[len(steps) - 1]))
    if number:
        return style.key(ax) if legend else ax
    across, up = (*(subject.names or coordinates(len(steps))), height)[:2]
    return style.finish(ax, across, up, subject.name, legend)


def _drawn(ax: Axes, features: int | None) -> int:
    """The number of boundaries on `ax`, which must have as many features."""
    below = [FEATURES[gid] for line in ax.lines if (gid := str(line.get_gid())) in FEATURES]
    if below and features not in (None, below[0]):
        raise InputError("a boundary on one feature cannot share axes with one on two")
    return len(below)


def _solution(ax: Axes, view: View, slacks: bool, label: str | None) -> None:
    X = dense(view.formulation.X)
    if view.by_sample:
        draw = _on_line if X.shape[1] == 1 else _in_plane
        draw(ax, view, X, view.violated if slacks else view.violated[:0], label)
    elif X.shape[1] == 1:
        levels.on_line(ax, view, X)
    else:
        levels.in_plane(ax, view, X, label)


def _on_line(ax: Axes, view: View, X: Floats, violated: Ints, label: str | None) -> None:
    [x] = view.grid(2 * GRID)
    f = view.solution.model.decision_function(x[:, None])
    style.samples(ax, view, X[:, 0], view.f)
    for side, tint in zip((f <= 0, f >= 0), _tints(view), strict=True):
        style.shade(ax, x, side, tint)
    ax.plot(x, f, color=style.GREY, linewidth=1.2, label="f(x)")
    for level, look in _lines(view, label):
        ax.axhline(level, **look).set_label("_nolegend_")
        _key(ax, look)
    i = view.formulation.owner[violated]
    style.slacks(ax, np.c_[X[i], view.f[i]], np.c_[X[i], view.level[violated]])
    ax.set_xlim(x[0], x[-1])


def _in_plane(ax: Axes, view: View, X: Floats, violated: Ints, label: str | None) -> None:
    across, up = view.grid(GRID)
    f = view.solution.model.decision_function(mesh([across, up])).reshape(GRID, GRID)
    style.samples(ax, view, X[:, 0], X[:, 1])
    reach = 2 * np.abs(f).max() or 1.0
    # The tiny shift keeps f = 0 on the positive side, as `predict` has it.
    ax.contourf(across, up, f, [-reach, -1e-12 * reach, reach], colors=_tints(view))
    curves, height = {}, 4 if len(view.live) > 500 else 2  # a crowd would hide the lines
    for level, look in _lines(view, label):
        if f.min() < level < f.max():
            contour = ax.contour(across, up, f, [level], zorder=height, **style.for_contour(look))
            curves[level] = np.asarray(contour.get_paths()[0].vertices)
            _key(ax, look)
    starts, ends = X[view.formulation.owner[violated]], margin_feet(view, X, violated, curves)
    drawn = np.isfinite(ends).all(axis=1)
    style.slacks(ax, starts[drawn], ends[drawn])
    style.frame(ax, across, up)


def margin_feet(view: View, X: Floats, rows: Ints, curves: dict[float, Floats]) -> Floats:
    """For each row, the nearest point of its margin; NaN if that margin is not in the picture."""
    i, levels, w = view.formulation.owner[rows], view.level[rows], view.normal
    if w is not None:
        return X[i] + np.outer(levels - view.f[i], w / (w @ w))
    feet = np.full((len(rows), 2), np.nan)
    for level, curve in curves.items():
        own = np.abs(levels - level) <= view.noise
        feet[own] = curve[KDTree(curve).query(X[i[own]])[1]]
    return feet


def _lines(view: View, label: str | None) -> list[tuple[float, style.Look]]:
    """The level and the look of the boundary and of each margin."""
    solid, dashed = style.outline(0, label or "boundary f = 0"), style.margin(style.INK, view.edges)
    return [(0.0, solid), *((edge, dashed) for edge in view.edges)]


def _key(ax: Axes, look: dict) -> None:
    """Give a line one legend entry, however often it is drawn."""
    if look["label"] not in ax.get_legend_handles_labels()[1]:
        ax.plot([], [], **look)


def _tints(view: View) -> list[tuple[float, float, float, float]]:
    """The shades of f < 0 and f ≥ 0."""
    colours = ("white", style.BLUE) if view.task == "novelty" else (style.BLUE, style.RED)
    return [to_rgba(colour, style.TINT) for colour in colours]
