"""The saddle point of the Lagrangian."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import CenteredNorm, LinearSegmentedColormap

from qpsvm.errors import InputError
from qpsvm.plot import style
from qpsvm.plot.view import GRID, View
from qpsvm.solving import Solution

REACH = 2.0  # how far the picture goes, in multiples of w* and of α*
CONTOURS = 14  # roughly


def saddle(solution: Solution, ax: Axes | None = None, *, legend: bool = True) -> Axes:
    """The Lagrangian at w = s·w* and α = t·α*, with b and the other free variables held.

    With the slacks minimised out, L = ½‖w‖² + c'u + Σ (αξ − ½·ridge·α²) for α in its box. The
    dual takes the least L over w, and the primal the greatest over α. The curves on which these
    are reached cross at the saddle point s = t = 1, where L is the optimal objective.
    """
    view = View(solution)
    d, point, alpha = view.formulation, solution.point, solution.alpha
    if not solution.kkt.ok:
        raise InputError(f"only an optimum is a saddle point, and this one is {solution.status!r}")
    if point.yardsticks.vanishes or not point.squared_norm:
        raise InputError("w* = 0, so it gives no direction in which to draw the Lagrangian")
    # L = ½·curvature·s² + (gain − curvature·s)·t − ½·ridge·t² + c'u, since α*'Qα* = ‖w*‖².
    curvature, ridge = point.squared_norm, float(d.ridge @ alpha**2)
    gain, cost = float(alpha @ (d.target - d.E @ point.u)), float(d.cost @ point.u)
    used = alpha != 0
    top = float(np.min(np.where(alpha > 0, d.upper, d.lower)[used] / alpha[used], initial=REACH))

    s, t = np.meshgrid(np.linspace(0, REACH, GRID), np.linspace(0, top, GRID))
    L = d.scale * (curvature * s**2 / 2 + (gain - curvature * s) * t - ridge * t**2 / 2 + cost)
    ax, optimum = style.axes(ax), solution.objective
    shades = LinearSegmentedColormap.from_list("saddle", [style.BLUE, "white", style.RED])
    filled = ax.contourf(s, t, L, CONTOURS, cmap=shades, norm=CenteredNorm(optimum), alpha=0.5)
    lines = ax.contour(filled, colors=style.GREY, linewidths=0.5, linestyles="-", alpha=1)
    ax.clabel(lines, fontsize="x-small")
    ax.plot([], [], color=style.GREY, linewidth=0.5, label="contours of L")
    if top < REACH:
        outside = "α outside its box"
        ax.axhspan(top, REACH, fill=False, hatch="//", color=style.GREY, lw=0, label=outside)

    ax.plot([0, top], [0, top], color=style.INK, label="least over w: the dual")
    # ∂L/∂t = 0 along a line. To its left the best t is on the edge of the box, to its right at 0.
    left, right = (gain - ridge * top) / curvature, gain / curvature
    corners = [(0, top)] * (top < REACH) + [(left, top), (right, 0), (max(right, REACH), 0)]
    ax.plot(*np.transpose(corners), "--", color=style.INK, label="greatest over α: the primal")
    label = f"saddle point, L = {optimum:.4g}"
    ax.plot(1, 1, "o", color=style.INK, markerfacecolor="white", markersize=9, label=label)
    ax.set(xlim=(0, REACH), ylim=(-0.02, min(REACH, 1.25 * top)))
    return style.finish(ax, "s, for w = s·w*", "t, for α = t·α*", view.title, legend)
