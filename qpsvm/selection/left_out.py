"""Exact leave-one-out, refitting only where a sample matters."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from qpsvm.errors import InputError, QPSVMError
from qpsvm.formulations import EpsilonSVR, HardMargin, LeastSquares, Quantile, SoftMargin
from qpsvm.kernels import Kernel
from qpsvm.runtime.threads import serial_blas
from qpsvm.runtime.validation import Array
from qpsvm.selection import workers
from qpsvm.selection.fold import Fold, Pieces
from qpsvm.selection.table import Tables
from qpsvm.selection.task import CACHE_MB, Parameters, Task
from qpsvm.solving import Solution

# In these, removing a sample leaves the other rows as they are. In the ν variants, n is in the box.
ROW_BY_ROW = (HardMargin, SoftMargin, EpsilonSVR, LeastSquares, Quantile)
JOBS = 64  # enough to keep workers and the progress bar moving


@dataclass(eq=False, repr=False)
class LeaveOneOut:
    """What each sample gets from the model that was trained on all the others.

    Attributes
    ----------
    decision_values : ndarray
        f(xᵢ); for more than two classes a column for each pair, as in `Model.decision_function`.
    predictions : ndarray
    error : float
        The weighted share of wrong labels, or for regression the mean squared error.
    error_name : str
    refitted : ndarray of int
        The samples whose removal could change the model.
    """

    decision_values: Array
    predictions: Array
    error: float
    error_name: str
    refitted: Array

    def __repr__(self) -> str:
        return (
            f"LeaveOneOut({self.error_name} {self.error:.4g}; {len(self.refitted)} refits for "
            f"{len(self.predictions)} samples)"
        )


def leave_one_out(
    formulation: Any,
    X: Any,
    y: Any,
    *,
    n_jobs: int | None = None,
    backend: Any = "auto",
    tol: float = 1e-6,
    cache_mb: float = CACHE_MB,
    **settings: Any,
) -> LeaveOneOut:
    """Predict each sample from all the others, as n separate fits would.

    The only member of a class is predicted from the other classes, and so is wrong. The arguments
    are as in `search`. A fit that cannot be certified raises.
    """
    task = Task.of(formulation, X, y, settings, [{}], backend, tol, cache_mb)
    if task.n < 2:
        raise InputError("leave-one-out needs at least two samples")
    everyone, tables, (kernel, arguments) = np.arange(task.n), Tables(task), task.at({})
    with serial_blas():
        whole = Fold(task, everyone, kernel, tables)
        fit = whole.fit(arguments, {})
        fit.require_two_classes()
        values = whole.decide(fit, everyone)

    balanced = isinstance(arguments.get("class_weight"), str)
    local = formulation in ROW_BY_ROW and whole.shared and not balanced
    matters = np.full(values.shape, not local)  # whether each sample can change each piece
    for key, piece in fit.pieces.items() if local else ():
        matters[piece.samples, key] = _holds_up(piece.solution)
    if task.classifies:  # without its last member a class drops out, idle or not
        counted = np.ones(task.n) if task.weight is None else task.weight > 0
        matters[np.bincount(task.codes, counted)[task.codes] == 1] = True
    refitted = np.flatnonzero(matters.any(axis=1))

    parts = [part for part in np.array_split(refitted, JOBS) if len(part)]
    work = partial(_refit, task, kernel, arguments, tables, fit.pieces)
    jobs = [(part, matters[part]) for part in parts]
    for part, found in zip(
        parts, workers.run("leave-one-out", work, jobs, n_jobs, task.piece_size), strict=True
    ):
        if isinstance(found, Exception):
            raise found
        values[part] = found
    predictions = task.predict(values)
    error = task.error(task.y, predictions, task.weight)
    values = values[:, 0] if values.shape[1] == 1 else values
    return LeaveOneOut(values, predictions, error, task.error_name, refitted)


def _holds_up(solution: Solution) -> Array:
    """Which samples have α ≠ 0, or a constraint that is tight for some optimal b.

    Without any other sample, α still meets the KKT conditions with the same interval of b. A
    tight row with α = 0 may be what ends that interval, and so what places b in its middle.
    """
    d, point = solution.formulation, solution.point
    low, high = solution.b_interval
    reach = max(high - solution.b, solution.b - low) + solution.kkt.tol * point.yardsticks.output
    tight = (np.abs(point.residual) <= reach) & (d.lower < d.upper)
    return np.bincount(d.owner, (point.alpha != 0) | tight, d.n) > 0


def _refit(
    task: Task,
    kernel: Kernel,
    arguments: Parameters,
    tables: Tables,
    pieces: Pieces,
    job: tuple[Array, Array],
) -> Array:
    """The decision values of some samples, each from a fit that starts at the whole solution."""
    values = []
    for sample, matters in zip(*job, strict=True):
        keep = {key: piece for key, piece in pieces.items() if not matters[key]}
        try:
            fold = Fold(task, np.delete(np.arange(task.n), sample), kernel, tables)
            values.append(fold.decide(fold.fit(arguments, pieces, keep), np.array([sample]))[0])
        except QPSVMError as error:
            error.args = (f"without sample {sample}: {error}",)
            raise
    return np.array(values)
