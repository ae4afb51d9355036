"""Points, a kernel and blocks of rows, flattened into arrays."""

from collections.abc import Callable, Mapping, Sequence
from copy import copy
from typing import Any, Self

import numpy as np
import scipy.sparse as sp

from qpsvm.declaration.rows import Rows
from qpsvm.declaration.symbol import Symbol
from qpsvm.errors import InputError
from qpsvm.kernels import Kernel, Linear, PolynomialMap, psd
from qpsvm.kernels.gram import FeatureGram, Gram
from qpsvm.kernels.supplied import as_kernel
from qpsvm.qp import Equalities, yardsticks
from qpsvm.runtime.cached import cached_property
from qpsvm.runtime.ownership import private
from qpsvm.runtime.validation import EPS, Array, Floats, dense, number

FIELDS = ("sign", "target", "lower", "upper", "ridge")
# The rows behind a median of each column of X, and behind a median of kernel values.
CENTRE_SAMPLE, KERNEL_SAMPLE = 1001, 49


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
        The kernel on X. Explicit features are taken from `origin`, where that changes only the
        bias: far from it, ⟨x, z⟩ would spend its digits on what the bias absorbs.
    """

    sphere = False  # whether w is the centre of a ball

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
        self.X = private(kernel.check(X))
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
        self.gram = self._gram(self.kernel)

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
    def norms(self) -> Floats:
        """‖s·Φ(x)‖ for each row."""
        return np.abs(self.sign) * np.sqrt(np.abs(self.gram.diagonal))[self.index]

    @cached_property
    def leverage(self) -> Floats:
        """How many times more than a typical row's each α moves f, and at least 1."""
        return yardsticks.leverage(self.norms, self.norms[self.live])

    @cached_property
    def centre(self) -> float:
        """The median of the outputs that the targets ask for, if the bias can absorb it."""
        rows = self.live[self.sign[self.live] != 0]
        if self.shift is None:
            return 0.0
        return yardsticks.median(self.target[rows] / self.sign[rows])

    @cached_property
    def scales(self) -> yardsticks.Scales:
        """The typical sizes of the targets, the kernel and the multipliers."""
        live, sign = self.live, self.sign[self.live]
        samples = self.index[live[yardsticks.sample(len(live), KERNEL_SAMPLE)]]
        floats = any((e == self.sign).all() or (e == -self.sign).all() for e in self.E.T)
        spread = yardsticks.kernel_spread(self.gram.block(samples, samples), centred=floats)
        spread *= yardsticks.typical(sign**2) or 1.0
        boxes, target = (self.upper - self.lower)[live], 0.0
        if not self.sphere:  # whose targets grow with the distance from 0, and say nothing of R²
            reach = len(live) * yardsticks.median(boxes) * spread
            centred = self.target[live] - sign * self.centre
            target = yardsticks.target_size(self.target[live], centred, reach)
        with np.errstate(divide="ignore"):  # a ridge limits α to where it balances a typical ξ
            capacity = yardsticks.median(np.minimum(boxes, (target or spread) / self.ridge[live]))
        return yardsticks.Scales(target, spread, capacity, self.sphere)

    @property
    def feature_noise(self) -> Floats:
        """The rounding error of each computed feature that taking off `origin` leaves behind."""
        if self.origin is None or isinstance(self.kernel, Linear):
            return np.zeros(self.gram.features.shape[1])
        return EPS * np.abs(self.origin)

    @property
    def w_origin(self) -> Floats | float:
        """What to add to w for points in the user's own coordinates: a ball's centre moves."""
        return self.origin if self.sphere and self.origin is not None else 0.0

    def displacement(self, w: Floats | None) -> Floats:
        """What to add to u for points in the user's own coordinates."""
        if self.origin is None or w is None:
            return np.zeros(len(self.names))
        if self.sphere:  # 2ρ = ‖w‖² − R²
            return np.array([self.origin @ (w + self.origin / 2)])
        return -np.asarray(self.shift) * (self.origin @ w)

    def through(self, kernel: Kernel) -> Self:
        """The same declaration with its values computed by `kernel`, which must equal its own."""
        other = copy(self)
        for derived in ("norms", "leverage", "scales"):
            vars(other).pop(derived, None)
        other.gram = other._gram(kernel)
        return other

    def _gram(self, kernel: Kernel) -> Gram:
        gram = kernel.gram(self.X)
        # Other models sum over support vectors, whose rounding the certificate must see.
        explicit = isinstance(kernel, Linear | PolynomialMap)
        if explicit and (self.sphere or self.shift is not None):
            gram = self._centred(gram)
        if not np.isfinite(gram.diagonal).all():
            row = np.flatnonzero(~np.isfinite(gram.diagonal))[0]
            raise InputError(f"{self.kernel} overflows on row {row} of X; scale the features")
        gram = gram if kernel.psd else psd.checked(gram)
        if self.sphere:  # its targets follow the kernel's values wherever those were changed
            self.target = gram.diagonal[self.index] / 2
        return gram

    def _centred(self, gram: Gram) -> Gram:
        """`gram` about the median of each feature. A mean would follow one far row."""
        points = gram.features
        if sp.issparse(points) and 4 * points.nnz <= points.shape[0] * points.shape[1]:
            return gram  # centring would fill it in
        points, samples = dense(points), np.flatnonzero(np.bincount(self.index[self.live]))
        chosen = points[samples[yardsticks.sample(len(samples), CENTRE_SAMPLE)]]
        self.origin = np.partition(chosen, len(chosen) // 2, axis=0)[len(chosen) // 2]
        return FeatureGram(points - self.origin)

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
