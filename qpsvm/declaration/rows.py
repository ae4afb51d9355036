"""Constraint rows and their penalties."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from math import inf

from numpy.typing import ArrayLike

from qpsvm.declaration.symbol import Expression, Symbol
from qpsvm.declaration.terms import At, Entry, Term
from qpsvm.errors import InputError
from qpsvm.runtime.cached import cached_property
from qpsvm.runtime.ownership import snapshot
from qpsvm.runtime.validation import dense


@dataclass(frozen=True)
class Penalty:
    """The loss φ(ξ) = max over a in [lower, upper] of aξ − ½·ridge·a².

    The default forbids ξ > 0. ``Penalty(upper=C)`` is the hinge C·max(ξ, 0), and
    ``Penalty(ridge=1/(2*C))`` is C·max(ξ, 0)². Each field is a number, a per-row array or a
    `Symbol`. An empty box at 0, or an infinite ridge, switches a row off.
    """

    lower: Expression = 0
    upper: Expression = inf
    ridge: Expression = 0

    def __post_init__(self) -> None:
        for name in ("lower", "upper", "ridge"):
            object.__setattr__(self, name, snapshot(getattr(self, name)))


@dataclass(frozen=True)
class Rows:
    """A block of rows, each with the shortfall ξ = target − sign·f(x) − Σ free[u]·u.

    Arrays are copied, here and in the `Penalty`.

    Parameters
    ----------
    sign, target : number, array or Symbol
    penalty : Penalty
        What a shortfall costs. By default it is forbidden.
    free : mapping
        The coefficient of each named free variable, such as ``{"b": y}``. For a free vector it is
        a matrix with a column for each entry, or an `Entry`.
    index : array of int, optional
        The samples that the rows look at; by default each sample once.
    at : At, optional
        Instead of `index`: any combination of values of f, to stand for f(x).
    over : str
        What the rows run over, such as "yᵢ > yⱼ". It is only printed.
    """

    sign: Expression = 1
    target: Expression = 0
    penalty: Penalty = Penalty()
    free: Mapping[str, Expression | Entry] = field(default_factory=dict)
    index: ArrayLike | Symbol | None = None
    at: At | None = None
    over: str = ""

    def __post_init__(self) -> None:
        if self.at is not None and (self.index is not None or not isinstance(self.at, At)):
            raise InputError("`at` must be made of At, and takes the place of `index`")
        given = self.sign
        for name in ("sign", "target", "index"):
            object.__setattr__(self, name, snapshot(getattr(self, name)))
        # A coefficient that is the sign itself stays so, and prints under the same name.
        free = {
            name: self.sign if value is given else snapshot(dense(value))
            for name, value in self.free.items()
        }
        object.__setattr__(self, "free", free)

    @cached_property
    def terms(self) -> tuple[Term, ...]:
        """The values of f that make up each row."""
        return (self.at or At(self.index)).terms

    @cached_property
    def symbols(self) -> dict[str, Symbol]:
        """The sign, the target and the penalty, each under the name that a plain array gets."""
        penalty = self.penalty
        values = (self.sign, self.target, penalty.lower, penalty.upper, penalty.ridge)
        names = ("sᵢ", "tᵢ", "lᵢ", "uᵢ", "rᵢ")
        return {name: Symbol.of(value, name) for name, value in zip(names, values, strict=True)}

    @cached_property
    def coefficients(self) -> dict[str, Symbol | Entry]:
        """`free`, with each number and array as a symbol."""

        def symbol(value: Expression | Entry) -> Symbol | Entry:
            if isinstance(value, Entry):
                return value
            return self.symbols["sᵢ"] if value is self.sign else Symbol.of(value, "eᵢ")

        return {name: symbol(value) for name, value in self.free.items()}
