"""The outer loop: measure the violation, choose rows, optimise them, shrink, and stop."""

import math
import time
from typing import TYPE_CHECKING

import numpy as np

from qpsvm.backends import newton
from qpsvm.backends.smo import pairs
from qpsvm.backends.smo.gradient import LiveRows
from qpsvm.qp import BoxQP, Options, Result, Step
from qpsvm.qp.equalities import middle
from qpsvm.runtime.progress import progress
from qpsvm.runtime.validation import EPS, Array

if TYPE_CHECKING:
    from qpsvm.backends.smo import SMO

WORKING_SET = 256
ONE_BLOCK = 400  # up to this many rows, choosing among them costs more than it saves


class Violations:
    """How hard each live row pushes against its group's level, where it has room to move.

    `rise` and `fall` are −∞ where there is no room. At the optimum neither is ever positive.
    """

    def __init__(self, live: LiveRows) -> None:
        self.rise = np.where(live.alpha < live.qp.upper, live.residual, -np.inf)
        self.fall = np.where(live.alpha > live.qp.lower, -live.residual, -np.inf)
        self.levels = np.zeros(len(live.edges) - 1)
        self.worst, self.pair = 0.0, (0, 0)
        for g, (a, b) in enumerate(zip(live.edges, [*live.edges[1:], len(self.rise)], strict=True)):
            if a == b:
                continue
            i, j = a + self.rise[a:b].argmax(), a + self.fall[a:b].argmax()
            if g < len(self.levels):
                self.levels[g] = middle(self.rise[i], -self.fall[j])
                self.rise[a:b] -= self.levels[g]
                self.fall[a:b] += self.levels[g]
            if (violation := 2 * max(self.rise[i], self.fall[j])) > self.worst:
                self.worst, self.pair = float(violation), (i, j)
        self.push = np.maximum(self.rise, self.fall)


class Rounds:
    """One run of the solver on a presolved problem."""

    def __init__(self, qp: BoxQP, start: Array, settings: "SMO", options: Options) -> None:
        self.deadline = time.monotonic() + (options.time_limit or math.inf)
        self.qp, self.settings, self.options = qp, settings, options
        budget = settings.cache_mb * 2**20
        self.newton_rows = min(newton.MAX_ROWS, max(1000, math.isqrt(int(budget / 32))))
        self.live = LiveRows(qp, start, 0.75 * budget)  # the rest is for the Newton steps
        self.result = Result(start, vertex=True)
        self.previous = np.empty(0, np.int64)
        self.credit = 0.0  # work done by pairs since the last Newton step, in rough nanoseconds
        self.polished = False

    def run(self) -> Result:
        live, result = self.live, self.result
        least, gained, last_progress, rounds = math.inf, live.objective, 0, 0
        patience = 100 + 20 * len(live.rows) // (self.settings.working_set or WORKING_SET)
        with progress("smo") as report, np.errstate(over="ignore", invalid="ignore"):
            while True:
                state = Violations(live)
                unit, noise = self._scales()
                if state.worst < least / 2 or live.objective - gained > 1e-3 * abs(gained):
                    least, gained, last_progress = min(least, state.worst), live.objective, rounds
                done = self._converged(state, unit, noise)
                if done and self._worth_polishing(state, noise):
                    done, self.polished = False, True
                if done and not live.complete:
                    live.wake()
                    least, self.polished, self.previous = math.inf, False, self.previous[:0]
                    continue
                if done:
                    break
                if not noise < 1e-3 * unit:
                    result.status = "stalled: rounding swamps the gradient"
                    break
                if rounds > patience + 3 * last_progress:
                    result.status = f"stalled at a violation of {state.worst / unit:.1e}"
                    break
                if (
                    result.iterations >= (self.options.max_iter or math.inf)
                    or time.monotonic() > self.deadline
                ):
                    result.status, result.limit = "limit reached", True
                    break
                report(math.log(min(least / unit, 1) + 1e-16) / math.log(min(self.options.tol, 0.1)),
                       f"violation {state.worst / unit:.0e}, {len(live.rows):,} live rows")  # fmt: skip
                self._round(state, unit, noise)
                rounds += 1
        result.x, result.y = live.all_alpha(), state.levels
        return result

    def _scales(self) -> tuple[float, float]:
        """The size of gradient that matters, and its rounding error."""
        alpha, qp = self.live.all_alpha(), self.qp
        sizes = np.abs(alpha)
        unit = qp.unit or 2 * abs(self.live.objective) / (sizes.sum() or 1.0) or 1.0
        typical = np.linalg.norm(qp.norms * alpha) * qp.norms[sizes.argmax()]
        return unit, float(EPS * (typical + unit))

    def _converged(self, state: Violations, unit: float, noise: float) -> bool:
        """Whether the violation and the duality gap on the live rows are both small enough."""
        live, tol = self.live, self.options.tol / 4
        if state.worst <= 4 * noise:
            return True
        largest = np.abs(live.alpha).max()
        # At a tiny C all outputs are tiny, and a violation matters in proportion to them.
        if state.worst > max(tol * min(unit, 10 * self.qp.spread * largest or unit), 32 * noise):
            return False
        room = np.where(state.rise > 0, live.qp.upper - live.alpha, live.alpha - live.qp.lower)
        gap = np.where(room < np.inf, room, largest) @ np.maximum(state.push - noise, 0)
        return bool(gap <= tol * abs(live.objective))

    def _worth_polishing(self, state: Violations, noise: float) -> bool:
        """A small problem gets a Newton step even if pairs reached the tolerance: it is exact."""
        small = len(self.qp.index) <= ONE_BLOCK
        return self.settings.newton and small and not self.polished and state.worst > 1e3 * noise

    def _round(self, state: Violations, unit: float, noise: float) -> None:
        live = self.live
        chosen = self._newton_rows(state, unit, noise)
        if chosen is not None:
            centred = np.where(
                state.rise[chosen] > -np.inf, state.rise[chosen], -state.fall[chosen]
            )
            new = newton.step(
                self.qp, live.rows[chosen], live.alpha[chosen], centred, np.zeros(len(state.levels))
            )
            self.result.iterations += 1
        else:
            chosen = self._working_set(state)
            new = self._optimise_pairs(chosen, max(state.worst / 10, noise))
        self.credit += live.move(chosen, new)
        if self.settings.trace:
            self.result.trace.append(Step(live.rows[chosen], live.objective, state.worst))
        self.previous = chosen[(new > live.qp.lower[chosen]) & (new < live.qp.upper[chosen])]

        # A row on a bound that pushes outward harder than any row pushes inward looks settled.
        keep = state.push >= -state.worst / 2
        keep[chosen] = True
        if (
            self.settings.shrinking
            and len(keep) > ONE_BLOCK
            and np.count_nonzero(keep) < 0.8 * len(keep)
        ):
            self.previous = (np.cumsum(keep) - 1)[self.previous]
            live.keep(keep)

    def _working_set(self, state: Violations) -> Array:
        """The worst violators in each direction, and rows that the last round left free."""
        size, live = self.settings.working_set, len(state.push)
        if live <= (size or ONE_BLOCK):
            return np.arange(live)
        size = size or WORKING_SET
        chosen = np.zeros(live, bool)
        kept = self.previous[np.argsort(-state.push[self.previous])[: size // 2 - 1]]
        chosen[kept] = chosen[list(state.pair)] = True
        for pushes, share in ((state.rise, 2), (state.fall, 1)):
            if (count := (size - np.count_nonzero(chosen)) // share) > 0:
                pushes = np.where(chosen, -np.inf, pushes)
                chosen[np.argpartition(pushes, -count)[-count:]] = True
        return np.flatnonzero(chosen)

    def _optimise_pairs(self, chosen: Array, tol: float) -> Array:
        live, size = self.live, len(chosen)
        H, alpha = live.qp.hessian(chosen), live.alpha[chosen]
        whole = size == len(live.rows) and self.settings.working_set is None
        left = (self.options.max_iter or math.inf) - self.result.iterations
        steps = pairs.optimise(H, H.diagonal().copy(), live.residual[chosen], alpha,
                               live.qp.lower[chosen], live.qp.upper[chosen],
                               np.searchsorted(chosen, live.edges), tol / 100 if whole else tol,
                               int(min(left, 1 if size == 2 else 20 * size)))  # fmt: skip
        self.result.iterations += steps
        self.credit += 1e5 + size * (steps + size * self.qp.gram.cost)
        return newton.snapped(
            alpha, live.qp.lower[chosen], live.qp.upper[chosen], np.abs(alpha).max()
        )

    def _newton_rows(self, state: Violations, unit: float, noise: float) -> Array | None:
        """The free rows and the violators, once pairs have worked as long as a step would take."""
        if not self.settings.newton:
            return None
        free = np.minimum(state.rise, state.fall) > -np.inf
        chosen = np.flatnonzero(free | (state.push > noise))
        size = len(chosen)
        work = 2e5 + size**3 / 100 + size * (size + len(free)) * self.qp.gram.cost
        near = state.worst < 0.02 * unit
        price = work * (1 if near else 8)
        if size > self.newton_rows or size == 0 or (self.credit < price and not self.polished):
            return None
        self.credit = min(self.credit - price, 2 * price) - len(free) * size * self.qp.gram.cost
        return chosen
