"""A whole declaration in symbols, from which its primal, dual and conditions are written."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from qpsvm.declaration import Entry, Rows, Symbol
from qpsvm.declaration.symbol import floats
from qpsvm.declaration.terms import Term
from qpsvm.problems.blocks import Block, Value, grouped
from qpsvm.problems.indices import ENTRY, Indices, indices_of, values_of
from qpsvm.problems.names import Names
from qpsvm.problems.typeset import subscript

if TYPE_CHECKING:
    from qpsvm.formulations import Formulation


@dataclass(frozen=True)
class Variable:
    """A free variable.

    Attributes
    ----------
    letter : str
        The index of its entries; empty for a number, or a vector that is written as a whole.
    offset : float
        Its share in the bias of f.
    columns : list of int
        The columns of X that it multiplies in f.
    """

    name: str
    letter: str
    cost: Symbol
    offset: float
    columns: list[int]

    def entry(self, position: str) -> Symbol:
        return Symbol(self.name + subscript(position))

    def at_output(self, value: Value) -> Symbol:
        return self.entry(value.output)


class Symbolic:
    """The `variables` and `blocks` of a formulation, and the `names` that they use."""

    def __init__(self, d: "Formulation") -> None:
        self._d, layout = d, d.layout
        self.names = Names(d.names)
        indices = indices_of(layout, self.names)
        for number, own in enumerate(indices):
            self.names.reserve(str(self._own(letter, own, number)) for letter in "αξ")
        self.variables = [self._variable(name, indices) for name in d.names]
        ends = np.cumsum([0, *layout.sizes])
        self.blocks = [
            self._block(rows, indices[number], number, slice(*ends[number : number + 2]))
            for number, rows in enumerate(layout.blocks)
        ]

    def _own(self, letter: str, indices: Indices, number: int) -> Symbol:
        """A block's α or ξ."""
        prime = "′" * (letter in self._d.layout.vectors)
        return Symbol(letter + indices.subscript + prime + "*" * number)

    def _variable(self, name: str, indices: list[Indices]) -> Variable:
        d, place = self._d, self._d.layout.variables[name]
        entries = d.parts.variables.reshape(-1, d.S.outputs)[:, 0]
        columns = d.parts.columns[(place.start <= entries) & (entries < place.stop)].tolist()
        offset = float(np.ravel(d.offset[place.start])[0])
        letter = ""
        if name in d.layout.vectors and (d.S.outputs > 1 or not columns):
            letter = self._shared_letter(name, indices) or ENTRY
        keys = {letter: np.arange(place.stop - place.start)} if letter and not columns else {}
        cost = d.layout.costs[name]
        if columns and any(map(np.ndim, cost.values.values())):  # a vector, like the variable
            cost = Symbol(self.names.of_matrix("c", cost.evaluate(floats)) + subscript(letter))
        elif any(map(np.ndim, cost.values.values())):
            cost = self.names.of(cost, keys or {"i": np.arange(1)})
        else:
            cost = self.names.of(cost, {})
        return Variable(name, letter, cost, offset, columns)

    def _shared_letter(self, name: str, indices: list[Indices]) -> str | None:
        """The index that picks this vector's entries, if it can be held fixed in every sum."""
        letters: set[str | None] = set()
        for rows, own in zip(self._d.layout.blocks, indices, strict=True):
            used = rows.coefficients.get(name)
            if isinstance(used, Entry) and used.index is not None and not own.condition:
                letters.add(own.letter(values_of(used.index)))
            elif used is not None:
                return None
        return letters.pop() if len(letters) == 1 else None

    def _block(self, rows: Rows, indices: Indices, number: int, own: slice) -> Block:
        declared = list(rows.symbols.values())
        sign, target, lower, upper, ridge = (self.names.of(s, indices.keys) for s in declared)
        infinite = [np.isinf(bound.evaluate(floats)).all() for bound in declared[2:4]]
        block = Block(
            indices=indices,
            alpha=self._own("α", indices, number),
            xi=self._own("ξ", indices, number),
            sign=sign,
            values=[self._value(term, indices) for term in rows.terms],
            target=target,
            lower=None if infinite[0] else lower,
            upper=None if infinite[1] else upper,
            ridge=ridge if ridge.terms else None,
            free={
                u.name: self._coefficient(u, rows.coefficients[u.name], indices)
                for u in self.variables
                if u.name in rows.coefficients and not u.columns
            },
            output=Symbol.of(0),
            goal=target,
            dummy=Symbol(self.names.unused("a")),
        )
        self._write_sides(block, own)
        return block

    def _write_sides(self, block: Block, own: slice) -> None:
        """sign·f(x) holds some of each variable. Any rest goes to the other side."""
        f = block.applied(lambda v: Symbol(f"f{subscript(v.output)}({v.point})"))
        for u in self.variables:
            if u.columns or self._all_in_f(u, own):
                continue
            coefficient, position = block.free.get(u.name, (Symbol.of(0), ""))
            if u.name == self._d.thresholds and position and not (coefficient + block.sign).terms:
                f = f - u.entry(position)
                continue
            used = coefficient * u.entry(position)
            if u.letter and not position and used.terms:  # a matrix, with a column for each entry
                used = Symbol(f"Σ{subscript(ENTRY)} {(coefficient * u.entry(ENTRY)).bracketed()}")
            held = block.applied(u.at_output)
            block.goal = block.goal - (used - u.offset * block.sign * held)
        block.output = f if block.sign.is_one else block.sign * grouped(f)

    def _all_in_f(self, u: Variable, own: slice) -> bool:
        """Whether these rows see the variable only through the bias of f, if at all."""
        d, place = self._d, self._d.layout.variables[u.name]
        if u.name == "b" and d.layout.bias:
            return True
        E = d.E.tocsr()[own, place]
        if not u.offset:
            return not E.data.any()
        ones = np.transpose([d.S @ np.tile(unit, d.S.points) for unit in np.eye(d.S.outputs)])
        return np.array_equal(E.toarray(), u.offset * ones[own])

    def _coefficient(
        self, u: Variable, declared: Symbol | Entry, indices: Indices
    ) -> tuple[Symbol, str]:
        if isinstance(declared, Entry):
            position = self._position(declared.index, indices)
            return self.names.of(declared.coefficient, indices.keys), position
        is_matrix = any(np.ndim(value) == 2 for value in declared.values.values())
        first_entry = bool(u.letter) and not is_matrix
        return self.names.of(declared, indices.keys, ENTRY), "0" * first_entry

    def _value(self, term: Term, indices: Indices) -> Value:
        coefficient, combination = self.names.of(term.coefficient, indices.keys), ""
        size = len(self._d.layout.places(term))
        if term.matrix is not None:  # its points and outputs follow the matrix's columns
            row = indices.letter(np.arange(term.matrix.shape[0]))
            column = "h" if "j" in indices.keys else "j"
            matrix = self.names.of_matrix("M", term.matrix)
            combination = f"Σ{subscript(column)} {matrix}{subscript(f'{row}{column}')}"
            indices = Indices({column: np.arange(size)})
        if term.points is not None:
            point = self.names.of_matrix("z", term.points) + subscript(
                indices.letter(np.arange(size)) or ""
            )
        else:
            samples = Symbol(str(term.index or "i"), self._d.layout.places(term))
            point = "x" + subscript(self._position(samples, indices))
        output = self._position(term.output, indices) if self._d.S.outputs > 1 else ""
        return Value(coefficient, point, output, combination)

    def _position(self, positions: Symbol | None, indices: Indices) -> str:
        """A number, a running index, or the name of an array of positions."""
        if positions is None:
            return ""
        values = values_of(positions)
        if values.ndim == 0:
            return str(values)
        return indices.letter(values) or str(self.names.of(positions, indices.keys))
