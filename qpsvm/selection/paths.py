"""Solutions along a range of C, each started from the one before."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from qpsvm.backends import Auto
from qpsvm.errors import InputError, QPSVMError
from qpsvm.fitting import Fitter, Kind, Pieces, Spaces, Task
from qpsvm.formulations import inputs
from qpsvm.formulations.signs import Make
from qpsvm.kernels import Kernel
from qpsvm.model import column_names
from qpsvm.qp import Backend
from qpsvm.runtime.ownership import private
from qpsvm.runtime.progress import progress
from qpsvm.runtime.tables import Column, Tabular
from qpsvm.runtime.threads import serial_blas
from qpsvm.runtime.validation import Floats, Ints, Labels, Samples, column, number, vector
from qpsvm.selection import scoring
from qpsvm.selection.arguments import CACHE_MB, Study, listed
from qpsvm.selection.held_out import Decisions, require_pieces
from qpsvm.solving import Solution


@dataclass(eq=False, repr=False)
class Path(Tabular):
    """One certified solution for each C, in rising order.

    Attributes
    ----------
    C : ndarray
    solutions : list of Solution
    train_error, validation_error : ndarray
        The error that `error_name` names. `validation_error` is None without validation samples.
    error_name : str
        "error rate", "mean squared error" or "share of misordered pairs".
    """

    C: Floats
    solutions: list[Solution]
    train_error: Floats
    validation_error: Floats | None
    error_name: str

    @property
    def margin(self) -> Floats:
        """The width of the margin at each C."""
        return np.array([solution.margin for solution in self.solutions])

    @property
    def n_support(self) -> Ints:
        """The number of support vectors at each C."""
        return np.array([len(solution.support) for solution in self.solutions])

    @property
    def n_bounded(self) -> Ints:
        """How many of them are on the edge of the box."""
        return np.array([len(solution.bounded) for solution in self.solutions])

    def _columns(self) -> list[Column]:
        columns = [
            Column("C", self.C, ".4g"),
            Column("margin", self.margin, ".4g"),
            Column("support", self.n_support, "d"),
            Column("bounded", self.n_bounded, "d"),
            Column("train error", self.train_error, ".4g"),
        ]
        if self.validation_error is not None:
            columns.append(Column("valid. error", self.validation_error, ".4g"))
        return columns


def path(
    formulation: Make,
    X: Samples,
    y: ArrayLike,
    C: ArrayLike,
    *,
    validation: tuple[Samples, ArrayLike] | tuple[Samples, ArrayLike, ArrayLike] | None = None,
    backend: str | Auto | Backend = "auto",
    tol: float = 1e-6,
    cache_mb: float = CACHE_MB,
    **settings: Any,
) -> Path:
    """Solve one problem for each value in `C`.

    `validation` is a pair (X, y) of other samples to measure the error on, or for a ranking
    (X, y, group). The other arguments are as in `search`. A fit that cannot be certified raises.
    """
    values = sorted(number("C", value) for value in listed("C", C))
    study = Study.of(formulation, X, y, settings, [{"C": values[0]}], backend, tol, cache_mb)
    task, (kernel, class_weight, arguments) = study.task, study.at({})
    require_one_problem(task)
    task = replace(task, X=private(task.X))  # the solutions go on reading kernel values from it
    held_out = None if validation is None else validation_samples(task, validation, kernel)
    everyone = np.arange(task.n)
    pieces = Pieces.of(task, [everyone], class_weight, len(values))
    require_pieces(len(pieces) > 0)
    trained = Decisions.before(task, everyone, pieces.factors[0] > 0, len(values))
    solutions: list[Solution] = []
    with serial_blas(), progress("path") as report:
        space = Spaces(task, study.spaces.budget).of(kernel, everyone)
        fitter = Fitter(task, space, [arguments | {"C": value} for value in values])
        for value, piece in zip(values, fitter.each(pieces), strict=True):
            trained.enter(piece, space)
            for error in trained.errors.values():
                if isinstance(error, QPSVMError):
                    error.args = (f"at C={value:g}: {error}",)
                raise error
            solutions.append(piece.solution)
            report(len(solutions) / len(values), f"C={value:g}")
    for solution in solutions:
        solution.formulation.feature_names = column_names(X)
        vars(solution).pop("model", None)  # it was made without the names
    errors = scoring.error(task, task.y, trained.predictions, task.weight, scoring.group_of(task))
    result = Path(np.array(values), solutions, errors, None, scoring.error_name(task))
    if held_out is not None:
        points, truth, group = held_out
        predicted = np.array([solution.model.predict(points) for solution in solutions])
        result.validation_error = scoring.error(task, truth, predicted, None, group)
    return result


def require_one_problem(task: Task) -> None:
    """Refuse more than two classes for a formulation of two."""
    if task.kind is Kind.PAIRS and len(task.classes) > 2:
        raise InputError(
            f"y has {len(task.classes)} classes, but a path has one margin and so "
            "takes two; search takes more"
        )


def validation_samples(
    task: Task, validation: object, kernel: Kernel
) -> tuple[Samples, Labels, Labels | None]:
    """The points, y and groups of the validation samples."""
    grouped = scoring.group_of(task) is not None
    if not (isinstance(validation, tuple | list) and len(validation) == 2 + grouped):
        raise InputError(f"validation must be {'(X, y, group)' if grouped else 'a pair (X, y)'}")
    X, y, group = validation[0], validation[1], validation[2] if grouped else None
    n = inputs.count(X, kernel)
    if task.kind is Kind.VALUES:
        return X, vector("the y of validation", y, n), None
    if task.kind is Kind.ORDER:
        return X, inputs.encode(y, n, "the y of validation")[1], group
    y = column("the y of validation", np.asarray(y), n)
    if unknown := [label for label in y.tolist() if label not in task.classes.tolist()]:
        raise InputError(f"validation has the label {unknown[0]!r}, which is not in y")
    return X, y, None
