"""Numbers with names, so that what is printed and what is solved are the same expression."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Mapping
from fractions import Fraction
from typing import TypeAlias, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from qpsvm.errors import InputError
from qpsvm.runtime.ownership import snapshot
from qpsvm.runtime.rational import fractions
from qpsvm.runtime.validation import Floats, Objects

Monomial: TypeAlias = tuple[tuple[str, int], ...]
Coefficient: TypeAlias = float | Fraction
Numbers = TypeVar("Numbers", Floats, Objects)  # floats, or exact fractions
Convert: TypeAlias = Callable[..., Numbers]  # from a number or an array to that kind


class Symbol:
    """A named number or per-row array, such as ``Symbol("C", 10.0)`` or ``Symbol("yᵢ", y)``.

    Sums, products and quotients of symbols and numbers are symbols: polynomials in the names.
    An array is copied.
    """

    __array_ufunc__ = None  # makes NumPy leave `array * symbol` to __rmul__

    def __init__(self, name: str, value: ArrayLike = np.nan) -> None:
        self.terms: dict[Monomial, Coefficient] = {((name, 1),): 1}
        self.values: dict[str, ArrayLike] = {name: snapshot(value)}

    @classmethod
    def of(cls, value: Expression, name: str = "") -> Symbol:
        """`value` as a symbol. A plain array is called `name`."""
        if isinstance(value, Symbol):
            return value
        if isinstance(value, int | Fraction):
            return cls._from({(): value}, {})
        if np.ndim(value) == 0:
            return cls._from({(): fractions(np.asarray(value).item())}, {})
        if not name:
            raise InputError('name an array before combining it with a symbol: Symbol("aᵢ", array)')
        return cls(name, value)

    @classmethod
    def _from(cls, terms: dict[Monomial, Coefficient], values: dict[str, ArrayLike]) -> Symbol:
        symbol = cls.__new__(cls)
        symbol.terms, symbol.values = {m: c for m, c in terms.items() if c}, values
        return symbol

    @property
    def is_one(self) -> bool:
        return self.terms == {(): 1}

    def evaluate(self, convert: Convert[Numbers]) -> Numbers:
        """The value, after `convert` has made floats or fractions of the named values."""
        total = convert(0)
        for monomial, coefficient in self.terms.items():
            term = convert(coefficient)
            for name, power in monomial:
                value = convert(self.values[name])
                term = term * value**power if power > 0 else term / value**-power
            total = total + term
        return total

    def renamed(self, names: Mapping[str, str]) -> Symbol:
        """The same expression, with the name that `names` gives for each of its own."""
        terms = {
            tuple((names[name], power) for name, power in monomial): coefficient
            for monomial, coefficient in self.terms.items()
        }
        return Symbol._from(terms, {names[name]: value for name, value in self.values.items()})

    def _shared(self, other: Symbol) -> dict[str, ArrayLike]:
        for name in self.values.keys() & other.values.keys():
            mine, theirs = self.values[name], other.values[name]
            if mine is not theirs and not np.array_equal(mine, theirs):
                raise InputError(f"two different symbols are both called {name!r}")
        return self.values | other.values

    def __add__(self, other: Expression) -> Symbol:
        other = Symbol.of(other)
        terms = {m: self.terms.get(m, 0) + other.terms.get(m, 0) for m in self.terms | other.terms}
        return Symbol._from(terms, self._shared(other))

    def __mul__(self, other: Expression) -> Symbol:
        if hasattr(other, "__rmatmul__") and not hasattr(other, "shape"):  # values of f
            return NotImplemented
        other = Symbol.of(other)
        terms: dict[Monomial, Coefficient] = {}
        for left, a in self.terms.items():
            for right, b in other.terms.items():
                powers = Counter(dict(left))
                powers.update(dict(right))
                monomial = tuple((name, power) for name, power in powers.items() if power)
                terms[monomial] = terms.get(monomial, 0) + a * b
        return Symbol._from(terms, self._shared(other))

    def __rtruediv__(self, other: Expression) -> Symbol:
        if len(self.terms) != 1:
            return other / Symbol(self.bracketed(), self.evaluate(floats))
        [(monomial, coefficient)] = self.terms.items()
        inverse = tuple((name, -power) for name, power in monomial)
        return Symbol.of(other) * Symbol._from({inverse: 1 / Fraction(coefficient)}, self.values)

    def __truediv__(self, other: Expression) -> Symbol:
        return self * (1 / Symbol.of(other))

    def __neg__(self) -> Symbol:
        return self * -1

    def __sub__(self, other: Expression) -> Symbol:
        return self + -Symbol.of(other)

    def __rsub__(self, other: Expression) -> Symbol:
        return Symbol.of(other) + -self

    __radd__, __rmul__ = __add__, __mul__

    def __repr__(self) -> str:
        text = ""
        for monomial, coefficient in self.terms.items():
            term = _product(magnitude(coefficient), monomial)
            text += f" − {term}" if coefficient < 0 else f" + {term}"
        return {" + ": "", " − ": "−"}[text[:3]] + text[3:] if text else "0"

    def bracketed(self) -> str:
        """The text, in brackets if it is a sum."""
        return f"({self})" if len(self.terms) > 1 or str(self).startswith("−") else str(self)


Expression: TypeAlias = ArrayLike | Fraction | Symbol  # a number, or one for each row


def floats(values: ArrayLike) -> Floats:
    """The `Convert` to float64, as `fractions` is that to exact numbers."""
    return np.asarray(values, np.float64)


def magnitude(coefficient: Coefficient) -> Coefficient:
    """`abs`, in a form that the type checker follows."""
    return -coefficient if coefficient < 0 else coefficient


def _raised(name: str, power: int) -> str:
    if power == 1:
        return name
    base = f"({name})" if "²" in name or "^" in name else name  # a name such as σ²
    return base + ("²" if power == 2 else f"^{power}")


def _product(coefficient: Coefficient, factors: Monomial) -> str:
    def join(number: Coefficient, sign: int) -> list[str]:
        powers = [(name, sign * power) for name, power in factors if sign * power > 0]
        names = [_raised(name, power) for name, power in powers]
        return names if number == 1 else [f"{float(number):g}".replace("inf", "∞"), *names]

    simple = isinstance(coefficient, Fraction) and coefficient.denominator in (2, 3, 4)
    top, bottom = coefficient.as_integer_ratio() if simple else (coefficient, 1)
    above, below = " ".join(join(top, 1)), join(bottom, -1)
    if top == 1 and below == ["2"]:
        return f"½{above}"
    under = f"({' '.join(below)})" if len(below) > 1 else "".join(below)
    return (above or "1") + (f"/{under}" if under else "")
