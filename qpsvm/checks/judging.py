"""One form for an answer under test, whether it is ours or another solver's."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from qpsvm.certificate import Point, assess
from qpsvm.checks.claim import claimed_point
from qpsvm.errors import InputError
from qpsvm.formulations import Formulation
from qpsvm.problems import Problem
from qpsvm.runtime.threads import serial_blas
from qpsvm.runtime.validation import number
from qpsvm.solving import Solution
from qpsvm.solving.attempt import as_given


def judged(
    subject: Solution | Formulation | Problem, tol: float, answer: Mapping[str, Any] | None = None
) -> Solution:
    """A solution, or a problem with the arguments of `certify`, with a new certificate at `tol`."""
    tol, answer = number("tol", tol), answer or {}
    with serial_blas(), np.errstate(all="ignore"):  # a diverged answer fails the certificate
        if isinstance(subject, Solution):
            if answer:
                raise InputError(
                    f"a Solution is a whole answer; leave out {', '.join(answer)}, or pass "
                    "solution.formulation"
                )
            return _certified_anew(subject, tol)
        point = claimed_point(subject, tol, **answer)
        if not isinstance(subject, Problem):
            subject = subject.dual if answer.get("w") is None else subject.primal
        return as_given(subject, point, tol)


def _certified_anew(solution: Solution, tol: float) -> Solution:
    """The solution with a certificate from its α, w and u alone."""
    old = solution.point
    point = Point(solution.formulation, replace(old.answer, alpha=old.alpha, u=old.u))
    kkt = assess(point, tol)
    failed = "inaccurate" if solution.status == "optimal" else solution.status
    return replace(solution, point=point, kkt=kkt, status="optimal" if kkt.ok else failed)
