"""Mehrotra's interior-point method on a thin factor Q = AA', linear in the number of rows.

With multipliers z ≥ 0 for the distances s ≥ 0 from α to its bounds, it follows

    Aw + Eu + ridge·α − z_lower + z_upper = t,    w = A'α,    E'α = c,    s·z = μ → 0.
"""

import numpy as np

from qpsvm.backends.limits import Limits
from qpsvm.backends.system import Solver, system_of
from qpsvm.qp import BoxQP, Options, Result
from qpsvm.runtime.progress import progress
from qpsvm.runtime.validation import EPS, Floats

GOAL = 1e-14  # the error at which float64 has nothing more to give
MAX_STEPS = 200  # without max_iter; 10 to 50 are usual
ROUGH = 1e-2  # above this error the latest point is the best, even if the error rose
NEAR, PATIENCE = 1e-6, 3  # below that error, so many steps without a gain mean rounding
RUNAWAY = 1e6  # a rounding error in A'α past this, and past w, shows an unbounded dual
LEAST_OBJECTIVE = 1e-3  # of one row's share: the gap's yardstick where the objective is 0
TO_BOUNDARY = 0.995  # the share of the way to the nearest bound that a step may go
FAR = 1e3  # typical norms; beside such a row, normal equations lose the others
HARD = 1e8  # the least weight of a hard equality row: a step leaves the inverse of its error
SIDE = np.array([[1.0], [-1.0]])  # row 0 of s and z is for the lower bounds, row 1 for the upper


def follow(
    qp: BoxQP,
    options: Options,
    limits: Limits,
    held: Floats | float = 0.0,
    constant: float = 0.0,
    goal: float = GOAL,
) -> Result:
    """Follow the central path until the error is `goal` or stops falling, or α runs away.

    Rows left out of `qp` add `held` to M'α and `constant` to t'α.
    """
    path, steps = _Path(qp, held, constant), 0
    best, least, idle = path.answer(), np.inf, 0
    with progress("ipm") as report:
        while np.isfinite(error := path.error()):
            idle = idle + 1 if least <= min(error, NEAR) else 0
            if error < least or least > ROUGH:
                best, least = path.answer(), error
            best.iterations = steps
            report(np.log(min(least, 1.0) + GOAL) / np.log(GOAL), f"gap {least:.0e}")
            if least <= goal or idle >= PATIENCE or path.runs_away():
                break
            if limits.reached(steps) or steps >= (options.max_iter or MAX_STEPS):
                best.status, best.limit = "limit reached", True
                return best
            try:
                path.step()
            except np.linalg.LinAlgError:
                break
            steps += 1
    best.status = "solved" if max(least, path.lacking(best.x)) <= options.tol else "stalled"
    return best


class _Path:
    """The iterate α, v = (w, u), s and z. An infinite bound keeps s = 1 and z = 0 throughout."""

    def __init__(self, qp: BoxQP, held: Floats | float, constant: float) -> None:
        self.qp, self.constant, self.rank = qp, constant, qp.Q.width
        self.M = system_of(qp, accurate=qp.leverage.max() > FAR)
        self.cost = np.concatenate([np.zeros(self.rank), qp.cost]) - held
        bounds = np.array([qp.lower, qp.upper])
        self.finite = finite = np.isfinite(bounds)
        self.hard = ~finite.any(axis=0) & (qp.ridge == 0)
        # A row with one bound starts 1 off it, or with its share of a sum that it must help meet.
        group = qp.equalities.group
        share = np.where(qp.ceiling < qp.upper, qp.ceiling / np.bincount(group)[group], 0.0)
        inside = np.where(finite, bounds + SIDE * np.maximum(share, 1.0), 0.0).sum(axis=0)
        self.alpha = np.where(finite.all(axis=0), bounds.mean(axis=0), inside)
        self.s, self.z = np.where(finite, SIDE * (self.alpha - bounds), 1.0), 1.0 * finite
        self.v = np.zeros(len(self.cost))
        self.unmet = 1.0  # the share of the first residuals that remains: they are linear in a step
        self._measure()

    def answer(self) -> Result:
        return Result(self.alpha, self.v[self.rank :], w=self.v[: self.rank])

    def _measure(self) -> None:
        qp, self.outputs, self.sums = self.qp, self.M @ self.v, self.M.adjoint(self.alpha)
        self.row_error = qp.target - self.outputs - qp.ridge * self.alpha + self.z[0] - self.z[1]
        self.sum_error = self.cost - self.sums
        self.sum_error[: self.rank] += self.v[: self.rank]
        self.gap = float(np.vdot(self.s, self.z))

    def error(self) -> float:
        """The largest of the relative gap and residuals."""
        qp, w = self.qp, self.v[: self.rank]
        objective = self.constant + qp.target @ self.alpha - w @ w / 2
        size = abs(objective) + LEAST_OBJECTIVE / len(self.alpha)
        unit = 1.0 if qp.scales.target else np.abs(self.outputs).max() or 1.0
        return float(np.max([self.gap / size, np.abs(self.row_error).max() / unit, self.unmet]))

    def lacking(self, alpha: Floats) -> float:
        """The relative error of E'α = c. A step ignores an equality that contradicts the others."""
        E, cost = self.qp.E, self.cost[self.rank :]
        terms = (abs(E).adjoint(np.abs(alpha)) + np.abs(cost)).max(initial=0.0)
        return float(np.abs(E.adjoint(alpha) - cost).max(initial=0.0) / (terms or 1.0))

    def runs_away(self) -> bool:
        """On an unbounded dual α grows until A'α is nothing but its rounding error."""
        w_size = np.abs(self.sums - self.cost)[: self.rank].max()
        return bool(EPS * np.abs(self.alpha).sum() > max(w_size, RUNAWAY))

    def step(self) -> None:
        """Predict with s·z = 0 as the aim, and then correct towards the path."""
        solver = self.M.solver(self._weights())
        _, _, ds, dz = self._direction(solver, np.zeros_like(self.s))
        length = self._length(ds, dz, 1.0)
        centring = (np.vdot(self.s + length * ds, self.z + length * dz) / (self.gap or 1.0)) ** 3
        mu = centring * self.gap / max(self.finite.sum(), 1)
        d_alpha, dv, ds, dz = self._direction(solver, (mu - ds * dz) * self.finite)
        length = self._length(ds, dz, TO_BOUNDARY)
        self.alpha, self.v = self.alpha + length * d_alpha, self.v + length * dv
        self.s, self.z = self.s + length * ds, self.z + length * dz
        self.unmet *= 1 - length
        self._measure()

    def _weights(self) -> Floats:
        """How readily each α moves. A hard equality's would be infinite, and is the largest."""
        weight = 1 / (self.qp.ridge + (self.z / self.s).sum(axis=0) + EPS**2)
        if self.hard.any():
            norms = self.qp.norms[self.hard]
            least = HARD / np.where(norms > 0, norms, 1.0) ** 2
            weight[self.hard] = np.maximum(least, weight[~self.hard].max(initial=0.0))
        return weight

    def _direction(self, solver: Solver, products: Floats) -> tuple[Floats, Floats, Floats, Floats]:
        """Newton's changes of α, v, s and z that aim at s·z = `products`."""
        pull = products / self.s - self.z
        d_alpha, dv = solver(self.row_error + pull[0] - pull[1], self.sum_error)
        ds = SIDE * d_alpha * self.finite
        return d_alpha, dv, ds, pull - self.z / self.s * ds

    def _length(self, ds: Floats, dz: Floats, share: float) -> float:
        """The step, up to 1, that goes `share` of the way to the first zero of s or z."""
        shrink = max(-(ds / self.s).min(), -(dz / (self.z + ~self.finite)).min())
        return float(share / max(shrink, share))
