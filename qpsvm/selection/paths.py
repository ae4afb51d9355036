"""Solutions along a range of C, each started from the one before."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from qpsvm.errors import InputError, QPSVMError
from qpsvm.formulations import inputs
from qpsvm.model import column_names
from qpsvm.runtime.ownership import private
from qpsvm.runtime.progress import progress
from qpsvm.runtime.threads import serial_blas
from qpsvm.runtime.validation import Array, column, number, vector
from qpsvm.selection.fold import Fold, Pieces
from qpsvm.selection.table import Tables
from qpsvm.selection.task import CACHE_MB, Task, listed
from qpsvm.solving import Solution


@dataclass(eq=False, repr=False)
class Path:
    """One certified solution for each C, in rising order.

    Attributes
    ----------
    C : ndarray
    solutions : list of Solution
    train_error, validation_error : ndarray
        The share of wrong labels, or for regression the mean squared error. `validation_error` is
        None without validation samples.
    error_name : str
        "error rate" or "mean squared error".
    """

    C: Array
    solutions: list[Solution]
    train_error: Array
    validation_error: Array | None
    error_name: str

    @property
    def margin(self) -> Array:
        """The width of the margin at each C."""
        return np.array([solution.margin for solution in self.solutions])

    @property
    def n_support(self) -> Array:
        """The number of support vectors at each C."""
        return np.array([len(solution.support) for solution in self.solutions])

    @property
    def n_bounded(self) -> Array:
        """How many of them are on the edge of the box."""
        return np.array([len(solution.bounded) for solution in self.solutions])

    def __repr__(self) -> str:
        columns = {
            "C": self.C,
            "margin": self.margin,
            "support": self.n_support,
            "bounded": self.n_bounded,
            "train error": self.train_error,
        }
        if self.validation_error is not None:
            columns["valid. error"] = self.validation_error
        lines = ["".join(f"{name:>13}" for name in columns)]
        for row in zip(*(values.tolist() for values in columns.values()), strict=True):
            lines.append("".join(f"{v:13}" if isinstance(v, int) else f"{v:13.4g}" for v in row))
        return "\n".join(lines)


def path(
    formulation: Any,
    X: Any,
    y: Any,
    C: Any,
    *,
    validation: tuple[Any, Any] | None = None,
    backend: Any = "auto",
    tol: float = 1e-6,
    cache_mb: float = CACHE_MB,
    **settings: Any,
) -> Path:
    """Solve a two-class or regression formulation for each value in `C`.

    `validation` is a pair (X, y) of other samples to measure the error on. The remaining arguments
    are as in `search`. A fit that cannot be certified raises.
    """
    values = sorted(number("C", value) for value in listed("C", C))
    task = Task.of(formulation, X, y, settings, [{"C": values[0]}], backend, tol, cache_mb)
    if len(task.classes) > 2:
        raise InputError(
            f"y has {len(task.classes)} classes, but a path has one margin and so "
            "takes two; search takes more"
        )
    task = replace(task, X=private(task.X))  # the solutions go on reading kernel values from it
    everyone, (kernel, arguments) = np.arange(task.n), task.at({})
    held_out = None if validation is None else _held_out(task, validation, kernel)
    solutions: list[Solution] = []
    errors: list[float] = []
    near: Pieces = {}
    with serial_blas(), progress("path") as report:
        fold = Fold(task, everyone, kernel, Tables(task))
        for value in values:
            try:
                fit = fold.fit(arguments | {"C": value}, near)
            except QPSVMError as error:
                error.args = (f"at C={value:g}: {error}",)
                raise
            fit.require_two_classes()
            near = fit.pieces
            solutions.append(near[0].solution)
            solutions[-1].formulation.feature_names = column_names(X)
            errors.append(task.error(task.y, task.predict(fold.decide(fit, everyone)), task.weight))
            report(len(solutions) / len(values), f"C={value:g}")
    result = Path(np.array(values), solutions, np.array(errors), None, task.error_name)
    if held_out is not None:
        points, truth = held_out
        result.validation_error = np.array(
            [task.error(truth, solution.model.predict(points), None) for solution in solutions]
        )
    return result


def _held_out(task: Task, validation: Any, kernel: Any) -> tuple[Any, Array]:
    if not (isinstance(validation, tuple | list) and len(validation) == 2):
        raise InputError("validation must be a pair (X, y)")
    X, y = validation
    n = inputs.count(X, kernel)
    if not task.classifies:
        return X, vector("the y of validation", y, n)
    y = column("the y of validation", np.asarray(y), n)
    if unknown := [label for label in y.tolist() if label not in task.classes.tolist()]:
        raise InputError(f"validation has the label {unknown[0]!r}, which is not in y")
    return X, y
