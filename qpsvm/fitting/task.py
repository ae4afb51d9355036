"""A formulation and its data, before the samples and the parameters are chosen."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from enum import Enum, auto
from functools import partial
from typing import Any, Self

import numpy as np
import scipy.sparse as sp

from qpsvm.formulations import Formulation, inputs, signs
from qpsvm.formulations.inputs import ClassWeight
from qpsvm.kernels import Kernel, Precomputed
from qpsvm.kernels.algebra import GRAM_MATRICES
from qpsvm.runtime.ownership import private
from qpsvm.runtime.validation import Floats, Ints, Labels, Matrix, Samples, is_sparse, number
from qpsvm.solving import Solution, solve
from qpsvm.solving.plan import is_automatic

Parameters = Mapping[str, Any]


class Kind(Enum):
    """What a formulation predicts."""

    PAIRS = auto()  # one of two classes, so more classes take a problem for each pair
    OUTPUTS = auto()  # the class with the largest output
    LEVELS = auto()  # a class between two thresholds
    VALUES = auto()  # y itself
    ORDER = auto()  # scores, of which only the differences matter

    @property
    def classifies(self) -> bool:
        return self not in (Kind.VALUES, Kind.ORDER)


@dataclass(frozen=True)
class Solver:
    """``function(problem, **options)``. With a `batch_tol`, it gets only what a batch leaves."""

    function: Callable[..., Solution]
    options: Parameters = field(default_factory=dict)
    batch_tol: float | None = None

    @classmethod
    def of(cls, function: Callable[..., Solution], options: Parameters) -> Self:
        """Batches stand in for `solve` if it may choose the backend and has no limit."""
        given = {name: value for name, value in options.items() if value is not None}
        backend, tol = given.pop("backend", "auto"), given.pop("tol", 1e-6)
        batches = function is solve and is_automatic(backend) and not given
        return cls(function, options, number("tol", tol) if batches else None)

    def __call__(self, problem: Formulation, start: Floats | None) -> Solution:
        if self.function is solve:
            return solve(problem, **{"start": start, **self.options})
        return self.function(problem, **self.options)


@dataclass(frozen=True, eq=False)
class Task:
    """What all fits have in common.

    Attributes
    ----------
    classes, codes : ndarray
        The labels in order, and each sample's position among them. Without classes, they are empty
        and 0.
    by_sample : mapping
        Other arguments with an entry for each sample, such as `group`.
    """

    make: signs.Make
    kind: Kind
    X: Matrix
    y: Labels
    classes: Labels
    codes: Ints
    weight: Floats | None
    by_sample: Parameters
    solver: Solver

    @property
    def n(self) -> int:
        return len(self.y)

    @property
    def piece_size(self) -> int:
        """The typical number of samples in one problem: all, or those of two classes."""
        return 2 * self.n // len(self.classes) if self.kind is Kind.PAIRS else self.n

    @property
    def row_wise(self) -> bool:
        """Whether the problem on some samples is a slice of the problem on all."""
        make = self.make
        if isinstance(make, partial):
            if make.keywords.get("class_weight") is not None:  # "balanced" counts the samples
                return False
            make = make.func
        return isinstance(make, type) and bool(vars(make).get("row_wise"))  # a subclass may not be

    def weights(self, samples: Ints) -> Floats | None:
        """The weights of `samples`, if any were given."""
        return None if self.weight is None else self.weight[samples]

    def class_factors(self, samples: Ints, class_weight: ClassWeight) -> Floats:
        """The factor on each class in a fit to `samples`. It is 0 for a class without weight."""
        totals = np.bincount(self.codes[samples], self.weights(samples), len(self.classes))
        if class_weight is None:
            return np.where(totals > 0, 1.0, 0.0)
        return inputs.class_weights(class_weight, self.classes, totals) * (totals > 0)

    def declare(
        self, X: Matrix, samples: Ints, factors: Floats | None, arguments: Parameters
    ) -> Formulation:
        """The formulation on `samples`, whose points are X. It gets a pair of classes as ±1."""
        arguments = {**cut(self.by_sample, samples), **arguments}
        codes, weight = self.codes[samples], self.weights(samples)
        if self.kind is Kind.PAIRS:
            both = [codes.min(), codes.max()]
            by_class = None if factors is None else factors[both]
            return signs.declare(
                self.make, X, codes == both[1], self.classes[both], weight, by_class, **arguments
            )
        return self.make(X, self.y[samples], **signs.weighted(weight, factors, codes), **arguments)


def training_points(kernel: Kernel, X: Samples) -> Matrix:
    """X, checked so that `Kernel.subset` can cut training sets from it. Points are copied."""
    X = kernel.check(X)
    if kernel.domain != GRAM_MATRICES:
        return private(X)
    Precomputed().gram(X)  # raises unless X is square
    return X


def unbound(make: signs.Make, n: int) -> tuple[signs.Make, dict[str, Any]]:
    """Take out of a `functools.partial` what has to be fitted or cut for each problem."""
    if not isinstance(make, partial):
        return make, {}
    taken = {
        name: value
        for name, value in make.keywords.items()
        if name == "kernel"
        or (name == "class_weight" and isinstance(value, Mapping))  # it names the real labels
        or is_by_sample(value, n)
    }
    rest = {name: value for name, value in make.keywords.items() if name not in taken}
    return partial(make.func, *make.args, **rest), taken


def is_by_sample(value: object, n: int) -> bool:
    """Whether an argument has an entry for each of n samples."""
    shape = (len(value),) if isinstance(value, list | tuple) else getattr(value, "shape", ())
    return shape[:1] == (n,)


def by_sample(arguments: Parameters, n: int) -> dict[str, Any]:
    """Copies of the arguments that have an entry for each of n samples."""
    return {
        name: sp.csr_matrix(value, copy=True) if is_sparse(value) else np.array(value)
        for name, value in arguments.items()
        if is_by_sample(value, n)
    }


def cut(arguments: Parameters, samples: Ints) -> dict[str, Any]:
    """Such arguments for some samples."""
    return {name: value[samples] for name, value in arguments.items()}
