"""The indices that a block of rows runs over, as in αᵢ, αᵢⱼ or αᵢₖ, and sums over them."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from qpsvm.declaration import Entry, Layout, Rows, Symbol
from qpsvm.declaration.symbol import magnitude
from qpsvm.problems.names import Keys, Names, mentioned
from qpsvm.problems.typeset import subscript, sum_over
from qpsvm.runtime.validation import Ints

RUNNING = "ijklp"  # positions with such a name run; any others, such as yᵢ, are arrays
ROW = "r"  # numbers the rows that no sample does
ENTRY = "m"  # stands for any one output of f, or entry of a free vector


@dataclass(frozen=True, eq=False)
class Indices:
    """The running indices of a block.

    `condition` says which of their values occur, such as "i ∈ I₁". It is empty if all do.
    """

    keys: Keys
    condition: str = ""

    @property
    def subscript(self) -> str:
        return subscript("".join(self.keys))

    def letter(self, values: Ints) -> str | None:
        """The index that has these values, if any."""
        return _letter(self.keys, values)

    def sigma(self, but: str = "") -> str:
        """The sum over the rows; without a condition, the index `but` can be held fixed."""
        letters, first = [letter for letter in self.keys if letter != but], self.condition[:2]
        if not self.condition:
            return " ".join("Σ" + subscript(letter) for letter in letters)
        if self.condition.startswith(f"({', '.join(letters)}) ∈"):
            return sum_over(self.condition)
        if first == f"{letters[-1]} ":  # a condition on the last index, as in Σᵢ Σ[k ≠ yᵢ]
            outer = ["Σ" + subscript(letter) for letter in letters[:-1]]
            return " ".join([*outer, sum_over(self.condition)])
        return sum_over(f"{', '.join(letters)} : {self.condition}")

    def each(self, text: str) -> str:
        """A statement about every row."""
        return f"{text} for {self.condition}" if self.condition else text


def indices_of(layout: Layout, names: Names) -> list[Indices]:
    """The indices of each block."""
    limits: dict[str, int] = {}  # a letter has one range throughout, so that Σₖ has one meaning
    blocks = zip(layout.blocks, layout.sizes, strict=True)
    keys = [_keys(layout, rows, size, limits) for rows, size in blocks]
    return [
        Indices(own, rows.over or _membership(own, limits, names))
        for own, rows in zip(keys, layout.blocks, strict=True)
    ]


def summed(total: Symbol, sigma: str) -> str:
    """The sum of each term of `total`, with the factors that have no index taken out of it."""
    terms = []
    for monomial, coefficient in total.terms.items():
        outside, inside = Symbol.of(magnitude(coefficient)), Symbol.of(1)
        for name, power in monomial:
            factor = math.prod([Symbol(name) if power > 0 else 1 / Symbol(name)] * abs(power))
            if sigma and mentioned(name, RUNNING + ROW + ENTRY):
                inside = inside * factor
            else:
                outside = outside * factor
        parts = [str(outside)] * (inside.is_one or not outside.is_one)
        parts += [] if inside.is_one else [sigma, str(inside)]
        terms.append("−" * bool(coefficient < 0) + " ".join(parts))
    return added(terms)


def added(terms: list[str]) -> str:
    """The sum of some terms that are text already."""
    return " + ".join(term for term in terms if term != "0").replace("+ −", "− ") or "0"


def values_of(positions: Symbol) -> Ints:
    """The numbers behind an index or an output."""
    return np.asarray(positions.values[str(positions)])


def _keys(layout: Layout, rows: Rows, size: int, limits: dict[str, int]) -> dict[str, Ints]:
    keys: dict[str, Ints] = {}

    def runs(name: str, values: Ints, limit: int) -> bool:
        letter = _letter(keys, values)
        if letter is None and name in (*RUNNING, ROW):
            # Positions without names are all called i or k, so later ones take the next letter.
            spare = ROW if name == ROW else RUNNING[RUNNING.index(name) :]
            letter = next((letter for letter in spare if letter not in keys), None)
        if letter is not None:
            keys[letter], limits[letter] = values, max(limit, limits.get(letter, 0))
        return letter is not None

    at_samples = [
        term.points is None
        and term.matrix is None
        and runs(str(term.index or "i"), layout.places(term), layout.n)
        for term in rows.terms
    ]
    if not all(at_samples):
        runs(ROW, np.arange(size), size)
    for positions, limit in _other_positions(layout, rows):
        if values_of(positions).ndim and str(positions) in set(RUNNING):
            runs(str(positions), values_of(positions), limit)
    return keys


def _other_positions(layout: Layout, rows: Rows) -> Iterator[tuple[Symbol, int]]:
    """The outputs and the entries of free vectors that the rows pick, and how many there are."""
    for term in rows.terms:
        if term.output is not None and term.matrix is None:
            yield term.output, layout.outputs
    for name, coefficient in rows.coefficients.items():
        if isinstance(coefficient, Entry) and coefficient.index is not None:
            yield coefficient.index, layout.variables[name].stop - layout.variables[name].start


def _letter(keys: Keys, values: Ints) -> str | None:
    return next((letter for letter, own in keys.items() if np.array_equal(own, values)), None)


def _membership(keys: Keys, limits: dict[str, int], names: Names) -> str:
    """A condition such as (i, j) ∈ I₁; none if the rows are every combination of the indices."""
    shape, columns = [limits[letter] for letter in keys], list(keys.values())
    if math.prod(shape) == len(columns[0]):
        flat = np.ravel_multi_index(columns, shape)
        if np.array_equal(flat if len(keys) == 1 else np.sort(flat), np.arange(len(flat))):
            return ""
    member = ", ".join(keys) if len(keys) == 1 else f"({', '.join(keys)})"
    return f"{member} ∈ {names.of_set(np.column_stack(columns))}"
