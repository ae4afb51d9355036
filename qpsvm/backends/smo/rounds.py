"""The outer loop: measure the violation, choose rows, optimise them, shrink, and stop."""

import math
from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np

from qpsvm.backends import face
from qpsvm.backends.limits import Limits
from qpsvm.backends.smo import pairs, rules, selection
from qpsvm.backends.smo.gradient import LiveRows
from qpsvm.backends.smo.selection import Violations
from qpsvm.backends.smo.shared import Shared
from qpsvm.kernels.gram import Gram
from qpsvm.qp import BoxQP, Options, Result, Step, tuning, yardsticks
from qpsvm.qp.yardsticks import Yardsticks
from qpsvm.runtime.validation import Floats, Ints

if TYPE_CHECKING:
    from qpsvm.backends.smo import SMO

NO_ROWS = np.empty(0, np.int64)


class Rounds:
    """One run of the solver on a presolved problem."""

    def __init__(self, qp: BoxQP, start: Floats, settings: "SMO", options: Options) -> None:
        self.qp, self.settings, self.options, self.limits = qp, settings, options, Limits(options)
        budget = settings.cache_mb * 2**20
        spare = math.isqrt(int((1 - tuning.CACHE_SHARE) * budget / 8))
        self.largest_face = min(tuning.MAX_FACE, max(tuning.LEAST_FACE, spare))
        self.cache_budget = tuning.CACHE_SHARE * budget
        # A trace shows the objective, which rough values know to fewer digits.
        trace_start = start.copy() if settings.trace else None
        self._start(start, qp.gram if settings.trace else _gram_to_steer_by(qp))
        self.everything = self.live.rows
        self.result = Result(start, vertex=True, trace_start=trace_start)
        self.previous = NO_ROWS  # the rows that the last round left free
        self.credit = 0.0  # the work of pairs since the last Newton step, in rough nanoseconds
        self.peak_noise = 0.0  # the largest rounding error that the gradient has held
        self.drift = 0  # the rounds for which the shared equalities have been the worst violation

    def _start(self, alpha: Floats, gram: Gram) -> None:
        self.live = LiveRows(self.qp, alpha, self.cache_budget, gram)
        self.shared = None if self.qp.equalities.grouped else Shared(self.live)

    def run(self, report: Callable[[float, str], None]) -> Result:
        """Take rounds until every row meets the tolerance, or there is a reason to stop."""
        settings = self.settings
        cold = self.options.start is None and settings.working_set is None and settings.shrinking
        if cold and len(self.everything) > 2 * tuning.FIRST_BATCH:
            self._first_pass(report)
        self._climb(report)
        if self.result.status.startswith("stalled") and self.live.Q.gram.roughness:
            self._start(self.live.all_alpha(), self.qp.gram)
            self.result.status, self.previous = "solved", NO_ROWS
            self._climb(report)
        return self.result

    def _climb(self, report: Callable[[float, str], None]) -> None:
        live, result, settings = self.live, self.result, self.settings
        watch = _Watch(len(live.rows) // (settings.working_set or tuning.SMALL_SET), live.objective)
        may_polish = bool(settings.newton) and len(live.rows) <= 2 * tuning.SMALL_SET
        while True:
            state, sizes = self._measure()
            unit, done = self.qp.scales.target or sizes.output, self._converged(state, sizes)
            # A small problem gets a Newton step even if pairs reached the tolerance: it is exact.
            polish = done and may_polish and state.worst > tuning.ROUGH * state.noise
            if done and not polish and live.complete:
                break
            if done and not polish or self.drift > tuning.DRIFT:
                self._wake_all()
                watch.least = math.inf
                continue
            if reason := self._reason_to_stop(state, unit, watch):
                result.status = reason
                break
            left = min(watch.least / unit, 1.0)
            digits = math.log(max(left, self.options.tol)) / math.log(min(self.options.tol, 0.1))
            report(digits, f"violation {state.worst / unit:.0e}, {len(live.rows):,} live rows")
            may_polish &= not polish
            chosen = self._newton_round(state, unit, polish)
            self._shrink(state, self._pair_round(state) if chosen is None else chosen)
        result.x, result.y = live.all_alpha(), state.levels
        if self.shared:
            self._meet_equalities(state)

    def _meet_equalities(self, state: Violations) -> None:
        """Take off the excess that shared equalities still have. A trace shows it as a round."""
        qp, before = self.qp, self.result.x
        self.result.x = alpha = qp.feasible(before)
        if self.settings.trace and len(rows := np.flatnonzero(alpha != before)):
            objective = float(alpha @ (qp.target + qp.gradient(alpha))) / 2
            self.result.trace.append(Step(rows, objective, state.worst, alpha[rows]))

    def _first_pass(self, report: Callable[[float, str], None]) -> None:
        """Visit the samples once in random order, a batch at a time.

        Far from the optimum the worst violators are all alike, and a few of them satisfy the
        rest. A random batch is a fair sample of the problem, so most of it finds its final bound.
        """
        live, rng = self.live, np.random.default_rng(0)
        order = _shuffled(self.qp, rng)
        carried, done, batch = NO_ROWS, 0, tuning.FIRST_BATCH
        while done < len(order) and not self._out_of_budget():
            report(0.0, f"first pass, {done / len(order):.0%}")
            live.focus(np.union1d(carried, order[done : done + batch]))
            state, sizes = self._measure()
            unit = self.qp.scales.target or sizes.output
            chosen = np.flatnonzero(state.push > -tuning.FIRST_REACH * unit)
            if len(chosen) > 2 * tuning.FIRST_BATCH:
                chosen = selection.working_set(state, 2 * tuning.FIRST_BATCH, NO_ROWS)
            self._optimise_pairs(chosen, state, tuning.BLOCK_ACCURACY * unit)
            bounded = np.count_nonzero(live.all_alpha()) - len(self.previous)
            if tuning.MOSTLY_FREE * bounded < len(self.previous):
                break
            done, share = done + batch, max(len(chosen) - len(carried), tuning.LEAST_TAKEN) / batch
            carried = live.rows[rng.permutation(self.previous)[: tuning.FIRST_BATCH // 2]]
            batch = int(min((tuning.FIRST_BATCH - len(carried)) / share, 2 * batch))
        self._wake_all()
        self.credit = 0.0

    def _measure(self) -> tuple[Violations, Yardsticks]:
        """The violations of the live rows, and the certificate's yardsticks."""
        live, qp, alpha = self.live, self.qp, self.live.all_alpha()
        in_w = yardsticks.noise_in_w(qp.norms, alpha)
        if in_w * tuning.STALE < self.peak_noise:
            live.refresh()
            self.peak_noise = 0.0
        self.peak_noise = max(self.peak_noise, in_w)
        state = self._violations(in_w)
        if (near := live.blurred(state.push, state.worst)) is not None:
            live.sharpen(near)
            state = self._violations(in_w)
        gradient = live.all_gradients()
        supply = qp.target - gradient - qp.ridge * alpha
        squared_norm = abs(float(alpha @ supply))  # an indefinite kernel can make it negative
        return state, yardsticks.of_answer(
            qp.scales, alpha, gradient, supply, qp.norms, squared_norm
        )

    def _violations(self, noise_in_w: float) -> Violations:
        live, count = self.live, self.qp.equalities.count
        gradient = live.gradient - self.shared.pull() if self.shared else live.gradient
        rows = live.alpha, live.target, live.lower, live.upper, live.norms
        return selection.violations(gradient, *rows, noise_in_w, live.group, count)

    def _converged(self, state: Violations, sizes: Yardsticks) -> bool:
        live, tol = self.live, self.options.tol
        if self.shared:
            allowed = max(tuning.SHARED_ACCURACY * tol * sizes.output, tuning.ROUGH * state.noise)
            unmet = self.shared.violation > allowed
            lags = unmet and self.shared.violation > state.worst and not live.complete
            self.drift = self.drift + 1 if lags else 0
            if unmet:
                return False
        return rules.converged(state, sizes, live.alpha, live.lower, live.upper, live.ridge, tol)

    def _reason_to_stop(self, state: Violations, unit: float, watch: "_Watch") -> str:
        if self._out_of_budget():
            return self.result.status
        if not state.noise < tuning.SWAMPED * unit and self._swamped(state, unit):
            return "stalled: rounding swamps the gradient"
        if self.live.passes > tuning.MOST_PASSES:
            return "stalled on rough kernel values"
        if watch.stalled(self._worst(state), self.live.objective):
            return f"stalled at a violation of {self._worst(state) / unit:.1e}"
        return ""

    def _swamped(self, state: Violations, unit: float) -> bool:
        """Whether rounding is too large also for a typical row, and beside all of f."""
        live = self.live
        outputs = live.target - live.gradient - live.ridge * live.alpha
        unit = yardsticks.resolution(unit, outputs, state.free)
        usual = yardsticks.median(live.norms) * self.peak_noise
        return not min(state.noise, usual) < tuning.SWAMPED * unit

    def _out_of_budget(self) -> bool:
        if self.limits.reached(self.result.iterations):
            self.result.status, self.result.limit = "limit reached", True
        return self.result.limit

    def _worst(self, state: Violations) -> float:
        return max(state.worst, self.shared.violation if self.shared else 0.0)

    def _newton_round(self, state: Violations, unit: float, anyway: bool) -> Ints | None:
        """Take a Newton step once pairs have worked as long as it takes. Returns its rows."""
        live, qp, chosen = self.live, self.qp, selection.face_rows(state)
        if len(chosen) > self.largest_face and qp.scales.capacity == np.inf:
            # Pairs would climb an endless ray for ever. A step on the largest α leaps along it.
            largest = np.argsort(-np.abs(live.alpha[chosen]), kind="stable")
            chosen = np.sort(chosen[largest[: self.largest_face // 2]])
        if not (self.settings.newton and 0 < len(chosen) <= self.largest_face):
            return None
        price = tuning.ROUND_COST + rules.newton_price(state, chosen, qp.gram.cost, unit)
        if self.credit < price and not anyway:
            return None
        credit = min(self.credit - price, 2 * price)
        missing = -self.shared.excess if self.shared else np.empty(0)
        residual = state.residual[chosen] + live.sharpen(chosen)
        H, alpha = live.hessian(chosen, exact=True), live.alpha[chosen]
        new, _ = face.newton_step(qp, live.rows[chosen], H, alpha, residual, missing)
        self.result.iterations += 1
        self._move(chosen, new, state, exact=True)
        self.credit = credit
        return chosen

    def _pair_round(self, state: Violations) -> Ints:
        """Optimise a working set by pairs. Returns its rows."""
        live = len(self.live.rows)
        size = max(int(np.count_nonzero(state.free)), live // tuning.LIVE_ROWS_A_PLACE)
        size = min(max(size, tuning.SMALL_SET), tuning.LARGE_SET)
        size = self.settings.working_set or (size if live > tuning.WHOLE_SET * size else live)
        chosen = selection.working_set(state, min(int(size), pairs.MAX_ROWS), self.previous)
        whole = len(chosen) == live and self.settings.working_set is None
        accuracy = tuning.WHOLE_ACCURACY if whole else tuning.BLOCK_ACCURACY
        self._optimise_pairs(chosen, state, max(accuracy * self._worst(state), state.noise))
        return chosen

    def _optimise_pairs(self, chosen: Ints, state: Violations, tol: float) -> None:
        live, size = self.live, len(chosen)
        H, before = live.hessian(chosen, exact=False), live.alpha[chosen]
        if self.shared:
            self.shared.stiffen(H, chosen)
        alpha, box = before.copy(), (live.lower[chosen], live.upper[chosen])
        groups = live.group[chosen], self.qp.equalities.count
        most = 1 if size == 2 else tuning.STEPS_A_ROW * size
        most = self.limits.steps_left(self.result.iterations, most)
        steps = pairs.optimise(H, state.residual[chosen], alpha, *box, *groups, tol, most)
        face.snap(alpha, before, *box, live.leverage[chosen])
        self.result.iterations += steps
        self.credit += tuning.ROUND_COST + size * (steps + size * live.Q.gram.cost)
        self._move(chosen, alpha, state, exact=False)

    def _move(self, chosen: Ints, new: Floats, state: Violations, exact: bool) -> None:
        live, change = self.live, new - self.live.alpha[chosen]
        self.credit += live.move(chosen, new)
        if self.shared:
            self.shared.record(chosen, change, exact)
        self.previous = chosen[(new > live.lower[chosen]) & (new < live.upper[chosen])]
        if self.settings.trace:
            self.result.trace.append(Step(live.rows[chosen], live.objective, state.worst, new))

    def _shrink(self, state: Violations, chosen: Ints) -> None:
        """Set aside the rows on a bound that push outward harder than any row pushes inward."""
        keep = state.push >= -self._worst(state) / 2
        keep[chosen] = True
        large = self.settings.shrinking and len(keep) > 2 * tuning.SMALL_SET
        if large and keep.mean() < tuning.SHRINK_BELOW:
            self.previous = (np.cumsum(keep) - 1)[self.previous]
            self.live.focus(self.live.rows[keep])

    def _wake_all(self) -> None:
        self.live.focus(self.everything)
        self.previous, self.drift = NO_ROWS, 0


class _Watch:
    """Tells slow progress from none."""

    def __init__(self, rounds_a_pass: int, objective: float) -> None:
        self.patience = tuning.PATIENCE + tuning.PASSES * rounds_a_pass
        self.least, self.objective, self.rounds, self.last_progress = math.inf, objective, 0, 0

    def stalled(self, worst: float, objective: float) -> bool:
        """Take in one more round."""
        gained = objective - self.objective > tuning.GAIN * abs(self.objective)
        if worst < self.least / 2 or gained:
            self.least, self.objective = min(self.least, worst), objective
            self.last_progress = self.rounds
        self.rounds += 1
        return self.rounds > self.patience + tuning.SLOWDOWN * self.last_progress


def _gram_to_steer_by(qp: BoxQP) -> Gram:
    """Rough kernel values, if the problem is large and they can resolve it."""
    # Without targets only the answer can tell how small f is.
    if min(qp.S.points, len(qp.S)) < tuning.ROUGH_FROM or not qp.scales.target:
        return qp.gram
    rough = qp.gram.rough()
    error = rough.roughness * float(qp.norms.max()) ** 2
    blur = error * float(np.linalg.norm(qp.ceiling - qp.lower))
    resolves = error <= tuning.MOST_ROUGHNESS * qp.scales.spread
    return rough if resolves and blur <= tuning.MOST_BLUR * qp.scales.target else qp.gram


def _shuffled(qp: BoxQP, rng: np.random.Generator) -> Ints:
    """The rows in random order, but with those of one sample together: they share kernel values,
    or a sum. Pairs of samples have nothing to share."""
    S, equalities = qp.S, qp.equalities
    together = S.first if S.single or S.outputs > 1 else np.arange(len(S))
    if 2 * equalities.count > S.points:
        together = equalities.group
    return np.argsort(rng.permutation(together.max() + 1)[together], kind="stable")
