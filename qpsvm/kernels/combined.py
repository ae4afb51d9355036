"""Lazy Gram matrices that are entrywise functions of other Gram matrices."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np
import scipy.sparse as sp

from qpsvm.kernels.gram import FeatureGram, Gram, first_copies
from qpsvm.runtime.cached import cached_property
from qpsvm.runtime.threads import for_slices
from qpsvm.runtime.validation import Floats, Ints

# A tile is tall enough to repay laying out its columns, and small enough to stay in cache.
HEIGHT, ENTRIES = 384, 384 * 256


class EntrywiseGram(Gram):
    """A subclass gives `combine`, which is then applied a tile at a time."""

    def __init__(self, parts: Sequence[Gram]) -> None:
        self.parts, self.shape = parts, parts[0].shape
        self.cost = sum(part.cost + 0.5 for part in parts)

    def combine(self, values: Iterator[Floats]) -> Floats:
        """The entries, from the same entries of each part. It may overwrite those."""
        raise NotImplementedError

    def block(self, rows: Ints, columns: Ints) -> Floats:
        return self._combined(lambda part: part.block(rows, columns))

    def fill(self, rows: Ints, columns: Ints, out: Floats) -> None:
        def write(down: slice, across: slice) -> None:
            out[down, across] = self.block(rows[down], columns[across])

        _for_tiles(write, len(rows), len(columns))

    def dot(self, rows: Ints, columns: Ints, coef: Floats) -> Floats:
        out = np.zeros((len(rows), *coef.shape[1:]))

        def add(down: slice, across: slice) -> None:
            out[down] += self.block(rows[down], columns[across]) @ coef[across]

        _for_tiles(add, len(rows), len(columns))
        return out

    @cached_property
    def diagonal(self) -> Floats:
        return self._combined(lambda part: part.diagonal.copy())

    @cached_property
    def twins(self) -> Ints:
        """Two samples are the same point if no part tells them apart."""
        return first_copies(np.column_stack([part.twins for part in self.parts]).astype(float))

    def _combined(self, entries: Callable[[Gram], Floats]) -> Floats:
        with np.errstate(over="ignore", invalid="ignore"):  # the formulation reports an overflow
            return self.combine(map(entries, self.parts))


class SumGram(EntrywiseGram):
    """Σ weightₖ·Kₖ."""

    def __init__(self, parts: Sequence[Gram], weights: Sequence[float]) -> None:
        super().__init__(parts)
        self.weights = weights

    def combine(self, values: Iterator[Floats]) -> Floats:
        terms = (
            value if weight == 1 else np.multiply(value, weight, out=value)
            for value, weight in zip(values, self.weights, strict=True)
        )
        return _fold(np.add, terms)

    def dot(self, rows: Ints, columns: Ints, coef: Floats) -> Floats:
        # The product distributes over the sum, so each part keeps its own fast way.
        return self._combined(lambda part: part.dot(rows, columns, coef))


class ProductGram(EntrywiseGram):
    """Π Kₖ, entry by entry."""

    def combine(self, values: Iterator[Floats]) -> Floats:
        return _fold(np.multiply, values)


class PowerGram(EntrywiseGram):
    """Each entry of K to a whole power."""

    def __init__(self, part: Gram, exponent: int) -> None:
        super().__init__([part])
        self.exponent = exponent

    def combine(self, values: Iterator[Floats]) -> Floats:
        # Repeated squaring: NumPy's power calls pow() for each entry, which is many times slower.
        base, bits = next(values), bin(self.exponent)[3:]
        power = base.copy() if "1" in bits else base
        for bit in bits:
            power *= power
            if bit == "1":
                power *= base
        return power


def weighted_sum(parts: Sequence[Gram], weights: Sequence[float], square: bool) -> Gram:
    """Σ weightₖ·Kₖ. Explicit features stay explicit, side by side, since solvers gain by them."""
    if not square or any(part.features is None for part in parts):
        return SumGram(parts, weights)
    blocks = [part.features * weight**0.5 for part, weight in zip(parts, weights, strict=True)]
    if any(map(sp.issparse, blocks)):
        return FeatureGram(sp.hstack([sp.csr_matrix(block) for block in blocks], format="csr"))
    return FeatureGram(np.hstack(blocks))


def _fold(operation: np.ufunc, values: Iterator[Floats]) -> Floats:
    total = next(values)
    for value in values:
        operation(total, value, out=total)
    return total


def _for_tiles(task: Callable[[slice, slice], None], rows: int, columns: int) -> None:
    """Run `task` on every tile. A strip of rows belongs to one thread, so sums keep their order."""
    height = max(HEIGHT, ENTRIES // max(columns, 1))

    def strip(down: slice) -> None:
        width = ENTRIES // (down.stop - down.start)
        for start in range(0, columns, width):
            task(down, slice(start, start + width))

    for_slices(strip, rows, height)
