"""Two answers against each other, and backends against each other."""

import textwrap

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import NullFormatter

from qpsvm.checks import Race, SideBySide
from qpsvm.checks.differences import STATES
from qpsvm.checks.racing import METHOD
from qpsvm.errors import InputError
from qpsvm.plot import style
from qpsvm.plot.view import one_on_each_spot
from qpsvm.runtime.validation import EPS, Floats, Ints, option

SPOTS = 1000  # along each side: about as many as a picture has pixels
TITLE_WIDTH = 64  # characters that fit over the axes


def comparison(comparison: SideBySide, ax: Axes | None = None, *, legend: bool = True) -> Axes:
    """Each row's α in one answer against its α in the other, under the verdict of `compare`.

    Equal answers lie on the diagonal. Rows that differ in being zero, free or bounded are crosses.
    """
    if not isinstance(comparison, SideBySide):
        raise InputError(
            f"this picture needs what compare returns, not {type(comparison).__name__}"
        )
    ax, live = style.axes(ax), comparison.first.formulation.live
    x, y = comparison.first.alpha, comparison.second.alpha
    one, other = (states[live] for states in comparison.differences.states)
    ax.axline((0, 0), slope=1, color="#BBBBBB", linewidth=1, zorder=1, label="equal")
    groups = [
        (f"{name} in both", live[(one == state) & (other == state)], marker, colour)
        for state, (name, marker, colour) in enumerate(
            zip(STATES, "^os", (style.GREY, style.BLUE, style.GREEN), strict=True)
        )
    ]
    for name, rows, marker, colour in [*groups, ("differs", live[one != other], "X", style.RED)]:
        if len(rows):
            shown, label = rows[_distinct(x[rows], y[rows])], f"{name} ({len(rows):,})"
            ax.scatter(x[shown], y[shown], 40, colour, marker=marker, lw=0, zorder=3, label=label)
    ax.set_aspect("equal", adjustable="datalim")
    across, up = (f"α, {name}" for name in comparison.names)
    return style.finish(ax, across, up, textwrap.fill(comparison.verdict, TITLE_WIDTH), legend)


def _distinct(x: Floats, y: Floats) -> Ints:
    unit = max(np.ptp(x), np.ptp(y)) / SPOTS or 1.0
    return one_on_each_spot(x / unit, y / unit)


def race(race: Race, ax: Axes | None = None, *, x: str = "iterations", legend: bool = True) -> Axes:
    """Each run's certified gap (solid) and KKT residual (dotted) against its effort.

    `x` is "iterations", which each engine counts in its own way, or "seconds". Values below the
    rounding of float64 are drawn at it, and an infinite gap is left out.
    """
    if not isinstance(race, Race):
        raise InputError(f"this picture needs what race returns, not {type(race).__name__}")
    option("x", x, ("iterations", "seconds"))
    if not race.runs:
        raise InputError("no backend ran. " + "; ".join(race.notes))
    ax = style.axes(ax)
    for number, (label, stages) in enumerate(race.runs.items()):
        effort = [stage.seconds if x == "seconds" else max(stage.iterations, 1) for stage in stages]
        errors = np.array([(stage.gap, stage.residual) for stage in stages])
        gap, residual = np.where(np.isfinite(errors), errors.clip(EPS), np.nan).T
        colour, marker = style.colour(number), style.MARKERS[number % len(style.MARKERS)]
        label += "" if stages[-1].status == "optimal" else " (not certified)"
        label = style.entry(textwrap.fill(label, TITLE_WIDTH // 2))
        ax.plot(effort, gap, color=colour, marker=marker, markersize=4, label=label)
        ax.plot(effort, residual, ":", color=colour, marker=marker, markersize=4, mfc="white")
    ax.plot([], [], color=style.INK, label="duality gap")
    ax.plot([], [], ":", color=style.INK, label="KKT residual")
    ax.axhline(race.tol, color=style.GREY, linestyle="--", linewidth=1, label=f"tol = {race.tol:g}")
    ax.set(xscale="log", yscale="log")
    if x == "iterations":
        ax.xaxis.set_minor_formatter(NullFormatter())
    ax.grid(alpha=0.3)
    effort_label = "seconds" if x == "seconds" else "iterations, as each engine counts them"
    below = [textwrap.fill(line, TITLE_WIDTH) for line in (METHOD, *race.notes)]
    title = textwrap.fill(race.problem, TITLE_WIDTH)
    return style.finish(ax, "\n".join([effort_label, *below]), "relative error", title, legend)
