"""Colours, marks and labels that every picture shares."""

import re
from typing import Any, TypeAlias

import numpy as np
from matplotlib.axes import Axes

from qpsvm.errors import InputError
from qpsvm.plot.view import View
from qpsvm.runtime.validation import Floats, Ints, Mask

# Okabe and Ito's colour-blind safe palette. Shape or dash repeats whatever a colour says.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9")
BLUE, RED, GREEN = COLOURS[:3]
INK, GREY = "#1A1A1A", "#737373"
TINT = 0.09  # the opacity of a region
DASHES = ("-", "--", "-.", ":")
MARKERS = "o^DvP<X"  # one more than the colours, so that 42 classes look different

Look: TypeAlias = dict[str, Any]  # matplotlib's keywords for a line or a mark


def axes(ax: Axes | None) -> Axes:
    """`ax`, or the axes of a new figure."""
    if ax is None:
        import matplotlib.pyplot as plt  # a caller with its own Figure never needs pyplot

        return plt.subplots(figsize=(7.5, 4.5), layout="constrained")[1]
    if not isinstance(ax, Axes):
        raise InputError(f"ax must be one matplotlib Axes, not {type(ax).__name__}")
    return ax


def colour(number: int) -> str:
    """The colour of the `number`th class or curve."""
    return COLOURS[number % len(COLOURS)]


def series(number: int) -> dict[str, Any]:
    """The colour and dash of the `number`th curve."""
    return {"color": colour(number), "linestyle": DASHES[number % len(DASHES)]}


def literal(text: object) -> str:
    """A user's text, kept from being read as mathtext."""
    return str(text).replace("$", r"\$")


def entry(text: object) -> str:
    """A user's text for a legend, which would skip it if it began with an underscore."""
    return re.sub("^_", " _", literal(text))


def finish(
    ax: Axes, xlabel: str, ylabel: str, title: str, legend: bool = True, clearance: float = 0.01
) -> Axes:
    """Label the axes, and add the legend."""
    ax.set(xlabel=literal(xlabel), ylabel=literal(ylabel))
    ax.set_title(literal(title), fontsize="medium")
    return key(ax, clearance) if legend else ax


def key(ax: Axes, clearance: float = 0.01) -> Axes:
    """Put the legend beside the axes if the figure will make room for it, and else inside."""
    if ax.figure.get_layout_engine():  # type: ignore[union-attr]
        ax.legend(
            loc="upper left", bbox_to_anchor=(1 + clearance, 1), frameon=False, borderaxespad=0
        )
    else:
        ax.legend(fontsize="small")
    return ax


def outline(number: int, label: str) -> Look:
    """The line of the `number`th boundary on one axes. The first colours are the classes'."""
    if number == 0:
        return {"color": INK, "linestyle": "-", "linewidth": 2, "label": label}
    colours, dashes = (*COLOURS[3:], GREEN), ("-.", ":", "-")  # "--" is a margin's
    colour, dash = colours[(number - 1) % len(colours)], dashes[(number - 1) % len(dashes)]
    return {"color": colour, "linestyle": dash, "linewidth": 2, "label": label}


def margin(colour: str, edges: list[float]) -> Look:
    """The line of the margins at these values of f."""
    symmetric = len(edges) == 2 and np.isclose(edges[0] / edges[1], -1)
    values = f"±{edges[1]:.3g}" if symmetric else ", ".join(f"{edge:.3g}" for edge in edges)
    return {"color": colour, "linestyle": "--", "linewidth": 1, "label": f"margin f = {values}"}


def for_contour(look: Look) -> Look:
    """A line's look under the names that `Axes.contour` has for it."""
    return {f"{name}s": look[name] for name in ("color", "linestyle", "linewidth")}


def samples(ax: Axes, view: View, x: Floats, y: Floats) -> None:
    """Draw the samples by class, with rings on free support vectors and squares on bounded ones."""
    solution, crowding = view.solution, _crowding(len(view.live))
    if view.task == "scores" and view.formulation.y is not None:
        look = {"c": view.formulation.y[view.live], "cmap": "cividis", "linewidths": 0}
        _marks(ax, x, y, view.live, "sample, lighter for higher y", 28 * crowding, **look)
    else:
        classes(ax, view.groups, x, y)
    if not view.has_sparsity:
        return
    for name, rows, marker, size, edge, line in (
        ("free", solution.free, "o", 140, INK, 1.4),
        ("bounded", solution.bounded, "s", 95, GREY, 0.9),
    ):
        look = {"facecolors": "none", "edgecolors": edge, "linewidths": line * crowding**0.4}
        _marks(ax, x, y, rows, f"{name} SV ({len(rows):,})", size * crowding, marker=marker, **look)


def classes(ax: Axes, groups: dict[str, Ints], x: Floats, y: Floats, grey: bool = False) -> None:
    """Draw each group of samples in its own shape, and its own colour unless `grey`."""
    size = 28 * _crowding(sum(map(len, groups.values())))
    for number, (label, rows) in enumerate(groups.items()):
        look = {"color": GREY if grey else colour(number), "marker": MARKERS[number % len(MARKERS)]}
        _marks(ax, x, y, rows, literal(label), size, linewidths=0, **look)


def _crowding(count: int) -> float:
    """The factor on the area of each of so many marks."""
    return float(np.clip(100 / count, 0.06, 1))


def _marks(
    ax: Axes, x: Floats, y: Floats, rows: Ints, label: str, size: float, **look: Any
) -> None:
    if len(rows):
        many = len(rows) > 5000
        ax.scatter(x[rows], y[rows], size, label=label, rasterized=many, zorder=3, **look)


def slacks(ax: Axes, starts: Floats, ends: Floats) -> None:
    """Join each of the points `starts` to its point in `ends`."""
    if len(starts):
        gaps = np.full_like(starts, np.nan)
        x, y = np.stack([starts, ends, gaps], axis=1).reshape(-1, 2).T
        ax.plot(x, y, color=GREEN, linewidth=1.2 if len(starts) < 60 else 0.5, label="slack ξ")


def frame(ax: Axes, across: Floats, up: Floats) -> None:
    """Fit the axes to a grid in the plane."""
    ax.set(xlim=across[[0, -1]], ylim=up[[0, -1]])
    if 1 / 3 < np.ptp(across) / np.ptp(up) < 3:  # distances and right angles are then true
        ax.set_aspect("equal")


def shade(ax: Axes, x: Floats, where: Mask, tint: tuple[float, float, float, float]) -> None:
    """Tint the stretches of a line on which `where` holds, at full height."""
    where = where | np.append(False, where[:-1])  # one step on, to meet the next shade
    ax.fill_between(x, 0, 1, where=where, color=tint, lw=0, transform=ax.get_xaxis_transform())
