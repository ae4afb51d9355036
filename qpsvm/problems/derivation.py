"""From the primal through the Lagrangian to the dual and the KKT conditions, a sentence a step."""

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING

from qpsvm.declaration import Symbol
from qpsvm.problems import typeset
from qpsvm.problems.blocks import Block
from qpsvm.problems.formulas import Formulas, for_each
from qpsvm.problems.indices import added, summed
from qpsvm.problems.names import without_values
from qpsvm.problems.notation import statement
from qpsvm.problems.symbolic import Variable
from qpsvm.problems.typeset import Line, inline, plain

if TYPE_CHECKING:
    from qpsvm.formulations import Formulation


class Step:
    """A sentence, and the formulas that it leads to.

    Attributes
    ----------
    name : str
        "primal", "Lagrangian", a derivative such as "∂L/∂b", "minimum", "dual" or "KKT". A ball
        starts with "ball".
    sentence : str
    formulas : list of (str, str)
        Each line's label, such as "subject to" or none, and its mathematics as text.
    """

    def __init__(self, name: str, sentence: str, sections: Mapping[str, list[str]]) -> None:
        self._sentence, self._lines = sentence, typeset.labelled(sections)
        self.name, self.sentence = plain(name), plain(sentence)
        self.formulas: list[Line] = [(label, plain(text)) for label, text in self._lines]

    def text(self, lead: str = "") -> str:
        """The step as plain text, after a `lead` such as its number."""
        return typeset.paragraph_as_text(lead, self._sentence, self._lines)

    def latex(self, lead: str = "") -> str:
        """The step as a LaTeX ``aligned`` block."""
        return typeset.paragraphs_as_latex([(lead + self._sentence, self._lines)])

    def __repr__(self) -> str:
        return self.text()

    def _repr_latex_(self) -> str:
        return f"$${self.latex()}$$"


class Derivation:
    """How the dual and the KKT conditions follow from the primal. It prints as mathematics.

    Attributes
    ----------
    steps : list of Step
        ``derivation["Lagrangian"]`` is the step of that name.
    """

    def __init__(self, formulation: "Formulation") -> None:
        formulas = Formulas(formulation)
        self.title = formulas.title("derivation")
        self.steps = list(_Lecture(formulas, formulation.sphere).steps())

    def __getitem__(self, name: str) -> Step:
        steps = {step.name: step for step in self.steps}
        if name not in steps:
            raise KeyError(f"there is no step {name!r}; the steps are {', '.join(steps)}")
        return steps[name]

    def __iter__(self) -> Iterator[Step]:
        return iter(self.steps)

    def __repr__(self) -> str:
        steps = (step.text(f"{number}. ") for number, step in enumerate(self, 1))
        return "\n".join([f"{self.title}\n", *steps])

    def latex(self) -> str:
        """Every step, in one LaTeX ``aligned`` block."""
        return typeset.paragraphs_as_latex(
            (f"{number}. {step._sentence}", step._lines) for number, step in enumerate(self, 1)
        )

    def _repr_latex_(self) -> str:
        return f"$${self.latex()}$$"


class _Lecture:
    """What there is to say at each step."""

    def __init__(self, formulas: Formulas, sphere: bool) -> None:
        self.formulas, self.sphere = formulas, sphere
        self.L = formulas.names.unused("L")

    def steps(self) -> Iterator[Step]:
        formulas = self.formulas
        yield from self.primal()
        yield self.lagrangian()
        yield self.weights()
        yield from map(self.variable, formulas.variables)
        yield from (self.slack(block) for block in formulas.blocks if not block.hard)
        yield self.minimum()
        yield Step(
            "dual",
            "That minimum is a lower bound on the primal for any multipliers that meet these "
            "conditions, and the dual asks for the best such bound.",
            statement(formulas, "dual"),
        )
        yield self.kkt()

    def mu(self, block: Block) -> Symbol:
        """The multiplier of a block's ξ ≥ 0."""
        return Symbol(self.formulas.names.unused("μ" + str(block.alpha)[1:]))

    def derivative(self, variable: Symbol) -> str:
        return f"∂{self.L}/∂{variable}"

    def primal(self) -> Iterator[Step]:
        formulas = self.formulas
        if self.sphere and [block.hinge for block in formulas.blocks] == [True]:
            [block] = formulas.blocks
            R, zeta = formulas.names.unused("R"), Symbol(formulas.names.unused("ζᵢ"))
            price = summed((block.upper or 0) * zeta, block.indices.sigma())
            inside = f"‖{formulas.phi.format('xᵢ')} − w‖² ≤ {R}² + {zeta}"
            yield Step(
                "ball",
                f"We look for a small ball, with centre {inline('w')} and radius {inline(R)}, and "
                "pay for each sample that lies outside it.",
                {"minimise": [added([f"{R}²", price])], "subject to": [inside, f"{zeta} ≥ 0"]},
            )
            sentence = (
                f"Putting {inline(f'{R}² = ‖w‖² − 2 ρ')} and {inline(f'{zeta} = 2 {block.xi}')} "
                "makes the constraints linear, and gives the primal."
            )
        else:
            sentence = self.aim()
        sections = statement(formulas, "primal") | {"where": formulas.definitions()}
        yield Step("primal", sentence, sections)

    def aim(self) -> str:
        """The primal, in words."""
        blocks, w = self.formulas.blocks, inline("w")
        priced = [u.entry(u.letter) for u in self.formulas.variables if u.cost.terms]
        slacks = [block.xi for block in blocks if not block.hard]
        costs = [f"the terms in {_listed(priced)}"] if priced else []
        costs += [f"a loss on the slack {_listed(slacks)}"] if slacks else []
        if not costs:
            return f"The primal keeps {w} as small as its constraints allow."
        sentence = f"The primal weighs the size of {w} against {_joined(costs)}"
        if any(block.ridge is not None and not block.squared for block in blocks):
            sentence += ", where a loss written as a maximum is quadratic near 0 and then linear"
        return f"{sentence}."

    def lagrangian(self) -> Step:
        formulas, blocks = self.formulas, self.formulas.blocks
        sentence = "The Lagrangian subtracts from the objective each constraint times a multiplier"
        if not all(block.one_sided for block in blocks):
            sentence += ", which for an equality may have either sign"
        if formulas.scale != 1:
            sentence += f", here with the objective's factor {inline(Symbol.of(formulas.scale))}"

        def signs(block: Block) -> Iterator[str]:
            yield f"{block.alpha} {'≥ 0' if block.one_sided else '∈ ℝ'}"
            if block.hinge:
                yield f"{self.mu(block)} ≥ 0"

        sections = {
            "": [f"{self.L} = {formulas.lagrangian(self.mu)}"],
            "with": formulas.of_each_row(signs),
        }
        return Step("Lagrangian", f"{sentence}.", sections)

    def weights(self) -> Step:
        formulas = self.formulas
        name, w = self.derivative(formulas.w), inline(formulas.w)
        vectors = "the points" if formulas.linear else "the points' features"
        return Step(
            name,
            f"{inline(self.L)} is a convex quadratic in {w}, so it is least where its gradient "
            f"vanishes, which makes {w} a combination of {vectors}.",
            {
                "": [for_each(f"{name} = {formulas.slope_in_w()} = 0", formulas.output)],
                "so": [formulas.expansion()],
            },
        )

    def variable(self, u: Variable) -> Step:
        entry, slope = u.entry(u.letter), self.formulas.slope_in(u)
        name, L = self.derivative(entry), inline(self.L)
        if slope == "0":
            sentence = f"{inline(entry)} cancels from {L}, so it asks nothing of the multipliers."
            return Step(name, sentence, {"": [for_each(f"{name} = 0", u.letter)]})
        return Step(
            name,
            f"{L} is linear in {inline(entry)}, so it has a minimum only if that slope is zero.",
            {"": [for_each(f"{name} = {slope} = 0", u.letter)], "so": [self.formulas.equality(u)]},
        )

    def slack(self, block: Block) -> Step:
        name, box = self.derivative(block.xi), block.box(block.alpha)
        L, xi, alpha = inline(self.L), inline(block.xi), inline(block.alpha)

        def slope(of_loss: Symbol) -> str:
            return f"{name} = {self.formulas.scale * (of_loss - block.alpha)}"

        if block.hinge:
            mu = self.mu(block)
            sentence = (
                f"The slope in {xi} must be zero too, and since {inline(f'{mu} ≥ 0')} that puts "
                f"a ceiling on {alpha}."
            )
            total = self.formulas.scale * ((block.upper or 0) - block.alpha - mu)
            slopes, results = [f"{name} = {total} = 0"], [box]
        elif block.ridge is None:
            sentence = (
                f"The loss has a kink at {inline(f'{block.xi} = 0')}, and {L} is least there if "
                f"it falls on neither side, which bounds {alpha}."
            )
            sides = ((">", block.upper), ("<", block.lower))
            slopes = [f"{block.xi} {side} 0 ⇒ {slope(b)}" for side, b in sides if b is not None]
            results = [box]
        elif block.squared:
            sentence = (
                f"{L} is a convex quadratic in {xi}, so the slack is proportional to its "
                "multiplier."
            )
            slopes = [f"{slope(without_values(1 / block.ridge * block.xi))} = 0"]
            results = list(block.stationarity())
        else:
            sentence = (
                f"At a minimum in {xi} the slope of the loss equals {alpha}, which must therefore "
                "be one of the slopes that the loss has."
            )
            clipped = str(without_values(1 / block.ridge * block.xi))
            clipped = clipped if block.lower is None else f"max({clipped}, {block.lower})"
            clipped = clipped if block.upper is None else f"min({clipped}, {block.upper})"
            slopes, results = [f"{slope(Symbol(clipped))} = 0"], [box]
        each = block.indices.each
        return Step(name, sentence, {"": [*map(each, slopes)], "so": [*map(each, results)]})

    def minimum(self) -> Step:
        formulas = self.formulas
        gone = [u.entry(u.letter) for u in formulas.variables]
        gone += [block.xi for block in formulas.blocks if not block.hard and block.ridge is None]
        smooth = [block.xi for block in formulas.blocks if block.ridge is not None]
        effects = [f"removes {_listed(gone)}"] if gone else []
        effects += [f"turns the terms in {_listed(smooth)} into squares"] if smooth else []
        products = "inner products" if formulas.linear else "the kernel's values"
        effects = [", ".join(effects)] if effects else []
        effects += [f"leaves a norm that depends on the points only through {products}"]
        return Step(
            "minimum",
            f"Putting this back into {inline(self.L)} {', and '.join(effects)}.",
            {"": [f"{self.L} = {formulas.minimum()}"], "with": [formulas.norm()]},
        )

    def kkt(self) -> Step:
        formulas = self.formulas
        stationary = [formulas.expansion(), *formulas.equalities()]
        return Step(
            "KKT",
            "The problem is convex and its constraints are linear, so the bound is tight, and a "
            "point is optimal exactly when it meets the KKT conditions.",
            {
                "stationary": [*stationary, *formulas.of_each_row(Block.stationarity)],
                "feasible": [*formulas.primal_constraints(), *formulas.boxes()],
                "slackness": formulas.of_each_row(Block.complementarity),
            },
        )


def _listed(symbols: list[Symbol]) -> str:
    return _joined([inline(symbol) for symbol in symbols])


def _joined(phrases: list[str]) -> str:
    *first, last = phrases
    return f"{', '.join(first)} and {last}" if first else last
