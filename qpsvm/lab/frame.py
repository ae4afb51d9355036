"""All that the page shows of one fit."""

from dataclasses import asdict

import numpy as np

from qpsvm.errors import KernelNotPSDError
from qpsvm.lab import fits, mathematics, multipliers
from qpsvm.lab.fits import Fit
from qpsvm.lab.scene import scene
from qpsvm.lab.state import Window
from qpsvm.lab.timeline import gap, timeline, upper_bound
from qpsvm.lab.witness import witness
from qpsvm.plot.view import View
from qpsvm.solving import Solution


def frame(fit: Fit, window: Window) -> dict[str, object]:
    """The parts of a panel. One that does not apply is left out."""
    parts: dict[str, object] = {"note": fit.note}
    if isinstance(fit.error, KernelNotPSDError):
        parts["statements"] = mathematics.statements(fits.unchecked(fit.points, fit.choice))
    elif fit.formulation:
        parts["statements"] = mathematics.statements(fit.formulation)
    if proof := witness(fit):
        parts["witness"] = asdict(proof)
    elif fit.error:
        parts["problem"] = str(fit.error)
    if fit.solution:
        view, colours = View(fit.solution), np.unique(fit.points.table[:, 2]).astype(int)
        parts |= {
            "scene": vars(scene(view, window, colours)),
            "multipliers": multipliers.chart(view),
            "samples": multipliers.readings(view),
            "certificate": _certificate(fit.solution, view),
            "timeline": timeline(fit),
        }
    return parts


def _certificate(solution: Solution, view: View) -> dict[str, object]:
    kkt, facts = solution.kkt, dict(solution.variables)
    if view.task == "classification":
        facts["margin width"] = solution.margin
    return {
        "ok": solution.status == "optimal",
        "tol": kkt.tol,
        "primal": upper_bound(kkt),
        "dual": kkt.dual_objective,
        "gap": gap(kkt),
        "conditions": [(c.name, c.relative, c not in kkt.failures) for c in kkt.conditions],
        "facts": {name: value for name, value in facts.items() if np.ndim(value) == 0},
        "run": f"{solution.side} by {solution.engine}",
    }
