"""Sequential minimal optimisation, on two levels.

In each of the `rounds`, `selection` picks a working set of violators, `pairs` runs classic SMO on
its small Gram block, and `gradient` brings the other rows up to date. `presolve` simplifies the
problem first.
"""

from dataclasses import dataclass

import numpy as np

from qpsvm.backends.offers import accepted, dual_only
from qpsvm.backends.smo.presolve import Presolved
from qpsvm.backends.smo.rounds import Rounds
from qpsvm.qp import QP, Options, Program, Result
from qpsvm.runtime.progress import progress
from qpsvm.runtime.validation import integer, number


@dataclass(frozen=True)
class SMO:
    """The native decomposition solver. It never holds the whole Gram matrix of a large problem.

    Parameters
    ----------
    working_set : int, optional
        Rows optimised together in a round; 2 is the textbook SMO. By default a few hundred.
    cache_mb : float
        The memory budget for kernel values.
    newton : bool, optional
        Whether to finish with Newton steps. By default yes, unless `working_set` is given.
    shrinking : bool
        Whether to set aside rows that look settled.
    trace : bool
        Whether to record each round in ``solution.trace``, at 16 bytes for each of its rows.
    """

    working_set: int | None = None
    cache_mb: float = 800.0
    newton: bool | None = None
    shrinking: bool = True
    trace: bool = False
    name = "smo"

    def __post_init__(self) -> None:
        number("cache_mb", self.cache_mb, closed=True)
        if self.working_set is not None:
            integer("working_set", self.working_set, low=2)
        if self.newton is None:
            object.__setattr__(self, "newton", self.working_set is None)

    def declines(self, program: Program, side: str) -> str:
        """Why it cannot take this side of `program`; empty if it can."""
        return dual_only(self, side)

    def solve(self, qp: QP, options: Options) -> Result:
        """Maximise a dual, one working set of rows at a time."""
        presolved = Presolved(accepted(self, qp))
        rounds = Rounds(presolved.qp, presolved.reduce(options.start), self, options)
        with progress(self.name) as report, np.errstate(over="ignore", invalid="ignore"):
            return presolved.expand(rounds.run(report))
