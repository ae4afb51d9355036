"""The chart under the picture: the SMO's two objectives by round, or each α along the path."""

from functools import lru_cache

import numpy as np

from qpsvm.certificate import KKTReport
from qpsvm.lab.fits import KEPT, Fit
from qpsvm.plot.view import padded
from qpsvm.selection.exact import ExactPath
from qpsvm.solving import Replay

ROUNDS = 60  # at which the objectives are charted: each costs a certificate
VALUES = 60  # of C at which α is charted
CURVES = 200  # the most multipliers that are charted
ABOVE = 4.0  # times the dual's whole rise: how far over the optimum the primal is still shown


def upper_bound(kkt: KKTReport) -> float:
    """The primal objective, which bounds the optimum only once the hard constraints hold."""
    return np.inf if kkt.primal_feasibility in kkt.failures else kkt.primal_objective


def gap(kkt: KKTReport) -> float:
    """`upper_bound` less the dual objective, summed row by row so that nothing cancels."""
    return kkt.duality_gap.absolute if np.isfinite(upper_bound(kkt)) else np.inf


def timeline(fit: Fit) -> dict[str, object] | None:
    """The chart of a fit's run or path, and where on it the fit is."""
    if fit.replay and fit.solution:
        done, steps = fit.solution.iterations, fit.replay.solution.trace
        owner = fit.solution.formulation.owner
        moved = owner[steps[done - 1].rows].tolist() if done else []
        title = f"Primal − dual = {gap(fit.solution.kkt):.3g}".replace("inf", "∞")
        return _run(fit.replay) | {"title": title, "at": done, "moved": moved}
    return _path(fit.path) | {"at": fit.choice.C} if fit.path else None


@lru_cache(KEPT)
def _run(replay: Replay) -> dict[str, object]:
    last = len(replay) - 1
    rounds = np.unique(np.geomspace(1, last + 1, ROUNDS).round().astype(int) - 1)
    reports = [replay[k].kkt for k in rounds]
    primal, dual = np.array([(upper_bound(kkt), kkt.dual_objective) for kkt in reports]).T
    ceiling = dual.max() + ABOVE * (np.ptp(dual) or abs(dual[0]) or 1)
    up = padded(np.r_[dual, np.minimum(primal[np.isfinite(primal)], ceiling)], 2)
    return {
        "labels": ("round", ""),
        "window": [0, max(last, 1), *up],
        "lines": [("primal", np.c_[rounds, primal]), ("dual", np.c_[rounds, dual])],
        "legend": {"primal": "primal", "dual": "dual"},
        "rounds": last,
    }


@lru_cache(KEPT)
def _path(path: ExactPath) -> dict[str, object]:
    values = np.geomspace(*path.range, VALUES)
    values = np.union1d(values, _some(path.breakpoints, VALUES))
    shares = path.alpha(values) / values[:, None]
    rows = _some(np.flatnonzero(shares.any(axis=0)), CURVES)
    owner = path.at(values[0]).formulation.owner
    return {
        "title": f"Each α / C along the path, with {len(path.breakpoints):,} breakpoints",
        "labels": ("C", ""),
        "window": [*path.range, *padded(np.r_[shares.ravel(), 0], 2)],
        "lines": [],
        "values": values,
        # More digits would only lengthen the message.
        "shares": [(owner[row], [float(f"{x:.3g}") for x in shares[:, row]]) for row in rows],
        "legend": {},
        "breakpoints": path.breakpoints,
    }


def _some(items: np.ndarray, most: int) -> np.ndarray:
    """At most so many of the items, evenly spaced."""
    return items[:: len(items) // most + 1]
