"""The boundary of a classifier that is known only by its predictions, alone or over another's."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba

from qpsvm.errors import InputError
from qpsvm.plot import levels, style
from qpsvm.plot.fitted import Fitted
from qpsvm.plot.view import GRID, covering, mesh
from qpsvm.runtime.validation import Floats

FINE = 2 * GRID  # the edge of a vote cannot be interpolated, so it needs more steps than that of f


def grid(ax: Axes | None, fitted: Fitted, over: bool) -> list[Floats]:
    """The steps along each coordinate: those of the picture below, or else around the samples."""
    if ax is not None and (over or fitted.X is None and ax.has_data()):
        limits = [ax.get_xlim(), ax.get_ylim()][: fitted.features or 2]
        return [np.linspace(*ends, FINE) for ends in limits]
    points = fitted.landmarks if fitted.X is None else fitted.X
    if points is None:
        raise InputError(f"{fitted.name} keeps no points that say where to draw it; pass X")
    return covering(points, FINE, fitted.values)


def in_plane(ax: Axes, fitted: Fitted, steps: list[Floats], look: style.Look, over: bool) -> None:
    """The edges of the classes or the contours of a score; unless `over`, regions and samples."""
    points = mesh(steps)
    f = fitted.values(points)
    if fitted.classes is not None:
        levels.regions(ax, steps, fitted.leads(points, f), look, tinted=not over)
    elif f is not None:
        levels.contours(ax, steps, f, look)
    if not over:
        if fitted.X is not None:
            style.classes(ax, fitted.groups, fitted.X[:, 0], fitted.X[:, 1], fitted.y is None)
        style.frame(ax, *steps)


def on_line(ax: Axes, fitted: Fitted, x: Floats, look: style.Look, over: bool) -> str:
    """Where the class changes, and f if it is one number. Returns the name of the height."""
    f = fitted.values(x[:, None])
    curve = f if f is not None and f.ndim == 1 else None
    if curve is not None:
        name = f"f(x) of {look['label']}" if over else "f(x)"
        ax.plot(x, curve, color=look["color"], ls=look["linestyle"], linewidth=1.2, label=name)
    if fitted.classes is not None:
        leads = fitted.leads(x[:, None], f)
        chosen = leads.argmax(axis=1)
        last = np.flatnonzero(np.diff(chosen))
        before, after = leads[last, chosen[last]], leads[last + 1, chosen[last]]
        cuts = x[last] + (x[last + 1] - x[last]) * before / (before - after)
        ax.vlines(cuts, 0, 1, transform=ax.get_xaxis_transform(), **look)
        for k in [] if over else np.unique(chosen):
            style.shade(ax, x, chosen == k, to_rgba(style.colour(k), style.TINT))
    if not over and fitted.X is not None:
        heights = None if curve is None else fitted.values(fitted.X)
        if heights is None:  # each class on a line of its own
            heights = np.zeros(len(fitted.X))
            for k, rows in enumerate(fitted.groups.values()):
                heights[rows] = k
            ax.set_yticks([])
        style.classes(ax, fitted.groups, fitted.X[:, 0], heights, fitted.y is None)
    ax.set_xlim(x[0], x[-1])
    return "class" if curve is None else "f(x)"
