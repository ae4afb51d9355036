"""Products with kernel columns, keeping the columns that are asked for again and again."""

import numpy as np

from qpsvm.kernels.gram import Gram
from qpsvm.runtime.jit import compiled
from qpsvm.runtime.threads import for_slices
from qpsvm.runtime.validation import Array

STORE_COST = 2.0  # nanoseconds to write an entry to fresh memory and read it back


class ColumnCache:
    """K[samples, columns] @ coef for a shrinking list of `samples`, within `budget` bytes."""

    def __init__(self, gram: Gram, samples: Array, budget: float) -> None:
        self._gram = gram
        cheap = gram.features is not None  # a product with explicit features needs no columns
        self._memory = np.empty(0 if cheap else int(min(budget / 8, len(samples) ** 2)))
        self._slot = np.full(gram.shape[0], -1)
        self._visits = np.zeros(gram.shape[0])
        self._stored = self.samples = samples[:0]
        self.reset(samples)

    def reset(self, samples: Array) -> None:
        """Forget every column, and serve `samples` from now on."""
        self._assign(self._stored[:0], samples)

    def narrow(self, keep: Array) -> None:
        """Serve only ``samples[keep]``, and keep only their columns."""
        slots = np.flatnonzero(np.isin(self._stored, self.samples[keep], kind="table"))
        _compact(self._memory, len(self.samples), slots, keep)
        self._assign(self._stored[slots], self.samples[keep])

    def dot(self, columns: Array, coef: Array) -> tuple[Array, float]:
        """The product, and roughly the nanoseconds that it took."""
        gram, size = self._gram, len(self.samples)
        self._visits[columns] += 1
        # As in renting skis: store a column once recomputing it has cost as much as storing.
        due = columns[(self._slot[columns] < 0) & (self._visits[columns] * gram.cost > STORE_COST)]
        if len(self._stored) + len(due) > len(self._table) > 4 * len(columns):
            self._visits[:] = 0  # full: begin again with the columns that are in use now
            self.reset(self.samples)
        due = due[: len(self._table) - len(self._stored)]
        if len(due):
            first = len(self._stored)
            gram.fill(due, self.samples, self._table[first : first + len(due)])
            self._assign(np.concatenate([self._stored, due]), self.samples)

        slots = self._slot[columns]
        hit = slots >= 0
        out = np.zeros(size) if hit.all() else gram.dot(self.samples, columns[~hit], coef[~hit])
        if hit.any():
            slots, weights = slots[hit], coef[hit]
            for_slices(lambda part: _add_rows(self._table, slots, weights, part.start, out[part]),
                       size, max(2048, 2**19 // len(slots)))  # fmt: skip
        return out, size * (gram.cost * (len(due) + (~hit).sum()) + 0.2 * hit.sum())

    def _assign(self, stored: Array, samples: Array) -> None:
        self._slot[self._stored] = -1
        self._slot[stored] = np.arange(len(stored))
        self._stored, self.samples = stored, samples
        slots = len(self._memory) // len(samples)
        self._table = self._memory[: slots * len(samples)].reshape(slots, len(samples))


@compiled
def _add_rows(table: Array, slots: Array, weights: Array, first: int, out: Array) -> None:
    for k in range(len(slots)):
        row, weight = table[slots[k], first : first + len(out)], weights[k]
        for j in range(len(out)):
            out[j] += weight * row[j]


@compiled
def _compact(memory: Array, width: int, slots: Array, keep: Array) -> None:
    """Keep rows `slots` and columns `keep`, in place: no entry moves forward."""
    for k in range(len(slots)):
        source, target = memory[slots[k] * width :], memory[k * len(keep) :]
        for j in range(len(keep)):
            target[j] = source[keep[j]]
