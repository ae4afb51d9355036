"""A block of rows in symbols: what it asks of f, its loss, and its conditions."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from qpsvm.declaration import Symbol
from qpsvm.problems.indices import ENTRY, Indices
from qpsvm.problems.names import without_values


@dataclass(frozen=True)
class Value:
    """One term of a row: coefficient·f_output(point), after a `combination` such as Σⱼ Mᵣⱼ."""

    coefficient: Symbol
    point: str
    output: str  # empty if f has only one
    combination: str = ""


@dataclass
class Block:
    """Rows sign·(Σ values of f) ≥ goal − ξ. An infinite bound and a zero ridge are None.

    The Lagrangian has the term −Σ alpha·(output − goal + ξ). So stationarity in w, or in a variable
    that is part of f, is `applied` to the derivative of f; `free` has that in any other variable.
    """

    indices: Indices
    alpha: Symbol
    xi: Symbol
    sign: Symbol
    values: list[Value]
    target: Symbol
    lower: Symbol | None
    upper: Symbol | None
    ridge: Symbol | None
    free: dict[str, tuple[Symbol, str]]  # each variable's coefficient, and the entry that it picks
    output: Symbol  # the row's side of the constraint: sign·f(x)
    goal: Symbol  # and what it must reach
    dummy: Symbol  # the variable that a loss is maximised over

    def applied(self, function: Callable[[Value], Symbol]) -> Symbol:
        """What a row, apart from its sign, makes of `function` in place of f."""
        terms = (v.coefficient * _factor(v.combination) * function(v) for v in self.values)
        return sum(terms, Symbol.of(0))

    def derivative(self, feature: str = "") -> Symbol:
        """The derivative of a row, apart from its sign, in a weight of output m.

        `feature` is what that weight multiplies, with {} for the point; the bias has none.
        """
        [point, *others] = {value.point for value in self.values}
        if others or any(value.combination for value in self.values):
            return grouped(
                self.applied(lambda v: picks(v.output) * _factor(feature.format(v.point)))
            )
        return grouped(self.applied(lambda v: picks(v.output))) * _factor(feature.format(point))

    @property
    def one_sided(self) -> bool:
        return self.lower is not None and not self.lower.terms

    @property
    def unbounded(self) -> bool:
        """Whether α has no limit, other than the sign that an inequality gives it."""
        return self.upper is None and (self.one_sided or self.lower is None)

    @property
    def hard(self) -> bool:
        return self.unbounded and self.ridge is None

    @property
    def squared(self) -> bool:
        return self.unbounded and self.ridge is not None

    @property
    def hinge(self) -> bool:
        """Whether the loss is linear, with the constraint ξ ≥ 0."""
        return self.one_sided and self.upper is not None and self.ridge is None

    @property
    def excess(self) -> Symbol:
        """By how much a row's constraint is met."""
        return self.output - self.goal + (0 if self.hard else self.xi)

    @property
    def smooth(self) -> Symbol:
        """ridge·α: the slack of a row whose α is not on a bound."""
        return (self.ridge or 0) * self.alpha

    @property
    def loss(self) -> Symbol:
        xi, alpha = self.xi, self.dummy
        if self.hard:
            return Symbol.of(0)
        if self.upper is not None and self.hinge:
            return self.upper * xi
        if self.ridge is None and self.upper is not None and self.lower is not None:
            return Symbol(f"max({self.upper * xi}, {self.lower * xi})")
        if self.ridge is not None and self.unbounded:
            return without_values(xi * xi / (2 * self.ridge))
        value = alpha * xi - (self.ridge or 0) * alpha * alpha / 2
        return Symbol(f"max({value} : {self.box(alpha)})")

    def box(self, alpha: Symbol) -> str:
        if self.upper is None:
            return f"{alpha} ∈ ℝ" if self.lower is None else f"{alpha} ≥ {self.lower}"
        return ("" if self.lower is None else f"{self.lower} ≤ ") + f"{alpha} ≤ {self.upper}"

    def constraints(self) -> Iterator[str]:
        slack = Symbol.of(0) if self.hard else self.xi
        yield f"{self.output} {'≥' if self.one_sided else '='} {self.goal - slack}"
        if self.hinge:
            yield f"{self.xi} ≥ 0"

    def stationarity(self) -> Iterator[str]:
        """∂L/∂ξ = 0, where it can be solved for ξ."""
        if self.squared:
            yield f"{self.xi} = {self.smooth}"

    def complementarity(self) -> Iterator[str]:
        xi, alpha, smooth = self.xi, self.alpha, self.smooth
        if self.one_sided:
            yield f"{alpha} {self.excess.bracketed()} = 0"
        if self.one_sided and self.upper is not None:
            yield f"{(self.upper - alpha).bracketed()} {(xi - smooth).bracketed()} = 0"
            if not self.hinge:  # whose ξ ≥ 0 is a constraint of the primal
                yield f"{xi} ≥ {smooth}"
        elif not self.unbounded:
            for bound, past, never in ((self.upper, ">", "≤"), (self.lower, "<", "≥")):
                if bound is None:
                    yield f"{xi} {never} {smooth}"
                else:
                    yield f"{xi} {past} {smooth} ⇒ {alpha} = {bound}"


def picks(position: str) -> Symbol:
    """[position = m], which is 1 or 0; just 1 where there is only one position."""
    return _factor(position and f"[{position} = {ENTRY}]")


def grouped(symbol: Symbol) -> Symbol:
    """A sum as one factor, so that a product with it is not multiplied out."""
    return symbol if len(symbol.terms) <= 1 else Symbol(symbol.bracketed())


def _factor(text: str) -> Symbol:
    return Symbol(text) if text else Symbol.of(1)
