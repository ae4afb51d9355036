"""An interior-point method for thin factors: `path` is the method, `screening` spares it rows."""

import time
from dataclasses import dataclass

import numpy as np

from qpsvm.backends.ipm.path import follow
from qpsvm.backends.ipm.screening import screened
from qpsvm.qp import QP, Options, Result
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
            result.w = None
        return result
