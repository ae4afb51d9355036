"""An interior-point method for thin factors: `path` is the method, `screening` spares it rows."""

from dataclasses import dataclass

import numpy as np

from qpsvm.backends.ipm.path import follow
from qpsvm.backends.ipm.screening import screened
from qpsvm.backends.limits import Limits
from qpsvm.backends.offers import accepted, dual_only
from qpsvm.backends.system import free_columns
from qpsvm.kernels.gram import TALL
from qpsvm.qp import QP, Options, Program, Result

WORK_A_SECOND = 1.5e9  # rows × columns², in each of about twenty steps


@dataclass(frozen=True)
class IPM:
    """An interior-point method for the linear kernel, and others with a low-rank Gram matrix.

    It takes 10 to 50 steps of O(n·rank²), whatever C and the scaling, and no warm start.
    """

    name = "ipm"

    def declines(self, program: Program, side: str) -> str:
        """Why it cannot take this side of `program`; empty if it can."""
        return dual_only(self, side)

    def columns(self, program: Program) -> int:
        """About how many unknowns its linear system has, found without factoring the kernel."""
        gram, points = program.gram, program.S.points
        if gram.features is not None:
            return program.Q.width + free_columns(program)
        rank = gram.low_rank() if points > TALL else None
        return (rank or points) * program.S.outputs + free_columns(program)

    def seconds(self, program: Program, side: str) -> float:
        """A rough estimate of its time, from the sizes alone."""
        columns = self.columns(program)
        return max(len(program.live), columns) * columns**2 / WORK_A_SECOND

    def solve(self, qp: QP, options: Options) -> Result:
        """Maximise a dual by following its central path."""
        box, limits = accepted(self, qp), Limits(options)
        with np.errstate(all="ignore"):  # an unbounded dual overflows, which ends the loop
            return screened(box, options, limits) or follow(box, options, limits)
