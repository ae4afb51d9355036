"""Each backend's certified gap and residual against its effort.

Engines do not hand over their iterates, and their own measures of progress are not comparable. So
each is rerun from a cold start at growing iteration limits, and the certificate judges each answer.
"""

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, is_dataclass
from typing import NamedTuple

import numpy as np

from qpsvm.backends import BUILT_IN, as_backend, offers
from qpsvm.checks.cross import DEFAULTS, SLOW
from qpsvm.errors import DeclinedError, InputError, NotCertifiedError, TooLargeError
from qpsvm.formulations import Formulation
from qpsvm.problems import Problem
from qpsvm.qp import Backend, Options
from qpsvm.runtime.tables import Column, Tabular
from qpsvm.runtime.threads import serial_blas
from qpsvm.runtime.validation import integer, number
from qpsvm.solving import Solution, formulation_of, solve
from qpsvm.solving.attempt import attempt

METHOD = "Each point certifies a rerun to an iteration limit."

Backends = str | Backend | Sequence[str | Backend] | Mapping[str, str | Backend]


class Stage(NamedTuple):
    """One rerun. Its seconds include writing out the QP, and the certificate."""

    iterations: int
    seconds: float
    gap: float
    residual: float
    status: str


@dataclass(frozen=True, repr=False)
class Race(Tabular):
    """The `Stage`s of each run by its label, and `notes` on those that are missing or cut short."""

    problem: str
    tol: float
    runs: dict[str, list[Stage]]
    notes: tuple[str, ...]

    def _columns(self) -> list[Column]:
        labels = [label for label, stages in self.runs.items() for _ in stages]
        stages = [stage for run in self.runs.values() for stage in run]
        styles = zip(Stage._fields, (",d", ".3f", ".0e", ".0e", ""), strict=True)
        columns = [Column(name, [getattr(s, name) for s in stages], form) for name, form in styles]
        return [Column("run", labels), *columns]

    def _captions(self) -> tuple[list[str], list[str]]:
        return [self.problem], [*self.notes, METHOD]


def race(
    formulation: Formulation | Problem,
    backends: Backends | None = None,
    *,
    tol: float = 1e-6,
    points: int = 16,
    time_limit: float = 30.0,
) -> Race:
    """Certify each backend's answer at growing iteration limits, without refining it.

    Parameters
    ----------
    formulation : Formulation, Primal or Dual
        A formulation stands for both sides, on each backend that takes them.
    backends : sequence or mapping of str or Backend, optional
        A mapping gives each its label. By default "cvxpy", "osqp" and "smo", unless too slow.
    tol : float
        The certificate's tolerance.
    points : int
        The most reruns of each; their limits grow geometrically.
    time_limit : float
        The seconds for an engine's whole solve, and as many again for its reruns.
    """
    d = formulation_of(formulation)
    tol, time_limit = number("tol", tol), number("time_limit", time_limit)
    points, labelled = integer("points", points, low=2), _labelled(backends)
    problems = [formulation] if isinstance(formulation, Problem) else [d.primal, d.dual]
    runs: dict[str, list[Stage]] = {}
    notes = []
    for name, backend in labelled.items():
        taken = [p for p in problems if not offers.declines(backend, d, p.side)]
        if not taken:
            notes.append(f"{name}: {offers.declines(backend, d, problems[-1].side)}")
        for problem in taken:
            label = f"{problem.side}, {name}"
            if backends is None and offers.seconds(backend, d, problem.side) > SLOW:
                notes.append(f"{label}: it would be slow; name it in `backends` to try")
                continue
            stages, note = _run(problem, backend, Options(tol, None, time_limit), points)
            if stages:
                runs[label] = stages
            if note:
                notes.append(f"{label}: {note}")
    return Race(repr(d), tol, runs, tuple(notes))


def _labelled(backends: Backends | None) -> dict[str, Backend]:
    if isinstance(backends, Mapping):
        labelled = {str(label): as_backend(backend) for label, backend in backends.items()}
    else:
        chosen = DEFAULTS if backends is None else backends
        if isinstance(chosen, str) or not isinstance(chosen, Sequence):
            chosen = [chosen]
        labelled = {}
        for backend in map(as_backend, chosen):
            label = _label(backend)
            while label in labelled:
                label += "′"
            labelled[label] = backend
    if not labelled:
        raise InputError("backends is empty")
    return labelled


def _label(backend: Backend) -> str:
    """Its name, and the settings in which it differs from the built-in one of that name."""
    usual = BUILT_IN.get(backend.name)
    if type(usual) is not type(backend) or not is_dataclass(backend):
        return backend.name
    settings = {field.name: getattr(backend, field.name) for field in fields(backend)}
    own = [f"{key}={value}" for key, value in settings.items() if value != getattr(usual, key)]
    return f"{backend.name}({', '.join(own)})" if own else backend.name


def _run(
    problem: Problem, backend: Backend, options: Options, points: int
) -> tuple[list[Stage], str]:
    """One backend's stages on one side, and what the reader should know of them."""
    try:
        whole = solve(
            problem, backend, tol=options.tol, time_limit=options.time_limit, refine=False
        )
    except NotCertifiedError as error:
        whole = error.solution
    except (DeclinedError, TooLargeError) as error:
        return [], str(error)
    last = _stage(whole, whole.seconds)
    stages: list[Stage] = []
    deadline = time.monotonic() + (options.time_limit or np.inf)
    for limit in np.unique(np.geomspace(1, max(last.iterations, 1), points).round()):
        if (left := deadline - time.monotonic()) <= 0:
            return [*stages, last], "time ran out before all its reruns"
        # The last is run again, as it was, since the first run's seconds may include compiling.
        final = limit >= last.iterations
        try:
            stage = _rerun(
                problem, backend, Options(options.tol, None if final else int(limit), left)
            )
        except InputError as error:  # it has no iteration limit
            return [last], f"only its last answer is shown: {error}"
        if stage.iterations >= last.iterations:
            return [
                *stages,
                stage,
            ], "" if stages else "no limit stops it early, so it has one point"
        if not stages or stage.iterations > stages[-1].iterations:
            stages.append(stage)
    return [*stages, last], ""


def _rerun(problem: Problem, backend: Backend, options: Options) -> Stage:
    # Not `solve`, which would take an early iterate's w = 0 for a degenerate optimum.
    began = time.perf_counter()
    with serial_blas():
        solution = attempt(problem, backend, options, None, refine=False)
    return _stage(solution, time.perf_counter() - began)


def _stage(solution: Solution, seconds: float) -> Stage:
    kkt = solution.kkt
    return Stage(solution.iterations, seconds, kkt.gap, kkt.residual, solution.status)
