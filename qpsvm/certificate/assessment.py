"""Put a point before the conditions, test the w that it claims, and write the report."""

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from qpsvm.certificate import conditions, rounding
from qpsvm.certificate.conditions import Measures
from qpsvm.certificate.point import Point
from qpsvm.certificate.report import Accuracy, Condition, KKTReport
from qpsvm.certificate.residuals import EXCUSED, Claim, Declared, Residuals, residuals_of
from qpsvm.problems import notation
from qpsvm.qp import yardsticks
from qpsvm.qp.yardsticks import Yardsticks
from qpsvm.runtime.validation import EPS, Floats, Ints, dense

if TYPE_CHECKING:
    from qpsvm.formulations import Formulation

WORST_ROWS = 5  # how many a report names
OTHERS = 49  # the rows behind a median of what far rows do to the rest
FAR = 10  # typical norms; an error in w is not magnified further by a row that lies beyond


def assess(point: Point, tol: float) -> KKTReport:
    """Measure every optimality condition at `point`."""
    d, sizes = point.formulation, point.yardsticks
    rows, claim = _declared(d), _claim(point)
    measures = conditions.measure(rows, d.scales, claim, sizes, tol)
    if measures.unresolved or point.answer.w is not None:
        measures = _rounding_weighed(point, rows, claim, measures, tol)
    norms = np.sqrt(np.abs(d.gram.diagonal[: d.n]))
    report = reported(d, measures, sizes, tol, norms, point.b)
    if point.answer.w is not None or point.answer.outputs is not None:
        report = replace(report, stationarity=_stationarity(point, tol))
    if d.gram.doubt:
        report = _without_convexity(report, point)
    if report.stationary:
        return report
    errors = conditions.row_errors(rows, d.scales, claim, residuals_of(rows, claim), sizes)
    names = ("primal_feasibility", "dual_feasibility", "complementarity")
    named = {
        name: replace(getattr(report, name), rows=_worst_rows(d, relative, tol))
        for name, relative in zip(names, errors, strict=True)
    }
    if not measures.equality <= tol:
        named["equality"] = replace(report.equality, detail=_broken_equality(point, rows, claim))
    return replace(report, **named)


def reported(
    d: "Formulation", m: Measures, sizes: Yardsticks, tol: float, norms: Floats, b: Floats | float
) -> KKTReport:
    """The report of some measures, given each sample's ‖Φ(x)‖ and the bias."""
    in_b = np.array([m.bias_error, m.worst_bias_error]) + EXCUSED * EPS * np.abs(b).max()
    in_b = in_b if d.offset.any() else np.zeros(2)
    # By Cauchy–Schwarz an output moves by at most ‖Φ(x)‖·‖w − w*‖.
    in_f = np.array([yardsticks.median(norms), norms.max()]) * m.distance + in_b
    errors = (1 + d.sphere) * np.where(np.isnan(in_f), np.inf, in_f)
    return KKTReport(
        Condition("primal feasibility", m.worst_broken, m.primal_feasibility),
        Condition("dual feasibility", m.worst_outside, m.dual_feasibility),
        Condition("equality", m.worst_missing, m.equality),
        Condition("stationarity", 0.0, 0.0),
        Condition("complementarity", m.worst_residual, m.complementarity),
        Condition("duality gap", d.scale * m.absolute_gap, m.gap),
        Condition("rounding floor", m.noise, max(m.rounding, m.rounding_of_sums)),
        primal_objective=d.scale * m.primal,
        dual_objective=d.scale * m.dual,
        tol=tol,
        yardsticks=sizes,
        accuracy=Accuracy(m.distance, (1 + d.sphere) * float(in_b[0]), *errors.tolist()),
        allowance=d.gram.allowance,
    )


def _without_convexity(report: KKTReport, point: Point) -> KKTReport:
    """The report where K may be indefinite, so that no distance from the optimum follows."""
    d = point.formulation
    # The objectives took α'Qα for a squared norm, which stops at 0.
    negative = d.scale * min(float(point.alpha @ point.supply), 0.0) / 2
    return replace(
        report,
        convexity=Condition("convexity", np.inf, np.inf, detail=d.gram.doubt),
        accuracy=Accuracy(np.inf, np.inf, np.inf, np.inf),
        primal_objective=report.primal_objective + negative,
        dual_objective=report.dual_objective + negative,
    )


def _declared(d: "Formulation") -> Declared:
    live = d.live
    E = d.E if len(live) == len(d.target) else d.E.take(live)
    box = d.target[live], d.lower[live], d.upper[live], d.ridge[live]
    sizes = d.norms[live], d.leverage[live], d.signs[live]
    return Declared(*box, *sizes, E.row, E.point, E.value, d.cost)


def _claim(point: Point) -> Claim:
    d, live = point.formulation, point.formulation.live
    feasible = d.feasible(point.alpha)
    if point.w is not None:
        mismatch = _beyond(d.Q.weights(feasible) - point.w, EXCUSED * point.w_noise)
        apart = float(np.linalg.norm(mismatch))
    else:
        moved = np.flatnonzero(change := feasible - point.alpha)
        outputs = d.Q.dot(moved, moved, change[moved]) if len(moved) else np.empty(0)
        apart = float(abs(change[moved] @ outputs)) ** 0.5
    alpha, supply, noise = point.alpha[live], point.supply[live], point.output_noise[live]
    return Claim(alpha, point.u, supply, noise, point.squared_norm, feasible[live], apart)


def _beyond(values: Floats, noise: Floats) -> Floats:
    return np.sign(values) * np.maximum(np.abs(values) - noise, 0.0)


def _worst_rows(d: "Formulation", relative: Floats, tol: float) -> tuple[int, ...]:
    """The samples of the live rows that fail worst."""
    failing = np.flatnonzero(~(relative <= tol))
    samples = d.owner[d.live[failing[np.argsort(-relative[failing])[:WORST_ROWS]]]]
    return tuple(dict.fromkeys(samples[samples >= 0].tolist()))


def _broken_equality(point: Point, rows: Declared, claim: Claim) -> str:
    """The worst equality, such as "Σαy = 0.70, not 0"."""
    d = point.formulation
    relative, missing = conditions.equality_errors(rows, d.scales, claim.alpha, point.yardsticks)
    k = int(relative.argmax())
    left = notation.equality(d, k)
    sign = -1 if (d.E.value[d.E.point == k] <= 0).all() else 1
    style = ".2f" if 0.1 <= abs(missing[k]) < 1e4 else ".6g"
    return f"{left} = {sign * (d.cost[k] - missing[k]):{style}}, not {sign * d.cost[k] + 0:.6g}"


def _stationarity(point: Point, tol: float) -> Condition:
    """How far each row's output moves when the claimed w is replaced by Σ coefᵢ Φ(xᵢ)."""
    d, answer = point.formulation, point.answer
    if answer.w is not None:
        moved = d.Q.outputs(_beyond(d.Q.weights(point.alpha) - answer.w, EXCUSED * point.w_noise))
    else:
        moved = np.asarray(answer.outputs) - point.supply
    sizes = np.abs(_beyond(moved, EXCUSED * point.output_noise))[d.live]
    relative = sizes / (point.yardsticks.output * np.maximum(d.leverage[d.live] / FAR, 1.0))
    relative[np.isnan(relative)] = np.inf
    top = relative.argmax()
    rows = _worst_rows(d, relative, tol)
    return Condition("stationarity", float(sizes[top]), float(relative[top]), rows)


def _rounding_weighed(
    point: Point, rows: Declared, claim: Claim, measures: Measures, tol: float
) -> Measures:
    """The measures, with the rounding errors that only the kernel can weigh; see `rounding`."""
    d, T, residuals = point.formulation, measures.resolution, residuals_of(rows, claim)
    on_margin = conditions.margin_rows(residuals, tol * point.yardsticks.output)
    in_outputs, in_sums = measures.rounding, measures.rounding_of_sums
    if point.answer.w is not None:
        moved = d.Q.output_terms(point.w_noise)[d.live]
        noise = conditions.shared_noise(moved, residuals.value, on_margin, T)
        if (in_sums := max(in_sums, conditions.ratio(noise, 1.0))) > tol:
            in_sums = min(in_sums, tol * _taken_up(point, rows, claim, T, tol))
    if measures.unresolved and in_outputs <= tol:
        fine = conditions.beside_f(d.scales, point.yardsticks, T)
        far = conditions.unresolved_rows(rows, claim, on_margin, tol * T, tol * fine)
        quiet = int(np.count_nonzero(on_margin & ~far))
        in_f, in_b = _through_far_rows(point, d.live[far], quiet, residuals, T)
        in_outputs = max(in_outputs, in_f, conditions.ratio(in_b, fine))
    return measures._replace(rounding=in_outputs, rounding_of_sums=in_sums)


def _through_far_rows(
    point: Point, far: Ints, quiet: int, residuals: Residuals, T: float
) -> tuple[float, float]:
    """The errors in a typical output, over T, and in b, from residuals known only to rounding.

    `quiet` counts the other rows on the margin.
    """
    d = point.formulation
    if d.S.single:  # the copies of a point round alike
        far = far[np.unique(d.gram.twins[d.S.point[far]], return_index=True)[1]]
    if len(far) > rounding.MAX_COLUMNS:
        return np.inf, np.inf
    others = yardsticks.sample(len(d.live), OTHERS)
    Q = d.Q.block(np.concatenate([far, d.live[others]]))[: len(far)]
    H = Q[:, : len(far)] + np.diag(d.ridge[far])
    moved = rounding.spill(H, Q[:, len(far) :], point.output_noise[far])
    relative = yardsticks.median(moved / np.maximum(abs(residuals.value[others]), T))
    # With a ridge the far rows' α can err without moving w. The quiet rows then make up Σαy.
    in_sums = 0.0
    if d.shift is not None and d.ridge[far].any():
        along_bias = np.column_stack([(d.E @ shift)[far] for shift in d.shift])
        in_sums = rounding.spill(H, along_bias, point.output_noise[far]).max()
    ridge = yardsticks.median(d.ridge[d.live]) / max(quiet, 1)
    return conditions.ratio(relative, 1.0), in_sums * ridge


def _taken_up(point: Point, rows: Declared, claim: Claim, T: float, tol: float) -> float:
    """At most 1 if the free rows can take up the rounding in E'α and in Σ coefᵢ Φ(xᵢ)."""
    d, alpha = point.formulation, point.alpha
    cap = max(point.yardsticks.multiplier, T / d.scales.spread)
    unmet, sums = conditions.open_sums(rows, claim.alpha, cap)
    with np.errstate(divide="ignore"):
        limits = [alpha - d.lower, d.upper - alpha, tol * T / d.ridge]
    room = np.minimum.reduce(limits).clip(max=rounding.AMPLE * np.abs(alpha).sum() / d.leverage)
    free = rounding.freest(room, d.Q.width + len(unmet))
    if len(free) == 0:
        return np.inf
    M = np.column_stack([dense(d.Q.take(free).factor()), d.E.take(free).toarray()])
    in_w = np.full(d.Q.width, T / (yardsticks.typical(rows.norms) or 1.0))
    errors = np.concatenate([EXCUSED * point.w_noise, unmet])
    share = rounding.share_of_room(M, room[free], errors, tol * np.concatenate([in_w, sums]))
    return conditions.ratio(share, 1.0)
