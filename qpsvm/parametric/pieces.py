"""Put the pieces of a path before the certificate, on fresh kernel values.

A piece is the straight line between two answers. That both are optimal is not enough: a row could
be on its lower bound at one end and on its upper bound at the other. So each end's residuals are
also tested against the other end's α. A row that passes all four pairings has a residual near 0 at
both ends, or is on the bound that it pushes towards at both. Residuals, α and bounds are linear
along the piece, so the same holds between the ends, as do the box and the equalities.
"""

from typing import NamedTuple

import numpy as np

from qpsvm.certificate import Point, assess, conditions
from qpsvm.certificate.residuals import Claim, Declared, Residuals, residuals_of
from qpsvm.formulations import Formulation
from qpsvm.parametric.family import Family, along
from qpsvm.problems import Answer
from qpsvm.qp import yardsticks
from qpsvm.qp.yardsticks import Scales, Yardsticks, where
from qpsvm.runtime.jit import compiled
from qpsvm.runtime.validation import EPS, Floats, Ints, Mask

STRIP = 1024  # points whose kernel values are held at once


class _Answers(NamedTuple):
    """A row for each answer: its program's numbers, its α and u, and what its w gives each row."""

    target: Floats
    lower: Floats
    upper: Floats
    ceiling: Floats
    cost: Floats
    alpha: Floats
    u: Floats
    supply: Floats


def coefficients(d: Formulation, rows: Ints, alpha: Floats) -> tuple[Ints, Floats]:
    """The points that some α on `rows` use, and S'α there: points × (outputs · answers)."""
    used = np.flatnonzero(alpha.any(axis=0))
    points, S = d.S.take(rows[used]).compressed()
    coef = S.tocsr().T @ np.ascontiguousarray(alpha[:, used].T)
    return points, coef.reshape(len(points), S.outputs * len(alpha))


def supplies(d: Formulation, rows: Ints, alpha: Floats) -> Floats:
    """Qα on `rows` for each row of `alpha`, from the kernel."""
    (points, coef), everyone = coefficients(d, rows, alpha), np.arange(d.S.points)
    if d.Q.explicit:
        outputs = d.gram.factor @ (d.gram.factor[points].T @ coef)
    else:
        strips = np.split(everyone, everyone[STRIP::STRIP])
        outputs = np.concatenate([d.gram.block(strip, points) @ coef for strip in strips])
    return np.ascontiguousarray((d.S.take(rows).tocsr() @ outputs.reshape(-1, len(alpha))).T)


def certified(family: Family, t: Floats, alpha: Floats, u: Floats, tol: float) -> int:
    """How many of these answers, from the first on, are optimal and joined by optimal pieces."""
    d, rows, line = family.template, family.rows, family.line
    target, lower, upper, cost = (along(member, t) for member in line)
    ceiling = upper if d.ceiling is d.upper else np.ascontiguousarray(along(family.ceiling, t))
    answers = _Answers(target, lower, upper, ceiling, cost, alpha, u, supplies(d, rows, alpha))
    E, fixed = d.E.take(rows), (d.ridge[rows], d.norms[rows], d.leverage[rows], d.signs[rows])
    declared = Declared(target[0], lower[0], upper[0], *fixed, E.row, E.point, E.value, cost[0])
    shifts = d.shift is not None and d.S.outputs == 1
    own = d.owner[rows] >= 0  # side constraints set no scale
    ends, joined = _judge(declared, own | ~own.any(), d.scales, shifts, answers, tol)
    joined[1:] |= np.diff(t) == 0  # a jump has nothing between its ends
    for k in np.flatnonzero(~(ends & joined)).tolist():
        if not (joined[k] and _assessed(family, t[k], alpha[k], u[k], tol)):
            return k
    return len(t)


def placed(family: Family, d: Formulation, t: float, alpha: Floats) -> Floats:
    """α for all rows of `d`, on its own bounds, which may be a rounding error off the line's."""
    rows, line, whole = family.rows, family.line, np.zeros(len(d.target))
    whole[rows] = np.where(alpha <= along(line.lower, t), d.lower[rows], alpha)
    whole[rows] = np.where(alpha >= along(line.upper, t), d.upper[rows], whole[rows])
    return whole.clip(d.lower, d.upper)


def _assessed(family: Family, t: float, alpha: Floats, u: Floats, tol: float) -> bool:
    """The whole certificate, which can weigh rounding errors that its compiled part cannot."""
    d = family.sharing(family.value(t))
    with np.errstate(all="ignore"):
        return assess(Point(d, Answer(placed(family, d, t, alpha), u)), tol).ok


@compiled
def _judge(
    fixed: Declared, own: Mask, usual: Scales, shifts: bool, answers: _Answers, tol: float
) -> tuple[Mask, Mask]:
    """Whether each answer passes, and whether it passes when paired with the one before."""
    count, size = answers.alpha.shape
    ends, joined = np.zeros(count, np.bool_), np.ones(count, np.bool_)
    before = _evaluated(fixed, own, usual, shifts, answers, 0)
    for k in range(count):
        now = _evaluated(fixed, own, usual, shifts, answers, k)
        rows, scales, claim, sizes, residuals = now
        measures = conditions.measure(rows, scales, claim, sizes, tol)
        ends[k] = conditions.passes(measures, tol) and not sizes.vanishes
        for a, b in ((before, now), (now, before)):
            mixed = Yardsticks(b[3].output, a[3].multiplier, b[3].squared_norm, False)
            errors = conditions.row_errors(a[0], a[1], a[2], b[4], mixed)
            for r in range(size):
                joined[k] &= errors[2, r] <= tol
        before = now
    return ends, joined


@compiled
def _evaluated(
    fixed: Declared, own: Mask, usual: Scales, shifts: bool, answers: _Answers, k: int
) -> tuple[Declared, Scales, Claim, Yardsticks, Residuals]:
    """What the conditions read of answer k."""
    target, lower, upper = answers.target[k], answers.lower[k], answers.upper[k]
    alpha, supply, (ridge, norms, leverage, sign) = answers.alpha[k], answers.supply[k], fixed[3:7]
    E = fixed.row, fixed.variable, fixed.value
    rows = Declared(target, lower, upper, ridge, norms, leverage, sign, *E, answers.cost[k])
    size, in_w, squared_norm = len(alpha), yardsticks.noise_in_w(norms, alpha), 0.0
    noise, gradient, box = np.empty(size), np.empty(size), np.empty(size)
    for r in range(size):
        noise[r] = norms[r] * in_w + EPS * abs(supply[r])
        gradient[r] = target[r] - supply[r] - ridge[r] * alpha[r]
        box[r] = answers.ceiling[k, r] - lower[r]
        squared_norm += alpha[r] * supply[r]
    targets, signs, squared_norm = where(target, own), where(sign, own), max(squared_norm, 0.0)
    centre = yardsticks.centre_of(targets, signs) if shifts else 0.0
    scales = yardsticks.scales_of(
        targets, signs, centre, where(box, own), where(ridge, own), usual.spread, usual.sphere
    )
    claim = Claim(alpha, answers.u[k], supply, noise, squared_norm, alpha, 0.0)
    sizes = yardsticks.of_answer(scales, alpha, gradient, supply, norms, squared_norm)
    return rows, scales, claim, sizes, residuals_of(rows, claim)
