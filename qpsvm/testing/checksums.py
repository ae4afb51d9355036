"""Recognise a problem again without storing its data.

A hash would not do: standardised features, a Gram matrix and ``gamma="scale"`` all differ in their
last bits on other hardware. A checksum here is a sum with fixed random weights, so rounding moves
it by rounding, and an edit or a change of order moves it by the size of the edit.
"""

import re
import zlib
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from qpsvm.formulations import Formulation
from qpsvm.runtime.validation import Floats, Ints, Matrix

ROUNDING = 1e-10  # relative; it leaves preprocessing in float64 room to lose six digits
CANCELLED = 1e-4  # of a typical column: one that is smaller may be what centring left of a constant
MOST_COLUMNS = 32  # checksums of the columns of X; those of a wider X are pooled
KERNEL_SAMPLE = 64  # samples on which the kernel is evaluated


class Checksums(NamedTuple):
    """Weighted sums, and the same sums of absolute values, which scale their rounding."""

    sums: Floats
    sizes: Floats

    def moved(self, recorded: Floats | list[float]) -> Ints:
        """The positions at which `recorded` differs by more than rounding."""
        if np.shape(recorded) != self.sums.shape:
            return np.arange(max(np.size(recorded), len(self.sums)))
        return np.flatnonzero(~(np.abs(self.sums - recorded) <= ROUNDING * self.sizes))


def of_samples(d: Formulation) -> dict[str, Checksums]:
    """A checksum of each row of X, and each y as it is."""
    y = np.zeros(d.n) if d.y is None else np.asarray(d.y, float)
    rows = _by_row(_numbers(d.X))
    # An entry that cancelled to about 0 keeps the rounding of a typical one.
    parts = {"X": rows, "y": Checksums(y, np.abs(y))}
    return {
        name: Checksums(sums, sizes + np.median(sizes)) for name, (sums, sizes) in parts.items()
    }


def of_problem(d: Formulation) -> dict[str, Checksums]:
    """A few checksums for each part of the declaration."""
    points = _numbers(d.layout.points)
    # These see a small feature move, which a large one hides in the checksum of its row.
    pool = np.arange(points.shape[1]) % MOST_COLUMNS
    sums, sizes = (np.bincount(pool, values).astype(float) for values in _by_row(points.T))
    rows = np.linspace(0, d.n - 1, min(d.n, KERNEL_SAMPLE)).astype(np.int64)
    box = [np.where(np.isinf(end), 0.0, end) for end in (d.lower, d.upper)]
    unbounded = np.isinf(np.column_stack([d.lower, d.upper]))
    return {
        "features": Checksums(sums, sizes + CANCELLED * np.median(sizes)),
        "kernel": _totals(d.kernel.gram(d.kernel.subset(d.X, rows, rows)).full()),
        "constraints": _totals(d.S.tocsr(), d.E.tocsr()),
        "targets": _totals(np.zeros(1) if d.sphere else d.target),  # a ball's follow from K
        "penalties": _totals(*box, unbounded, d.ridge, d.cost, np.array([d.scale])),
    }


def described(value: object) -> str:
    """The repr of a problem or a kernel, without the address that a callable's has."""
    return re.sub(r" at 0x[0-9a-fA-F]+", "", repr(value))


def _numbers(X: Matrix) -> Matrix:
    """X as a matrix. Objects other than strings are known only by their kernel values."""
    if X.ndim == 2:
        return X
    return np.array([[zlib.crc32(ascii(str(x)).encode()) if isinstance(x, str) else 0] for x in X])


def _weights(count: int, seed: int) -> Floats:
    # NumPy promises that this generator's stream, unlike default_rng's, will never change.
    return np.random.RandomState(seed).uniform(1, 2, count)


def _by_row(M: Matrix) -> Checksums:
    weights = _weights(M.shape[1], seed=0)
    return Checksums(M @ weights, abs(M) @ weights)


def _totals(*arrays: Matrix) -> Checksums:
    """One checksum for each array."""
    totals = []
    for array in arrays:
        M = sp.csr_matrix(array[:, None] if array.ndim == 1 else array, dtype=float)
        totals.append(np.array(_by_row(M)) @ _weights(M.shape[0], seed=1))
    return Checksums(*np.transpose(totals))
