"""Pictures for lectures and diagnosis. Each takes an optional matplotlib `Axes` and returns it."""

from matplotlib.axes import Axes

from qpsvm.plot.comparing import comparison, race
from qpsvm.plot.curves import losses, spectrum
from qpsvm.plot.exact import alphas, error_steps
from qpsvm.plot.geometry import hulls
from qpsvm.plot.lagrangian import saddle
from qpsvm.plot.optimality import convergence, kkt
from qpsvm.plot.regions import boundary
from qpsvm.plot.regression import tube
from qpsvm.plot.tuning import heatmap, path
from qpsvm.plot.view import View
from qpsvm.solving import Solution

__all__ = [
    "alphas",
    "boundary",
    "comparison",
    "convergence",
    "error_steps",
    "heatmap",
    "hulls",
    "kkt",
    "losses",
    "path",
    "saddle",
    "race",
    "solution",
    "spectrum",
    "tube",
]


def solution(solution: Solution, ax: Axes | None = None, *, legend: bool = True) -> Axes:
    """The fitting picture: `tube` for regression, else `boundary` where possible, else `kkt`."""
    view = View(solution)
    drawable = view.points is not None and view.task != "outputs"
    picture = tube if view.task == "regression" else boundary if drawable else kkt
    return picture(solution, ax, legend=legend)
