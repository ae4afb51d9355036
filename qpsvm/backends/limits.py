"""The user's limits on one run of an engine."""

import math
import time

from qpsvm.qp import Options


class Limits:
    """`max_iter` and `time_limit`, counted from now."""

    def __init__(self, options: Options) -> None:
        self.max_iter = options.max_iter or math.inf
        self._deadline = time.monotonic() + (options.time_limit or math.inf)

    def reached(self, iterations: int) -> bool:
        """Whether the run must stop after so many iterations."""
        return iterations >= self.max_iter or time.monotonic() > self._deadline

    def steps_left(self, iterations: int, wanted: int) -> int:
        """`wanted`, or fewer if `max_iter` comes first."""
        return int(min(self.max_iter - iterations, wanted))
