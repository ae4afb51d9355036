"""The regions of several classes, and the contours of a score, on a line or in the plane."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba

from qpsvm.plot import style
from qpsvm.plot.fitted import leads
from qpsvm.plot.view import GRID, View, mesh
from qpsvm.runtime.validation import Floats

CONTOURS = 8  # of a score, roughly


def on_line(ax: Axes, view: View, X: Floats) -> None:
    """Each output against x, with a sample on that of its class, over the predicted classes."""
    model, codes = view.solution.model, view.formulation.y
    [x] = view.grid(2 * GRID)
    f, heights = model.decision_function(x[:, None]), model.decision_function(X)
    if view.task == "multiclass":
        own = heights.argmax(axis=1) if codes is None else codes.astype(int)
        heights = heights[np.arange(len(X)), own]
    style.samples(ax, view, X[:, 0], heights)
    if model.classes is not None:
        chosen = model.choose(f)
        for k in np.unique(chosen):
            style.shade(ax, x, chosen == k, to_rgba(style.colour(k), style.TINT))
    if view.task == "multiclass":
        for k, label in enumerate(np.asarray(model.classes)):
            ax.plot(x, f[:, k], label=f"f of {style.literal(label)}", **style.series(k))
    else:
        ax.plot(x, f, color=style.GREY, linewidth=1.2, label="f(x)")
    if model.thresholds is not None:
        ax.hlines(model.thresholds, x[0], x[-1], style.INK, label="thresholds f = θₖ")
    ax.set_xlim(x[0], x[-1])


def in_plane(ax: Axes, view: View, X: Floats, label: str | None) -> None:
    """The samples, over the region of each class or the contours of f."""
    steps, model = view.grid(GRID), view.solution.model
    f = model.decision_function(mesh(steps))
    style.samples(ax, view, X[:, 0], X[:, 1])
    if view.task == "scores":
        look = {"color": style.GREY, "linewidth": 1.5}
        contours(ax, steps, f, style.outline(0, label or "contours of f") | look)
    else:
        name = "boundary" if view.task == "multiclass" else "thresholds f = θₖ"
        regions(ax, steps, leads(f, model.thresholds), style.outline(0, label or name), tinted=True)
    style.frame(ax, *steps)


def contours(ax: Axes, steps: list[Floats], f: Floats, look: style.Look) -> None:
    """The contours of a score, from its values on the `mesh` of `steps`."""
    if np.ptp(f) > 0:
        lines = ax.contour(
            *steps, f.reshape(len(steps[1]), -1), CONTOURS, **style.for_contour(look)
        )
        ax.clabel(lines, fontsize="small")
        ax.plot([], [], **look)


def regions(ax: Axes, steps: list[Floats], leads: Floats, look: style.Look, tinted: bool) -> None:
    """The region in which each column of `leads` is positive on the `mesh` of `steps`."""
    outlined = np.zeros((len(steps[1]), len(steps[0])), bool)
    for k, lead in enumerate(leads.T.reshape(-1, *outlined.shape)):
        if tinted and lead.max() > 0:
            tint = to_rgba(style.colour(k), style.TINT)
            ax.contourf(*steps, lead, [0, 2 * lead.max()], colors=[tint])
        # An edge is drawn for one of its two classes only: a second line would fill the dashes.
        rest = np.ma.masked_array(lead, outlined)
        if rest.count() and rest.min() < 0 < rest.max():
            ax.contour(*steps, rest, [0], zorder=4, **style.for_contour(look))
        outlined = outlined | (lead > 0)
    ax.plot([], [], **look)
