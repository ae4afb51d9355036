"""Say what has moved between a baseline and today's answer.

The allowances are those of `compare`: the sum of the two certificates' errors, and for an answer
that is not certified twice the baseline's, since a large gap must not excuse itself.
"""

import math
from collections.abc import Iterator

import numpy as np

from qpsvm.checks import agreement
from qpsvm.checks.differences import ERROR, STATES, Differences
from qpsvm.checks.judging import judged
from qpsvm.errors import InputError
from qpsvm.runtime.validation import Floats, Ints
from qpsvm.solving import Solution
from qpsvm.testing import checksums
from qpsvm.testing.record import Record

LISTED = 8  # samples that a line names
HEADROOM = 2  # on tol: an answer that just passed when it was recorded must pass on other hardware


def moved(old: Record, solution: Solution) -> list[str]:
    """A line for each thing that moved; none if `solution` is an optimum of the same problem."""
    new = Record.of(solution)
    data = [f"data: {change}" for change in _data(old, new, solution)]
    lines = [*data, *_objective(old, new, solution)]
    residuals = [
        f"KKT residual: {condition}; was {old.residuals.get(condition.name, math.nan):.1e}, and "
        f"tol is {new.tol:g}"
        for condition in solution.kkt.failures
    ]
    if old.column("f").shape != new.column("f").shape:
        return lines + residuals
    values = list(_decision_values(old, new, solution))
    if values and not (lines or residuals) and _is_another_optimum(old, solution):
        values = []
    # Certified answers that agree in all that is unique may still have different support vectors.
    support = list(_support(old, new)) if lines or values or residuals else []
    return lines + values + support + residuals


def _data(old: Record, new: Record, solution: Solution) -> Iterator[str]:
    """Each change of the problem. What merely follows from an earlier one is left out."""
    d = solution.formulation
    parameters = [
        f"{name} was {was:.12g}, and is {now:.12g}"
        for name, now in new.parameters.items()
        if not math.isclose(was := old.parameters.get(name, now), now, rel_tol=checksums.ROUNDING)
    ]
    if old.shape != new.shape:
        yield f"the shape of X was {tuple(old.shape)}, and is {tuple(new.shape)}"
        yield from parameters
        return
    samples = {name: s.moved(old.column(name)) for name, s in checksums.of_samples(d).items()}
    parts = {
        name: len(sums.moved(old.checksums.get(name, []))) > 0
        for name, sums in checksums.of_problem(d).items()
    }
    yield from (f"{name} differs in {_named(rows)}" for name, rows in samples.items() if len(rows))
    if parts["features"] and not len(samples["X"]):
        yield "the features differ"
    yield from parameters
    if parts["kernel"] and old.kernel != new.kernel:
        yield f"the kernel was {old.kernel}, and is {new.kernel}"
    elif parts["kernel"] and not (parts["features"] or len(samples["X"])):
        yield f"the values of the kernel {new.kernel} differ"
    if not (parameters or len(samples["y"])):
        change = f": it was {old.problem}, and is {new.problem}" * (old.problem != new.problem)
        if names := [name for name in ("constraints", "targets", "penalties") if parts[name]]:
            yield f"the problem's {' and '.join(names)} differ{change}"


def _objective(old: Record, new: Record, solution: Solution) -> Iterator[str]:
    allowed = old.objective_error + (new if solution.kkt.ok else old).objective_error
    allowed += checksums.ROUNDING * abs(old.objective)  # data that count as the same can move it so
    if not (apart := abs(new.objective - old.objective)) <= allowed:
        yield (
            f"objective: was {old.objective:.10g}, and is {new.objective:.10g}; it moved by "
            f"{apart:.1e}, where the gaps allow {allowed:.1e}"
        )


def _decision_values(old: Record, new: Record, solution: Solution) -> Iterator[str]:
    allowed = old.column("f_error") + (new if solution.kkt.ok else old).column("f_error")
    apart = _apart(old, new.column("f"))
    if len(rows := np.flatnonzero(~(apart <= allowed))):
        worst = rows[apart[rows].argmax()]
        was, now = (np.array2string(r.column("f")[worst], precision=7) for r in (old, new))
        yield (
            f"decision values: {len(rows)} of {len(apart)} moved, most at sample {worst}, from "
            f"{was} to {now}, where the gaps allow {allowed[worst]:.1e}"
        )


def _is_another_optimum(old: Record, solution: Solution) -> bool:
    """Whether the recorded answer still holds, and differs from today's only as b is free to."""
    try:
        replayed = judged(solution.formulation, HEADROOM * old.tol, old.answer)
    except InputError:  # what was recorded is no answer to this problem
        return False
    as_recorded = _apart(old, agreement.decision_values(replayed)) <= 2 * old.column("f_error")
    return bool(as_recorded.all()) and Differences(replayed, solution).f.verdict != ERROR


def _support(old: Record, new: Record) -> Iterator[str]:
    before, after = old.states, new.states
    changes = [
        f"{_named(rows)} went from {STATES[was]} to {STATES[now]}"
        for was, now in np.ndindex(len(STATES), len(STATES))
        if was != now and len(rows := np.flatnonzero((before == was) & (after == now)))
    ]
    if changes:
        yield f"support set: {'; '.join(changes)}"


def _apart(old: Record, values: Floats) -> Floats:
    """How far each sample's decision values are from the recorded ones."""
    return np.abs(values - old.column("f")).reshape(len(values), -1).max(axis=1)


def _named(samples: Ints) -> str:
    more = f" and {len(samples) - LISTED:,} more" if len(samples) > LISTED else ""
    return f"sample{'s' * (len(samples) > 1)} {', '.join(map(str, samples[:LISTED]))}{more}"
