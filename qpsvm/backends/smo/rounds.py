"""The outer loop: measure the violation, choose rows, optimise them, shrink, and stop."""

import math
import time
from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np

from qpsvm.backends import newton
from qpsvm.backends.smo import pairs
from qpsvm.backends.smo.gradient import LiveRows
from qpsvm.backends.smo.selection import Violations
from qpsvm.qp import BoxQP, Options, Result, Step, yardsticks
from qpsvm.qp.yardsticks import Yardsticks
from qpsvm.runtime.validation import EPS, Array

if TYPE_CHECKING:
    from qpsvm.backends.smo import SMO

SMALLEST, LARGEST = 256, 768  # the working set's rows
FIRST_PASS = 1024  # rows a round, while each row is visited for the first time
EXCUSED = 2.0  # times a row's rounding error: well within what the certificate excuses
# The gradient keeps the rounding of the largest terms that it ever held. Once its terms have
# shrunk by this factor, as when a far row leaves the support, it is computed anew.
STALE = 1e3


class Rounds:
    """One run of the solver on a presolved problem."""

    def __init__(self, qp: BoxQP, start: Array, settings: "SMO", options: Options) -> None:
        self.deadline = time.monotonic() + (options.time_limit or math.inf)
        self.qp, self.settings, self.options = qp, settings, options
        budget = settings.cache_mb * 2**20
        self.newton_rows = min(newton.MAX_ROWS, max(1000, math.isqrt(int(budget / 32))))
        self.live = LiveRows(qp, start, 0.75 * budget)  # the rest is for the Newton steps
        self.everything = self.live.rows
        self.result = Result(start, vertex=True)
        self.previous = np.empty(0, np.int64)  # the rows that the last round left free
        self.credit = 0.0  # work done by pairs since the last Newton step, in rough nanoseconds
        self.polished = False
        self.peak_noise = 0.0
        self.may_be_unbounded = (np.isinf(qp.upper - qp.lower) & (qp.ridge == 0)).any()

    def run(self, report: Callable[[float, str], None]) -> Result:
        """Take rounds until every row meets the tolerance, or there is a reason to stop."""
        live, result, settings = self.live, self.result, self.settings
        cold = self.options.start is None and settings.working_set is None and settings.shrinking
        if cold and len(live.rows) > 2 * FIRST_PASS:
            self._first_pass(report)
        least, gained, last_progress, rounds = math.inf, live.objective, 0, 0
        patience = 100 + 20 * len(live.rows) // (settings.working_set or SMALLEST)
        while True:
            state, sizes, noise = self._measure()
            unit = self.qp.scales.target or sizes.output
            if state.worst < least / 2 or live.objective - gained > 1e-3 * abs(gained):
                least, gained, last_progress = min(least, state.worst), live.objective, rounds
            done = self._converged(state, sizes, noise)
            if done and self._worth_polishing(state, noise):
                done, self.polished = False, True
            if done and not live.complete:
                live.focus(self.everything)
                least, self.polished, self.previous = math.inf, False, self.previous[:0]
                continue
            if done or self._out_of_budget():
                break
            if self._swamped(state, unit, noise):
                result.status = "stalled: rounding swamps the gradient"
                break
            if rounds > patience + 3 * last_progress:
                result.status = f"stalled at a violation of {state.worst / unit:.1e}"
                break
            digits = math.log(min(least / unit, 1) + 1e-16) / math.log(min(self.options.tol, 0.1))
            report(digits, f"violation {state.worst / unit:.0e}, {len(live.rows):,} live rows")
            self._round(state, unit, noise)
            rounds += 1
        result.x, result.y = live.all_alpha(), state.levels
        return result

    def _first_pass(self, report: Callable[[float, str], None]) -> None:
        """Visit the samples once in random order, a batch at a time.

        Far from the optimum the worst violators are all alike, and a few of them satisfy the
        rest. A random batch is a fair sample of the problem, so most of it finds its final bound.
        """
        live, qp, rng = self.live, self.qp, np.random.default_rng(0)
        order = np.argsort(rng.permutation(qp.gram.shape[0])[qp.index], kind="stable")
        carried, done, batch = order[:0], 0, FIRST_PASS
        while done < len(order) and not self._out_of_budget():
            report(0.0, f"first pass, {done / len(order):.0%}")
            live.focus(np.union1d(carried, order[done : done + batch]))
            state, sizes, _ = self._measure()
            unit = qp.scales.target or sizes.output
            chosen = np.flatnonzero(state.push > -unit / 2)
            if len(chosen) > 2 * FIRST_PASS:
                chosen = state.working_set(2 * FIRST_PASS, carried[:0])
            self._move(chosen, self._optimise_pairs(chosen, unit / 10), state)
            done, share = done + batch, max(len(chosen) - len(carried), 32) / batch
            bounded = np.count_nonzero(live.all_alpha()) - len(self.previous)
            if bounded < len(self.previous) / 4:
                break  # nearly all support vectors are free, and would only move again
            carried = live.rows[rng.permutation(self.previous)[: FIRST_PASS // 2]]
            batch = int(min((FIRST_PASS - len(carried)) / share, 2 * batch))
        live.focus(self.everything)
        self.previous, self.credit = self.previous[:0], 0.0

    def _round(self, state: Violations, unit: float, noise: float) -> None:
        """Optimise some rows, by pairs or by a Newton step, and set the settled ones aside."""
        live = self.live
        chosen = self._newton_rows(state, unit)
        if chosen is not None:
            new, _ = newton.step(self.qp, live.rows[chosen], live.alpha[chosen],
                              state.centred(chosen), np.zeros(len(state.levels)))  # fmt: skip
            self.result.iterations += 1
        else:
            chosen = state.working_set(self._size(state), self.previous)
            # A block that holds every live row may as well be solved further.
            whole = len(chosen) == len(live.rows) and self.settings.working_set is None
            new = self._optimise_pairs(chosen, max(state.worst / (1000 if whole else 10), noise))
        self._move(chosen, new, state)

        keep = state.unsettled()
        keep[chosen] = True
        if self.settings.shrinking and len(keep) > 2 * SMALLEST and keep.mean() < 0.8:
            self.previous = (np.cumsum(keep) - 1)[self.previous]
            live.focus(live.rows[keep])

    def _size(self, state: Violations) -> int:
        """A larger working set takes fewer rounds, but its block grows with the square."""
        live = len(state.free)
        size = min(max(int(np.count_nonzero(state.free)), live // 32, SMALLEST), LARGEST)
        return self.settings.working_set or (size if live > 1.5 * size else live)

    def _optimise_pairs(self, chosen: Array, tol: float) -> Array:
        live, size = self.live, len(chosen)
        H, alpha = live.hessian(chosen), live.alpha[chosen]
        lower, upper = live.qp.lower[chosen], live.qp.upper[chosen]
        left = (self.options.max_iter or math.inf) - self.result.iterations
        steps = pairs.optimise(H, H.diagonal().copy(), live.residual[chosen], alpha, lower, upper,
                               np.searchsorted(chosen, live.edges), tol,
                               int(min(left, 1 if size == 2 else 20 * size)))  # fmt: skip
        self.result.iterations += steps
        self.credit += 1e5 + size * (steps + size * self.qp.gram.cost)
        return newton.snapped(alpha, live.alpha[chosen], lower, upper, live.leverage[chosen])

    def _move(self, chosen: Array, new: Array, state: Violations) -> None:
        live = self.live
        self.credit += live.move(chosen, new)
        self.previous = chosen[(new > live.qp.lower[chosen]) & (new < live.qp.upper[chosen])]
        if self.settings.trace:
            self.result.trace.append(Step(live.rows[chosen], live.objective, state.worst))

    def _newton_rows(self, state: Violations, unit: float) -> Array | None:
        """The free rows and the violators, once pairs have worked as long as a step would take."""
        chosen = np.flatnonzero(state.free | (state.push > 0))
        if len(chosen) > self.newton_rows and self.may_be_unbounded:
            # Pairs would climb an endless ray for ever. A step on the largest α leaps along it.
            largest = np.argsort(-np.abs(self.live.alpha[chosen]), kind="stable")
            chosen = np.sort(chosen[largest[: self.newton_rows // 2]])
        size, cost = len(chosen), self.qp.gram.cost
        if not (self.settings.newton and 0 < size <= self.newton_rows):
            return None
        update = size * len(state.free) * cost
        pins = np.count_nonzero(~state.free[chosen])  # about as many meet a bound as leave one
        price = 2e5 + size**3 / 150 + size**2 * cost + update + pins * (2e4 + size**2 / 15)
        if state.worst > 0.02 * unit:
            price *= 8  # this far out, one step will not be the last
        if self.credit < price and not self.polished:
            return None
        self.credit = min(self.credit - price, 2 * price) - update
        return chosen

    def _measure(self) -> tuple[Violations, Yardsticks, float]:
        """The violations, the certificate's yardsticks, and the rounding error of a typical row."""
        live, qp, alpha = self.live, self.qp, self.live.all_alpha()
        in_w = yardsticks.noise_in_w(qp.norms, alpha)
        if in_w * STALE < self.peak_noise:
            live.refresh()
            self.peak_noise = 0.0
        self.peak_noise = max(self.peak_noise, in_w)
        own = np.abs(live.qp.target) + np.abs(live.residual) + live.qp.ridge * np.abs(live.alpha)
        state = Violations(live, EXCUSED * (live.norms * in_w + EPS * own))
        gradient = live.all_residuals()
        squared_norm = max(float(alpha @ (qp.target - gradient - qp.ridge * alpha)), 0.0)
        sizes = qp.scales.yardsticks(alpha, gradient, qp.norms, squared_norm)
        return state, sizes, yardsticks.median(state.noise[state.free]) or float(state.noise.min())

    def _swamped(self, state: Violations, unit: float, noise: float) -> bool:
        """Whether rounding has taken all but three digits of the gradient."""
        if noise < 1e-3 * unit:
            return False
        qp = self.live.qp
        outputs = (qp.target - self.live.residual - qp.ridge * self.live.alpha) * np.sign(qp.sign)
        unit = yardsticks.resolution(unit, outputs, outputs[state.free])
        return not min(noise, yardsticks.median(state.noise)) < 1e-3 * unit

    def _converged(self, state: Violations, sizes: Yardsticks, noise: float) -> bool:
        """Whether the violation and the duality gap on the live rows are both small enough."""
        live, tol = self.live, self.options.tol / 4
        if state.worst <= 2 * noise:
            return True
        if state.worst > max(tol * sizes.output, 16 * noise):
            return False
        rows = np.flatnonzero(state.push > 0)
        push, alpha, qp = state.push[rows], live.alpha[rows], live.qp
        room = np.where(state.rise[rows] > 0, qp.upper[rows] - alpha, alpha - qp.lower[rows])
        with np.errstate(divide="ignore"):
            room = np.minimum(room, push / qp.ridge[rows])
        # A hard margin that falls short is met by stretching w, which every α pays for.
        gap = np.where(room < np.inf, room, 0.0) @ push
        gap += push[room == np.inf].max(initial=0.0) * np.abs(live.alpha).sum()
        return bool(gap <= tol * sizes.squared_norm)

    def _worth_polishing(self, state: Violations, noise: float) -> bool:
        """A small problem gets a Newton step even if pairs reached the tolerance: it is exact."""
        small = len(self.everything) <= 2 * SMALLEST
        rough = not self.polished and state.worst > 1e3 * noise
        return bool(self.settings.newton and small and rough)

    def _out_of_budget(self) -> bool:
        result = self.result
        if (
            result.iterations >= (self.options.max_iter or math.inf)
            or time.monotonic() > self.deadline
        ):
            result.status, result.limit = "limit reached", True
        return result.limit
