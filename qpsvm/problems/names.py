"""Give each number, array and set of samples in a declaration a name of its own to print."""

from typing import Any

import numpy as np

from qpsvm.declaration import Symbol
from qpsvm.runtime.validation import Array

SUBSCRIPTS = str.maketrans("0123456789", "₀₁₂₃₄₅₆₇₈₉")
SHOWN = 6  # the most members of a set that are listed in full


class Names:
    """The names in use. A name that already means something else gets a prime: sᵢ, sᵢ′, sᵢ′′."""

    def __init__(self, d: Any) -> None:
        self._everyone = np.arange(d.n)
        self._variables = {
            *d.names,
            *(f"{a}ᵢ{'*' * k}" for a in "αξ" for k in range(len(d.layout.blocks))),
        }
        self._meanings: dict[str, list[tuple[Any, Array | None]]] = {}
        self._sets: dict[str, Array] = {}

    def of(self, symbol: Symbol, index: Array | None = None) -> Symbol:
        """`symbol` as it is to print. Its arrays have an entry for each sample in `index`."""
        return symbol.renamed(
            {name: self._name(name, v, index) for name, v in symbol.values.items()}
        )

    def of_samples(self, index: Array) -> str:
        """The name of a set of samples, such as I₁. It is empty for all samples in order."""
        if np.array_equal(index, self._everyone):
            return ""
        known = (name for name, samples in self._sets.items() if np.array_equal(samples, index))
        name = next(known, f"I{len(self._sets) + 1}".translate(SUBSCRIPTS))
        self._sets[name] = index
        return name

    def unused(self, name: str) -> str:
        """`name`, with as many primes as it takes to be new."""
        taken = name in self._variables or name in self._meanings
        return self.unused(name + "′") if taken else name

    @property
    def numbers(self) -> list[str]:
        """Each named number and its value, such as ``C = 10``."""
        values = {name: meanings[0][0] for name, meanings in self._meanings.items()}
        return [f"{name} = {float(v):g}" for name, v in values.items() if np.ndim(v) == 0]

    @property
    def sets(self) -> list[str]:
        """Each named set of samples and its members."""
        return [f"{name} = {{{_members(index)}}}" for name, index in self._sets.items()]

    def _name(self, name: str, value: Any, index: Array | None) -> str:
        if np.ndim(value) and "ᵢ" not in name:  # or it would be taken out of its sum
            name += "ᵢ"
        while name in self._variables or not all(
            _agree(value, index, *meaning) for meaning in self._meanings.get(name, ())
        ):
            name += "′"
        self._meanings.setdefault(name, []).append((value, index))
        return name


def _agree(value: Any, index: Any, other: Any, other_index: Any) -> bool:
    """Whether one name can stand for both: arrays must be equal on the samples that they share."""
    if np.ndim(value) == 0 or np.ndim(other) == 0 or np.array_equal(index, other_index):
        return np.array_equal(value, other)
    shared = np.isin(index, other_index), np.isin(other_index, index)
    samples = np.concatenate([index[shared[0]], other_index[shared[1]]]).tolist()
    values = np.concatenate([value[shared[0]], other[shared[1]]]).tolist()
    return len(set(zip(samples, values, strict=True))) == len(set(samples))


def _members(index: Array) -> str:
    members = index.tolist()
    return ", ".join(map(str, members if len(index) <= SHOWN else [*members[:3], "…", members[-1]]))
