"""Pictures of an exact path: every α, and the error rate, against the parameter."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.ticker import LogLocator

from qpsvm.errors import InputError
from qpsvm.plot import style
from qpsvm.selection import ExactPath

DECADE = 10  # a range whose ends are further apart than this gets a logarithmic axis
SMOOTH = 200  # further values, since a straight piece is curved on such an axis
MOST_VALUES, MOST_ROWS = 2000, 1000  # more would not show


def alphas(path: ExactPath, ax: Axes | None = None, *, legend: bool = True) -> Axes:
    """Each α against the parameter, coloured by class, with a tick at each breakpoint.

    Against C it draws α/C, which stays between the same two bounds.
    """
    ax, (low, high) = _axes(path, ax, "alphas"), path.range
    spaced = np.geomspace if ax.get_xscale() == "log" else np.linspace
    turns = path.breakpoints[:: 1 + len(path.breakpoints) // MOST_VALUES]
    values = np.union1d(spaced(low, high, SMOOTH).clip(low, high), turns)
    by_C = path.parameter == "C"
    alpha = path.alpha(values) / (values[:, None] if by_C else 1.0)
    d, rows = path.at(high).formulation, np.flatnonzero(alpha.any(axis=0))
    rows = rows[:: 1 + len(rows) // MOST_ROWS]
    groups = {"α": rows}
    if d.classes is not None and d.y is not None:
        codes = (d.y > 0 if d.two_classes else d.y)[d.owner[rows]]
        own = d.owner[rows] >= 0
        groups = {f"class {label}": rows[own & (codes == k)] for k, label in enumerate(d.classes)}
        groups["side constraints"] = rows[~own]
    for number, (label, chosen) in enumerate(groups.items()):
        if len(chosen):
            lines = [np.column_stack([values, alpha[:, row]]) for row in chosen]
            look = {"linewidths": 0.7, "alpha": 0.6, **style.series(number)}
            ax.add_collection(LineCollection(lines, label=style.entry(label), **look))
    ticks = np.full(len(path.breakpoints), 0.015)
    label = f"breakpoints ({len(ticks):,})"
    place = ax.get_xaxis_transform()
    ax.plot(path.breakpoints, ticks, "|", color=style.INK, mew=0.5, transform=place, label=label)
    ax.autoscale_view(scalex=False)
    return style.finish(ax, path.parameter, "α / C" if by_C else "α", type(d).__name__, legend)


def error_steps(path: ExactPath, ax: Axes | None = None, *, legend: bool = True) -> Axes:
    """The validation and the cross-validation error as step functions, with a ring at the best."""
    if isinstance(path, ExactPath) and not (path.validation_error or path.cv_error):
        raise InputError("this path has no errors to draw; give exact_path validation or cv")
    ax = _axes(path, ax, "error_steps")
    curves = {"validation": path.validation_error, "cross-validation": path.cv_error}
    known = [(label, curve) for label, curve in curves.items() if curve]
    for number, (label, curve) in enumerate(known):
        label = f"{label},\nleast at {curve.best:.3g}"
        ax.stairs(curve.errors, curve.edges, baseline=None, label=label, **style.series(number))
        ax.plot(curve.best, curve.best_error, "o", mfc="none", color=style.colour(number))
    ax.grid(alpha=0.3)
    return style.finish(ax, path.parameter, "error rate", "The error at every value", legend)


def _axes(path: ExactPath, ax: Axes | None, name: str) -> Axes:
    if not isinstance(path, ExactPath):
        raise InputError(
            f"plot.{name} needs what selection.exact_path returns, not {type(path).__name__}"
        )
    ax, (low, high) = style.axes(ax), path.range
    ax.set(xscale="log" if 0 < DECADE * low < high else "linear", xlim=(low, high))
    if ax.get_xscale() == "log" and high < DECADE**2 * low:  # minor ticks get labels, which collide
        ax.xaxis.set_minor_locator(LogLocator(subs=(2, 5)))
    return ax
