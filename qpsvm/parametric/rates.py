"""The derivative of a declaration in one of its names. Its symbols are polynomials in them."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from qpsvm.declaration import Entry, Symbol
from qpsvm.declaration.symbol import floats
from qpsvm.errors import InputError
from qpsvm.formulations import Formulation, signs
from qpsvm.runtime.validation import Floats

WEIGHT, TOTAL_WEIGHT = "sᵢ", "n"  # as `formulations.inputs` names them
SYMBOLS = {"epsilon": "ε", "tau": "τ", "nu": "ν", "delta": "δ", "y": "yᵢ"}


class Rates(NamedTuple):
    """The derivatives of a program's arrays."""

    target: Floats
    lower: Floats
    upper: Floats
    ridge: Floats
    cost: Floats

    @classmethod
    def zero(cls, d: Formulation) -> "Rates":
        target, lower, upper, ridge = np.zeros((4, len(d.target)))
        return cls(target, lower, upper, ridge, np.zeros(len(d.cost)))


def names(d: Formulation) -> dict[str, tuple[str, bool]]:
    """Each name that a derivative can be asked in: its symbol, and whether that is by sample."""
    found = {
        name: (name, np.ndim(value) > 0)
        for symbol in d.layout.symbols()
        for name, value in symbol.values.items()
    }
    found |= {word: found[symbol] for word, symbol in SYMBOLS.items() if symbol in found}
    if signs.takes(type(d), "sample_weight"):
        found["sample_weight"] = WEIGHT, True
    return found


def in_symbol(d: Formulation, name: str, change: Floats | float) -> Rates:
    """The rates if the symbol `name` changes by a number, or by one for each sample."""
    for block in d.layout.blocks:
        free = (c.coefficient if isinstance(c, Entry) else c for c in block.coefficients.values())
        for symbol in (block.symbols["sᵢ"], *(term.coefficient for term in block.terms), *free):
            if name in symbol.values:
                raise InputError(
                    f"{name} is a label or a coefficient of the rows. A derivative can be taken in "
                    "what sets their targets, penalties and costs, or in a number of the kernel."
                )
    for symbol in d.layout.symbols():
        if hidden := [n for n in symbol.values if n.startswith("(") and name in n]:
            raise InputError(f"the declaration divides by {hidden[0]}, which hides {name} from it")
    return _rates(d, {name: change})


def in_weights(d: Formulation, change: Floats) -> Rates:
    """The rates if the samples' weights change by so much."""
    if d.class_weighting:
        change = d.class_weighting.rates(change)
    by_row = _by_row(d, change)
    if (by_row[d.lower == d.upper] != 0).any() and d.ridge.any():
        raise InputError("under a squared loss, a derivative needs the sample's weight above 0")
    penalties = (block.symbols[key] for block in d.layout.blocks for key in ("lᵢ", "uᵢ", "rᵢ"))
    if any(WEIGHT in symbol.values for symbol in (*penalties, *d.layout.costs.values())):
        return _rates(d, {WEIGHT: change, TOTAL_WEIGHT: change.sum()})
    # Declared without weights, they are all 1, and each would multiply its sample's loss.
    rates = _rates(d, {TOTAL_WEIGHT: change.sum()})
    for rate, bound in ((rates.lower, d.lower), (rates.upper, d.upper)):
        rate += np.where(np.isfinite(bound), bound, 0.0) * by_row
    rates.ridge[:] -= d.ridge * by_row
    for name, place in d.layout.variables.items():
        if place.stop - place.start == d.n and name in d.layout.vectors:  # a slack for each sample
            rates.cost[place] += d.cost[place] * change
    return rates


def _by_row(d: Formulation, change: Floats) -> Floats:
    return np.where(d.owner >= 0, change[d.owner], 0.0)


def _rates(d: Formulation, changes: Mapping[str, Floats | float]) -> Rates:
    rates, start = Rates.zero(d), 0
    by_row = {k: _by_row(d, v) if isinstance(v, np.ndarray) else v for k, v in changes.items()}
    for block, size in zip(d.layout.blocks, d.layout.sizes, strict=True):
        rows = slice(start, start := start + size)
        own = {k: v[rows] if isinstance(v, np.ndarray) else v for k, v in by_row.items()}
        for rate, key in zip(rates[:4], ("tᵢ", "lᵢ", "uᵢ", "rᵢ"), strict=True):
            rate[rows] = _derivative(block.symbols[key], own)
    for name, place in d.layout.variables.items():
        rates.cost[place] = _derivative(d.layout.costs[name], changes)
    rates.lower[np.isinf(d.lower)] = rates.upper[np.isinf(d.upper)] = 0.0
    rates.ridge[d.lower == d.upper] = 0.0
    return rates


def _derivative(symbol: Symbol, changes: Mapping[str, Floats | float]) -> Floats:
    """The product rule on each monomial."""
    total = floats(0)
    with np.errstate(divide="ignore", invalid="ignore"):  # rows that are switched off
        for monomial, coefficient in symbol.terms.items():
            for name in changes.keys() & dict(monomial).keys():
                term = float(coefficient) * floats(changes[name])
                for other, power in monomial:
                    value = floats(symbol.values[other])
                    term = term * (power * value ** (power - 1) if other == name else value**power)
                total = total + term
    return total
