"""Fit on some samples and predict others, with shared kernel values and warm starts."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from qpsvm.errors import InputError
from qpsvm.formulations import Formulation, inputs
from qpsvm.kernels import Kernel
from qpsvm.model.pairs import class_pairs
from qpsvm.runtime.validation import Array, Matrix
from qpsvm.selection.table import Table, TableGram, Tables, Tabulated
from qpsvm.selection.task import Parameters, Task
from qpsvm.solving import Solution, solve


@dataclass(frozen=True, eq=False)
class Piece:
    """The solution for one pair of classes, or for a regression, and the samples that it saw."""

    samples: Array
    solution: Solution

    def start(self, new: Formulation, samples: Array) -> Array:
        """Multipliers for a similar problem on `samples`. An α on a bound moves with the bound."""
        old, alpha = self.solution.formulation, self.solution.alpha
        n = max(samples.max(), self.samples.max()) + 1
        before = np.full(n * max(len(old.indices), len(new.indices)), -1)
        before[_row_numbers(old, self.samples, n)] = np.arange(len(alpha))
        rows = before[_row_numbers(new, samples, n)]
        alpha = np.where(rows >= 0, alpha[rows], 0.0)
        for was, now in ((old.upper, new.upper), (old.lower, new.lower)):
            alpha = np.where((alpha == was[rows]) & (alpha != 0) & np.isfinite(now), now, alpha)
        return alpha


Pieces = Mapping[int, Piece]  # by position among the pairs of classes; a regression has one


@dataclass(frozen=True, eq=False)
class Fit:
    """The pieces at one cell of a grid, and which classes had any weight in training."""

    pieces: Pieces
    seen: Array

    @property
    def gap(self) -> float:
        """The largest relative duality gap."""
        return max((piece.solution.kkt.gap for piece in self.pieces.values()), default=0.0)

    def require_two_classes(self) -> None:
        if not self.pieces:
            raise InputError("the training samples hold only one class with any weight")


class Fold:
    """One training set and one kernel, on which any number of problems are solved."""

    def __init__(self, task: Task, train: Array, kernel: Kernel, tables: Tables) -> None:
        self.task, self.train = task, train
        X = kernel.subset(task.X, train, train)
        self.kernel = kernel.fit(X, task.weights(train))
        # A kernel that adapts to its training set, as gamma="scale" does, needs its own table.
        self.shared = self.kernel is kernel or self.kernel == kernel
        self._points: dict[int, Matrix] = {}  # one copy for each piece, however often it is solved
        self._positions = np.arange(task.n)
        if self.shared:
            self._table = tables.of(kernel)
        else:
            self._table = Table.of(self.kernel, X, task.budget)
            self._positions[train] = np.arange(len(train))

    def fit(self, arguments: Parameters, near: Pieces, keep: Pieces | None = None) -> Fit:
        """Solve each piece that is not in `keep`, starting from its counterpart in `near`."""
        arguments, pieces = dict(arguments), dict(keep or {})
        weight, seen = self._weights(arguments.pop("class_weight", None))
        for key, own in self._members(seen):
            if key not in pieces:
                weights = {} if weight is None else {"sample_weight": weight[own]}
                samples = self.train[own]
                problem = self._declare(key, samples, arguments | weights)
                start = near[key].start(problem, samples) if key in near else None
                pieces[key] = Piece(samples, solve(problem, start=start, **self.task.solver))
        return Fit(pieces, seen)

    def decide(self, fit: Fit, test: Array) -> Array:
        """Decision values, a column for each pair. A class that was not seen loses at ±∞."""
        forfeits = [np.inf if fit.seen[b] else -np.inf for _, b in class_pairs(len(fit.seen))]
        values = np.tile(forfeits or [0.0], (len(test), 1))
        for key, piece in fit.pieces.items():
            values[:, key] = self._decide(piece, test)
        return values

    def _decide(self, piece: Piece, test: Array) -> Array:
        solution = piece.solution
        if self._table and self.shared:
            used = np.flatnonzero(solution.coef)
            return self._table.dot(test, piece.samples[used], solution.coef[used]) + solution.b
        points = self.kernel.subset(self.task.X, test, piece.samples)
        return solution.model.decision_function(points)

    def _weights(self, class_weight: Any) -> tuple[Array | None, Array]:
        """The whole weight of each training sample, and which classes have any."""
        task, weight = self.task, self.task.weights(self.train)
        if not task.classifies:
            return weight, np.empty(0, bool)
        codes, count = task.codes[self.train], len(task.classes)
        if class_weight is not None:
            totals = np.bincount(codes, weight, count)
            factors = inputs.class_weights(class_weight, task.classes, totals)
            weight = factors[codes] * (1.0 if weight is None else weight)
        return weight, np.bincount(codes, weight, count) > 0

    def _members(self, seen: Array) -> Iterator[tuple[int, Array]]:
        """The key of each piece, and which training samples belong to it."""
        if not self.task.classifies:
            yield 0, np.ones(len(self.train), bool)
            return
        codes = self.task.codes[self.train]
        for key, (a, b) in enumerate(class_pairs(len(seen))):
            if seen[a] and seen[b]:
                yield key, (codes == a) | (codes == b)

    def _declare(self, key: int, samples: Array, arguments: Parameters) -> Formulation:
        task, kernel = self.task, self.kernel
        if key not in self._points:
            self._points[key] = kernel.subset(task.X, samples, samples)
        X = self._points[key]
        if self._table:
            kernel = Tabulated(kernel, X, TableGram(self._table, self._positions[samples]))
        problem = task.formulation(X, task.y[samples], kernel=kernel, **arguments)
        if problem.kernel is kernel:
            problem.kernel = self.kernel  # so that its model can predict new points
        return problem


def _row_numbers(problem: Formulation, samples: Array, n: int) -> Array:
    """A number for each constraint row that is the same whichever samples take part."""
    return np.concatenate([k * n + samples[index] for k, index in enumerate(problem.indices)])
