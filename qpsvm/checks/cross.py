"""Solve both sides of a formulation on several backends, and compare the answers."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cache
from itertools import combinations
from typing import TypeVar

from qpsvm.backends import BUILT_IN, Coordinate, as_backend, offers
from qpsvm.checks.agreement import Comparison
from qpsvm.checks.margin import OnMargin, Split
from qpsvm.checks.table import Cell, CrossCheck
from qpsvm.errors import DeclinedError, InputError, NotCertifiedError, QPSVMError, TooLargeError
from qpsvm.formulations import Formulation, SoftMargin
from qpsvm.kernels import Linear, Polynomial
from qpsvm.problems import Problem
from qpsvm.qp import Backend
from qpsvm.runtime.validation import number, option
from qpsvm.solving import Solution, formulation_of, solve
from qpsvm.solving.attempt import finished

DEFAULTS, RESERVE = ("cvxpy", "osqp", "smo"), "ipm"
# For the rows near the margin: first an engine that shares no code with ours, then the quickest.
ON_MARGIN = ("cvxpy", "ipm")
# Estimated seconds. No engine can be stopped while it factors, so a time limit is not enough.
SLOW = 30.0

Item = TypeVar("Item")


def cross_check(
    formulation: Formulation | Problem,
    backends: Sequence[str | Backend] | None = None,
    *,
    sides: Sequence[str] = ("primal", "dual"),
    tol: float = 1e-6,
    time_limit: float | None = 30.0,
) -> CrossCheck:
    """Solve each side on each backend without refining, certify each answer, and compare them.

    If one engine is certified and the others skip the dual for its size, they solve the rows on
    or near its margin from a cold start, with the rest held. The certificate judges all rows of
    that answer, and the table says what was done. If even those rows are too many, the first
    answer stays unconfirmed.

    Parameters
    ----------
    backends : sequence of str or Backend, optional
        Ours, or any installed CVXPY solver such as "piqp" or "highs".
        By default "cvxpy", "osqp" and "smo". The first two then skip a QP whose dense matrix has
        more than 1,500² entries, and "ipm" joins if fewer than two engines are certified,
        unless the Gram matrix is large and of high rank. If that is not enough, as at a huge C,
        Newton steps finish each near miss, and its row says so.
    sides : sequence of {"primal", "dual"}
    tol : float
        The certificate's tolerance.
    time_limit : float or None
        The seconds that an engine may spend on one cell.

    Raises
    ------
    NotSeparableError
    """
    svm = formulation_of(formulation)
    tol = number("tol", tol)
    problems = [getattr(svm, option("sides", s, ("primal", "dual"))) for s in _many("sides", sides)]
    names = DEFAULTS if backends is None else _many("backends", backends)
    chosen = [as_backend(backend) for backend in names]

    def run(problem: Problem, backend: Backend) -> Cell:
        if reason := offers.declines(backend, svm, problem.side):  # before the QP is built
            return Cell(problem.side, backend.name, "skipped", reason=reason)
        if backends is None and offers.seconds(backend, svm, problem.side) > SLOW:
            reason = f"{_size(svm)} would be slow; name it in `backends` to try"
            return Cell(problem.side, backend.name, "skipped", reason=reason, too_large=True)
        return _cell(problem, backend, tol, time_limit)

    runs = [(problem, backend) for problem in problems for backend in chosen]
    check = CrossCheck(repr(svm), tol, tuple(run(*pair) for pair in runs))
    if backends is None and len(check.engines) < 2 and "dual" in sides:
        runs.append((svm.dual, as_backend(RESERVE)))
        check = replace(check, rows=(*check.rows, run(*runs[-1])))
    if backends is None and len(check.engines) < 2:
        check = replace(check, rows=tuple(_finished(row) for row in check.rows))
    skipped = [
        backend
        for (_, backend), row in zip(runs, check.rows, strict=True)
        if row.side == "dual" and row.too_large
    ]
    if len(check.engines) == 1 and skipped:
        check = _confirmed(check, skipped, backends is None, time_limit)
    return _compared(_labelled(check))


def _confirmed(
    check: CrossCheck, skipped: Sequence[Backend], by_default: bool, time_limit: float | None
) -> CrossCheck:
    """`check` with rows for the `skipped` engines, on the margin of its certified answer.

    Engines that the user named all run. By default the first that is certified is enough.
    """
    first = next(row for row in check.rows if row.certified)
    assert first.solution is not None
    split, dual = Split.at(first.solution), first.solution.formulation.dual
    unit = dual.scaled().alpha_unit
    done = (
        f"solved the {len(split.rows):,} rows on or near the margin from a cold start, with "
        f"{split.held:,} held where {first.backend} left them; the certificate judged all rows"
    )
    for engine in skipped:
        if by_default and (engine.name not in ON_MARGIN or len(check.engines) > 1):
            continue
        backend = OnMargin(engine, split, unit, SLOW if by_default else math.inf)
        row = _cell(dual, backend, check.tol, time_limit)
        # Newton steps may finish a near miss, but not mend a row that was held in the wrong place.
        if by_default and (mended := _finished(row)).solution and split.holds(mended.solution):
            row = mended
        if row.solution is not None:
            row = replace(row, held=split.held, reason="; ".join(filter(None, [done, row.reason])))
        check = replace(check, rows=(*check.rows, row))
    return check


def _labelled(check: CrossCheck) -> CrossCheck:
    """`check` with a number on each backend that has the name of an earlier one."""
    seen: Counter[str] = Counter()
    rows = []
    for row in check.rows:
        seen[row.name] += 1
        count = seen[row.name]
        rows.append(row if count == 1 else replace(row, backend=f"{row.backend} #{count}"))
    return replace(check, rows=tuple(rows))


def _many(name: str, values: Iterable[Item]) -> Sequence[Item | str]:
    """`values` as a list, where a single one needs no brackets."""
    if isinstance(values, str) or not isinstance(values, Iterable):
        return [values]
    if not (items := list(values)):
        raise InputError(f"{name} is empty")
    return items


def _size(svm: Formulation) -> str:
    rows, features = len(svm.live), svm.gram.features
    return f"{rows:,} rows" + ("" if features is None else f" of {features.shape[1]:,} features")


@cache
def _load(name: str) -> None:
    """Solve a tiny problem, so that no cell's seconds include importing or compiling."""
    kernel = Linear() if name == Coordinate.name else Polynomial(2)
    solve(SoftMargin([[0], [1], [2]], [0, 1, 0], kernel=kernel), name, strict=False)


def _cell(problem: Problem, backend: Backend, tol: float, time_limit: float | None) -> Cell:
    reason = ""
    try:
        engine = backend.engine if isinstance(backend, OnMargin) else backend
        if engine is BUILT_IN.get(engine.name):
            _load(engine.name)
        solution = solve(problem, backend, tol=tol, time_limit=time_limit, refine=False)
    except NotCertifiedError as error:
        solution = error.solution
        failures = ", ".join(f"{c.name} {c.relative:.1e}" for c in solution.kkt.failures)
        reason = f"it said {solution.engine_status!r}, and fails {failures}"
    except (DeclinedError, TooLargeError) as error:
        too_large = isinstance(error, TooLargeError)
        return Cell(problem.side, backend.name, "skipped", reason=str(error), too_large=too_large)
    except QPSVMError:  # a fault of the problem or the arguments, which no other cell escapes
        raise
    except Exception as error:  # one broken engine must not lose the other cells
        return Cell(problem.side, backend.name, "failed", reason=f"{type(error).__name__}: {error}")
    return _row(solution, reason)


def _finished(row: Cell) -> Cell:
    """The cell, or the Newton finish of its answer if only that is certified."""
    if row.solution is None or row.certified or not (solution := finished(row.solution)).kkt.ok:
        return row
    return _row(solution, f"{row.reason}; certified once Newton steps had finished its answer")


def _row(solution: Solution, reason: str) -> Cell:
    return Cell(
        solution.side,
        solution.backend,
        solution.status,
        engine=solution.engine,
        objective=solution.objective,
        gap=solution.kkt.gap,
        residual=solution.kkt.residual,
        support=len(solution.support),
        seconds=solution.seconds,
        reason=reason,
        solution=solution,
    )


def _compared(check: CrossCheck) -> CrossCheck:
    """`check` with its distances and differences filled in."""
    certified = [(row.name, row.solution) for row in check.rows if row.certified and row.solution]
    if not certified:
        return check
    comparison = Comparison([solution for _, solution in certified])
    rows = [
        replace(row, distance=comparison.distance(row.solution)) if row.solution else row
        for row in check.rows
    ]
    differences = [
        f"{first} and {second}: {difference}"
        for (first, one), (second, other) in combinations(certified, 2)
        if (difference := comparison.difference(one, other))
    ]
    return replace(
        check, rows=tuple(rows), differences=tuple(differences), solution=comparison.best
    )
