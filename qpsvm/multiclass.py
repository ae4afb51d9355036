"""Any number of classes, by one two-class problem for each pair."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from qpsvm.errors import InputError, QPSVMError
from qpsvm.formulations import Formulation, inputs
from qpsvm.kernels import Kernel
from qpsvm.kernels.supplied import as_kernel
from qpsvm.model import Model, column_names
from qpsvm.model.pairs import class_pairs
from qpsvm.runtime.progress import progress
from qpsvm.runtime.threads import serial_blas
from qpsvm.runtime.validation import Array, Matrix
from qpsvm.solving import Solution, solve


@dataclass(eq=False, repr=False)
class OneVsOne:
    """The solutions of all pairs of classes, in the order (0, 1), (0, 2), …, (1, 2), ….

    Attributes
    ----------
    classes, class_weight : ndarray
        The labels that have any weight, in order, and the factor on the weights of each.
    codes : ndarray
        Each sample's position in `classes`, or −1 if its weight is zero.
    solutions : list of Solution
    rows : list of ndarray
        For each pair, the rows of X that the indices of its solution refer to.
    scales : ndarray
        A positive factor on each pair's decision function, which leaves its vote alone; all 1.
    """

    X: Matrix
    kernel: Kernel
    feature_names: tuple[str, ...] | None
    classes: Array
    class_weight: Array
    codes: Array
    rows: list[Array]
    solutions: list[Solution]
    scales: Array

    @cached_property
    def coef(self) -> Array:
        """Each sample's signed coefficient against each other class."""
        coef = np.zeros((len(self.codes), len(self.classes) - 1))
        for pair, (first, second) in enumerate(class_pairs(len(self.classes))):
            rows = self.rows[pair]
            opponent = np.where(self.codes[rows] == first, second - 1, first)
            coef[rows, opponent] = self.scales[pair] * self.solutions[pair].coef
        return coef

    @cached_property
    def support(self) -> Array:
        """The rows of X that any pair's decision function uses, sorted by class."""
        used = np.flatnonzero(self.coef.any(axis=1))
        return used[np.argsort(self.codes[used], kind="stable")]

    @cached_property
    def model(self) -> Model:
        """One model for all pairs, which keeps each support vector once."""
        linear = self.solutions[0].w is not None
        used = self.support[:0] if linear else self.support
        coef, b = self.coef[used], self.scales * np.array([s.b for s in self.solutions])
        w = self.scales * np.transpose([s.w for s in self.solutions]) if linear else None
        counts = np.bincount(self.codes[used], minlength=len(self.classes))
        shared = (self.classes, self.X.shape[1] if self.X.ndim == 2 else None, self.feature_names)
        vectors = self.kernel.landmarks(self.X, used)
        if len(self.classes) > 2:
            return Model(self.kernel, vectors, coef, b, w, *shared, counts=counts)
        w = None if w is None else w[:, 0]
        return Model(self.kernel, vectors, coef[:, 0], b.item(), w, *shared)

    def __repr__(self) -> str:
        certified = sum(solution.kkt.ok for solution in self.solutions)
        return (f"OneVsOne({len(self.classes)} classes, {certified} of {len(self.solutions)} "
                f"pairs optimal, {len(self.support)} support vectors)")  # fmt: skip


def one_vs_one(
    make: Callable[..., Formulation],
    X: Any,
    y: Any,
    *,
    kernel: Any = None,
    sample_weight: Any = None,
    class_weight: Any = None,
    solver: Callable[..., Solution] = solve,
    **options: Any,
) -> OneVsOne:
    """Solve a two-class formulation for each pair of classes. Two classes make one pair.

    Parameters
    ----------
    make : callable
        Such as ``functools.partial(SoftMargin, C=10)``. It is called as ``make(X, y, kernel=...)``
        on the rows of a pair, and also with ``sample_weight`` if there are any weights.
    kernel, sample_weight, class_weight
        As in `SoftMargin`. ``gamma="scale"`` and "balanced" are settled once, on all rows.
    solver, **options
        Each pair is solved by ``solver(formulation, **options)``.
    """
    names, kernel = column_names(X), as_kernel(kernel)
    X = kernel.check(X)
    weight = inputs.weights(sample_weight, X.shape[0])
    kernel = kernel.fit(X, weight)
    classes, factors, codes, weight = _weighted_classes(y, X.shape[0], weight, class_weight)

    pairs = class_pairs(len(classes))
    rows = [np.flatnonzero((codes == first) | (codes == second)) for first, second in pairs]
    solutions: list[Solution] = []
    with serial_blas(), progress("Pairs of classes") as report:
        for pair, own in zip(pairs, rows, strict=True):
            points = X if len(own) == len(codes) else kernel.subset(X, own, own)
            weights = {} if weight is None else {"sample_weight": weight[own]}
            try:
                formulation = make(points, classes[codes[own]], kernel=kernel, **weights)
                solutions.append(solver(formulation, **options))
            except QPSVMError as error:
                if len(pairs) > 1:
                    first, second = classes[list(pair)].tolist()
                    error.args = (f"classes {first!r} and {second!r}: {error}",)
                raise
            report(len(solutions) / len(pairs), f"{len(solutions)} of {len(pairs)}")
    return OneVsOne(X, kernel, names, classes, factors, codes, rows, solutions, np.ones(len(pairs)))


def _weighted_classes(
    y: Any, n: int, weight: Array | None, class_weight: Any
) -> tuple[Array, Array, Array, Array | None]:
    """The classes that have any weight and their factors; each sample's code and whole weight."""
    classes, codes = inputs.encode(y, n)
    factors = np.ones(len(classes))
    if class_weight is not None:
        factors = inputs.class_weights(class_weight, classes, np.bincount(codes, weight))
        weight = factors[codes] * (1.0 if weight is None else weight)
    kept = np.bincount(codes, weight) > 0
    if kept.sum() < 2:
        which = "" if weight is None else " with any weight"
        raise InputError(f"y has only one class{which}, or none: {classes[kept].tolist()}; "
                         "at least two are needed")  # fmt: skip
    if weight is not None:  # a weight of zero is a missing row, and may make a class go missing
        codes = np.where(weight > 0, np.cumsum(kept)[codes] - 1, -1)
    return classes[kept], factors[kept], codes, weight
