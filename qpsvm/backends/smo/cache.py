"""Products with kernel columns, keeping the columns that are asked for again and again."""

import numpy as np

from qpsvm.kernels.gram import Gram
from qpsvm.kernels.tiles import add_rows, gather, read_only
from qpsvm.qp.tuning import DEAR_ENTRY, READ_COST, READS_A_TASK, STORE_COST
from qpsvm.runtime.jit import compiled
from qpsvm.runtime.threads import for_slices
from qpsvm.runtime.validation import Floats, Ints


class ColumnCache:
    """K[samples, columns] @ coef for a changing list of `samples`, within `budget` bytes."""

    def __init__(self, gram: Gram, budget: float) -> None:
        self._gram, n = gram, gram.shape[0]
        cheap = gram.features is not None  # a product with explicit features needs no columns
        entries = budget / np.dtype(gram.dtype).itemsize
        self._memory = np.empty(0 if cheap else int(min(entries, n**2)), gram.dtype)
        self._cost = gram.cost * 8 / self._memory.itemsize  # for as many bytes as a float64 has
        self._slot, self._visits = np.full(n, -1), np.zeros(n)
        self._stored = self.samples = np.empty(0, np.int64)

    def serve(self, samples: Ints) -> None:
        """Serve `samples` from now on. Their columns are kept unless one of them is new."""
        wanted = np.zeros(len(self._slot), bool)
        wanted[samples] = True
        keep = np.flatnonzero(wanted[self.samples])
        slots = np.flatnonzero(wanted[self._stored] & (len(keep) == len(samples)))
        if len(slots):
            _compact(self._memory, len(self.samples), slots, keep)
        if len(keep) < len(samples):
            self._visits[:] = 0
        self._assign(self._stored[slots], samples)

    def block(self, chosen: Ints) -> Floats:
        """K on some of `samples`, read from stored columns where that is quicker."""
        gram = self._gram
        if self._cost < DEAR_ENTRY:
            return gram.block(chosen, chosen)
        if 2 * len(chosen) >= len(self.samples):
            self._store(chosen)
        slots = self._slot[chosen]
        if slots.max(initial=-1) < 0:
            return gram.block(chosen, chosen)
        K = gather(
            read_only(self._table), np.maximum(slots, 0), np.searchsorted(self.samples, chosen)
        )
        K[slots < 0] = gram.block(chosen[slots < 0], chosen)
        return K

    def dot(self, columns: Ints, coef: Floats) -> tuple[Floats, float]:
        """The product, and roughly the nanoseconds that it took."""
        gram, size = self._gram, len(self.samples)
        if size == 0:
            return np.zeros((0, *coef.shape[1:])), 0.0
        self._visits[columns] += 1
        # As in renting skis: store a column once recomputing it has cost as much as storing.
        stored = self._store(columns[self._visits[columns] * (self._cost - READ_COST) > STORE_COST])
        slots = self._slot[columns]
        hit = slots >= 0
        out = np.zeros((size, *coef.shape[1:]))
        if hit.any():
            sums = np.zeros((out.size // size, size))
            slots, weights = slots[hit], np.array(coef[hit].T, order="C", ndmin=2)
            for_slices(
                lambda part: add_rows(self._table, slots, weights, part.start, part.stop, sums),
                size,
                max(READS_A_TASK // len(slots), READS_A_TASK // 256),
            )
            out = sums.T.reshape(out.shape)
        if not hit.all():
            out += gram.dot(self.samples, columns[~hit], coef[~hit])
        return out, size * (gram.cost * (stored + (~hit).sum()) + READ_COST * hit.sum())

    def _store(self, columns: Ints) -> int:
        """Store those of `columns` that are new and fit. Returns how many."""
        due = columns[self._slot[columns] < 0]
        if len(self._stored) + len(due) > len(self._table) > 4 * len(columns):
            self._visits[:] = 0  # full: begin again with the columns that are in use now
            self._assign(self._stored[:0], self.samples)
        due, first = due[: len(self._table) - len(self._stored)], len(self._stored)
        if len(due):
            self._gram.fill(due, self.samples, self._table[first : first + len(due)])
            self._assign(np.concatenate([self._stored, due]), self.samples)
        return len(due)

    def _assign(self, stored: Ints, samples: Ints) -> None:
        self._slot[self._stored] = -1
        self._slot[stored] = np.arange(len(stored))
        self._stored, self.samples = stored, samples
        slots = len(self._memory) // max(len(samples), 1)
        self._table = self._memory[: slots * len(samples)].reshape(slots, len(samples))


@compiled
def _compact(memory: Floats, width: int, slots: Ints, keep: Ints) -> None:
    """Keep rows `slots` and columns `keep`, in place: no entry moves forward."""
    for k in range(len(slots)):
        source, target = memory[slots[k] * width :], memory[k * len(keep) :]
        for j in range(len(keep)):
            target[j] = source[keep[j]]
