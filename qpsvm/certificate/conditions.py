"""The KKT conditions and the duality gap, from plain arrays. Only this grants "optimal".

Each residual is a backward error: α is the exact optimum once the targets, or the bounds, are moved
by that much. A row's own rounding excuses that row alone, and the last condition checks that what
was excused cannot matter to the others.
"""

from typing import NamedTuple

import numpy as np

from qpsvm.certificate.gap import bias_errors, duality_gap
from qpsvm.certificate.residuals import (
    EXCUSED,
    Claim,
    Declared,
    Residuals,
    beyond,
    equality_sums,
    residuals_of,
    room,
)
from qpsvm.qp import yardsticks
from qpsvm.qp.yardsticks import Scales, Yardsticks
from qpsvm.runtime.jit import compiled
from qpsvm.runtime.validation import EPS, Floats, Mask

SCALE_FREE = 7  # the leading fields of `Measures`
UNRESOLVED = 10.0  # tolerances: a row with more noise than this has not been tested
# Where most points nearly coincide and their targets differ, α, A and ‖w‖² are all huge, and would
# hide any error on the other rows. So no unit of α may move a row's own output by more than this
# many times its size. It is generous, since part of ‖Φ(x)‖² may be a constant that b absorbs.
OWN_EFFECT = 1e3


class Measures(NamedTuple):
    """The numbers of a report. The leading ones are scale-free, and pass up to the tolerance.

    `resolution` is what rounding is measured against, and `unresolved` counts the rows on the
    margin whose own rounding is past that. The rest is as in `KKTReport`.
    """

    primal_feasibility: float
    dual_feasibility: float
    complementarity: float
    equality: float
    gap: float
    rounding: float
    rounding_of_sums: float
    unresolved: float
    worst_broken: float
    worst_outside: float
    worst_residual: float
    worst_missing: float
    absolute_gap: float
    noise: float
    resolution: float
    primal: float
    dual: float
    distance: float
    bias_error: float
    worst_bias_error: float


@compiled
def measure(
    rows: Declared, scales: Scales, claim: Claim, sizes: Yardsticks, tol: float
) -> Measures:
    """Every condition but stationarity, which holds by definition where w is what α implies."""
    residuals, usual_norm = residuals_of(rows, claim), yardsticks.typical(rows.norms) or 1.0
    errors = row_errors(rows, scales, claim, residuals, sizes)
    broken, outside, slack = _worst(errors[0]), _worst(errors[1]), _worst(errors[2])
    equalities, missing = equality_errors(rows, scales, claim.alpha, sizes)
    unmet = _worst(equalities)
    gap = duality_gap(rows, claim, residuals)
    in_b = bias_errors(rows, claim, residuals, sizes.multiplier, usual_norm, gap.distance)

    on_margin = margin_rows(residuals, tol * sizes.output)
    T = _resolution(rows, scales, claim, sizes, on_margin)
    noise, unresolved = shared_noise(claim.noise, residuals.value, on_margin, T), 0.0
    for far in unresolved_rows(rows, claim, on_margin, tol * T, tol * beside_f(scales, sizes, T)):
        unresolved += far
    # At a tiny C the noise may be nothing beside T, and yet be all that there is of w.
    in_w = ratio((noise * T / usual_norm) ** 2, sizes.squared_norm)

    excused, sums = open_sums(rows, claim.alpha, max(sizes.multiplier, T / scales.spread))
    in_sums = 0.0
    for k in range(len(sums)):
        in_sums = max(in_sums, ratio(excused[k], sums[k]))

    alpha = claim.alpha[outside]
    return Measures(
        errors[0, broken],
        errors[1, outside],
        errors[2, slack],
        equalities[unmet] if len(missing) else 0.0,
        ratio(gap.total, sizes.squared_norm),
        max(ratio(noise, 1.0), in_w),
        in_sums,
        unresolved,
        abs(residuals.value[broken]) if errors[0, broken] else 0.0,
        max(rows.lower[outside] - alpha, alpha - rows.upper[outside], 0.0),
        abs(residuals.value[slack]) if errors[2, slack] else 0.0,
        abs(missing[unmet]) if len(missing) else 0.0,
        gap.total,
        noise * T,
        T,
        gap.primal,
        gap.dual,
        gap.distance,
        in_b[0],
        in_b[1],
    )


@compiled
def passes(measures: Measures, tol: float) -> bool:
    """Whether these prove an answer optimal as they stand. If not, `assess` may still."""
    passed = measures.unresolved == 0
    for k in range(SCALE_FREE):
        passed &= measures[k] <= tol
    return passed


@compiled
def row_errors(
    rows: Declared, scales: Scales, claim: Claim, residuals: Residuals, sizes: Yardsticks
) -> Floats:
    """Each row's primal infeasibility, dual infeasibility and complementarity, scale-free."""
    errors, T, A = np.empty((3, len(rows.target))), sizes.output, sizes.multiplier
    for r in range(len(rows.target)):
        alpha, lower, upper, g = claim.alpha[r], rows.lower[r], rows.upper[r], residuals.clear[r]
        space, rounding = room(g, alpha, lower, upper), EXCUSED * EPS * abs(alpha)
        unit = A / rows.leverage[r]  # a far row's α moves f the more
        unit = _capped(unit, rows.norms[r], max(scales.target or T, abs(g)))
        # A hard constraint holds.
        errors[0, r] = ratio(abs(g), T) if space == np.inf and rows.ridge[r] == 0 else 0.0
        # α lies in its box.
        errors[1, r] = ratio(beyond(max(lower - alpha, alpha - upper, 0.0), rounding), unit)
        # The residual is 0, or α is on the bound that it pushes towards.
        errors[2, r] = min(ratio(abs(g), T), ratio(beyond(space, rounding), unit))
        if not abs(g) + abs(alpha) < np.inf:
            errors[2, r] = np.inf
    return errors


@compiled
def equality_errors(
    rows: Declared, scales: Scales, alpha: Floats, sizes: Yardsticks
) -> tuple[Floats, Floats]:
    """How far each E'α is from c, scale-free and as it is. That is stationarity in u."""
    A = _capped(sizes.multiplier, yardsticks.typical(rows.norms), scales.target or sizes.output)
    missing, noise, sums = equality_sums(rows, alpha, A)
    for k in range(len(missing)):
        noise[k] = ratio(abs(beyond(missing[k], noise[k])), sums[k])
    return noise, missing


@compiled
def _capped(unit: float, norm: float, output: float) -> float:
    """A unit of α, cut to what moves the output of a row with this norm by `OWN_EFFECT` outputs."""
    return OWN_EFFECT * output / norm**2 if unit * norm**2 > OWN_EFFECT * output else unit


@compiled
def open_sums(rows: Declared, alpha: Floats, A: float) -> tuple[Floats, Floats]:
    """How much of c − E'α was excused as the rounding of α, and the size of each sum."""
    missing, noise, sizes = equality_sums(rows, alpha, A)
    for k in range(len(missing)):
        missing[k] = min(abs(missing[k]), noise[k])
    return missing, sizes


@compiled
def margin_rows(residuals: Residuals, allowed: float) -> Mask:
    """The rows whose residual may be 0."""
    on_margin = np.empty(len(residuals.clear), np.bool_)
    for r in range(len(on_margin)):
        on_margin[r] = abs(residuals.clear[r]) <= allowed
    return on_margin


@compiled
def beside_f(scales: Scales, sizes: Yardsticks, resolution: float) -> float:
    """`resolution`, shrunk as T is where all of f is far smaller than the targets."""
    return resolution * sizes.output / scales.target if scales.target else resolution


@compiled
def unresolved_rows(
    rows: Declared, claim: Claim, on_margin: Mask, allowed: float, allowed_in_f: float
) -> Mask:
    """The rows on the margin whose rounding is too large for them to have been tested.

    Under a squared loss b is a mean over all rows, so there the size of f counts.
    """
    far = np.empty(len(on_margin), np.bool_)
    for r in range(len(far)):
        limit = allowed_in_f if rows.ridge[r] > 0 else allowed
        far[r] = on_margin[r] and claim.noise[r] > UNRESOLVED * limit
    return far


@compiled
def shared_noise(noise: Floats, residual: Floats, on_margin: Mask, T: float) -> float:
    """A typical row's `noise` over T.

    With heavy tails most rows lie far beyond the margin. Theirs need only be small beside that
    distance, if the rows on the margin are quiet.
    """
    beside = np.empty(len(noise))
    for r in range(len(noise)):
        beside[r] = noise[r] / max(abs(residual[r]), T)
    quiet = yardsticks.median(yardsticks.where(noise, on_margin)) or np.inf
    return max(min(yardsticks.median(noise), quiet) / T, yardsticks.median(beside))


@compiled
def _resolution(
    rows: Declared, scales: Scales, claim: Claim, sizes: Yardsticks, on_margin: Mask
) -> float:
    if scales.sphere:
        return sizes.output
    outputs = np.empty(len(on_margin))
    for r in range(len(outputs)):
        outputs[r] = -claim.supply[r] if rows.sign[r] < 0 else claim.supply[r]
    return yardsticks.resolution(scales.target or sizes.output, outputs, on_margin)


@compiled
def ratio(size: float, yardstick: float) -> float:
    """size/yardstick, and ∞ where either is of no use. It is never NaN."""
    return size / yardstick if size < np.inf and 0 < yardstick < np.inf else np.inf


@compiled
def _worst(errors: Floats) -> int:
    top = 0
    for r in range(len(errors)):
        top = r if errors[r] > errors[top] else top
    return top
