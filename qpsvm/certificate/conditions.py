"""The KKT residuals and the duality gap of a point. Only this module grants "optimal"."""

from typing import Any

import numpy as np

from qpsvm.certificate.point import Point
from qpsvm.certificate.report import Condition, KKTReport
from qpsvm.kernels.gram import FeatureGram
from qpsvm.problems import notation
from qpsvm.runtime.validation import Array


def assess(point: Point, tol: float) -> KKTReport:
    """Measure every optimality condition at `point`."""
    d, alpha, residual = point.declaration, point.alpha, point.residual
    A, T = point.alpha_unit, point.output_unit

    def worst(name: str, sizes: Array, unit: float, absolute: Array | None = None) -> Condition:
        sizes = np.where(np.isnan(sizes), np.inf, sizes)
        top, failing = sizes.argmax(), np.flatnonzero(sizes > tol * unit)
        rows = dict.fromkeys(d.index[failing[np.argsort(-sizes[failing])[:5]]].tolist())
        size = abs((sizes if absolute is None else absolute)[top])
        return Condition(name, float(size), float(sizes[top] / unit), tuple(rows))

    xi = residual + d.ridge * alpha
    forbidden = (d.ridge == 0) & np.isinf(np.where(xi > 0, d.upper, d.lower))
    inside = np.clip(alpha, d.lower, d.upper)
    # A projected gradient step moves α exactly where complementarity fails.
    step = np.clip(residual * (A / T), d.lower - inside, d.upper - inside)
    undecided = (np.abs(residual) <= point.noise + tol * T) & (d.lower < d.upper)
    primal, dual, gap = _objectives(point, xi, forbidden)
    size = max(abs(primal) if np.isfinite(primal) else 0.0, abs(dual), A * T)
    return KKTReport(
        worst("primal feasibility", np.abs(xi) * forbidden, T),
        worst("dual feasibility", np.abs(alpha - inside), A),
        _equality(point, tol),
        worst("stationarity", _stationarity(point), T),
        worst("complementarity", np.abs(step), A, absolute=residual * (step != 0)),
        Condition("duality gap", d.scale * gap, gap / size if gap < np.inf else np.inf),
        worst("rounding floor", point.noise * undecided, T),
        d.scale * primal,
        d.scale * dual,
        tol,
    )


def loss(xi: Array, lower: Any, upper: Any, ridge: Any) -> tuple[Array, Array]:
    """φ(ξ) for each row, and the a that attains it; a is infinite where ξ is forbidden."""
    with np.errstate(divide="ignore", invalid="ignore"):
        best = np.clip(np.where(xi == 0, 0.0, xi / ridge), lower, upper)
        return np.where(np.isinf(best), np.inf, best * (xi - ridge * best / 2)), best


def _equality(point: Point, tol: float) -> Condition:
    d = point.declaration
    if not d.names:
        return Condition("equality", 0.0, 0.0)
    sums = d.E.T @ point.alpha
    errors = np.abs(sums - d.cost)
    terms = np.minimum(np.abs(point.alpha), point.alpha_unit)
    relative = errors / np.maximum(np.abs(d.E).T @ terms, point.alpha_unit)
    k, detail = int(relative.argmax()), ""
    if relative[k] > tol:
        left = notation.equality(d, k).translate(str.maketrans("", "", "ᵢ "))
        left = left.replace("−", " − ").replace("+", " + ")
        sign = -1 if (d.E[:, k] <= 0).all() else 1
        value = f"{sign * sums[k]:{'.2f' if 0.1 <= errors[k] < 1e4 else '.6g'}}"
        detail = f"{left} = {value}, not {sign * d.cost[k] + 0:.6g}"
    return Condition("equality", float(errors[k]), float(relative[k]), detail=detail)


def _stationarity(point: Point) -> Array:
    """How far each row's output moves when w is replaced by Σ coefᵢ Φ(xᵢ)."""
    d, claimed = point.declaration, point.answer.outputs
    if point.answer.w is not None and isinstance(d.gram, FeatureGram):
        difference = d.gram.features @ d.gram.mismatch(point.answer.w, point.coef)
    else:
        difference = np.zeros(d.n) if claimed is None else claimed - point.outputs
    return np.abs(difference[d.index]) * (d.lower < d.upper)


def _objectives(point: Point, xi: Array, forbidden: Array) -> tuple[float, float, float]:
    """The objectives at a feasible primal and a feasible dual point, and their difference.

    By weak duality the optimum lies between them, whatever produced the point.
    """
    d, u, half_norm = point.declaration, point.u, point.squared_norm / 2

    alpha = d.equalities.restore(point.alpha, d.lower, d.upper)
    unmet = abs(u @ (d.cost - d.E.T @ alpha))
    lagrangian = half_norm + d.cost @ u + alpha @ (xi - d.ridge * alpha / 2)
    dual = lagrangian - _squared_distance(point, alpha) / 2 - unmet

    # Where the price of a shortfall is huge, one within rounding of 0 would swamp the rest.
    resolved = np.where(np.abs(xi) <= 4 * point.noise, 0.0, xi)
    stretch, violated = 1.0, forbidden & (resolved != 0)
    if violated.any() and (d.target[violated] > 0).all() and (xi[violated] > 0).all():
        # A hard margin that falls short of its target is met by stretching (w, u).
        reached = 1 - (xi[violated] / d.target[violated]).max()
        if reached <= 0:
            return np.inf, float(dual), np.inf
        stretch = 1 / reached
        resolved = d.target - stretch * (d.target - resolved)
    losses = loss(resolved, d.lower, d.upper, d.ridge)[0]
    # What is still forbidden is for primal feasibility to report.
    primal = stretch**2 * half_norm + stretch * (d.cost @ u) + losses[np.isfinite(losses)].sum()
    return float(primal), float(dual), float(abs(primal - dual))


def _squared_distance(point: Point, alpha: Array) -> float:
    """‖w − w(α)‖² between the point's w and the one that `alpha` implies."""
    d = point.declaration
    if point.w is not None:
        return float(np.sum((d.gram.features.T @ d.coef(alpha) - point.w) ** 2))
    change = d.coef(alpha - point.alpha)
    moved = np.flatnonzero(change)
    return float(change[moved] @ d.gram.dot(moved, moved, change[moved])) if len(moved) else 0.0
