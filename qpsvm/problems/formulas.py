"""Each formula of a declaration, written once for the primal, the dual and the derivation."""

from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING

from qpsvm.declaration import Symbol
from qpsvm.kernels import Linear
from qpsvm.problems.blocks import Block, grouped, picks
from qpsvm.problems.indices import ENTRY, added, summed
from qpsvm.problems.names import listed, substituted
from qpsvm.problems.symbolic import Symbolic, Variable
from qpsvm.problems.typeset import subscript

if TYPE_CHECKING:
    from qpsvm.formulations import Formulation

Totals = dict[str, Symbol]  # terms by their summation sign
SECOND = {"i": "j", "k": "l"}  # the indices of the inner sum of a double sum


class Formulas:
    """The objectives, constraints and conditions of a formulation, as lines of mathematics.

    Attributes
    ----------
    output : str
        The index of any one output of f; empty if it has only one.
    w : Symbol
        The weights of that output.
    """

    def __init__(self, d: "Formulation") -> None:
        symbols = Symbolic(d)
        self._d, self.scale = d, d.scale
        self.blocks, self.variables, self.names = symbols.blocks, symbols.variables, symbols.names
        self.linear = isinstance(d.kernel, Linear)
        self.phi = "{}" if self.linear else "Φ({})"
        self.output = ENTRY * (d.S.outputs > 1)
        self.w = Symbol("w" + subscript(self.output))

    def title(self, what: str) -> str:
        d = self._d
        return f"{type(d).__name__}, {what}: {d.n} samples, {d.kernel}"

    def definitions(self) -> list[str]:
        """The decision function, the named numbers, and the sets that rows run over."""
        output = "k" * bool(self.output)
        terms = [f"⟨w{subscript(output)}, {self.phi.format('x')}⟩"]
        for u in self.variables:
            entry, columns = u.entry(output), f"x[{listed(u.columns)}]"
            if len(u.columns) > 1:
                terms.append(f"⟨{entry}, {columns}⟩")
            else:
                terms.append(f"{entry} {columns}" if u.columns else str(entry * u.offset))
        f = f"f{subscript(output)}(x) = {added(terms)}"
        return [", ".join([f, *self.names.numbers]), *self.names.sets]

    def primal_objective(self) -> str:
        terms = [self._regulariser(1)]
        for u in self.variables:
            entries = u.entry(u.letter)
            if u.name in self._d.layout.vectors and u.columns and u.cost.terms:
                priced = Symbol(f"⟨{u.cost}, {entries}⟩")
            else:
                priced = u.cost * entries
            terms.append(summed(self.scale * priced, u.letter and "Σ" + subscript(u.letter)))
        return added([*terms, *self._over_rows(lambda b: b.loss)])

    def primal_constraints(self) -> list[str]:
        return self.of_each_row(Block.constraints)

    def lagrangian(self, mu: Callable[[Block], Symbol]) -> str:
        """The objective less each constraint times its multiplier: α, or `mu` for ξ ≥ 0."""
        rows = [
            summed(-self.scale * b.alpha * grouped(b.excess), b.indices.sigma())
            for b in self.blocks
        ]
        signs = self._over_rows(lambda b: -mu(b) * b.xi * int(b.hinge))
        return added([self.primal_objective(), *rows, *signs])

    def slope_in_w(self) -> str:
        """∂L/∂w."""
        return added([str(self.scale * self.w), *self._terms_of_w(-self.scale)])

    def expansion(self) -> str:
        """∂L/∂w = 0, solved for w."""
        return for_each(f"{self.w} = {added(self._terms_of_w())}", self.output)

    def slope_in(self, u: Variable) -> str:
        """∂L/∂u, which is cost − E'α."""
        return added([str(self.scale * u.cost), *sums(self.balance(u), -self.scale)])

    def equality(self, u: Variable) -> str:
        """∂L/∂u = 0, as the dual's constraint E'α = cost."""
        totals = self.balance(u)
        sign = -1 if all(c < 0 for total in totals.values() for c in total.terms.values()) else 1
        return for_each(f"{added(sums(totals, sign))} = {sign * u.cost}", u.letter)

    def equalities(self) -> list[str]:
        """Those of the variables that do not cancel from L."""
        return [self.equality(u) for u in self.variables if self.slope_in(u) != "0"]

    def balance(self, u: Variable) -> Totals:
        """E'α for one variable: the left side of its equality."""

        def term(block: Block) -> Symbol:
            if u.columns or u.name == "b" and self._d.layout.bias:
                feature = f"{{}}[{listed(u.columns)}]" if u.columns else ""
                return block.alpha * block.sign * block.derivative(feature)
            coefficient, position = block.free.get(u.name, (Symbol.of(0), ""))
            return block.alpha * coefficient * picks(position if u.letter == ENTRY else "")

        return self._totals(term, but=u.letter)

    def minimum(self) -> str:
        """The least value of L, with w still in it."""
        return self._dual_function(self._regulariser(-1))

    def dual_objective(self) -> str:
        return self._dual_function(_times(-Symbol.of(self.scale) / 2, self._squared_norm()))

    def norm(self) -> str:
        """The equation that takes w out of `minimum`."""
        return f"{'Σₖ ‖wₖ‖²' if self.output else '‖w‖²'} = {self._squared_norm()}"

    def boxes(self) -> list[str]:
        return self.of_each_row(lambda b: [b.box(b.alpha)])

    def dual_constraints(self) -> list[str]:
        return [*self.boxes(), *self.equalities()]

    def of_each_row(self, statements: Callable[[Block], Iterable[str]]) -> list[str]:
        """The statements about each block, with the rows that they hold for."""
        return [block.indices.each(text) for block in self.blocks for text in statements(block)]

    def _regulariser(self, sign: int) -> str:
        half = sign * Symbol.of(self.scale) / 2
        return summed(half * Symbol("‖wₖ‖²"), "Σₖ") if self.output else str(half * Symbol("‖w‖²"))

    def _dual_function(self, norm: str) -> str:
        gain = self._over_rows(lambda b: b.target * b.alpha)
        smooth = self._over_rows(lambda b: -b.smooth * b.alpha / 2)
        return added([*gain, norm, *smooth])

    def _coefficients(self) -> dict[tuple[str, str], Symbol]:
        """The coefficients in w, by their summation sign and the vector that they multiply."""
        coefficients: dict[tuple[str, str], Symbol] = {}
        for block in self.blocks:
            vector = block.derivative(self.phi)
            coefficient = block.alpha * block.sign
            if str(vector).startswith("−"):
                coefficient, vector = -coefficient, -vector
            key = block.indices.sigma(), str(vector)
            coefficients[key] = coefficients.get(key, 0) + coefficient
        return coefficients

    def _terms_of_w(self, factor: float = 1) -> list[str]:
        terms = []
        for (sigma, vector), coef in self._coefficients().items():
            sign = -1 if str(coef).startswith("−") else 1
            term = f"{sigma} {(sign * coef).bracketed()} {vector}"
            terms.append(_times(sign * Symbol.of(factor), term))
        return terms

    def _squared_norm(self) -> str:
        """‖w‖² in the multipliers: a double sum if w is one sum over the samples."""
        [((sigma, vector), total), *others] = self._coefficients().items()
        keys, w = self.blocks[0].indices.keys, added(self._terms_of_w())
        if self.output:
            return f"Σ{subscript(self.output)} ‖{w}‖²"
        if others or vector != self.phi.format("xᵢ") or not keys.keys() <= SECOND.keys():
            return f"‖{w}‖²"
        second = {letter: SECOND[letter] for letter in keys}
        inner, coef = substituted(sigma, second), total.bracketed()
        kernel = "⟨xᵢ, xⱼ⟩" if self.linear else "K(xᵢ, xⱼ)"
        return f"{sigma} {inner} {coef} {substituted(coef, second)} {kernel}"

    def _totals(self, term: Callable[[Block], Symbol], but: str = "") -> Totals:
        """The blocks' terms, added up where they have the same sum, over every index `but` one."""
        totals: Totals = {}
        for block in self.blocks:
            sigma = block.indices.sigma(but)
            totals[sigma] = totals.get(sigma, 0) + term(block)
        return totals

    def _over_rows(self, term: Callable[[Block], Symbol]) -> list[str]:
        """A part of an objective that has a term for each row."""
        return sums(self._totals(term), self.scale)


def for_each(text: str, letter: str) -> str:
    """A statement about every value of an index, if there is one."""
    return f"{text} for each {letter}" if letter else text


def sums(totals: Totals, factor: float = 1) -> list[str]:
    """`factor` times each sum."""
    return [summed(factor * total, sigma) for sigma, total in totals.items()]


def _times(number: Symbol, term: str) -> str:
    return {"1": "", "−1": "−"}.get(str(number), f"{number} ") + term
