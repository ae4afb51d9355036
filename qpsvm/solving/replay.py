"""Go through the rounds of a traced solve again."""

from collections.abc import Iterator

from qpsvm.errors import InputError
from qpsvm.runtime.validation import Floats
from qpsvm.solving.attempt import stopped_at
from qpsvm.solving.solution import Solution


class Replay:
    """The states of a solve by ``SMO(trace=True)``: its start, and one after each round.

    ``replay[k]`` is the `Solution` after k rounds, with a certificate of its own. Its status is
    "limit" unless that passes, and its `iterations` are k. The last state is the SMO's own answer,
    before any refining. A state is rebuilt from the steps when it is asked for, and is not kept.
    """

    def __init__(self, solution: Solution) -> None:
        if not isinstance(solution, Solution) or solution.trace_start is None:
            raise InputError("a replay needs a Solution from solve(..., backend=SMO(trace=True))")
        self.solution, self._start = solution, solution.trace_start

    def __len__(self) -> int:
        return len(self.solution.trace) + 1

    def alpha(self, k: int) -> Floats:
        """All of α after k rounds. A negative k counts from the end."""
        alpha = self._start.copy()
        for step in self.solution.trace[: self._rounds(k)]:
            alpha[step.rows] = step.alpha
        return alpha

    def alphas(self) -> Iterator[Floats]:
        """All of α in each state, in one pass over the steps."""
        alpha = self._start.copy()
        yield alpha.copy()
        for step in self.solution.trace:
            alpha[step.rows] = step.alpha
            yield alpha.copy()

    def __getitem__(self, k: int) -> Solution:
        return stopped_at(self.solution, self.alpha(k), self._rounds(k))

    def __iter__(self) -> Iterator[Solution]:
        return (stopped_at(self.solution, alpha, k) for k, alpha in enumerate(self.alphas()))

    def _rounds(self, k: int) -> int:
        if not -len(self) <= k < len(self):
            raise IndexError(f"there is no state {k}: the trace has {len(self) - 1} rounds")
        return k % len(self)

    def __repr__(self) -> str:
        return f"Replay({len(self) - 1} rounds of {self.solution.formulation!r})"
