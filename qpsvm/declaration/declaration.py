"""Points, a kernel and blocks of rows, flattened into arrays."""

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import scipy.sparse as sp

from qpsvm.declaration.rows import Rows
from qpsvm.declaration.symbol import Symbol
from qpsvm.errors import InputError
from qpsvm.kernels import Linear, psd
from qpsvm.kernels.gram import Gram
from qpsvm.kernels.supplied import as_kernel
from qpsvm.qp import Equalities
from qpsvm.runtime.validation import Array, dense, number

FIELDS = ("sign", "target", "lower", "upper", "ridge")


class Declaration:
    """minimise scale·(½‖w‖² + cost'u + Σ φ(ξ)), where ξ = target − sign·⟨w, Φ(x[index])⟩ − Eu.

    `Formulation` is the public face of this class and documents the arguments.

    Attributes
    ----------
    index, sign, target, lower, upper, ridge, E : ndarray
        One entry, or for E one row, per constraint row.
    names, cost, offset
        The free variables u, their costs, and the bias of the decision function, b = offset'u.
    gram : Gram
        The kernel on X. A linear kernel sees X − `origin`, where that changes only the bias.
    """

    def __init__(
        self,
        X: Any,
        rows: Rows | Sequence[Rows],
        *,
        kernel: Any = None,
        cost: Mapping[str, Any] | None = None,
        offset: Mapping[str, float] | None = None,
        scale: float = 1,
        weights: Array | None = None,
    ) -> None:
        kernel = as_kernel(kernel)
        self.X = kernel.check(X)
        self.kernel = kernel.fit(self.X, weights)
        self.n: int = self.X.shape[0]
        self.blocks = [rows] if isinstance(rows, Rows) else list(rows)
        self.names = list(dict.fromkeys(name for block in self.blocks for name in block.free))
        if unknown := {*(cost or ()), *(offset or ())} - {*self.names}:
            raise InputError(f"no row uses the free variable {unknown.pop()!r}")
        self.costs = [Symbol.of((cost or {}).get(name, 0)) for name in self.names]
        self.cost = np.array([symbol.evaluate(np.float64) for symbol in self.costs])
        self.offset = np.array([(offset or {"b": 1}).get(name, 0.0) for name in self.names], float)
        self.scale = number("scale", scale)

        self.indices = [_indices(block.index, self.n) for block in self.blocks]
        self.index = np.concatenate(self.indices)
        with np.errstate(divide="ignore"):  # a weight of 0 makes a ridge infinite
            table = self.table(lambda value, rows: np.asarray(value, np.float64))
        self.sign, self.target, self.lower, self.upper, self.ridge = table[: len(FIELDS)]
        self.E = np.array(table[len(FIELDS) :]).reshape(-1, len(self.index)).T
        off = np.isinf(self.ridge)
        self.lower[off] = self.upper[off] = self.ridge[off] = 0.0
        self._validate()
        self.live = np.flatnonzero((self.lower != 0) | (self.upper != 0))
        self.equalities = Equalities(self.E, self.cost)
        self.origin: Array | None = None
        self.gram = self._gram()

    def symbols(self, block: Rows) -> list[Symbol]:
        """A block's `FIELDS`, then its coefficient of each free variable."""
        penalty = block.penalty
        named = {"sᵢ": block.sign, "tᵢ": block.target, "lᵢ": penalty.lower, "uᵢ": penalty.upper,
                 "rᵢ": penalty.ridge}  # fmt: skip
        symbols = [Symbol.of(value, name) for name, value in named.items()]
        for name in self.names:
            value = block.free.get(name, 0)
            symbols.append(symbols[0] if value is block.sign else Symbol.of(value, "eᵢ"))
        return symbols

    def table(self, convert: Callable[[Any, Array], Any], keep: Array | None = None) -> list[Array]:
        """The arrays behind `symbols` over all blocks, for the rows `keep` if given."""
        columns, start = [], 0
        for block, index in zip(self.blocks, self.indices, strict=True):
            rows = np.arange(len(index))
            if keep is not None:
                rows = rows[np.isin(rows + start, keep)]
            start += len(index)
            symbols = self.symbols(block)
            for name, value in (item for symbol in symbols for item in symbol.values.items()):
                if np.shape(value) not in ((), index.shape):
                    raise InputError(f"{name} must be a number or have one entry for each of the "
                                     f"{len(index)} rows, but its shape is "
                                     f"{np.shape(value)}")  # fmt: skip
            values = [s.evaluate(lambda v, rows=rows: convert(v, rows)) for s in symbols]  # type: ignore[misc]
            columns.append([np.full(len(rows), value) for value in values])
        return [np.concatenate(parts) for parts in zip(*columns, strict=True)]

    def coef(self, alpha: Array) -> Array:
        """The coefficient of each sample in w = Σ coefᵢ Φ(xᵢ)."""
        return np.bincount(self.index, self.sign * alpha, self.n)

    @cached_property
    def shift(self) -> Array | None:
        """The change of u that stands in, at no cost, for adding 1 to every output, if any."""
        for k in range(len(self.names)):
            if self.cost[k] == 0 and np.array_equal(self.E[:, k], self.sign):
                return np.eye(len(self.names))[k]
        return None

    @cached_property
    def unit(self) -> float:
        """A typical size of ξ: 1 for margins, the spread of y for regression, 0 without targets."""
        target = self.target[self.live]
        largest = np.abs(target).max()
        if largest == np.abs(target).min():
            return float(largest)
        if self.shift is None:
            return float(largest * np.sqrt(np.mean((target / largest) ** 2)))
        # Targets far from 0 are known only to their last digit, and so is b.
        return float(largest * max(np.std(self.sign[self.live] * target / largest), 4e-9))

    @cached_property
    def spread(self) -> float:
        """Roughly the mean of ‖Φ(x) − Φ̄‖², from a few evenly spaced samples."""
        samples = self.index[self.live[:: len(self.live) // 32 + 1]]
        K = self.gram.block(samples, samples)
        size = K.diagonal().mean()
        centred = size - K.mean() if self.shift is not None else size
        return float(centred if centred > 1e-13 * size else size or 1.0)

    @cached_property
    def capacity(self) -> float:
        """A typical limit on α, such as C: the box, or where the ridge balances one `unit`."""
        with np.errstate(divide="ignore"):
            limits = np.minimum(self.upper - self.lower, (self.unit or self.spread) / self.ridge)
        limits = limits[self.live[:: len(self.live) // 256 + 1]]
        return float(np.sort(limits)[len(limits) // 2])

    @cached_property
    def alpha_unit(self) -> float:
        """A typical size of α: its limit, or enough to move an output by one `unit`."""
        enough = self.unit / self.spread if self.unit else np.abs(self.cost).max(initial=0) or 1.0
        return min(self.capacity, enough)

    def _gram(self) -> Gram:
        points = self.X
        if isinstance(self.kernel, Linear) and self.shift is not None:
            # Far from the origin, ⟨x, z⟩ would spend its digits on what the bias absorbs.
            full = sp.issparse(points) and 4 * points.nnz > points.shape[0] * points.shape[1]
            if full or not sp.issparse(points):
                counts = np.bincount(self.index[self.live], minlength=self.n)
                self.origin = counts @ points / counts.sum()
                points = dense(points) - self.origin
        gram = self.kernel.gram(points)
        if not np.isfinite(gram.diagonal).all():
            row = np.flatnonzero(~np.isfinite(gram.diagonal))[0]
            raise InputError(f"{self.kernel} overflows on row {row} of X; scale the features")
        return gram if self.kernel.psd else psd.checked(gram)

    def _validate(self) -> None:
        faults = {
            "sign, target and free must be finite": ~np.isfinite(
                self.sign + self.target + self.E.sum(axis=1)
            ),
            "a penalty needs lower ≤ 0 ≤ upper": ~((self.lower <= 0) & (self.upper >= 0)),
            "a penalty needs ridge ≥ 0": ~(self.ridge >= 0),
        }
        for rule, broken in faults.items():
            if broken.any():
                raise InputError(f"{rule}, which row {broken.argmax()} breaks")
        if not (self.lower.any() or self.upper.any()):
            raise InputError("every row is switched off: all penalties or weights are zero")


def _indices(index: Any, n: int) -> Array:
    if index is None:
        return np.arange(n)
    index = np.asarray(index)
    if index.ndim != 1 or index.dtype.kind not in "iu" or ((index < 0) | (index >= n)).any():
        raise InputError(f"index must be a list of sample numbers from 0 to {n - 1}")
    return index.astype(np.int64)
