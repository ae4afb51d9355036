"""Exact leave-one-out, refitting only where a sample matters."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from qpsvm.backends import Auto
from qpsvm.errors import InputError, QPSVMError
from qpsvm.fitting import Alone, Fitter, Kind, Pieces, Space, workers
from qpsvm.formulations.signs import Make
from qpsvm.qp import Backend
from qpsvm.runtime.threads import serial_blas
from qpsvm.runtime.validation import Floats, Ints, Labels, Mask, Samples
from qpsvm.selection import scoring
from qpsvm.selection.arguments import CACHE_MB, Cell, Study
from qpsvm.selection.held_out import Decisions, decide, require_pieces
from qpsvm.selection.influence import idle_samples, is_slice

FEWEST = 32  # samples in a job of the calling thread, whose batch has to fill the other threads
JOB_SAMPLES = 2**20  # over the training sets of one job


@dataclass(eq=False, repr=False)
class LeaveOneOut:
    """What each sample gets from the model that was trained on all the others.

    Attributes
    ----------
    decision_values : ndarray
        f(xᵢ), with a column for each pair of classes or output as in `Model.decision_function`.
    predictions : ndarray
    error : float
        The weighted share of wrong labels, the mean squared error or the share of misordered pairs.
    error_name : str
    refitted : ndarray of int
        The samples whose removal could change the model.
    """

    decision_values: Floats
    predictions: Labels
    error: float
    error_name: str
    refitted: Ints

    def __repr__(self) -> str:
        return (
            f"LeaveOneOut({self.error_name} {self.error:.4g}; {len(self.refitted)} refits for "
            f"{len(self.predictions)} samples)"
        )


def leave_one_out(
    formulation: Make,
    X: Samples,
    y: ArrayLike,
    *,
    n_jobs: int | None = None,
    backend: str | Auto | Backend = "auto",
    tol: float = 1e-6,
    cache_mb: float = CACHE_MB,
    **settings: Any,
) -> LeaveOneOut:
    """Predict each sample from all the others, as n separate fits would.

    The only member of a class is predicted from the other classes, and so is wrong. The arguments
    are as in `search`. A fit that cannot be certified raises.
    """
    study = Study.of(formulation, X, y, settings, [{}], backend, tol, cache_mb)
    task, cell = study.task, study.at({})
    if task.n < 2:
        raise InputError("leave-one-out needs at least two samples")
    team = workers.Team.of(n_jobs, threaded=task.piece_size >= workers.THREADS_FROM)
    everyone = np.arange(task.n)
    pieces = Pieces.of(task, [everyone], cell.class_weight)
    require_pieces(len(pieces) > 0)
    found = Decisions.before(task, everyone, pieces.factors[0] > 0)
    with serial_blas():
        fitter = Fitter(task, study.spaces.of(cell.kernel, everyone), [cell.arguments])
        whole = {}
        for piece in fitter.each(pieces):
            found.enter(piece, fitter.space)
            if found.errors:
                raise found.errors[0]
            whole[piece.pair] = piece
        matters = _matters(fitter, cell, pieces, whole, found.values.shape[2])
    refitted = np.flatnonzero(matters.any(axis=1))

    step = max(-(-len(refitted) // workers.JOBS), FEWEST if team.local else 1)
    step = min(step, max(JOB_SAMPLES // task.n, 1))
    parts = [refitted[first : first + step] for first in range(0, len(refitted), step)]
    work, jobs = partial(_refit, study, cell, whole), [(part, matters[part]) for part in parts]
    values, levels = found.values[0], found.levels[0]
    for part, new in zip(parts, team.results("leave-one-out", work, jobs), strict=True):
        values[part], levels[part] = np.where(matters[part], new[0], values[part]), new[1]
    predictions = found.predictions
    [error] = scoring.error(task, task.y, predictions, task.weight, scoring.group_of(task))
    values = values[:, 0] if values.shape[1] == 1 else values
    return LeaveOneOut(values, predictions[0], float(error), scoring.error_name(task), refitted)


def _matters(
    fitter: Fitter, cell: Cell, pieces: Pieces, whole: dict[int, Alone], columns: int
) -> Mask:
    """Whether the removal of each sample can change each of its decision values."""
    task = fitter.task
    if fitter.space.kernel is not cell.kernel or isinstance(cell.class_weight, str):
        return np.ones((task.n, columns), bool)  # the kernel or the weights follow every sample
    matters = np.zeros((task.n, columns), bool)
    for pair, piece in whole.items():
        idle = idle_samples(piece.solution)
        for k in () if task.row_wise else np.flatnonzero(idle).tolist():
            rest = np.delete(piece.samples, k)
            try:
                problem = fitter.declare(rest, pieces.class_factors(0), 0)
                idle[k] = is_slice(problem, piece.solution.formulation, k)
            except QPSVMError:  # the refit will say so, if it comes to this problem
                idle[k] = False
        matters[piece.samples[~idle], pair if task.kind is Kind.PAIRS else slice(None)] = True
    if task.kind.classifies:  # without its last member a class drops out, idle or not
        counted = np.ones(task.n) if task.weight is None else task.weight > 0
        matters[np.bincount(task.codes, counted)[task.codes] == 1] = True
    return matters


def _refit(
    study: Study, cell: Cell, whole: dict[int, Alone], job: tuple[Ints, Mask]
) -> tuple[Floats, Ints]:
    """The decisions on some samples, each from fits that start at the whole solution."""
    samples, matters = job
    found: list[Decisions] = []
    while len(found) < len(samples):
        first = len(found)
        train = np.delete(np.arange(study.task.n), samples[first])
        space = study.spaces.of(cell.kernel, train, reused=False)
        own = slice(first, None if space.kernel is cell.kernel else first + 1)
        found += _without(study, cell, whole, space, samples[own], matters[own])
    return np.array([d.values[0, 0] for d in found]), np.array([d.levels[0, 0] for d in found])


def _without(
    study: Study, cell: Cell, whole: dict[int, Alone], space: Space, samples: Ints, matters: Mask
) -> list[Decisions]:
    task, everyone = study.task, np.arange(study.task.n)
    pieces = Pieces.of(task, [everyone[everyone != i] for i in samples], cell.class_weight)
    found = [
        Decisions.before(task, samples[k : k + 1], factors > 0)
        for k, factors in enumerate(pieces.factors)
    ]
    fitter = Fitter(task, space, [cell.arguments], whole)
    decide(fitter.fit(pieces[matters[pieces.fold, pieces.pair]]), found, space)
    for sample, decisions, factors in zip(samples, found, pieces.factors, strict=True):
        if not factors.any():
            raise InputError(f"without sample {sample}: sample_weight is zero in every row")
        for error in decisions.errors.values():
            if isinstance(error, QPSVMError):
                error.args = (f"without sample {sample}: {error}",)
            raise error
    return found
