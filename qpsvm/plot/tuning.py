"""Pictures for choosing parameters: a path over C, and the scores of a search."""

import numpy as np
from matplotlib.axes import Axes

from qpsvm.errors import InputError
from qpsvm.plot import exact, style
from qpsvm.plot.view import View, short
from qpsvm.selection import ExactPath, Path, Search

MOST_NUMBERS, MOST_TICKS = 150, 12


def path(path: Path | ExactPath, ax: Axes | None = None, *, legend: bool = True) -> Axes:
    """The support vectors and the error against C, with the margin on a second axis.

    A mean squared error is drawn as a share of the variance of y. An exact path gets `alphas`.
    """
    if isinstance(path, ExactPath):
        return exact.alphas(path, ax, legend=legend)
    if not isinstance(path, Path):
        raise InputError(f"plot.path needs what selection.path returns, not {type(path).__name__}")
    view, ax = View(path.solutions[0]), style.axes(ax)
    n, regression = len(view.live), view.task == "regression"
    unit, error = (view.y[view.live].var() or 1.0, "MSE / Var y") if regression else (1.0, "error")
    curves = {
        "support vectors": path.n_support / n,
        "bounded": path.n_bounded / n,
        f"training {error}": path.train_error / unit,
    }
    if path.validation_error is not None:
        curves[f"validation {error}"] = path.validation_error / unit
    for number, (label, values) in enumerate(curves.items()):
        ax.semilogx(path.C, values, marker=".", label=label, **style.series(number))
    look: dict = {"color": style.INK, "linewidth": 2, "marker": "s", "markersize": 3}
    ax.plot([], [], label="margin (right axis)", **look)
    right = ax.twinx()
    right.loglog(path.C, path.margin, **look)
    right.set_ylabel("margin")
    low, high = right.get_ylim()
    right.yaxis.set_major_formatter("{x:g}")
    right.yaxis.set_minor_formatter("{x:g}" if high < 10 * low else "")
    ax.set_ylim(bottom=-0.03)
    ax.grid(alpha=0.3)
    return style.finish(ax, "C", "share", type(view.formulation).__name__, legend, clearance=0.2)


def heatmap(
    search: Search, ax: Axes | None = None, *, x: str | None = None, y: str | None = None
) -> Axes:
    """The mean score of each cell of a search. The best is framed, and a failed one is grey.

    `x` and `y` name the parameters on the axes, by default the first two that vary. Any other
    parameter is held at its best value.
    """
    if not isinstance(search, Search):
        raise InputError(
            f"plot.heatmap needs what selection.search returns, not {type(search).__name__}"
        )
    grid = search.grid
    if any(name not in (None, *grid) for name in (x, y)) or (x is not None and x == y):
        raise InputError(f"x and y must be two of the parameters {list(grid)}, not {x!r} and {y!r}")
    others = iter(sorted((k for k in grid if k not in (x, y)), key=lambda k: len(grid[k]) == 1))
    x, y = x or next(others, ""), y or next(others, "")
    best = dict(zip(grid, search.best_index, strict=True))
    across, up = grid.get(x, [""]), grid.get(y, [""])
    cells = best | {x: np.arange(len(across)), y: np.arange(len(up))[:, None]}
    scores = np.broadcast_to(search.mean[tuple(cells[k] for k in grid)], (len(up), len(across)))

    ax = style.axes(ax)
    ax.set_facecolor("#CCCCCC")
    image = ax.imshow(scores, cmap="viridis", origin="lower", aspect="auto")
    ax.figure.colorbar(image, ax=ax, label=style.literal(f"mean {search.scoring}"))
    for (row, column), score in np.ndenumerate(scores) if scores.size <= MOST_NUMBERS else ():
        text = "failed" if np.isnan(score) else f"{score:#.3g}"
        colour = "white" if np.less(image.norm(score), 0.55) else style.INK
        ax.text(column, row, text, size="x-small", ha="center", va="center", color=colour)
    corners = np.array([[-1, 1, 1, -1, -1], [-1, -1, 1, 1, -1]]) / 2
    ax.plot(
        *(corners + [[best.get(x, 0)], [best.get(y, 0)]]),
        color=style.RED,
        linewidth=2.5,
        scalex=False,
        scaley=False,
        clip_on=False,
        zorder=3,
    )
    for axis, values in ((ax.xaxis, across), (ax.yaxis, up)):
        shown = range(0, len(values), -(-len(values) // MOST_TICKS))
        axis.set_ticks(shown, [style.literal(short(values[k])) for k in shown])
    ax.tick_params(labelsize="small")
    ax.tick_params(axis="x", labelrotation=30 * (len(across) > 6))
    chosen = ", ".join(f"{name}={short(value)}" for name, value in search.best_params.items())
    return style.finish(ax, x, y, f"Best: {chosen}", legend=False)
