"""The KKT conditions as a picture, and a solver's way to them."""

import numpy as np
from matplotlib.axes import Axes

from qpsvm.errors import InputError, NotCertifiedError
from qpsvm.plot import style
from qpsvm.plot.penalty import loss
from qpsvm.plot.view import View, one_on_each_spot, padded
from qpsvm.runtime.validation import Floats, Ints
from qpsvm.solving import Solution, solve

MOST_CURVES = 4
KINK = 1e-6  # of the width: a point this far to each side of a kink makes its jump upright
SPOTS = 2000  # along each side: more than a picture has pixels
REFERENCE_TOL = 1e-12  # for the optimum that a shortfall is measured to: about the least there is
NARROWEST = 1000  # times the tolerance on f


def kkt(solution: Solution, ax: Axes | None = None, *, legend: bool = True) -> Axes:
    """Each multiplier against its sample's margin or residual, in any number of dimensions.

    Complementarity says that every sample lies on the grey curve, the slope of the loss. Each
    weight has its own curve; of many weights, only the smallest and the largest are drawn.

    Where rows compare samples, classes or thresholds, each row's α is drawn against its shortfall.
    """
    view, ax = View(solution), style.axes(ax)
    labels = (_by_sample if view.by_sample else _by_row)(ax, view)
    return style.finish(ax, *labels, view.title, legend)


def narrowest(view: View) -> Floats:
    """The least range about 0 to show. In less, rounding alone puts an optimum off the curve."""
    return NARROWEST * view.noise * np.array([-1.0, 1.0])


def _by_sample(ax: Axes, view: View) -> tuple[str, str]:
    # x is the position of a sample, and `rate` is how fast its f changes with x.
    if view.task == "regression":
        x, rate, height = view.y - view.f, -np.ones_like(view.y), view.coef
        labels = "residual yᵢ − f(xᵢ)", "coefficient of sample i"
    else:
        x, rate, height = view.y * view.f, view.y, view.y * view.coef
        labels = "margin yᵢ f(xᵢ)" if view.task == "classification" else "decision value", "αᵢ"
    style.samples(ax, view, x, height)
    shown = x[view.live]
    across, up = (
        padded(np.append(shown, shown[0] + narrowest(view)), 400),
        padded(np.append(height, 0), 2),
    )
    for number, i in enumerate(_representatives(view)):
        grid, coef = kkt_curve(view, i, x[i], rate[i], across)
        curve = coef if view.task == "regression" else view.y[i] * coef
        _curve(ax, grid, curve, up, first=number == 0)
    ax.set(xlim=across[[0, -1]], ylim=up)
    return labels


def _by_row(ax: Axes, view: View) -> tuple[str, str]:
    d, rows, point = view.formulation, view.rows, view.solution.point
    xi, alpha, label = point.xi[rows], point.alpha[rows], f"row ({len(rows):,})"
    across, up = padded(np.append(xi, narrowest(view)), 400), padded(np.append(alpha, 0), 2)
    shown = one_on_each_spot(SPOTS * xi / np.ptp(across), SPOTS * alpha / np.ptp(up))
    ax.scatter(xi[shown], alpha[shown], 16, style.BLUE, linewidths=0, zorder=3, label=label)
    step = KINK * np.ptp(across)
    grid = np.sort(np.append(across, [-step, step]))
    penalties = [values[rows] for values in (d.upper, d.lower, d.ridge)]
    for number, row in enumerate(rows[_distinct(penalties)]):
        _, slope = loss(grid, d.lower[row], d.upper[row], d.ridge[row])
        _curve(ax, grid, slope, up, first=number == 0)
    ax.set(xlim=across[[0, -1]], ylim=up)
    return "shortfall of a row", "its multiplier α"


def _curve(ax: Axes, grid: Floats, heights: Floats, up: Floats, first: bool) -> None:
    """The slope of a loss, cut off well outside the limits `up`."""
    heights = heights.clip(up[0] - np.ptp(up), up[1] + np.ptp(up))
    label = "KKT conditions" if first else None
    ax.plot(grid, heights, color="#BBBBBB", linewidth=3, zorder=1, label=label)


def _distinct(penalties: list[Floats]) -> Ints:
    """A position of each distinct penalty, or if they are many of the smallest and the largest."""
    order = np.lexsort(penalties[::-1])
    ordered = np.array(penalties)[:, order]
    first = order[np.append(True, (ordered[:, 1:] != ordered[:, :-1]).any(axis=0))]
    return first if len(first) <= MOST_CURVES else first[[0, -1]]


def _representatives(view: View) -> Ints:
    """One sample for each distinct penalty."""
    d, rows = view.formulation, view.rows
    penalties = [
        np.bincount(d.owner[rows], values[rows])[view.live]
        for values in (d.upper, d.lower, d.ridge)
    ]
    return view.live[_distinct(penalties)]


def kkt_curve(view: View, i: int, x: float, rate: float, grid: Floats) -> tuple[Floats, Floats]:
    """The coefficient that sample i, now at x, would need to have at each position."""
    d = view.formulation
    rows = view.rows[d.owner[view.rows] == i]
    kinks = x + (view.level[rows] - view.f[i]) / rate
    step = KINK * np.ptp(grid)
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
            "from a start that is not already optimal. For other backends, draw "
            "plot.race(qpsvm.checks.race(svm))"
        )
    ax = style.axes(ax)
    objective, violation = np.array([(step.objective, step.violation) for step in solution.trace]).T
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


def _shortfall(solution: Solution, objective: Floats) -> tuple[str, Floats]:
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
