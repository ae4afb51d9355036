"""What the adapters of general QP engines share: their limits and their need for memory."""

from collections.abc import Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass
from math import inf
from numbers import Real
from typing import Any, Self

from qpsvm.qp import QP, Options
from qpsvm.runtime.memory import memory_for

MAX_ITERATIONS = 2**31 - 2  # engines count in 32 bits, up to one past the limit


@dataclass(frozen=True)
class EngineLimits:
    """The limits that the user set, and an engine's names for them; None where it has none."""

    names: tuple[str | None, str | None]
    iterations: float
    seconds: float

    @classmethod
    def of(
        cls, names: tuple[str | None, str | None], options: Options, settings: Mapping[str, Any]
    ) -> Self:
        """The tighter of each limit in `options` and in the engine's own `settings`."""

        def tighter(name: str | None, given: float | None) -> float:
            own = settings.get(name or "")
            # Any other value goes to the engine as it is, to be explained or refused there.
            if isinstance(own, Real) and float(own) > 0:
                return min(float(own), given or inf)
            return given or inf

        iterations, seconds = map(tighter, names, (options.max_iter, options.time_limit))
        return cls(names, iterations, seconds)

    @property
    def settings(self) -> dict[str, float]:
        """The limits as settings of the engine."""
        settings: dict[str, float] = {}
        if self.names[0] and self.iterations < inf:
            settings[self.names[0]] = int(min(self.iterations, MAX_ITERATIONS))
        if self.names[1] and self.seconds < inf:
            settings[self.names[1]] = self.seconds
        return settings

    def reached(self, iterations: int, seconds: float) -> bool:
        """Whether a run of this length met a limit. Engines then often say only "inaccurate"."""
        return iterations >= self.iterations or bool(self.names[1]) and seconds >= self.seconds


def engine_memory(
    engine: str, qp: QP, entries: int, *, per_entry: int, per_row: int
) -> AbstractContextManager[None]:
    """Guard a solve that takes so many bytes per matrix entry, and per variable or constraint."""
    return memory_for(
        f"solving a QP of {len(qp.q):,} variables with {engine}",
        per_entry * entries + per_row * (len(qp.q) + len(qp.l)),
        'Solve the dual with backend="smo", which never forms its matrix.',
    )
