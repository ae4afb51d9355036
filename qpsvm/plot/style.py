"""Colours, marks and labels that every picture shares."""

import re
from typing import Any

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
    """Label the axes, and put the legend beside them if the figure will make room for it."""
    ax.set(xlabel=literal(xlabel), ylabel=literal(ylabel))
    ax.set_title(literal(title), fontsize="medium")
    if legend and ax.figure.get_layout_engine():  # type: ignore[union-attr]
        ax.legend(
            loc="upper left", bbox_to_anchor=(1 + clearance, 1), frameon=False, borderaxespad=0
        )
    elif legend:
        ax.legend(fontsize="small")
    return ax


def samples(ax: Axes, view: View, x: Floats, y: Floats) -> None:
    """Draw the samples by class, with rings on free support vectors and squares on bounded ones."""
    crowding = float(np.clip(100 / len(view.live), 0.06, 1))

    def draw(rows: Ints, label: str, size: float, **look: Any) -> None:
        if len(rows):
            ax.scatter(
                x[rows],
                y[rows],
                size * crowding,
                label=label,
                rasterized=len(rows) > 5000,
                zorder=3,
                **look,
            )

    for number, (label, rows) in enumerate(view.groups.items()):
        look: dict[str, Any] = {"color": colour(number)}
        if view.task == "scores" and view.formulation.y is not None:
            label, look = "sample, lighter for higher y", {"c": view.formulation.y[rows]}
            look["cmap"] = "cividis"
        draw(rows, literal(label), 28, marker=MARKERS[number % len(MARKERS)], linewidths=0, **look)
    solution, thin = view.solution, crowding**0.4
    if view.has_sparsity:
        draw(
            solution.free,
            f"free SV ({len(solution.free):,})",
            140,
            facecolors="none",
            edgecolors=INK,
            linewidths=1.4 * thin,
        )
        draw(
            solution.bounded,
            f"bounded SV ({len(solution.bounded):,})",
            95,
            marker="s",
            facecolors="none",
            edgecolors=GREY,
            linewidths=0.9 * thin,
        )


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
