"""One form for the answer under test, whether it is ours or another solver's."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from qpsvm.certificate import Point
from qpsvm.checks import claim, comparison
from qpsvm.errors import InputError
from qpsvm.formulations import Formulation
from qpsvm.problems import Answer, Problem
from qpsvm.qp import Result
from qpsvm.runtime.threads import serial_blas
from qpsvm.runtime.validation import number, vector
from qpsvm.solving import Solution, attempt, formulation_of


def judged(
    subject: Solution | Formulation | Problem, tol: float, answer: Mapping[str, Any]
) -> Solution:
    """A solution, or a problem with the arguments of `certify`, with a new certificate at `tol`."""
    tol = number("tol", tol)
    with serial_blas(), np.errstate(all="ignore"):  # a diverged answer fails the certificate
        if not isinstance(subject, Solution):
            return _claimed(subject, tol, answer)
        if answer:
            raise InputError(
                f"a Solution is a whole answer; leave out {', '.join(answer)}, or pass "
                "solution.formulation"
            )
        return comparison._certified_anew(subject, tol)


def _claimed(problem: Formulation | Problem, tol: float, answer: Mapping[str, Any]) -> Solution:
    d = formulation_of(problem)
    given = {name: value for name, value in answer.items() if value is not None}
    side = problem.side if isinstance(problem, Problem) else "primal" if "w" in given else "dual"
    if "w" in given and not given.keys() & {"alpha", "coef", "x"}:
        given["alpha"] = claim._best_multipliers(d, tol)
    kkt = claim.certify(problem, tol=tol, **given)  # which also checks the arguments
    point = Point(d, _answer(problem, given))
    run = attempt._Run(getattr(d, side), "given", Result(point.alpha), tol)
    # A run may choose a better b. The answer under test must keep its own.
    solution = run._solution(point, vertex=False)
    return replace(solution, point=point, kkt=kkt, status="optimal" if kkt.ok else "inaccurate")


def _answer(problem: Formulation | Problem, given: Mapping[str, Any]) -> Answer:
    d = formulation_of(problem)
    if "x" in given:
        return claim._from_solver(problem, given["x"], given.get("y"))
    alpha = claim.multipliers(d, given["coef"]) if "coef" in given else given["alpha"]
    u = claim._given(d, given.get("variables", {}), given.get("b"))
    w = vector("w", np.ravel(given["w"]), d.Q.width) if "w" in given else None
    return Answer(vector("alpha", alpha, len(d.target)), u, w).recentred(d)
