"""Compare certified solutions of one formulation, with tolerances that follow from their gaps.

α and b need not be unique, but the objective and w are. Both objectives are 1-strongly convex in
w, so an answer with duality gap g has ‖w − w*‖ ≤ √(2g), and by Cauchy–Schwarz each of its outputs
⟨w, Φ(x)⟩ is within ‖Φ(x)‖·√(2g) of the optimal one.
"""

from collections.abc import Sequence

import numpy as np

from qpsvm.certificate.residuals import EXCUSED
from qpsvm.runtime.validation import EPS, Floats, dense
from qpsvm.solving import Solution


class Comparison:
    """Measures solutions against each other, given those that are certified."""

    def __init__(self, certified: Sequence[Solution]) -> None:
        self.best = min(certified, key=lambda solution: solution.kkt.gap)
        # An engine that stops at one end of the interval of optimal b does not see the rest.
        self._interval = max(map(_interval, certified), key=lambda ends: np.sum(ends[1] - ends[0]))

    def distance(self, solution: Solution) -> float:
        """The largest difference from the best solution's decision values on the samples."""
        with np.errstate(invalid="ignore", over="ignore"):
            largest = np.abs(self._values(solution) - self._values(self.best)).max()
        return float(largest) * (2 if solution.formulation.sphere else 1)

    def difference(self, one: Solution, other: Solution) -> str:
        """How two certified solutions differ by more than their gaps allow; empty if they don't."""
        allowed = objective_error(one) + objective_error(other)
        if not (apart := abs(one.objective - other.objective)) <= allowed:
            return f"objectives differ by {apart:.1e}, where the gaps allow {allowed:.1e}"
        distances = np.abs(self._values(one) - self._values(other))
        distances = distances.reshape(len(distances), -1).max(axis=1)
        limits = _reach(one) + _reach(other)
        row = int((distances - limits).argmax())
        if not distances[row] <= limits[row]:
            return (
                f"decision values differ by {distances[row]:.1e} in row {row}, where the gaps "
                f"allow {limits[row]:.1e}"
            )
        return ""

    def _values(self, solution: Solution) -> Floats:
        """f on the samples, up to a constant. Every b inside the optimal interval counts as one."""
        d, bias = solution.formulation, _bias(solution)
        if not d.equalities.grouped:  # there is no interval, and what the rows see of u counts
            return _without_bias(solution) + bias
        return solution.point.outputs[: d.n] + (bias - np.clip(bias, *self._interval))


def decision_values(solution: Solution) -> Floats:
    """f on the samples."""
    d, values = solution.formulation, _without_bias(solution) + _bias(solution)
    origin, w = _unabsorbed(solution), solution.point.weights
    if origin is not None and w is not None:
        values = values + origin @ w
    return 2 * values - d.gram.diagonal[: d.n] if d.sphere else values


def decision_error(solution: Solution) -> Floats:
    """How far each of the `decision_values` can be from an optimal one."""
    origin = _unabsorbed(solution)
    distance = 0.0 if origin is None else float(np.linalg.norm(origin))
    return _reach(solution) + distance * solution.kkt.accuracy.w


def _unabsorbed(solution: Solution) -> Floats | None:
    """The point that the features were centred on, if no bias takes that up, as in a ranking."""
    d = solution.formulation
    return None if d.offset.any() or d.sphere else d.origin


def _without_bias(solution: Solution) -> Floats:
    d, point = solution.formulation, solution.point
    values = point.outputs[: d.n]
    if len(d.parts.columns):
        return values + dense(d.X[:, d.parts.columns]) @ point.u[d.parts.variables]
    return values


def _bias(solution: Solution) -> float | Floats:
    """b for centred points. Far from the origin, the user's b magnifies any error in w."""
    return solution.point.u @ solution.formulation.offset


def _interval(solution: Solution) -> tuple[float, float]:
    low, high = (end - solution.b + _bias(solution) for end in solution.b_interval)
    return low, high


def objective_error(solution: Solution) -> float:
    """How far the objective can be from the optimum: the gap, and the rounding of its terms."""
    d, point, kkt = solution.formulation, solution.point, solution.kkt
    rounding = 2 * EXCUSED * np.abs(point.alpha) @ point.noise + EXCUSED * EPS * abs(
        solution.objective
    )
    return kkt.duality_gap.absolute + d.scale * float(
        kkt.tol * kkt.yardsticks.squared_norm + rounding
    )


def _reach(solution: Solution) -> Floats:
    """How far each sample's decision value can be from an optimal one."""
    d, kkt = solution.formulation, solution.kkt
    in_outputs = np.sqrt(np.abs(d.gram.diagonal[: d.n])) * kkt.accuracy.w * (1 + d.sphere)
    return in_outputs + kkt.accuracy.b + 2 * kkt.tol * kkt.yardsticks.output
