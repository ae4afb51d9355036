"""Fit on some samples and predict others, with shared kernel values and warm starts."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from qpsvm.errors import InputError
from qpsvm.formulations import Formulation
from qpsvm.kernels import Kernel
from qpsvm.model.pairs import class_pairs
from qpsvm.multiclass import training_subset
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
        before = np.full(n * max(len(old.layout.sizes), len(new.layout.sizes)), -1)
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
        X = training_subset(kernel, task.X, train)
        self.kernel = kernel.fit(X, task.weights(train))
        # A kernel that adapts to its training set, as gamma="scale" does, needs its own table.
        self.shared = self.kernel is kernel or self.kernel == kernel
        self._points: dict[int, Matrix] = {}  # one copy for each piece, however often it is solved
        self._positions = np.arange(task.n)
        self._given, self._X = kernel, task.X if self.shared else X  # what `_positions` point into
        if self.shared:
            self._table = tables.of(kernel)
        else:
            self._table = Table.of(self.kernel, X, task.budget)
            self._positions[train] = np.arange(len(train))

    def fit(self, arguments: Parameters, near: Pieces, keep: Pieces | None = None) -> Fit:
        """Solve each piece that is not in `keep`, starting from its counterpart in `near`."""
        arguments, pieces = dict(arguments), dict(keep or {})
        factors = self.task.factors(self.train, arguments.pop("class_weight", None))
        seen = self._seen(factors)
        for key, own in self._members(seen):
            if key not in pieces:
                samples = self.train[own]
                problem = self._declare(key, samples, factors, arguments)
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
        if self._table and self.shared and not solution.formulation.keeps_w:
            used = np.flatnonzero(solution.coef)
            return self._table.dot(test, piece.samples[used], solution.coef[used]) + solution.b
        points, rows = self.task.X, test
        if not self.shared:  # fitted to a precomputed matrix, a kernel counts only its columns
            points, rows = self._given.subset(points, test, self.train), np.arange(len(test))
        points = self.kernel.subset(points, rows, self._positions[piece.samples])
        return solution.model.decision_function(points)

    def _seen(self, factors: Array | None) -> Array:
        """Which classes have any weight in training."""
        task = self.task
        if not task.classifies:
            return np.empty(0, bool)
        totals = np.bincount(task.codes[self.train], task.weights(self.train), len(task.classes))
        return (totals if factors is None else totals * factors) > 0

    def _members(self, seen: Array) -> Iterator[tuple[int, Array]]:
        """The key of each piece, and which training samples belong to it."""
        if not self.task.classifies:
            yield 0, np.ones(len(self.train), bool)
            return
        codes = self.task.codes[self.train]
        for key, (a, b) in enumerate(class_pairs(len(seen))):
            if seen[a] and seen[b]:
                yield key, (codes == a) | (codes == b)

    def _declare(
        self, key: int, samples: Array, factors: Array | None, arguments: Parameters
    ) -> Formulation:
        task, kernel = self.task, self.kernel
        positions = self._positions[samples]
        if key not in self._points:
            self._points[key] = training_subset(kernel, self._X, positions)
        X = self._points[key]
        if self._table:
            kernel = Tabulated(kernel, X, TableGram(self._table, positions))
        problem = task.declare(X, samples, factors, {"kernel": kernel, **arguments})
        if problem.kernel is kernel:
            problem.kernel = self.kernel  # so that its model can predict new points
        return problem


def _row_numbers(problem: Formulation, samples: Array, n: int) -> Array:
    """A number for each constraint row that is the same whichever samples take part."""
    return (
        n * np.repeat(np.arange(len(problem.layout.sizes)), problem.layout.sizes)
        + samples[problem.owner]
    )
