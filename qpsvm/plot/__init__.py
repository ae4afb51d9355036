"""Pictures for lectures and diagnosis. Each takes an optional matplotlib `Axes` and returns it."""

from matplotlib.axes import Axes

from qpsvm.plot.curves import losses, spectrum
from qpsvm.plot.optimality import convergence, kkt
from qpsvm.plot.regions import boundary
from qpsvm.plot.regression import tube
from qpsvm.plot.view import View
from qpsvm.solving import Solution

__all__ = ["boundary", "convergence", "kkt", "losses", "solution", "spectrum", "tube"]


def solution(solution: Solution, ax: Axes | None = None) -> Axes:
    """The fitting picture: `tube` for regression, else `boundary` if it can be drawn, else `kkt`."""
    view = View(solution)
    picture = tube if view.task == "regression" else kkt if view.points is None else boundary
    return picture(solution, ax)
