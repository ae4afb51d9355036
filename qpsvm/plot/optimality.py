"""The KKT conditions as a picture, and a solver's way to them."""

import numpy as np
from matplotlib.axes import Axes

from qpsvm.certificate.residuals import loss
from qpsvm.errors import InputError, NotCertifiedError
from qpsvm.plot import style
from qpsvm.plot.view import View, padded
from qpsvm.runtime.validation import Array
from qpsvm.solving import Solution, solve

MOST_CURVES = 4
REFERENCE_TOL = 1e-12  # for the optimum that a shortfall is measured to: about the least there is


def kkt(solution: Solution, ax: Axes | None = None, *, legend: bool = True) -> Axes:
    """Each multiplier against its sample's margin or residual, in any number of dimensions.

    Complementarity says that every sample lies on the grey curve, the slope of the loss. Each
    weight has its own curve; of many weights, only the smallest and the largest are drawn.
    """
    view, ax = View(solution), style.axes(ax)
    # x is the position of a sample, and `rate` is how fast its f changes with x.
    if view.task == "regression":
        x, rate, height = view.y - view.f, -np.ones_like(view.y), solution.coef
        labels = "residual yᵢ − f(xᵢ)", "coefficient of sample i"
    else:
        x, rate, height = view.y * view.f, view.y, view.y * solution.coef
        labels = "margin yᵢ f(xᵢ)" if view.task == "classification" else "decision value", "αᵢ"
    style.samples(ax, view, x, height)
    across, up = padded(x[view.live], 400), padded(np.append(height, 0), 2)
    for number, i in enumerate(_representatives(view)):
        grid, coef = _allowed(view, i, x[i], rate[i], across)
        curve = coef if view.task == "regression" else view.y[i] * coef
        ax.plot(
            grid,
            curve.clip(*(up + [-1, 1] * np.diff(up))),
            color="#BBBBBB",
            linewidth=3,
            zorder=1,
            label=None if number else "KKT conditions",
        )
    ax.set(xlim=across[[0, -1]], ylim=up)
    return style.finish(ax, *labels, view.title, legend)


def _representatives(view: View) -> Array:
    """One sample for each distinct penalty."""
    d, rows = view.formulation, view.rows
    penalties = [
        np.bincount(d.owner[rows], values[rows])[view.live]
        for values in (d.upper, d.lower, d.ridge)
    ]
    first = view.live[np.unique(penalties, axis=1, return_index=True)[1]]
    return first if len(first) <= MOST_CURVES else first[[0, -1]]


def _allowed(view: View, i: int, x: float, rate: float, grid: Array) -> tuple[Array, Array]:
    """The coefficient that sample i, now at x, would need to have at each position."""
    d = view.formulation
    rows = view.rows[d.owner[view.rows] == i]
    kinks = x + (view.level[rows] - view.f[i]) / rate
    step = 1e-6 * np.ptp(grid)  # a point on each side of a kink makes its jump upright
    grid = np.sort(np.concatenate([grid, kinks - step, kinks + step]))
    xi = (kinks - grid[:, None]) * rate / view.slope[rows]
    _, alpha = loss(xi, d.lower[rows], d.upper[rows], d.ridge[rows])
    return grid, (d.signs[rows] * alpha).sum(1)


def convergence(solution: Solution, ax: Axes | None = None, *, legend: bool = True) -> Axes:
    """The KKT violation, and the dual objective's distance from the optimum, round by round.

    The solution must come from ``backend=SMO(trace=True)``. A certified one is refined to find the
    optimum. Of a run that was cut short only an upper bound is known, and the label says so.
    """
    view = View(solution)
    if not solution.trace:
        raise InputError(
            "this solution has no trace; solve it with backend=SMO(trace=True), "
            "from a start that is not already optimal"
        )
    ax = style.axes(ax)
    objective, violation = np.array([step[1:] for step in solution.trace]).T
    done, (name, shortfall) = np.arange(len(objective)), _shortfall(solution, objective)
    curves = {
        "largest KKT violation": (done, violation),
        name: (done[: len(shortfall)] + 1, shortfall),
    }
    for number, (label, (rounds, values)) in enumerate(curves.items()):
        ax.plot(
            rounds,
            np.where(values > 0, values, np.nan),
            label=label,
            marker="o" if len(done) < 30 else "",
            **style.series(number),
        )
    ax.set_yscale("log")
    ax.locator_params(axis="x", integer=True)
    ax.grid(alpha=0.3)
    return style.finish(ax, "rounds done", "distance from optimality", view.title, legend)


def _shortfall(solution: Solution, objective: Array) -> tuple[str, Array]:
    """A label, and the optimum less each `objective`, up to the last that can be measured."""
    if not solution.kkt.ok:
        return "dual objective's shortfall, at most", solution.kkt.primal_objective - objective
    try:
        best = solve(solution.formulation, "smo", tol=REFERENCE_TOL, start=solution).kkt
    except NotCertifiedError as error:  # its two objectives still enclose the optimum
        best = error.solution.kkt
    low = max(best.dual_objective, solution.kkt.dual_objective)
    high = min(best.primal_objective, solution.kkt.primal_objective)
    shortfall = low - objective
    measurable = np.where(shortfall > abs(high - low), shortfall, 0.0)
    return "dual objective's shortfall", np.trim_zeros(measurable, "b")
