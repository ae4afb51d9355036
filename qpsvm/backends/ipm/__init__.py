"""An interior-point method for thin factors: `path` is the method, `screening` spares it rows."""

import time
from dataclasses import dataclass, replace

import numpy as np

from qpsvm.backends.ipm.path import follow
from qpsvm.backends.ipm.screening import screened
from qpsvm.backends.refine import refine
from qpsvm.kernels.gram import FeatureGram
from qpsvm.qp import QP, BoxQP, Options, Result, RowGram
from qpsvm.qp.box import as_box


@dataclass(frozen=True)
class IPM:
    """An interior-point method for the linear kernel, and others with a low-rank Gram matrix.

    It takes 10 to 50 steps of O(n·rank²), whatever C and the scaling, and no warm start.
    """

    name = "ipm"

    def solve(self, qp: QP, options: Options) -> Result:
        box, deadline = as_box(qp, self.name), time.monotonic() + (options.time_limit or np.inf)
        with np.errstate(all="ignore"):  # an unbounded dual overflows, which ends the loop
            result = screened(box, options, deadline) or follow(box, options, deadline)
            if box.gram.features is None:
                result = _without_w(box, result)
        return result


def _without_w(qp: BoxQP, result: Result) -> Result:
    """A kernel's answer is α alone. Where K is singular the path finds w better, so fit α to it."""
    L = qp.gram.factor
    if result.status == "solved" and 4 * L.shape[1] < len(L):
        fit = refine(replace(qp, Q=RowGram(qp.S, FeatureGram(L))), result.x, result.y, result.w)
        result = replace(result, x=fit.x, y=fit.y, vertex=True) if fit else result
    return replace(result, w=None)
