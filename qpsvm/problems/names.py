"""Give each number, array and set of indices in a declaration a name of its own to print."""

import re
from collections.abc import Iterable, Mapping, Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray

from qpsvm.declaration import Symbol
from qpsvm.problems.typeset import LOWERED, subscript
from qpsvm.runtime.validation import Ints, Matrix, is_sparse

SHOWN = 6  # the most members of a set that are listed in full
Keys = Mapping[str, Ints]  # for each running index, such as i, its value in each row


class Names:
    """The names in use. A name that already means something else gets a prime: sᵢ, sᵢ′, sᵢ′′."""

    def __init__(self, reserved: Iterable[str]) -> None:
        self._reserved = set(reserved)
        self._meanings: dict[str, list[tuple[ArrayLike, Ints | None]]] = {}
        self._objects: dict[str, Matrix] = {}
        self._sets: dict[str, Ints] = {}

    def of(self, symbol: Symbol, keys: Keys, column: str = "") -> Symbol:
        """`symbol` as it is to print, without its numbers.

        Its arrays have an entry for each row of `keys`, and `column` runs over a matrix's columns.
        """
        names = {name: self._name(name, v, keys, column) for name, v in symbol.values.items()}
        return without_values(symbol.renamed(names))

    def of_matrix(self, name: str, matrix: Matrix) -> str:
        """The name of a matrix, or of a list of points."""
        while not _same(self._objects.setdefault(name, matrix), matrix):
            name += "′"
        return name

    def of_set(self, members: Ints) -> str:
        """The name, such as I₁, of the set whose members are the rows of `members`."""
        known = (name for name, other in self._sets.items() if np.array_equal(other, members))
        name = next(known, "I" + subscript(str(len(self._sets) + 1)))
        self._sets[name] = members
        return name

    def reserve(self, names: Iterable[str]) -> None:
        """Keep these names for variables."""
        self._reserved.update(names)

    def unused(self, name: str) -> str:
        """`name`, with as many primes as it takes to be new."""
        taken = name in self._reserved or name in self._meanings
        return self.unused(name + "′") if taken else name

    @property
    def numbers(self) -> list[str]:
        """Each named number and its value, such as ``C = 10``."""
        values = {name: meanings[0][0] for name, meanings in self._meanings.items()}
        return [
            f"{name} = {float(np.asarray(v)):g}" for name, v in values.items() if np.ndim(v) == 0
        ]

    @property
    def sets(self) -> list[str]:
        """Each named set and its members."""
        return [f"{name} = {{{listed(members)}}}" for name, members in self._sets.items()]

    def _name(self, name: str, value: ArrayLike, keys: Keys, column: str) -> str:
        own = None
        if np.ndim(value):
            # An array shows the indices that it depends on, or it would be taken out of their sums.
            letters = mentioned(name, keys)
            if len(letters) < len(keys) and not (letters and _follows(value, keys, letters)):
                letters = list(keys)
                name = re.sub(f"(?<=.)[{LOWERED[10:]}]+$", "", name) + subscript("".join(keys))
            own = np.column_stack([keys[letter] for letter in letters])
            if np.ndim(value) == 2 and not mentioned(name, column):
                name += subscript(column)
        while name in self._reserved or not all(
            _agree(value, own, *meaning) for meaning in self._meanings.get(name, ())
        ):
            name += "′"
        self._meanings.setdefault(name, []).append((value, own))
        return name


def without_values(symbol: Symbol) -> Symbol:
    """The expression alone. In print, one name may stand for arrays over different samples."""
    bare = symbol * 1
    bare.values = dict.fromkeys(symbol.values, np.nan)
    return bare


def mentioned(name: str, letters: Iterable[str]) -> list[str]:
    """The `letters` that occur in `name` as a subscript, or on their own as k does in [k ≠ yᵢ]."""
    return [
        letter
        for letter in letters
        if subscript(letter) in name or name != letter and re.search(rf"\b{letter}\b", name)
    ]


def substituted(text: str, letters: Mapping[str, str]) -> str:
    """`text` with other letters, or numbers, for some of its indices."""
    new = {**letters, **{subscript(old): subscript(new) for old, new in letters.items()}}
    pattern = "|".join(rf"\b{old}\b|{subscript(old)}" for old in letters)
    return re.sub(pattern, lambda match: new[match[0]], text)


def listed(members: Ints | Sequence[int]) -> str:
    """Numbers, or rows of them, with the middle of a long list left out."""

    def text(member: Ints | int) -> str:
        numbers = np.ravel(member).tolist()
        return str(numbers[0] if len(numbers) == 1 else tuple(numbers))

    if len(members) <= SHOWN:
        return ", ".join(map(text, members))
    return ", ".join([*map(text, members[:3]), "…", text(members[-1])])


def _follows(value: ArrayLike, keys: Keys, letters: list[str]) -> bool:
    """Whether `value` depends on these indices alone."""
    return _is_function(np.column_stack([keys[letter] for letter in letters]), np.asarray(value))


def _is_function(keys: Ints, values: NDArray[np.number]) -> bool:
    """Whether equal rows of `keys` have equal values."""
    order = np.lexsort(keys.T)
    repeats = (keys[order[1:]] == keys[order[:-1]]).all(axis=1)
    return np.array_equal(values[order[1:][repeats]], values[order[:-1][repeats]])


def _agree(value: ArrayLike, keys: Ints | None, other: ArrayLike, other_keys: Ints | None) -> bool:
    """Whether one name can stand for both: arrays must be equal at the indices that they share."""
    if keys is None or other_keys is None or np.array_equal(keys, other_keys):
        return np.array_equal(value, other)
    if keys.shape[1:] != other_keys.shape[1:] or np.shape(value)[1:] != np.shape(other)[1:]:
        return False
    return _is_function(np.concatenate([keys, other_keys]), np.concatenate([value, other]))


def _same(first: Matrix, second: Matrix) -> bool:
    if is_sparse(first) or is_sparse(second):
        return first is second
    return np.array_equal(first, second)
