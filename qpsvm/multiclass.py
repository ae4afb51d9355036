"""Any number of classes, by one two-class problem for each pair."""

import threading
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from qpsvm.certificate import KKTReport
from qpsvm.errors import InputError, QPSVMError
from qpsvm.formulations import Formulation, inputs, signs
from qpsvm.kernels import Kernel, Precomputed
from qpsvm.kernels.supplied import GRAM_MATRICES, as_kernel
from qpsvm.model import Model, column_names, explicit_features
from qpsvm.model.pairs import class_pairs
from qpsvm.runtime.cached import cached_property
from qpsvm.runtime.ownership import frozen, private
from qpsvm.runtime.progress import progress
from qpsvm.runtime.threads import for_slices, serial_blas
from qpsvm.runtime.validation import Array, Matrix
from qpsvm.solving import Solution, solve

# Pairs go on threads from this many entries of X each. Smaller ones are mostly Python, at which
# threads only take turns. From THREADED_ROWS on, one pair keeps every thread busy by itself.
THREADED_ENTRIES, THREADED_ROWS = 150_000, 5000


@dataclass(frozen=True, eq=False)
class Pair:
    """What is kept of one pair's `Solution`; all of them would hold X once for each class.

    `rows` are the rows of X that `coef` and `kkt` refer to, and `w` is that of its
    model. The rest is as in `Solution`.
    """

    rows: Array
    coef: Array
    b: float
    w: Array | None
    variables: dict[str, float]
    objective: float
    kkt: KKTReport
    iterations: int

    @classmethod
    def of(cls, rows: Array, solution: Solution) -> "Pair":
        w = solution.model.w if solution.formulation.keeps_w else None
        return cls(
            rows,
            solution.coef,
            solution.b,
            w,
            solution.variables,
            solution.objective,
            solution.kkt,
            solution.iterations,
        )


@dataclass(eq=False, repr=False)
class OneVsOne:
    """The solutions of all pairs of classes, in the order (0, 1), (0, 2), …, (1, 2), ….

    Attributes
    ----------
    classes, class_weight : ndarray
        The labels that have any weight, in order, and the factor on the weights of each.
    codes : ndarray
        Each sample's position in `classes`, or −1 if its weight is zero.
    solutions : list of Pair
    """

    X: Matrix
    kernel: Kernel
    feature_names: tuple[str, ...] | None
    classes: Array
    class_weight: Array
    codes: Array
    solutions: list[Pair]

    @cached_property
    def coef(self) -> Array:
        """Each sample's signed coefficient against each other class."""
        coef = np.zeros((len(self.codes), len(self.classes) - 1))
        for (first, second), pair in zip(
            class_pairs(len(self.classes)), self.solutions, strict=True
        ):
            opponent = np.where(self.codes[pair.rows] == first, second - 1, first)
            coef[pair.rows, opponent] = pair.coef
        return coef

    @cached_property
    def support(self) -> Array:
        """The rows of X that any pair's decision function uses, sorted by class."""
        used = np.flatnonzero(self.coef.any(axis=1))
        return used[np.argsort(self.codes[used], kind="stable")]

    @cached_property
    def model(self) -> Model:
        """One model for all pairs, which keeps each support vector once."""
        explicit = any(pair.w is not None for pair in self.solutions)
        used = self.support[:0] if explicit else self.support
        coef, b = self.coef[used], np.array([pair.b for pair in self.solutions])
        w = np.array([self._weights(pair) for pair in self.solutions]).T if explicit else None
        counts = np.bincount(self.codes[used], minlength=len(self.classes))
        shared = (self.classes, self.X.shape[1] if self.X.ndim == 2 else None, self.feature_names)
        vectors = self.kernel.landmarks(self.X, used)
        if len(self.classes) > 2:
            return Model(self.kernel, vectors, coef, b, w, *shared, counts=counts)
        w = None if w is None else w[:, 0]
        return Model(self.kernel, vectors, coef[:, 0], b.item(), w, *shared)

    def _weights(self, pair: Pair) -> Array:
        if pair.w is not None:
            return pair.w
        return explicit_features(self.kernel, self.X[pair.rows]).T @ pair.coef

    def __repr__(self) -> str:
        certified = sum(solution.kkt.ok for solution in self.solutions)
        return (
            f"OneVsOne({len(self.classes)} classes, {certified} of {len(self.solutions)} "
            f"pairs optimal, {len(self.support)} support vectors)"
        )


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
        on the rows of a pair, with y = −1 for the first class and +1 for the second. It also gets
        the weights that are given; if it takes no `class_weight`, that is part of `sample_weight`.
    kernel, sample_weight, class_weight
        As in `SoftMargin`. ``gamma="scale"`` and "balanced" are settled once, on all rows.
    solver, **options
        Each pair is solved by ``solver(formulation, **options)``.
    """
    names, kernel = column_names(X), as_kernel(kernel)
    X = training_points(kernel, X)
    if kernel.domain != GRAM_MATRICES:
        X = private(X)
    make, bound = signs.bound_class_weight(make)
    class_weight = bound if class_weight is None else class_weight
    signs.require_weights(make, sample_weight is not None, class_weight is not None)
    weight = inputs.weights(sample_weight, X.shape[0])
    kernel = kernel.fit(X, weight)
    classes, factors, codes = _weighted_classes(y, X.shape[0], weight, class_weight)
    pairs, labels = class_pairs(len(classes)), classes.tolist()

    def solved(first: int, second: int) -> Pair:
        rows = np.flatnonzero((codes == first) | (codes == second))
        points = training_subset(kernel, X, rows)
        both, positive = [first, second], codes[rows] == second
        by_sample = None if weight is None else weight[rows]
        by_class = None if class_weight is None else factors[both]
        try:
            formulation = signs.declare(
                make, points, positive, classes[both], by_sample, by_class, kernel=kernel
            )
            return Pair.of(rows, solver(formulation, **options))
        except QPSVMError as error:
            if len(pairs) > 1:
                error.args = (f"classes {labels[first]!r} and {labels[second]!r}: {error}",)
            raise

    share = 2 / len(classes)  # of the rows, in a typical pair
    threaded = share * X.size >= THREADED_ENTRIES and share * len(codes) < THREADED_ROWS
    solutions = _each(solved, pairs, threaded and len(classes) > 3)
    result = OneVsOne(X, kernel, names, classes, factors, codes, solutions)
    if kernel.domain == GRAM_MATRICES:
        _ = result.model  # made now, it spares a copy of the caller's n × n matrix
    return result


def training_points(kernel: Kernel, X: Any) -> Matrix:
    """X, checked so that `Kernel.subset` can cut smaller training sets from it."""
    X = kernel.check(X)
    if kernel.domain == GRAM_MATRICES:
        Precomputed().gram(X)  # raises unless X is square
    return X


def training_subset(kernel: Kernel, X: Matrix, rows: Array) -> Matrix:
    """The X of a problem on the samples `rows`, which it can keep without a further copy."""
    if np.array_equal(rows, np.arange(X.shape[0])):
        return private(X)
    return frozen(kernel.subset(X, rows, rows))


def _each(
    solved: Callable[[int, int], Pair], pairs: list[tuple[int, int]], threaded: bool
) -> list[Pair]:
    done: dict[tuple[int, int], Pair] = {}
    caller = threading.current_thread()

    def task(part: slice) -> None:
        for pair in pairs[part]:
            done[pair] = solved(*pair)
            if threading.current_thread() is caller:
                report(len(done) / len(pairs), f"{len(done)} of {len(pairs)}")

    with serial_blas(), progress("Pairs of classes") as report:
        if threaded:
            for_slices(task, len(pairs), 1)
        else:
            task(slice(None))
    return [done[pair] for pair in pairs]


def _weighted_classes(
    y: Any, n: int, weight: Array | None, class_weight: Any
) -> tuple[Array, Array, Array]:
    """The classes that have any weight, their factors, and each sample's position among them."""
    classes, codes = inputs.encode(y, n)
    factors, totals = np.ones(len(classes)), np.bincount(codes, weight)
    if class_weight is not None:
        factors = inputs.class_weights(class_weight, classes, totals)
    kept = factors * totals > 0
    if kept.sum() < 2:
        which = "" if kept.all() else " with any weight"
        raise InputError(
            f"y has only one class{which}, or none: {classes[kept].tolist()}; "
            "at least two are needed"
        )
    present = kept[codes] if weight is None else kept[codes] & (weight > 0)
    return classes[kept], factors[kept], np.where(present, np.cumsum(kept)[codes] - 1, -1)
