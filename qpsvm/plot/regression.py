"""A regression and its tube."""

import numpy as np
from matplotlib.axes import Axes

from qpsvm.errors import InputError
from qpsvm.plot import style
from qpsvm.plot.view import View, padded
from qpsvm.solving import Solution


def tube(
    solution: Solution, ax: Axes | None = None, *, slacks: bool = True, legend: bool = True
) -> Axes:
    """The fitted function, its ε-tube, the support vectors and the slacks.

    With more than one feature, y is drawn against f(x), and the tube lies along the diagonal.
    """
    view = View(solution)
    if view.task != "regression":
        raise InputError("only a regression has a tube; use plot.boundary or plot.kkt")
    ax = style.axes(ax)
    if view.points is not None and view.points.shape[1] == 1:
        [grid], x, name = view.grid(400), view.points[:, 0], view.names[0]
        f = solution.model.decision_function(grid[:, None])
    else:
        x, name = view.f, "prediction f(x)"
        grid = f = padded(x[view.live], 2)
    style.samples(ax, view, x, view.y)
    ax.plot(grid, f, color=style.INK, linewidth=2, label="f(x)")
    if edges := view.edges:
        # A row is on its edge where f − y takes that value, so there y = f − edge.
        low, high = -max(*edges, 0), -min(*edges, 0)
        width = f"ε = {high:.3g}" if np.isclose(low, -high, atol=0) else f"{low:.3g} to {high:.3g}"
        ax.fill_between(
            grid,
            f + low,
            f + high,
            facecolor=(style.BLUE, 0.12),
            edgecolor=style.INK,
            linestyle="--",
            linewidth=0.8,
            label=f"tube, {width}",
        )
    if slacks:
        rows = view.violated
        i = view.formulation.owner[rows]
        ends = view.y[i] + view.f[i] - view.level[rows]
        style.slacks(ax, np.c_[x[i], view.y[i]], np.c_[x[i], ends])
    ax.set_xlim(grid[0], grid[-1])
    return style.finish(ax, name, "y", view.title, legend)
