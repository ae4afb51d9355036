"""The regions of several classes, and the contours of a score, on a line or in the plane."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba

from qpsvm.plot import style
from qpsvm.plot.view import GRID, View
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


def in_plane(ax: Axes, view: View, X: Floats) -> None:
    """The samples, over the region of each class or the contours of f."""
    across, up, f = view.surface()
    style.samples(ax, view, X[:, 0], X[:, 1])
    if view.task == "scores":
        if np.ptp(f) > 0:
            contours = ax.contour(across, up, f, CONTOURS, colors=style.GREY, linestyles="-")
            ax.clabel(contours, fontsize="small")
            ax.plot([], [], color=style.GREY, label="contours of f")
    else:
        for k, lead in enumerate(_leads(f, view.solution.model.thresholds)):
            if lead.max() > 0:
                tint = to_rgba(style.colour(k), style.TINT)
                ax.contourf(across, up, lead, [0, 2 * lead.max()], colors=[tint])
            if lead.min() < 0 < lead.max():
                ax.contour(across, up, lead, [0], colors=style.INK, linewidths=1.5)
        label = "boundary" if view.task == "multiclass" else "thresholds f = θₖ"
        ax.plot([], [], color=style.INK, linewidth=1.5, label=label)
    style.frame(ax, across, up)


def _leads(f: Floats, thresholds: Floats | None) -> list[Floats]:
    """For each class, a continuous function that is positive just where the class is predicted."""
    if thresholds is None:
        return [f[..., k] - np.delete(f, k, -1).max(axis=-1) for k in range(f.shape[-1])]
    cuts = [-np.inf, *np.sort(thresholds), np.inf]
    return [np.minimum(f - low, high - f) for low, high in zip(cuts, cuts[1:], strict=False)]
