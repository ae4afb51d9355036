"""Multipliers for an answer that comes with w alone."""

import numpy as np

from qpsvm.backends import IPM, SMO
from qpsvm.backends.refine import refine
from qpsvm.declaration import Declaration
from qpsvm.errors import DeclinedError, TooLargeError
from qpsvm.problems import Dual
from qpsvm.qp import Options
from qpsvm.runtime.validation import Array

MAX_THIN_FEATURES = 1000


def best_multipliers(d: Declaration, tol: float) -> Array:
    """The α that leaves the least duality gap P(w) − D(α), which for any w is the dual optimum.

    The gap is then how far w really is from optimal. Reading α off the slacks of w would instead
    multiply its errors by C. The solver is not trusted: the certificate checks its α like anyone's,
    so a poor α can fail a good w but cannot pass a bad one.
    """
    dual = Dual(d).scaled()
    qp, options = dual.to_qp(), Options(tol / 10)
    first, second = IPM(), SMO()
    order = (first, second) if d.gram.features.shape[1] <= MAX_THIN_FEATURES else (second, first)
    try:
        result = order[0].solve(qp, options)
    except (DeclinedError, TooLargeError):
        result = order[1].solve(qp, options)
    if not result.vertex:
        result = refine(qp, result.x, result.y, result.w) or result
    return np.nan_to_num(dual.from_qp(result).alpha, posinf=0.0, neginf=0.0)
