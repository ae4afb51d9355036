"""Check the arguments once, so that a mistake is one error and not one for each fit."""

from collections.abc import Sequence
from copy import deepcopy
from dataclasses import dataclass, fields, is_dataclass, replace
from inspect import signature
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from qpsvm.backends import SMO, Auto
from qpsvm.errors import InputError
from qpsvm.fitting import Kind, Solver, Spaces, Task
from qpsvm.fitting.task import Parameters, by_sample, cut, training_points, unbound
from qpsvm.formulations import Formulation, inputs, signs
from qpsvm.formulations.geometry import known_gram
from qpsvm.formulations.inputs import ClassWeight
from qpsvm.kernels import Kernel
from qpsvm.kernels.algebra import as_kernel
from qpsvm.kernels.gram import FeatureGram
from qpsvm.qp import Backend
from qpsvm.runtime.ownership import frozen
from qpsvm.runtime.validation import Ints, Labels, Matrix, Samples, number, vector
from qpsvm.solving import solve

CACHE_MB = SMO.cache_mb
LIMITS = ("max_iter", "time_limit")
WEIGHTS = ("sample_weight", "class_weight")
FIRST_LOOK = 100  # samples; a declaration on so few is quick, and shows what it predicts


class Cell(NamedTuple):
    """The kernel, the class weights and the formulation's other arguments at one cell of a grid."""

    kernel: Kernel
    class_weight: ClassWeight
    arguments: dict[str, Any]

    @classmethod
    def of(cls, given: Parameters) -> Self:
        """Those of `given` that name fields of the kernel, such as gamma, go to the kernel."""
        arguments = dict(given)
        kernel = as_kernel(arguments.pop("kernel", None))
        known: list[str] = [item.name for item in fields(kernel)] if is_dataclass(kernel) else []
        if own := {name: arguments.pop(name) for name in known if name in arguments}:
            kernel = replace(kernel, **own)  # type: ignore[type-var]
        return cls(kernel, arguments.pop("class_weight", None), arguments)


@dataclass(frozen=True, eq=False)
class Study:
    """A task, its fixed `settings`, and the kernel values that its fits share."""

    task: Task
    settings: Parameters
    spaces: Spaces

    @classmethod
    def of(
        cls,
        make: signs.Make,
        X: Samples,
        y: ArrayLike,
        settings: Parameters,
        cells: Sequence[Parameters],
        backend: str | Auto | Backend,
        tol: float,
        cache_mb: float,
    ) -> Self:
        if not callable(make):
            raise InputError(
                f"formulation must be a class such as SoftMargin, followed by X and y, not {make!r}"
            )
        make, bound = unbound(make, np.shape(y)[0] if np.ndim(y) else 0)
        settings = {**bound, **settings}
        options = {"backend": backend, "tol": number("tol", tol)}
        options |= {name: settings.pop(name) for name in LIMITS if name in settings}
        budget = number("cache_mb", cache_mb, closed=True) * 2**20
        complete = [{**settings, **cell} for cell in cells]
        weighted, by_class = (any(c.get(name) is not None for c in complete) for name in WEIGHTS)
        valid = _valid(make, complete)
        signs.require_weights(make, weighted, by_class)
        if len(domains := {cell.kernel.domain for cell in valid}) > 1:
            raise InputError(
                "the kernels of a grid must take one kind of X, "
                f"not {' and '.join(sorted(domains))}"
            )
        X = training_points(valid[0].kernel, X)
        n = X.shape[0]
        weight = inputs.weights(settings.pop("sample_weight", None), n)
        each = by_sample(settings, n)
        levels, codes = inputs.encode(y, n)
        kind = _kind(make, X, levels[codes], each, valid)
        if by_class and not kind.classifies:
            raise InputError(f"{signs.name_of(make)} has no classes for class_weight")
        if kind.classifies and len(levels) == 1:
            raise InputError(f"y has only one class, {levels[0].item()!r}; two are needed")
        y = vector("y", y, n) if kind is Kind.VALUES else levels[codes]
        if not kind.classifies:
            levels, codes = np.empty(0), np.zeros(n, np.int64)
        task = Task(make, kind, X, y, levels, codes, weight, each, Solver.of(solve, options))
        settings = {name: value for name, value in settings.items() if name not in each}
        return cls(task, settings, Spaces(task, budget))

    def at(self, cell: Parameters) -> Cell:
        return Cell.of({**self.settings, **cell})


def listed(name: str, values: object) -> list[Any]:
    """The values to try for one parameter."""
    values = values.tolist() if isinstance(values, np.ndarray) else values
    if isinstance(values, str) or not isinstance(values, Sequence) or len(values) == 0:
        raise InputError(f"{name} must be a list of one or more values to try, not {values!r}")
    return [deepcopy(v) if isinstance(v, np.ndarray | list | dict) else v for v in values]


def _valid(make: signs.Make, cells: Sequence[Parameters]) -> list[Cell]:
    """The cells whose kernel exists and whose arguments `make` takes."""
    name, takes = signs.name_of(make), signature(make)
    try:
        takes.bind_partial("X", "y")
    except TypeError:
        raise InputError(f"{name} takes no y, so its predictions cannot be scored") from None
    valid, errors = [], []
    for given in cells:
        try:
            cell = Cell.of({k: v for k, v in given.items() if k != "sample_weight"})
            takes.bind("X", "y", kernel=cell.kernel, **cell.arguments)
            valid.append(cell)
        except InputError as error:
            errors.append(error)
        except TypeError as error:
            message = f"the parameters do not suit {name} or its kernel {cell.kernel}: {error}"
            errors.append(InputError(message))
    if not valid:
        raise errors[0]
    return valid


def _kind(make: signs.Make, X: Matrix, y: Labels, each: Parameters, cells: list[Cell]) -> Kind:
    """What `make` predicts, which only a declaration can say. The folds depend on it.

    A two-class function needs y as ±1, so it first gets a few samples from across the range of y,
    with the lower half as −1. Whatever cannot be declared so gets all samples.
    """
    n, order = len(y), np.argsort(y, kind="stable")
    few = order[np.linspace(0, n - 1, min(n, FIRST_LOOK)).astype(np.int64)]
    halves = np.where(np.arange(len(few)) < len(few) // 2, -1, 1)
    tries = [(few, halves), (np.arange(n), y), (order, np.where(np.arange(n) < n // 2, -1, 1))]
    errors = []
    for samples, given in tries:
        for cell in cells:
            try:
                problem = _declared(make, X, samples, given, each, cell)
            except Exception as error:
                errors.append(error)
                continue
            return _kind_of(problem, make, given, y)
    raise next((error for error in errors if isinstance(error, InputError)), errors[0])


def _declared(
    make: signs.Make, X: Matrix, samples: Ints, y: Labels, each: Parameters, cell: Cell
) -> Formulation:
    """A declaration that is never solved, and so needs no kernel values."""
    points = frozen(cell.kernel.subset(X, samples, samples))
    blank = FeatureGram(np.zeros((len(samples), 1)))
    with known_gram(points, cell.kernel, blank), np.errstate(all="ignore"):
        return make(points, y, kernel=cell.kernel, **{**cell.arguments, **cut(each, samples)})


def _kind_of(problem: Formulation, make: signs.Make, given: Labels, y: Labels) -> Kind:
    if problem.two_classes:
        return Kind.PAIRS
    if problem.classes is not None:
        return Kind.LEVELS if problem.thresholds else Kind.OUTPUTS
    if problem.S.outputs > 1:
        raise InputError(f"{signs.name_of(make)} has several outputs but no classes to score")
    about = problem.owner >= 0
    if not problem.signs[about].any():  # no row sees a constant in f
        return Kind.ORDER
    signed = np.array_equal(problem.signs[about], given[problem.owner[about]])
    if signed and not np.isin(y, (-1, 1)).all():
        raise InputError(
            f"{signs.name_of(make)} uses y as the signs of its rows, but y is not ±1. "
            "Declare it with classes=(-1, 1), and it gets any labels as ±1."
        )
    return Kind.VALUES
