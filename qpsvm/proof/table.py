"""Evaluate a declaration's symbols without rounding."""

import math
import operator
from collections.abc import Callable
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import numpy as np
from flint import fmpq

from qpsvm.declaration.layout import CANCELLED, Entries, Layout, Table
from qpsvm.proof.balls import each, fraction
from qpsvm.proof.sparse import Line
from qpsvm.runtime import rational
from qpsvm.runtime.validation import Floats, Objects


@dataclass(slots=True)
class Extended:
    """A fraction, or else a float that is infinite, as a bound is and the ridge of a weight 0."""

    value: fmpq | float

    @classmethod
    def of(cls, number: float | Fraction) -> "Extended":
        return cls(float(number) if abs(number) == math.inf else fmpq(*number.as_integer_ratio()))

    @property
    def finite(self) -> bool:
        return isinstance(self.value, fmpq)

    def _with(self, other: object, operation: Callable[[Any, Any], Any]) -> "Extended":
        if not isinstance(other, Extended):
            return NotImplemented  # an array, which comes back entry by entry
        if self.finite and other.finite:
            return Extended(operation(self.value, other.value))
        # Beside an infinite number, only the sign of a finite one matters.
        a, b = (
            int(np.sign(int(x.p))) if isinstance(x, fmpq) else x for x in (self.value, other.value)
        )
        return Extended.of(operation(a, b))

    def __add__(self, other: object) -> "Extended":
        return self._with(other, operator.add)

    def __mul__(self, other: object) -> "Extended":
        return self._with(other, operator.mul)

    def __truediv__(self, other: object) -> "Extended":
        if isinstance(other, Extended) and not other.value:
            return self * Extended(math.inf)
        return self._with(other, operator.truediv)

    def __pow__(self, exponent: int) -> "Extended":
        return Extended(self.value**exponent)


is_finite = each(lambda number: number.finite)
finite_parts = each(lambda number: number.value if number.finite else fmpq(0))


def exact_table(layout: Layout, as_written: bool) -> Table:
    """The table in `Extended` numbers, where a float stands for its exact binary value.

    With `as_written`, a scalar stands for the short fraction that rounds to it, such as 1/3.
    """
    exact = each(Extended.of)
    totals: dict[int, Objects] = {}
    for symbol in layout.symbols():  # the formulations declare n as the rounded Σsᵢ
        n, weights = symbol.values.get("n"), symbol.values.get("sᵢ")
        if isinstance(n, float) and weights is not None and n == np.sum(weights):
            totals[id(n)] = np.add.reduce(exact(weights))

    def convert(value: float | Floats) -> Objects:
        if id(value) in totals:
            return totals[id(value)]
        return exact(rational.fractions(value) if as_written and np.ndim(value) == 0 else value)

    return layout.table(convert)


def summed(entries: Entries, size: int) -> list[Line]:
    """The lines of a matrix. As in any declaration, a sum that cancels to rounding means 0."""
    terms: list[dict[int, list[fmpq]]] = [{} for _ in range(size)]
    for row, column, number in zip(*(part.tolist() for part in entries), strict=True):
        terms[row].setdefault(column, []).append(number.value)
    share = fraction(CANCELLED)
    return [
        {
            k: fmpq(sum(c))
            for k, c in line.items()
            if abs(fmpq(sum(c))) > share * fmpq(sum(abs(term) for term in c))
        }
        for line in terms
    ]
