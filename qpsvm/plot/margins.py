"""The normal w of a linear boundary, and the width of its margin."""

from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import FancyArrowPatch

from qpsvm.errors import InputError
from qpsvm.plot import style
from qpsvm.plot.fitted import Fitted
from qpsvm.plot.view import mesh
from qpsvm.runtime.validation import Floats

FLAT = 1e-6  # of the range of f: a bend smaller than this is rounding
PROBES = 7  # along each side of the picture, to see whether f is a plane
ARROW = 0.2  # the length of w's arrow, as a share of the picture's shorter side
SLIVER = 10.0  # past this ratio of the two ranges, equal scales would leave nothing to see


class Plane(NamedTuple):
    """f(x) = ⟨w, x − centre⟩ + height, in a picture that reaches `half` each way from `centre`."""

    w: Floats
    height: float
    centre: Floats
    half: Floats

    def at(self, level: float, share: float) -> Floats:
        """The point with f = `level`, beside the one so far along the boundary's visible part."""
        along = np.array([-self.w[1], self.w[0]]) / np.linalg.norm(self.w)
        nearest = -self.height * self.w / (self.w @ self.w)
        moves = along != 0
        ends = (np.array([-self.half, self.half]) - nearest)[:, moves] / along[moves]
        first, last = ends.min(axis=0).max(), ends.max(axis=0).min()
        foot = self.centre + nearest + (first + share * (last - first)) * along
        return foot + level * self.w / (self.w @ self.w)


def plane_of(fitted: Fitted, steps: list[Floats]) -> Plane:
    """The plane that f is. It is read off f's values, so any scaling of the features is in it."""
    if len(steps) == 2 and fitted.classes is not None and len(fitted.classes) == 2:
        low, high = np.transpose([step[[0, -1]] for step in steps])
        centre, half = (low + high) / 2, np.abs(high - low) / 2
        probes = mesh([np.linspace(-1, 1, PROBES)] * 2)
        f = fitted.values(centre + probes * half)
        if f is not None and f.ndim == 1:
            slopes = np.linalg.lstsq(probes, f - f.mean())[0]
            if np.abs(probes @ slopes + f.mean() - f).max() < FLAT * np.ptp(f):
                return Plane(slopes / half, float(f.mean()), centre, half)
    raise InputError(
        "width=True needs two classes, two features and a linear f = ⟨w, x⟩ + b with w ≠ 0"
    )


def lines(ax: Axes, plane: Plane, edges: list[float], colour: str) -> None:
    """The margins, at these values of f."""
    look = style.margin(colour, edges)
    for level in edges:
        ax.axline(tuple(plane.at(level, 0)), tuple(plane.at(level, 1)), **look)
        look["label"] = "_nolegend_"


def arrows(ax: Axes, plane: Plane, edges: list[float], colour: str, number: int) -> None:
    """An arrow along w, and one between the margins. Each `number` has its own place for them."""
    norm, place = float(np.linalg.norm(plane.w)), 0.25 + 0.09 * (number % 4)

    def arrow(start: Floats, end: Floats, heads: str, label: str) -> None:
        look: style.Look = {"color": colour, "mutation_scale": 12, "shrinkA": 0, "shrinkB": 0}
        ends = tuple(start), tuple(end)
        ax.add_artist(FancyArrowPatch(*ends, arrowstyle=heads, zorder=5, **look))
        # A legend would show the arrow itself as a box.
        marker = r"$\leftrightarrow$" if heads == "<->" else r"$\rightarrow$"
        ax.plot([], [], linestyle="", marker=marker, ms=14, mew=0, color=colour, label=label)

    tip = plane.at(2 * ARROW * plane.half.min() * norm, 1 - place)
    arrow(plane.at(0, 1 - place), tip, "-|>", f"w = ({plane.w[0]:.3g}, {plane.w[1]:.3g})")
    ax.annotate("w", tuple(tip), (3, 3), textcoords="offset points", color=colour, weight="bold")
    if len(edges) == 2:
        low, high = edges
        label = f"width {high - low:.3g}/‖w‖ = {(high - low) / norm:.3g}"
        arrow(plane.at(low, place), plane.at(high, place), "<->", label)
    if plane.half.max() < SLIVER * plane.half.min():
        ax.set_aspect("equal")  # or w would not look normal to the boundary
