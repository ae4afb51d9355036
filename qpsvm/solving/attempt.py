"""Run one backend on one side, refine its answer, and have it certified."""

from dataclasses import replace
from fractions import Fraction
from typing import cast

import numpy as np

from qpsvm.backends.refine import refine as finish
from qpsvm.certificate import Point, assess
from qpsvm.declaration import Declaration
from qpsvm.errors import InputError
from qpsvm.formulations import Formulation
from qpsvm.problems import Answer, Dual, Problem
from qpsvm.qp import QP, Backend, Options, Result, Step
from qpsvm.runtime.rational import fractions
from qpsvm.runtime.validation import Array
from qpsvm.solving.solution import ExactSolution, Solution


def attempt(
    problem: Problem, backend: Backend, options: Options, start: Answer | None, refine: bool
) -> Solution:
    """The better of the backend's own answer and, with `refine`, its Newton finish."""
    problem, d = problem.scaled(), cast(Formulation, problem.formulation)
    qp = problem.to_qp()
    if start is not None:
        options = replace(options, start=problem.to_x(start))
    result = _usable(backend, qp, backend.solve(qp, options))

    def judged(answer: Answer, vertex: bool, refined: bool) -> Solution:
        return _judge(problem, backend, result, answer, vertex, refined, options.tol)

    with np.errstate(over="ignore", invalid="ignore"):  # a diverged answer fails the certificate
        answer = problem.from_qp(result)
        cut_short = result.limit and (options.max_iter or options.time_limit)
        if cut_short or not refine or result.exact is not None:
            return judged(answer, result.vertex, False)
        own = judged(answer, True, False) if result.vertex else None
        if own and own.kkt.ok:
            return own
        if not (own or d.unit):  # without targets w may be 0, and refining that would be slow
            d.reject_degenerate(Point(d, answer), options.tol)
        finished = _refined(d, answer)
        polished = finished and judged(finished, True, True)
        if polished and polished.kkt.ok:
            return polished
        own = own or judged(answer, False, False)
        return min(own, polished or own, key=lambda solution: solution.kkt.shortfall)


def _usable(backend: Backend, qp: QP, result: Result) -> Result:
    if not isinstance(result, Result) or np.shape(result.x) != qp.q.shape:
        raise InputError(
            f"backend {backend.name!r} must return a Result whose x has {len(qp.q)} entries"
        )
    x, y = (None if v is None else np.asarray(v, float) for v in (result.x, result.y))
    if all(v is None or np.isfinite(v).all() for v in (x, y, result.w)):
        return replace(result, x=cast(Array, x), y=y)
    return replace(result, x=np.zeros(len(qp.q)), y=np.zeros(len(qp.l)), w=None)


def _refined(formulation: Declaration, answer: Answer) -> Answer | None:
    dual = Dual(formulation).scaled()
    result = finish(dual.to_qp(), dual.to_x(answer), dual.to_u(answer), dual.to_w(answer))
    return None if result is None else dual.from_qp(result)


def _judge(problem: Problem, backend: Backend, result: Result, answer: Answer, vertex: bool,
           refined: bool, tol: float) -> Solution:  # fmt: skip
    d = cast(Formulation, problem.formulation)
    point = Point(d, answer)
    can_rise, can_fall = point.room(vertex)
    b_interval = point.settle_bias(can_rise, can_fall)
    kkt = assess(point, tol)

    def samples(rows: Array) -> Array:
        return np.bincount(d.index[rows], minlength=d.n) > 0

    free = samples(can_rise & can_fall & (point.alpha != 0))
    bounded = samples(~can_rise & (d.upper != 0) | ~can_fall & (d.lower != 0)) & ~free
    unit = d.scale * problem.alpha_unit * problem.output_unit
    return Solution(
        d, point, kkt, "optimal" if kkt.ok else "limit" if result.limit else "inaccurate",
        b_interval, np.flatnonzero(free | bounded), np.flatnonzero(free), np.flatnonzero(bounded),
        problem.side, backend.name, result.engine or backend.name, result.status,
        result.iterations, refined,
        trace=[Step(d.live[rows], objective * unit, violation * problem.output_unit)
               for rows, objective, violation in result.trace],
        exact=_exact(d, *result.exact) if result.exact and not result.limit else None,
    )  # fmt: skip


def _exact(d: Formulation, alpha: Array, u: Array, objective: Fraction) -> ExactSolution:
    """The exact answer, with its gap from the declared loss on exact kernel values."""
    rows = Dual(d).rational()
    coef = rows["sign"] * alpha
    outputs = rows["K"] @ coef
    xi = rows["target"] - rows["sign"] * outputs - rows["E"] @ u
    primal = coef @ outputs / 2 + rows["cost"] @ u
    for x, lower, upper, ridge in zip(xi, rows["lower"], rows["upper"], rows["ridge"], strict=True):
        if x:
            best = min(max(x / ridge if ridge else np.inf if x > 0 else -np.inf, lower), upper)
            primal += best * (x - ridge * best / 2)
    everywhere = np.full(len(d.index), Fraction(0))
    everywhere[d.live] = alpha
    scale = fractions(d.scale)
    return ExactSolution(tuple(everywhere), Fraction(fractions(d.offset) @ u), scale * objective,
                         scale * (primal - objective))  # fmt: skip
