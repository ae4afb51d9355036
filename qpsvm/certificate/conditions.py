"""The KKT conditions and the duality gap of a point. Only this module grants "optimal".

Each residual is a backward error: α is the exact optimum once the targets, or the bounds, are moved
by that much. A row's own rounding excuses that row alone, and the last condition checks that what
was excused cannot matter to the others.
"""

import numpy as np

from qpsvm.certificate import residuals, rounding
from qpsvm.certificate.gap import Gap, duality_gap, error_bounds
from qpsvm.certificate.point import Point
from qpsvm.certificate.report import Accuracy, Condition, KKTReport
from qpsvm.certificate.residuals import EXCUSED, beyond
from qpsvm.problems import notation
from qpsvm.qp import yardsticks
from qpsvm.runtime.validation import EPS, Floats, Mask, dense

WORST_ROWS = 5  # how many a report names
OTHERS = 49  # the rows behind a median of what far rows do to the rest
FAR = 10  # typical norms; an error in w is not magnified further by a row that lies beyond


def assess(point: Point, tol: float) -> KKTReport:
    """Measure every optimality condition at `point`."""
    d, alpha = point.formulation, point.alpha
    T, A, W, _ = point.yardsticks
    residual = beyond(point.residual, EXCUSED * point.noise)
    missing = residuals.shortfall_of_equalities(d.E, alpha, d.cost)

    def worst(name: str, absolute: Floats, relative: Floats) -> Condition:
        relative = np.where(np.isnan(relative), np.inf, relative)
        top, failing = relative.argmax(), np.flatnonzero(relative > tol)
        named = d.owner[failing[np.argsort(-relative[failing])[:WORST_ROWS]]]
        named = named[named >= 0]
        size = float(abs(absolute[top])) if relative[top] else 0.0
        return Condition(name, size, float(relative[top]), tuple(dict.fromkeys(named.tolist())))

    def in_units_of_A(change: Floats) -> Floats:
        return beyond(change, EXCUSED * EPS * np.abs(alpha)) * d.leverage / A

    room = residuals.room(residual, alpha, d.lower, d.upper)
    broken = np.where(np.isinf(room) & (d.ridge == 0), np.abs(residual), 0.0)
    outside = np.abs(alpha - np.clip(alpha, d.lower, d.upper))
    unmatched = _stationarity(point)
    slackness = np.minimum(np.abs(residual) / T, in_units_of_A(room))
    gap = duality_gap(point, residual)
    return KKTReport(
        primal_feasibility=worst("primal feasibility", point.residual, broken / T),
        dual_feasibility=worst("dual feasibility", outside, in_units_of_A(outside)),
        equality=_equality(point, missing, tol),
        stationarity=worst(
            "stationarity", unmatched, unmatched / (T * np.maximum(d.leverage / FAR, 1.0))
        ),
        complementarity=worst("complementarity", point.residual, slackness),
        duality_gap=Condition("duality gap", d.scale * gap.total, _ratio(gap.total, W)),
        rounding=_rounding(point, missing, tol),
        primal_objective=d.scale * gap.primal,
        dual_objective=d.scale * gap.dual,
        tol=tol,
        yardsticks=point.yardsticks,
        accuracy=_accuracy(point, gap),
        allowance=d.gram.allowance,
    )


def _ratio(size: float, yardstick: float) -> float:
    return float(size / yardstick) if size < np.inf and 0 < yardstick < np.inf else np.inf


def _equality_yardsticks(point: Point, A: float) -> Floats:
    """The size of each sum E'α, where no term counts for more than A."""
    return np.maximum(abs(point.formulation.E).adjoint(np.minimum(np.abs(point.alpha), A)), A)


def _equality_noise(point: Point) -> Floats:
    return EXCUSED * EPS * abs(point.formulation.E).adjoint(np.abs(point.alpha))


def _equality(point: Point, missing: Floats, tol: float) -> Condition:
    """E'α = c, which is stationarity in the free variables."""
    d = point.formulation
    if len(missing) == 0:
        return Condition("equality", 0.0, 0.0)
    sizes = _equality_yardsticks(point, point.yardsticks.multiplier)
    relative = np.abs(beyond(missing, _equality_noise(point))) / sizes
    relative = np.where(np.isnan(relative), np.inf, relative)
    k, detail = int(relative.argmax()), ""
    if relative[k] > tol:
        left = notation.equality(d, k) if len(d.cost) == len(d.names) else f"E'α[{k}]"
        sign = -1 if (d.E.value[d.E.point == k] <= 0).all() else 1
        style = ".2f" if 0.1 <= abs(missing[k]) < 1e4 else ".6g"
        detail = (
            f"{left} = {sign * (d.cost[k] - missing[k]):{style}}, not {sign * d.cost[k] + 0:.6g}"
        )
    return Condition("equality", float(abs(missing[k])), float(relative[k]), detail=detail)


def _stationarity(point: Point) -> Floats:
    """How far each row's output moves when the claimed w is replaced by Σ coefᵢ Φ(xᵢ)."""
    d, answer = point.formulation, point.answer
    if answer.w is not None:
        mismatch = beyond(d.Q.weights(point.alpha) - answer.w, EXCUSED * point.w_noise)
        moved = d.Q.outputs(mismatch)
    elif answer.outputs is not None:
        moved = answer.outputs - point.supply
    else:
        moved = np.zeros(len(d.target))
    return np.abs(beyond(moved, EXCUSED * point.output_noise)) * (d.lower < d.upper)


def _rounding(point: Point, missing: Floats, tol: float) -> Condition:
    """The rounding error that the rows share. Past `tol`, the other conditions prove nothing."""
    d, (T, A, W, _) = point.formulation, point.yardsticks
    live = d.lower < d.upper
    on_margin = live & (np.abs(point.residual) <= EXCUSED * point.noise + tol * T)
    if not d.sphere:
        outputs = point.supply * np.where(d.signs < 0, -1, 1)
        T = yardsticks.resolution(d.scales.target or T, outputs[live], outputs[on_margin])
    A = max(A, T / d.scales.spread)

    def shared(noise: Floats) -> float:
        """A typical row's `noise` over T. With heavy tails most rows lie far beyond the margin,
        and theirs need only be small beside that distance, if the rows on the margin are quiet."""
        usual = min(yardsticks.median(noise[live]), yardsticks.median(noise[on_margin]) or np.inf)
        beside = noise[live] / np.maximum(np.abs(point.residual[live]), T)
        return max(usual / T, yardsticks.median(beside))

    # Rounding in α leaves the sums E'α and Σ coefᵢ Φ(xᵢ) open by this much.
    unmet = np.minimum(np.abs(missing), _equality_noise(point))
    sizes = _equality_yardsticks(point, A)
    in_sums = (unmet / sizes).max(initial=0.0)
    if point.answer.w is not None:
        moved = d.Q.output_terms(point.w_noise)
        in_sums = max(in_sums, shared(moved))
        if in_sums > tol:
            in_sums = min(in_sums, tol * _taken_up(point, unmet, tol * sizes, tol * T))
    in_outputs = shared(point.output_noise)
    unresolved = on_margin & (point.output_noise > FAR * tol * T)
    if in_outputs <= tol and unresolved.any():
        in_outputs = max(in_outputs, _through_far_rows(point, unresolved, T))
    # At a tiny C the noise may be nothing beside T, and yet be all that there is of w.
    in_w = in_outputs * T / (yardsticks.typical(d.norms[live]) or 1.0)
    relative = max(_ratio(in_outputs, 1.0), _ratio(in_w * in_w, W), _ratio(in_sums, 1.0))
    return Condition("rounding floor", float(in_outputs * T), relative)


def _through_far_rows(point: Point, unresolved: Mask, T: float) -> float:
    """The error in a typical output, over T, from residuals that are known only to rounding."""
    d, rows = point.formulation, np.flatnonzero(unresolved)
    if d.S.single:  # the copies of a point round alike
        rows = rows[np.unique(d.gram.twins[d.S.point[rows]], return_index=True)[1]]
    if len(rows) > rounding.MAX_COLUMNS:
        return np.inf
    others = d.live[yardsticks.sample(len(d.live), OTHERS)]
    both = np.concatenate([rows, others])
    Q = d.Q.block(both)[: len(rows)]
    H = Q[:, : len(rows)] + np.diag(d.ridge[rows])
    moved = rounding.spill(H, Q[:, len(rows) :], point.output_noise[rows])
    return yardsticks.median(moved / np.maximum(np.abs(point.residual[others]), T))


def _taken_up(point: Point, unmet: Floats, in_u: Floats, in_f: float) -> float:
    """At most 1 if the free rows can take up the rounding in both sums; see `rounding`.

    `in_u` and `in_f` are the errors that would be harmless in each equality, and in an output.
    """
    d, alpha = point.formulation, point.alpha
    with np.errstate(divide="ignore"):
        limits = [alpha - d.lower, d.upper - alpha, in_f / d.ridge]
    room = np.minimum.reduce(limits).clip(max=rounding.AMPLE * np.abs(alpha).sum() / d.leverage)
    rows = rounding.freest(room, d.Q.width + len(unmet))
    if len(rows) == 0:
        return np.inf
    M = np.column_stack([dense(d.Q.take(rows).factor()), d.E.take(rows).toarray()])
    in_w = np.full(d.Q.width, in_f / (yardsticks.typical(d.norms[d.live]) or 1.0))
    harmless = np.concatenate([in_w, in_u])
    errors = np.concatenate([EXCUSED * point.w_noise, unmet])
    return rounding.share_of_room(M, room[rows], errors, harmless)


def _accuracy(point: Point, gap: Gap) -> Accuracy:
    usual, worst = (error_bounds(point, gap.distance, case) for case in (False, True))
    return Accuracy(gap.distance, yardsticks.median(usual), float(worst.max()))
