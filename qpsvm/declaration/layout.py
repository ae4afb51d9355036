"""Number the rows, points and free variables of a declaration, and evaluate its symbols."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Generic, NamedTuple

import numpy as np
import scipy.sparse as sp
from numpy.typing import ArrayLike

from qpsvm.declaration.rows import Rows
from qpsvm.declaration.symbol import Convert, Expression, Numbers, Symbol, floats
from qpsvm.declaration.terms import Entry, Term, positions
from qpsvm.errors import InputError
from qpsvm.qp import RowMap
from qpsvm.runtime.validation import (
    EPS,
    Floats,
    Ints,
    Mask,
    Matrix,
    Samples,
    dense,
    is_sparse,
)

CANCELLED = 4 * EPS  # of its terms: a coefficient this small is 0, as b's in a difference of means


class Entries(NamedTuple, Generic[Numbers]):
    """A sparse matrix, in which entries with the same row and column add up."""

    row: Ints
    column: Ints
    value: Numbers


class Table(NamedTuple, Generic[Numbers]):
    """A declaration in numbers. S's columns are point·outputs + output; E's are the variables."""

    S: Entries[Numbers]
    target: Numbers
    lower: Numbers
    upper: Numbers
    ridge: Numbers
    E: Entries[Numbers]
    cost: Numbers


class Layout:
    """Blocks of rows, with everything that they refer to in one order.

    Attributes
    ----------
    points : matrix
        The samples, and then the other points that the rows look at.
    sizes : list of int
        The number of rows in each block.
    variables : dict
        Each free variable's place in the vector u. Those in `vectors` were declared as vectors.
    bias, columns
        The variables that are part of f in every row: b, and those that multiply columns of X.
    """

    def __init__(
        self,
        X: Matrix,
        blocks: Sequence[Rows],
        check: Callable[[Samples, str], Matrix],
        *,
        cost: Mapping[str, Expression],
        outputs: int,
        bias: bool,
        columns: Mapping[str, ArrayLike],
    ) -> None:
        self.blocks, self.n, self.outputs, self.bias = list(blocks), X.shape[0], outputs, bias
        self.columns = {name: _columns(name, chosen, X) for name, chosen in columns.items()}
        self._places: dict[int, Ints] = {}  # the points of each term
        self.points = self._gather(X, check)
        self.sizes = [self._size(block) for block in self.blocks]
        self.variables, self.vectors = self._variables()
        if unknown := cost.keys() - self.variables.keys():
            raise InputError(f"no row uses the free variable {unknown.pop()!r}")
        self.costs = {name: Symbol.of(cost.get(name, 0), "cᵢ") for name in self.variables}

    @property
    def width(self) -> int:
        """The length of u."""
        return max((place.stop for place in self.variables.values()), default=0)

    @property
    def side_rows(self) -> Mask:
        """The rows that constrain f away from the samples, or a combination of many."""
        aside = [
            any(term.points is not None or term.matrix is not None for term in block.terms)
            for block in self.blocks
        ]
        return np.repeat(aside, self.sizes)

    def places(self, term: Term) -> Ints:
        """The point of each of a term's values of f."""
        return self._places[id(term)]

    def symbols(self) -> Iterator[Symbol]:
        """Every expression in the declaration."""
        yield from self.costs.values()
        for block in self.blocks:
            yield from block.symbols.values()
            yield from (term.coefficient for term in block.terms)
            for coefficient in block.coefficients.values():
                yield coefficient.coefficient if isinstance(coefficient, Entry) else coefficient

    def table(self, convert: Convert[Numbers], keep: Ints | None = None) -> Table[Numbers]:
        """The numbers behind the symbols, for the rows `keep` (ascending) if given."""
        vectors, S, E, start, first = [], [], [], 0, 0
        for block, size in zip(self.blocks, self.sizes, strict=True):
            rows = None if keep is None else keep[(start <= keep) & (keep < start + size)] - start
            part = _Part(size, rows, first, convert)
            sign, *others = (part.evaluate(symbol) for symbol in block.symbols.values())
            vectors.append(others)
            S += [self._term(term, sign, part) for term in block.terms]
            E += [self._free(name, c, part) for name, c in block.coefficients.items()]
            start, first = start + size, first + len(sign)
        entries = _joined(S)
        E += self._in_every_row(entries, convert)
        costs = [
            _Part(place.stop - place.start, None, 0, convert).evaluate(self.costs[name])
            for name, place in self.variables.items()
        ]
        target, lower, upper, ridge = map(np.concatenate, zip(*vectors, strict=True))
        cost = np.concatenate(costs) if costs else target[:0]
        return Table(entries, target, lower, upper, ridge, _joined(E), cost)

    def in_floats(self) -> tuple[RowMap, RowMap, Table[Floats]]:
        """S, E and the rest of the table. A row with an infinite ridge is switched off."""
        with np.errstate(divide="ignore"):  # a weight of 0 makes a ridge infinite
            table = self.table(floats)
        off = np.isinf(table.ridge)
        table.lower[off] = table.upper[off] = table.ridge[off] = 0.0
        _validate(table)
        size = len(table.target)
        S = _row_map(table.S, size, self.points.shape[0], self.outputs)
        return S, _row_map(table.E, size, self.width, 1), table

    def _gather(self, X: Matrix, check: Callable[[Samples, str], Matrix]) -> Matrix:
        parts, count = [X], self.n
        for term in (term for block in self.blocks for term in block.terms):
            if id(term) in self._places:
                continue
            if term.points is not None:
                parts.append(check(term.points, "points"))
                if parts[-1].shape[1:] != X.shape[1:]:
                    raise InputError(
                        f"points has {parts[-1].shape[1]} features, but X has {X.shape[1]}"
                    )
                places, count = count + np.arange(parts[-1].shape[0]), count + parts[-1].shape[0]
            elif term.index is None:
                places = np.arange(self.n)
            else:
                what = "index must be a list of sample numbers"
                places = np.atleast_1d(positions(term.index, what, self.n))
            self._places[id(term)] = places
        if len(parts) == 1:
            return X
        if is_sparse(X):
            return sp.vstack([sp.csr_matrix(part) for part in parts], format="csr")
        return np.concatenate([dense(part) for part in parts])

    def _size(self, block: Rows) -> int:
        sizes = set()
        for term in block.terms:
            count = len(self.places(term))
            if term.matrix is not None and term.matrix.shape[1] != count:
                raise InputError(
                    f"the matrix before At has {term.matrix.shape[1]} columns for {count} points"
                )
            sizes.add(count if term.matrix is None else term.matrix.shape[0])
        if len(sizes) > 1:
            raise InputError(f"the terms of a block must have as many rows, not {sorted(sizes)}")
        return sizes.pop()

    def _variables(self) -> tuple[dict[str, slice], set[str]]:
        own = {"b": self.outputs} if self.bias else {}
        own |= {name: len(chosen) * self.outputs for name, chosen in self.columns.items()}
        sizes, vectors = dict(own), set(self.columns) | ({"b"} if own.get("b", 1) > 1 else set())
        for block in self.blocks:
            for name, coefficient in block.coefficients.items():
                if name in own:
                    raise InputError(f"{name} is part of f in every row; leave it out of `free`")
                size = _length(coefficient)
                sizes[name] = max(sizes.get(name, 1), size or 1)
                vectors |= {name} if size is not None else set()
        ends = np.cumsum(list(sizes.values()), dtype=int).tolist()
        places = {
            name: slice(end - sizes[name], end) for name, end in zip(sizes, ends, strict=True)
        }
        return places, vectors

    def _term(self, term: Term, sign: Numbers, part: "_Part[Numbers]") -> Entries[Numbers]:
        columns = self.places(term)
        if term.output is None and self.outputs > 1:
            raise InputError(f"f has {self.outputs} outputs, so each At must name its output")
        if term.output is not None:
            output = positions(term.output, "output must be whole numbers", self.outputs)
            columns = columns * self.outputs + _each("output", output, len(columns))
        value = sign if term.coefficient.is_one else sign * part.evaluate(term.coefficient)
        if term.matrix is None:
            return Entries(part.numbers, part.chosen(columns), value)
        M = sp.coo_matrix(part.chosen(term.matrix))
        return Entries(part.numbers[M.row], columns[M.col], value[M.row] * part.convert(M.data))

    def _free(
        self, name: str, coefficient: Symbol | Entry, part: "_Part[Numbers]"
    ) -> Entries[Numbers]:
        first, size = self.variables[name].start, len(part.numbers)
        if isinstance(coefficient, Entry):
            entry = part.chosen(_each(name, _entries(coefficient), part.size))
            return Entries(part.numbers, first + entry, part.evaluate(coefficient.coefficient))
        if (width := _length(coefficient)) is None:
            return Entries(part.numbers, np.full(size, first), part.evaluate(coefficient))
        columns = np.tile(first + np.arange(width), size)
        values = part.evaluate(coefficient, width).ravel()
        return Entries(np.repeat(part.numbers, width), columns, values)

    def _in_every_row(
        self, S: Entries[Numbers], convert: Convert[Numbers]
    ) -> Iterator[Entries[Numbers]]:
        """The coefficients of b and of each β: what the rows make of 1, and of a column of X."""
        point, output = np.divmod(S.column, self.outputs)
        if self.bias:
            yield Entries(S.row, self.variables["b"].start + output, S.value)
        for name, chosen in self.columns.items():
            for j, values in enumerate(dense(self.points[:, chosen]).T):
                first = self.variables[name].start + j * self.outputs
                yield Entries(S.row, first + output, S.value * convert(values)[point])


class _Part(Generic[Numbers]):
    """The chosen `rows` of a block of `size`, or all, which are numbered from `first`."""

    def __init__(self, size: int, rows: Ints | None, first: int, convert: Convert[Numbers]) -> None:
        self.size, self.rows = size, rows
        self.convert: Convert[Numbers] = convert
        self.numbers = first + np.arange(size if rows is None else len(rows))

    def chosen(self, values: Matrix) -> Matrix:
        return values if self.rows is None else values[self.rows]

    def evaluate(self, symbol: Symbol, width: int | None = None) -> Numbers:
        """The symbol's value for each row, or with a `width` a row of that many values."""
        shape = (len(self.numbers),) if width is None else (len(self.numbers), width)
        for name, value in symbol.values.items():
            if np.shape(value) not in ((), (self.size,), (self.size, width)):
                _each(name, value, self.size)

        def number(value: ArrayLike) -> Numbers:
            if not isinstance(value, np.ndarray) or value.ndim == 0:
                return self.convert(value)
            values = self.convert(self.chosen(value))
            return values[:, None] if values.ndim < len(shape) else values

        return np.full(shape, symbol.evaluate(number))


def _each(name: str, values: ArrayLike, size: int) -> Ints:
    if np.shape(values) not in ((), (size,)):
        raise InputError(
            f"{name} must be a number or have one entry for each of the {size} rows, but its shape "
            f"is {np.shape(values)}"
        )
    return np.broadcast_to(values, size)


def _entries(entry: Entry) -> Ints:
    return positions(entry.index, "an Entry's index must be whole numbers", np.inf)


def _length(coefficient: Symbol | Entry) -> int | None:
    """The number of entries of a free vector with this coefficient; None for a scalar."""
    if isinstance(coefficient, Entry):
        return int(_entries(coefficient).max(initial=0)) + 1
    matrices = (value for value in coefficient.values.values() if np.ndim(value) == 2)
    return next((np.shape(value)[1] for value in matrices), None)


def _columns(name: str, chosen: ArrayLike, X: Matrix) -> Ints:
    what = f"the columns of {name} must be column numbers of X"
    return np.atleast_1d(positions(Symbol("j", chosen), what, X.shape[1] if X.ndim == 2 else 0))


def _joined(parts: Sequence[Entries[Numbers]]) -> Entries[Numbers]:
    if len(parts) == 1:
        return parts[0]
    empty = np.empty(0, np.int64), np.empty(0, np.int64), np.empty(0)
    return Entries._make(map(np.concatenate, zip(*parts, strict=True)) if parts else empty)


def _row_map(entries: Entries[Floats], size: int, points: int, outputs: int) -> RowMap:
    row, column, value = entries
    if outputs == 1 and len(row) == size and (row[1:] > row[:-1]).all():
        return RowMap.one_each(column, value, points)
    if len(row) == 0:
        return RowMap(np.zeros(size + 1, np.int64), column, column, value, points, outputs)
    # The imaginary part adds up the sizes of the terms.
    sums = sp.csr_matrix((value + 1j * np.abs(value), (row, column)), (size, points * outputs))
    sums.data[np.abs(sums.data.real) <= CANCELLED * sums.data.imag] = 0
    sums.eliminate_zeros()
    real = sp.csr_matrix((sums.data.real.copy(), sums.indices, sums.indptr), sums.shape)
    return RowMap.of(real, outputs)


def _validate(table: Table[Floats]) -> None:
    everyone = np.arange(len(table.target))
    finite = "sign, target and free must be finite"
    rules = [
        (finite, table.S.row, np.isfinite(table.S.value)),
        (finite, everyone, np.isfinite(table.target)),
        (finite, table.E.row, np.isfinite(table.E.value)),
        ("a penalty needs lower ≤ 0 ≤ upper", everyone, (table.lower <= 0) & (table.upper >= 0)),
        ("a penalty needs ridge ≥ 0", everyone, table.ridge >= 0),
    ]
    for rule, rows, kept in rules:
        if not kept.all():
            raise InputError(f"{rule}, which row {rows[kept.argmin()]} breaks")
    if not np.isfinite(table.cost).all():
        raise InputError("the cost of a free variable must be finite")
    if not (table.lower < table.upper).any():
        raise InputError("every row is switched off: all penalties or weights are zero")
