"""Each α against its margin, and the words for each sample's KKT case."""

import numpy as np

from qpsvm.plot.optimality import KINK, kkt_curve, narrowest
from qpsvm.plot.penalty import loss
from qpsvm.plot.view import View, padded
from qpsvm.runtime.validation import Mask

STEPS = 100  # along the curve that the KKT conditions allow
ON_MARGIN = 10  # times the certificate's tolerance in f: a sample this near its margin is on it
ROLES = {
    "": "not a support vector",
    "free": "free support vector",
    "bounded": "bounded support vector",
}
# Where a sample lies if it has room to spare, has none, and falls short.
PLACES = {
    "regression": ("inside the tube", "on the tube's edge", "outside the tube"),
    "no tube": ("off f", "on f", "off f"),
    "novelty": ("inside the region", "on the boundary", "outside the region"),
    "classification": ("beyond its margin", "on its margin", "short of its margin"),
}


def chart(view: View) -> dict[str, object]:
    """What `plot.kkt` draws: a dot for each sample or row, and the curve that they must lie on."""
    d, point, owners = view.formulation, view.solution.point, view.live
    if view.task == "regression":
        x, height, rate = view.y - view.f, view.coef, -1.0
        labels = "residual yᵢ − f(xᵢ)", "αᵢ − αᵢ*" if len(view.rows) > d.n else "αᵢ"
    elif view.by_sample:
        x, height, rate = view.y * view.f, view.y * view.coef, view.y[0]
        labels = "margin yᵢ f(xᵢ)" if view.task == "classification" else "f(xᵢ)", "αᵢ"
    else:
        x, height, owners = point.xi[view.rows], point.alpha[view.rows], d.owner[view.rows]
        labels = "shortfall of each constraint", "α"

    least = narrowest(view)
    # No sample in the lab has a weight, so the first one's curve is that of all.
    if view.by_sample:
        margin = [abs(edge) for edge in view.edges]
        across = padded(np.r_[x, margin, least], STEPS)
        grid, curve = kkt_curve(view, 0, x[0], rate, across)
        curve = curve if view.task == "regression" else view.y[0] * curve
    else:
        across, row = padded(np.r_[x, least], STEPS), view.rows[0]
        grid = np.sort(np.r_[across, KINK * np.ptp(across) * np.array([-1, 1])])
        curve = loss(grid, d.lower[row], d.upper[row], d.ridge[row])[1]
    up = padded(np.r_[height if height.any() else curve[np.isfinite(curve)], 0], 2)
    return {
        "labels": labels,
        "window": [across[0], across[-1], *up],
        "curve": np.c_[grid, curve.clip(up[0] - np.ptp(up), up[1] + np.ptp(up))],
        "dots": list(zip(x, height, owners, strict=True)),
    }


def readings(view: View) -> dict[str, object]:
    """For each sample: its α, its slack, whether it is a free or bounded SV, and its KKT case."""
    d, solution, rows = view.formulation, view.solution, view.rows
    owner, near = d.owner[rows], ON_MARGIN * view.noise
    roles = np.full(d.n, "", object)
    roles[solution.free], roles[solution.bounded] = "free", "bounded"

    xi, shortfall = solution.point.xi[rows], np.full(d.n, -np.inf)
    np.maximum.at(shortfall, owner, np.where(d.lower[rows] < 0, np.abs(xi), xi))
    tubeless = view.task == "regression" and not view.edges
    places = PLACES.get("no tube" if tubeless else view.task, PLACES["classification"])
    where = np.digitize(shortfall, [-near, near])
    broken = np.bincount(owner, _off_the_curve(view, near), d.n) > 0
    cases = [
        f"{ROLES[role]}, {places[place]}" + ": breaks the KKT conditions" * bool(breaks)
        for role, place, breaks in zip(roles, where, broken, strict=True)
    ]
    signed = view.task == "regression"
    alpha = view.coef if signed else np.bincount(owner, solution.alpha[rows], d.n)
    return {
        "alpha": alpha,
        "slack": np.where(np.abs(shortfall) < near, 0.0, solution.slack),
        "roles": roles if view.has_sparsity else [""] * d.n,
        "cases": cases,
    }


def _off_the_curve(view: View, near: float) -> Mask:
    """The rows whose α is not the slope of the loss anywhere `near` their shortfall."""
    d, point, rows = view.formulation, view.solution.point, view.rows
    if view.solution.kkt.ok:
        return np.zeros(len(rows), bool)
    least, most = (
        loss(point.xi[rows] + shift, d.lower[rows], d.upper[rows], d.ridge[rows])[1]
        for shift in (-near, near)
    )
    room = view.solution.kkt.tol * point.yardsticks.multiplier
    return (point.alpha[rows] < least - room) | (point.alpha[rows] > most + room)
