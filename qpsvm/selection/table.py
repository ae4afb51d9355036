"""Kernel values that are computed once, and shared by the fits that follow."""

import threading
from typing import Any

import numpy as np

from qpsvm.kernels import Kernel, psd
from qpsvm.kernels.gram import Gram, StoredGram
from qpsvm.kernels.tiles import combine, read_only
from qpsvm.runtime.cached import cached_property
from qpsvm.runtime.validation import Array, Matrix
from qpsvm.selection.task import Task


class Table:
    """The Gram matrix of all the samples. A row is computed when a fit first needs it.

    Only the support vectors, and the rows that a solver tries on its way, are ever needed.
    """

    def __init__(self, gram: Gram) -> None:
        self.gram, self._lock = gram, threading.Lock()
        if isinstance(gram, StoredGram):
            self._values, self._slots = gram.K, np.arange(len(gram.K))
        else:  # the system provides a page of memory only once it is written
            self._values, self._slots = np.empty(gram.shape), np.full(gram.shape[0], -1)

    def __reduce__(self) -> tuple[Any, ...]:
        return Table, (self.gram,)  # values are sooner computed than sent

    @classmethod
    def of(cls, kernel: Kernel, X: Matrix, budget: float) -> "Table | None":
        """A table, unless it would exceed `budget` bytes or the kernel has explicit features."""
        gram = kernel.gram(kernel.check(X))
        if not np.isfinite(gram.diagonal).all():
            return None  # the formulation says where the kernel overflows
        if not kernel.psd:
            return cls(psd.checked(gram))  # once, since every principal submatrix inherits it
        fits = isinstance(gram, StoredGram) or 8 * gram.shape[0] ** 2 <= budget
        return cls(gram) if fits and gram.features is None else None

    def block(self, rows: Array, columns: Array) -> Array:
        """K[rows, columns]."""
        return StoredGram(self._values).block(self._find(rows), columns)

    def dot(self, rows: Array, columns: Array, coef: Array) -> Array:
        """K[rows, columns] @ coef. K is symmetric, so that is a weighted sum of stored rows."""
        return combine(read_only(self._values), self._find(columns), coef, rows)

    def _find(self, samples: Array) -> Array:
        """Where the rows of `samples` are stored, once they are."""
        if (self._slots[samples] < 0).any():
            with self._lock:
                new = np.unique(samples[self._slots[samples] < 0])
                first = self._slots.max() + 1
                everyone = np.arange(len(self._slots))
                self.gram.fill(new, everyone, self._values[first : first + len(new)])
                self._slots[new] = first + np.arange(len(new))
        return self._slots[samples]


class Tables:
    """The table of the kernel that was asked for last. Jobs come in the order of their kernels."""

    def __init__(self, task: Task) -> None:
        self._task, self._lock = task, threading.Lock()
        self._kernel: Kernel | None = None
        self._table: Table | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        return Tables, (self._task,)

    def of(self, kernel: Kernel) -> Table | None:
        with self._lock:
            if kernel is not self._kernel:
                self._kernel = self._table = None  # free the old one first
                self._table = Table.of(kernel, self._task.X, self._task.budget)
                self._kernel = kernel
            return self._table


class TableGram(Gram):
    """The part of a `Table` that belongs to some samples."""

    def __init__(self, table: Table, samples: Array) -> None:
        self._table, self._samples, self.shape = table, samples, (len(samples), len(samples))
        # Scattered reads from a large table are not free: a solver does well to keep its own copy.
        self.cost = min(table.gram.cost, 1.6)
        self.allowance = table.gram.allowance

    def block(self, rows: Array, columns: Array) -> Array:
        return self._table.block(self._samples[rows], self._samples[columns])

    def dot(self, rows: Array, columns: Array, coef: Array) -> Array:
        if coef.ndim > 1:
            return super().dot(rows, columns, coef)
        return self._table.dot(self._samples[rows], self._samples[columns], coef)

    @cached_property
    def diagonal(self) -> Array:
        return self._table.gram.diagonal[self._samples]

    @cached_property
    def twins(self) -> Array:
        twins = self._table.gram.twins[self._samples]
        _, first, inverse = np.unique(twins, return_index=True, return_inverse=True)
        return first[inverse]


class Tabulated(Kernel):
    """Stands in for `kernel` while a formulation is declared on `X`, to hand it a ready `gram`."""

    psd = True

    def __init__(self, kernel: Kernel, X: Matrix, gram: Gram) -> None:
        self._kernel, self._X, self._gram = kernel, X, gram

    def check(self, X: Any, name: str = "X") -> Matrix:
        return X if X is self._X else self._kernel.check(X, name)

    def gram(self, X: Matrix, Z: Matrix = None) -> Gram:
        if X is self._X and Z is None:
            return self._gram
        gram = self._kernel.gram(X, Z)  # of other points, for which the table does not vouch
        return gram if Z is not None or self._kernel.psd else psd.checked(gram)
