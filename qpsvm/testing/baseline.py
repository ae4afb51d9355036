"""Hold an answer to a certified one that was recorded earlier."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from qpsvm.certificate import KKTReport
from qpsvm.checks.judging import judged
from qpsvm.errors import InputError
from qpsvm.formulations import Formulation
from qpsvm.problems import Problem
from qpsvm.runtime.threads import serial_blas
from qpsvm.runtime.validation import flag
from qpsvm.solving import Solution
from qpsvm.testing.movement import moved
from qpsvm.testing.record import Record


def assert_baseline(
    path: str | os.PathLike[str],
    formulation: Solution | Formulation | Problem,
    *,
    tol: float = 1e-6,
    update: bool = False,
    **answer: Any,
) -> KKTReport:
    """Fail, saying what moved, unless an answer is an optimum of the problem recorded in `path`.

    This is the pytest fixture ``kkt_baseline`` for any test runner.

    Parameters
    ----------
    formulation, tol, **answer
        As for `assert_kkt`.
    update : bool
        Whether to write a baseline that is missing or has moved. The answer must be certified.
    """
    __tracebackhide__ = True
    update = flag("update", update)
    return check(Path(path), formulation, tol, answer, update, "pass update=True")[0]


def check(
    path: Path,
    subject: Solution | Formulation | Problem,
    tol: float,
    answer: Mapping[str, Any],
    update: bool,
    remedy: str,
) -> tuple[KKTReport, list[str]]:
    """The certificate, and why the file was written, if it was. `remedy` says how to update."""
    __tracebackhide__ = True
    solution = judged(subject, tol, answer)
    with serial_blas(), np.errstate(all="ignore"):
        headline, lines = _findings(path, solution)
        if not headline:
            return solution.kkt, []
        if update and solution.kkt.ok:
            Record.of(solution).write(path)
            return solution.kkt, lines or ["new"]
    if solution.kkt.ok:
        advice = f"The answer is certified. To record it, {remedy}."
    else:
        advice = f"The answer is not optimal at tol={tol:g}, so it cannot be recorded."
    raise AssertionError("\n  ".join([headline, *lines]) + f"\n{advice}")


def _findings(path: Path, solution: Solution) -> tuple[str, list[str]]:
    """What is wrong, if anything is, and the details."""
    failures = [f"KKT residual: {condition}" for condition in solution.kkt.failures]
    if not path.exists():
        return f"there is no KKT baseline {path}", failures
    try:
        recorded = Record.read(path)
    except InputError as error:
        return "the KKT baseline is damaged", [str(error), *failures]
    lines = moved(recorded, solution)
    return f"moved from the KKT baseline {path}" if lines else "", lines
