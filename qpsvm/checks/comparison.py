"""Two solutions side by side."""

import numpy as np

from qpsvm.backends import CVXPY, offers
from qpsvm.checks.cross import SLOW
from qpsvm.checks.judging import judged
from qpsvm.checks.side_by_side import SideBySide
from qpsvm.errors import InputError, NotCertifiedError, TooLargeError
from qpsvm.formulations import Formulation
from qpsvm.problems import Problem
from qpsvm.runtime.threads import serial_blas
from qpsvm.runtime.validation import equal, number
from qpsvm.solving import Solution, formulation_of, solve
from qpsvm.solving.attempt import finished


def compare(
    first: Formulation | Problem | Solution, second: Solution | None = None, *, tol: float = 1e-6
) -> SideBySide:
    """Put two solutions of one problem side by side, with a verdict on each difference.

    The objective and w are unique. α, b and the slacks need not be.

    Parameters
    ----------
    first, second
        Two solutions; or a formulation alone, whose primal and dual are then solved.
    tol : float
        Both answers are certified anew at this tolerance, whatever they were solved to.

    Raises
    ------
    TooLargeError
        If the primal is to be solved, and would take a general engine more than half a minute.
    """
    tol = number("tol", tol)
    if second is None and not isinstance(first, Solution):
        first, second = _both_sides(formulation_of(first), tol)
    if not (isinstance(first, Solution) and isinstance(second, Solution)):
        raise InputError(
            "compare takes a formulation, or two solutions, not "
            f"{type(first).__name__} and {type(second).__name__}"
        )
    if mismatch := _mismatch(first.formulation, second.formulation):
        raise InputError(f"these are solutions of different problems: their {mismatch} differ")
    with serial_blas(), np.errstate(all="ignore"):  # a diverged answer fails the certificate
        return SideBySide(judged(first, tol), judged(second, tol))


def _both_sides(d: Formulation, tol: float) -> tuple[Solution, Solution]:
    if offers.seconds(CVXPY(), d, "primal") > SLOW:
        raise TooLargeError(
            f"the primal of {len(d.live):,} rows would be slow. Pass two solutions, as in "
            "compare(solve(svm.primal), solve(svm)), or two of the dual from different backends; "
            "qpsvm.checks.sizes(svm) describes both QPs without solving them"
        )
    # Newton steps work on the dual, so the primal's own answer is kept if it is good enough.
    primal = _answer(d.primal, tol, refine=False)
    if not primal.kkt.ok:
        primal = min(primal, finished(primal), key=lambda solution: solution.kkt.shortfall)
    return primal, _answer(d.dual, tol, refine=True)


def _answer(problem: Problem, tol: float, refine: bool) -> Solution:
    try:
        return solve(problem, tol=tol, refine=refine)
    except NotCertifiedError as error:
        return error.solution


def _mismatch(one: Formulation, other: Formulation) -> str:
    """What sets two problems apart; empty if nothing does."""
    if one is other:
        return ""
    parts = {
        "samples": lambda d: [d.layout.points],
        "rows": lambda d: [d.S.tocsr(), d.E.tocsr(), np.array(d.names), np.array(d.sphere)],
        "targets": lambda d: [] if d.sphere else [d.target],  # a ball's follow from the kernel
        "penalties": lambda d: [d.lower, d.upper, d.ridge, d.cost, np.array(d.scale)],
        "kernels": lambda d: [np.array(repr(d.kernel))],
    }
    for name, arrays in parts.items():
        if not all(map(equal, arrays(one), arrays(other))):
            return name
    return ""
