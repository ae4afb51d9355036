"""The certificate and the cross-check as assertions. They raise even under ``python -O``."""

from collections.abc import Sequence
from typing import Any

from qpsvm.certificate import KKTReport
from qpsvm.checks import CrossCheck, cross_check
from qpsvm.checks.judging import judged
from qpsvm.formulations import Formulation
from qpsvm.problems import Problem
from qpsvm.qp import Backend
from qpsvm.solving import Solution


def assert_kkt(
    formulation: Solution | Formulation | Problem, *, tol: float = 1e-6, **answer: Any
) -> KKTReport:
    """Fail unless an answer is optimal, naming each broken condition, its size and its rows.

    Parameters
    ----------
    formulation
        A problem, with its answer in `answer`; or a `Solution`, which is certified anew at `tol`,
        whatever it was solved to.
    **answer
        `alpha` or `coef`, and optionally `b`, `w` and `variables`, as for `qpsvm.certify`.
    """
    __tracebackhide__ = True  # pytest then points at the caller's line
    report = judged(formulation, tol, answer).kkt
    if not report.ok:
        lines = [f"the answer is not optimal at tol={tol:g}", *map(str, report.failures)]
        raise AssertionError("\n  ".join(lines))
    return report


def assert_agree(
    formulation: Formulation | Problem,
    backends: Sequence[str | Backend] | None = None,
    **settings: Any,
) -> CrossCheck:
    """Fail, with the table, unless two engines are certified and no certified answers differ.

    The arguments are those of `qpsvm.cross_check`.
    """
    __tracebackhide__ = True
    check = cross_check(formulation, backends, **settings)
    if not check.agree:
        raise AssertionError(f"the cross-check does not agree on {check}")
    return check
