"""Run one backend on one side, refine its answer, and have it certified."""

from dataclasses import dataclass, replace
from fractions import Fraction
from typing import cast

import numpy as np

from qpsvm.backends.refine import refine as finish
from qpsvm.certificate import KKTReport, Point, assess
from qpsvm.errors import InputError
from qpsvm.formulations import Formulation
from qpsvm.problems import Answer, Dual, Problem
from qpsvm.qp import QP, Backend, Options, Result, Step
from qpsvm.runtime.rational import fractions
from qpsvm.runtime.threads import serial_blas
from qpsvm.runtime.validation import Floats, Mask, Objects
from qpsvm.solving import bias
from qpsvm.solving.solution import ExactSolution, Solution

# How far out, in typical targets, a QP's targets may lie at first, and the factor by which that
# grows when f follows a target so far. Solvers keep twelve digits at this distance.
HORIZON = 1e4


def attempt(
    problem: Problem, backend: Backend, options: Options, start: Answer | None, refine: bool
) -> Solution:
    """The better of the backend's own answer and, with `refine`, its Newton finish."""
    horizon = HORIZON
    while True:
        scaled = problem.scaled(horizon)
        solution = _attempt(scaled, backend, options, start, refine)
        if solution.kkt.stationary or solution.status == "limit":
            return solution
        if not _at_horizon(scaled, solution.point):
            return solution
        horizon *= HORIZON


def _at_horizon(problem: Problem, point: Point) -> bool:
    """Whether f went at least half the way to a target that was drawn in."""
    d, far = problem.formulation, problem.beyond_horizon()
    reached = point.supply - d.signs * problem.centre + d.E @ point.u
    limit = problem.horizon * problem.output_unit * d.leverage
    return bool((np.abs(reached) > limit / 2)[far].any())


def _attempt(
    problem: Problem, backend: Backend, options: Options, start: Answer | None, refine: bool
) -> Solution:
    d, qp = problem.formulation, problem.to_qp()
    if start is not None:
        options = replace(options, start=problem.to_x(start))
    result = _usable(backend, qp, backend.solve(qp, options))

    run = _Run(problem, backend.name, result, options.tol)
    with np.errstate(all="ignore"):  # a diverged answer fails the certificate
        # On a kernel, the dual's answer is α alone. A w on the factor only serves the finish.
        on_factor = problem.side == "dual" and not d.Q.explicit
        answer = problem.from_qp(replace(result, w=None) if on_factor else result)
        cut_short = result.limit and (options.max_iter or options.time_limit)
        if cut_short or not refine or d.gram.doubt or result.exact is not None:
            return run.judged(answer, result.vertex)
        own = run.judged(answer, vertex=True) if result.vertex else None
        if own and own.kkt.stationary:
            return own
        if not (own or d.scales.target):  # w may be 0, and refining that would be slow
            d.reject_degenerate(Point(d, answer), options.tol)
        polished = run.refined(answer, result.w if on_factor else None)
        if polished and polished.kkt.stationary:
            return polished
        own = own or run.judged(answer, vertex=False)
        return min(own, polished or own, key=lambda solution: solution.kkt.shortfall)


def finished(solution: Solution) -> Solution:
    """`solution` after its Newton finish, or as it is if it is not near enough for one."""
    problem = getattr(solution.formulation, solution.side).scaled(HORIZON)
    result = Result(
        solution.alpha, None, solution.engine_status, solution.engine, solution.iterations
    )
    run = _Run(problem, solution.backend, result, solution.kkt.tol)
    with serial_blas(), np.errstate(all="ignore"):
        polished = run.refined(solution.point.answer)
    return replace(polished, seconds=solution.seconds) if polished else solution


def stopped_at(solution: Solution, alpha: Floats, rounds: int) -> Solution:
    """What the traced run of `solution` had after so many `rounds`, when it was at `alpha`."""
    status = f"round {rounds} of {len(solution.trace)}"
    result = Result(alpha, None, status, solution.engine, rounds, limit=True)
    run = _Run(solution.formulation.dual, solution.backend, result, solution.kkt.tol)
    with serial_blas(), np.errstate(all="ignore"):
        judged = run.judged(Answer(alpha), vertex=True)
    return replace(judged, trace=solution.trace[:rounds], trace_start=solution.trace_start)


def as_given(problem: Problem, point: Point, tol: float) -> Solution:
    """An answer from outside as a solution. It keeps its own b, where a run may choose a better."""
    run = _Run(problem, "given", Result(point.alpha), tol)
    kkt = assess(point, tol)
    solution = run._solution(point, vertex=False)
    return replace(solution, point=point, kkt=kkt, status="optimal" if kkt.ok else "inaccurate")


@dataclass(frozen=True)
class _Run:
    """One result of one backend, from which several answers may be judged."""

    problem: Problem
    backend: str
    result: Result
    tol: float

    @property
    def formulation(self) -> Formulation:
        return self.problem.formulation

    def refined(self, answer: Answer, w_on_factor: Floats | None = None) -> Solution | None:
        """The Newton finish of `answer`, or None if it is not near enough for one."""
        dual = Dual(self.formulation).scaled(self.problem.horizon)
        qp, w = dual.to_qp(), dual.to_w(answer) if w_on_factor is None else w_on_factor
        if (result := finish(qp, dual.to_x(answer), dual.to_u(answer), w)) is None:
            return None
        solution = self.judged(dual.from_qp(result), vertex=True)
        if w_on_factor is not None and not solution.kkt.ok:  # the factor is not quite the kernel
            solution = self.refined(solution.point.answer) or solution
        return replace(solution, refined=True)

    def judged(self, answer: Answer, vertex: bool) -> Solution:
        """The solution, with every α on its bound if b was only at one end of its interval."""
        d = self.formulation
        point = Point(d, answer if d.keeps_w else replace(answer, w=None))
        if vertex and (bounded := bias.on_bounds(point)):
            solution = self._solution(Point(d, bounded), vertex)
            if solution.kkt.stationary:
                return solution
        return self._solution(point, vertex)

    def _solution(self, point: Point, vertex: bool) -> Solution:
        d, result = self.formulation, self.result
        room = bias.room(point, vertex)
        u, (down, up) = bias.middle(point, room)
        point = point.at(u)
        kkt = assess(point, self.tol)

        def samples(rows: Mask) -> Mask:
            return d.S.touches(rows & (d.owner >= 0))[: d.n]

        full = ~room.can_rise | (
            point.alpha >= d.ceiling * (1 - (bias.SLOP if vertex else self.tol))
        )
        free = samples(room.free & ~full & (point.alpha != 0))
        bounded = samples(full & (d.ceiling != 0) | ~room.can_fall & (d.lower != 0)) & ~free
        return Solution(
            d,
            point,
            kkt,
            status=_status(kkt, result),
            b_interval=(point.b + down, point.b + up),
            support=np.flatnonzero(free | bounded),
            free=np.flatnonzero(free),
            bounded=np.flatnonzero(bounded),
            side=self.problem.side,
            backend=self.backend,
            engine=result.engine or self.backend,
            engine_status=result.status,
            iterations=result.iterations,
            refined=False,
            trace=self._trace(point),
            trace_start=self._trace_start(),
            exact=_exact(d, *result.exact) if result.exact and not result.limit else None,
        )

    def _trace(self, point: Point) -> list[Step]:
        """The rounds in the user's units. Targets beyond the horizon add their final share."""
        d, problem = self.formulation, self.problem
        if not self.result.trace:
            return []
        unit = problem.alpha_unit * problem.output_unit
        beyond = float((d.target - d.signs * problem.centre - problem.targets()) @ point.alpha)
        return [
            Step(
                d.live[step.rows],
                d.scale * (step.objective * unit + beyond),
                step.violation * problem.output_unit,
                step.alpha * problem.alpha_unit,
            )
            for step in self.result.trace
        ]

    def _trace_start(self) -> Floats | None:
        start = self.result.trace_start
        return None if start is None else self.problem.from_qp(Result(start)).alpha


def _status(kkt: KKTReport, result: Result) -> str:
    if kkt.stationary:
        return "optimal" if kkt.ok else "stationary"
    return "limit" if result.limit else "inaccurate"


def _usable(backend: Backend, qp: QP, result: Result) -> Result:
    if not isinstance(result, Result) or np.shape(result.x) != qp.q.shape:
        raise InputError(
            f"backend {backend.name!r} must return a Result whose x has {len(qp.q)} entries"
        )
    x, y = (None if v is None else np.asarray(v, float) for v in (result.x, result.y))
    if all(v is None or np.isfinite(v).all() for v in (x, y, result.w)):
        return replace(result, x=cast(Floats, x), y=y)
    return replace(result, x=np.zeros(len(qp.q)), y=np.zeros(len(qp.l)), w=None)


def _exact(d: Formulation, alpha: Objects, u: Objects, objective: Fraction) -> ExactSolution:
    """The exact answer, with its gap from the declared loss on exact kernel values."""
    rows = Dual(d).rational()
    supply = rows["Q"] @ alpha
    xi = rows["target"] - supply - rows["E"] @ u
    primal = alpha @ supply / 2 + rows["cost"] @ u
    for x, lower, upper, ridge in zip(xi, rows["lower"], rows["upper"], rows["ridge"], strict=True):
        if x:
            best = min(max(x / ridge if ridge else np.inf if x > 0 else -np.inf, lower), upper)
            primal += best * (x - ridge * best / 2)
    everywhere = np.full(len(d.target), Fraction(0))
    everywhere[d.live] = alpha
    scale, offset = Fraction(fractions(d.scale)), u @ fractions(d.offset)
    b = tuple(map(Fraction, offset)) if np.ndim(offset) else Fraction(offset)
    return ExactSolution(
        tuple(everywhere),
        b,
        scale * objective,
        scale * (primal - objective),
    )
