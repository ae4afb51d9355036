"""A formulation and its data, before the parameters are chosen."""

from collections.abc import Callable, Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass, fields, is_dataclass, replace
from inspect import signature
from typing import Any

import numpy as np

from qpsvm.backends import SMO
from qpsvm.errors import InputError
from qpsvm.formulations import Formulation, inputs, signs
from qpsvm.kernels import Kernel
from qpsvm.kernels.supplied import as_kernel
from qpsvm.model.pairs import votes
from qpsvm.multiclass import training_points
from qpsvm.runtime.validation import Array, Matrix, number, vector

Parameters = Mapping[str, Any]
CACHE_MB = SMO.cache_mb
LIMITS = ("max_iter", "time_limit")
WEIGHTS = ("sample_weight", "class_weight")
PROBE_Y = (-1, 1)


@dataclass(frozen=True, eq=False)
class Task:
    """What all fits have in common.

    Attributes
    ----------
    classes, codes : ndarray
        The labels in order, and each sample's position among them. Both are empty for regression.
    settings, solver : mapping
        The fixed arguments of the formulation, and those of `solve`.
    budget : float
        The bytes that the values of one kernel may take.
    """

    formulation: Callable[..., Formulation]
    X: Matrix
    y: Array
    weight: Array | None
    classes: Array
    codes: Array
    settings: Parameters
    solver: Parameters
    budget: float

    @classmethod
    def of(
        cls,
        formulation: Any,
        X: Any,
        y: Any,
        settings: Parameters,
        cells: Sequence[Parameters],
        backend: Any,
        tol: float,
        cache_mb: float,
    ) -> "Task":
        """Check the arguments once, so that a mistake is one error and not one for each fit."""
        formulation, bound = signs.bound_class_weight(formulation)
        settings = dict(settings) if bound is None else {"class_weight": bound, **settings}
        complete = [{**settings, **cell} for cell in cells]
        kernel, probe = _probe(formulation, complete)
        classifies = probe.classes is not None
        by_sample, by_class = (any(c.get(name) is not None for c in complete) for name in WEIGHTS)
        signs.require_weights(formulation, by_sample, by_class)
        if by_class and not classifies:
            raise InputError(f"{signs.name_of(formulation)} has no classes for class_weight")
        kernels = [cell["kernel"] for cell in cells if isinstance(cell.get("kernel"), Kernel)]
        if len(domains := {each.domain for each in [kernel, *kernels]}) > 1:
            raise InputError(
                "the kernels of a grid must take one kind of X, "
                f"not {' and '.join(sorted(domains))}"
            )
        X = training_points(kernel, X)
        n = X.shape[0]
        classes, codes = inputs.encode(y, n) if classifies else (np.empty(0), np.empty(0, int))
        if len(classes) == 1:
            raise InputError(f"y has only one class, {classes[0].item()!r}; two are needed")
        weight = inputs.weights(settings.pop("sample_weight", None), n)
        solver = {"backend": backend, "tol": number("tol", tol)}
        solver |= {name: settings.pop(name) for name in LIMITS if name in settings}
        budget = number("cache_mb", cache_mb, closed=True) * 2**20
        y = classes[codes] if classifies else vector("y", y, n)
        if not classifies and _signs_are_labels(probe) and (np.abs(y) != 1).any():
            raise InputError(
                f"{signs.name_of(formulation)} uses y as the signs of its rows, but y is not ±1. "
                "Declare it with classes=(-1, 1), and it gets any labels as ±1."
            )
        return cls(formulation, X, y, weight, classes, codes, settings, solver, budget)

    @property
    def n(self) -> int:
        return len(self.y)

    @property
    def classifies(self) -> bool:
        return len(self.classes) > 0

    @property
    def piece_size(self) -> int:
        """The typical number of samples in one problem: all, or those of two classes."""
        return 2 * self.n // max(len(self.classes), 2)

    @property
    def error_name(self) -> str:
        return "error rate" if self.classifies else "mean squared error"

    def weights(self, samples: Array) -> Array | None:
        """The weights of `samples`, if any were given."""
        return None if self.weight is None else self.weight[samples]

    def factors(self, samples: Array, class_weight: Any) -> Array | None:
        """The weight of each class in a fit to `samples`, if `class_weight` is given."""
        if class_weight is None:
            return None
        totals = np.bincount(self.codes[samples], self.weights(samples), len(self.classes))
        return inputs.class_weights(class_weight, self.classes, totals)

    def declare(
        self, X: Matrix, samples: Array, factors: Array | None, arguments: Parameters
    ) -> Formulation:
        """The formulation on `samples`, whose points are X: a regression, or two classes as ±1."""
        weight = self.weights(samples)
        if not self.classifies:
            weights = {} if weight is None else {"sample_weight": weight}
            return self.formulation(X, self.y[samples], **weights, **arguments)
        codes = self.codes[samples]
        both = [codes.min(), codes.max()]
        by_class = None if factors is None else factors[both]
        return signs.declare(
            self.formulation, X, codes == both[1], self.classes[both], weight, by_class, **arguments
        )

    def at(self, cell: Parameters) -> tuple[Kernel, dict[str, Any]]:
        """The kernel, and the formulation's other arguments, at one cell of a grid."""
        return _split({**self.settings, **cell})

    def predict(self, values: Array) -> Array:
        """Labels or targets, from decision values with a column for each pair of classes."""
        if not self.classifies:
            return values[:, 0]
        return self.classes[votes(values, len(self.classes)).argmax(axis=1)]

    def error(self, y: Array, predicted: Array, weight: Array | None) -> float:
        """The share of wrong labels, or for regression the mean squared error."""
        losses = predicted != y if self.classifies else (predicted - y) ** 2
        return float(np.average(losses, weights=weight))


def listed(name: str, values: Any) -> list[Any]:
    """The values to try for one parameter."""
    values = values.tolist() if isinstance(values, np.ndarray) else values
    if isinstance(values, str) or not isinstance(values, Sequence) or len(values) == 0:
        raise InputError(f"{name} must be a list of one or more values to try, not {values!r}")
    return [deepcopy(v) if isinstance(v, np.ndarray | list | dict) else v for v in values]


def _split(arguments: dict[str, Any]) -> tuple[Kernel, dict[str, Any]]:
    """Take the kernel out of `arguments`, with those that name its fields, such as gamma."""
    kernel = as_kernel(arguments.pop("kernel", None))
    known: list[str] = [item.name for item in fields(kernel)] if is_dataclass(kernel) else []
    if own := {name: arguments.pop(name) for name in known if name in arguments}:
        kernel = replace(kernel, **own)  # type: ignore[type-var]
    return kernel, arguments


def _probe(formulation: Any, cells: list[dict[str, Any]]) -> tuple[Kernel, Formulation]:
    """The kernel of the first valid cell, and the formulation on two points.

    Only an instance can say whether it predicts labels, and the folds depend on that.
    """
    if not callable(formulation):
        raise InputError(
            "formulation must be a class such as SoftMargin, followed by X and y, "
            f"not {formulation!r}"
        )
    errors = []
    for cell in cells:
        try:
            kernel, arguments = _split({k: v for k, v in cell.items() if k not in LIMITS})
            arguments = {k: v for k, v in arguments.items() if k not in WEIGHTS}
            _require_arguments(formulation, kernel, arguments)
            return kernel, formulation(np.eye(2), np.array(PROBE_Y), kernel=None, **arguments)
        except InputError as error:
            errors.append(error)
    raise errors[0]


def _signs_are_labels(probe: Formulation) -> bool:
    return np.array_equal(probe.signs, np.take(PROBE_Y, probe.owner))


def _require_arguments(formulation: Any, kernel: Kernel, arguments: Parameters) -> None:
    name, takes = signs.name_of(formulation), signature(formulation)
    try:
        takes.bind_partial("X", "y")
    except TypeError:
        raise InputError(f"{name} takes no y, so its predictions cannot be scored") from None
    try:
        takes.bind("X", "y", kernel=kernel, **arguments)
    except TypeError as error:
        raise InputError(
            f"the parameters do not suit {name} or its kernel {kernel}: {error}"
        ) from None
