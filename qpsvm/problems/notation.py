"""Write a declaration as a textbook would, in plain text or LaTeX."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any
from unicodedata import normalize

import numpy as np

from qpsvm.declaration import Symbol
from qpsvm.kernels import Linear
from qpsvm.problems.names import Names

Line = tuple[str, str]


@dataclass
class _Block:
    """A block of rows in symbols. An infinite bound and a zero ridge are None."""

    alpha: Symbol
    xi: Symbol
    sign: Symbol
    target: Symbol
    lower: Symbol | None
    upper: Symbol | None
    ridge: Symbol | None
    free: list[Symbol]
    output: Symbol  # the row's side of the constraint: sign·f(x)
    goal: Symbol  # and what it must reach
    samples: str  # the name of the set that i runs over; empty for all samples
    dummy: Symbol  # the variable that a loss is maximised over

    def each(self, text: str) -> str:
        return f"{text} for i ∈ {self.samples}" if self.samples else text

    @property
    def one_sided(self) -> bool:
        return self.lower is not None and not self.lower.terms

    @property
    def hard(self) -> bool:
        return self.upper is None and self.ridge is None and (self.one_sided or self.lower is None)

    @property
    def loss(self) -> Symbol:
        xi, alpha = self.xi, self.dummy
        if self.hard:
            return Symbol.of(0)
        if self.ridge is None and self.upper is not None and self.one_sided:
            return self.upper * xi
        if self.ridge is None and self.upper is not None and self.lower is not None:
            return Symbol(f"max({self.upper * xi}, {self.lower * xi})")
        if self.ridge is not None and self.upper is None and (self.one_sided or self.lower is None):
            return xi * xi / (2 * self.ridge)
        value = alpha * xi - (self.ridge or 0) * alpha * alpha / 2
        return Symbol(f"max({value} : {self.box(alpha)})")

    def box(self, alpha: Symbol) -> str:
        if self.upper is None:
            return f"{alpha} ∈ ℝ" if self.lower is None else f"{alpha} ≥ {self.lower}"
        return ("" if self.lower is None else f"{self.lower} ≤ ") + f"{alpha} ≤ {self.upper}"

    def constraints(self) -> Iterator[str]:
        slack = Symbol.of(0) if self.hard else self.xi
        yield f"{self.output} {'≥' if self.one_sided else '='} {self.goal - slack}"
        if self.one_sided and self.ridge is None and not self.hard:
            yield f"{self.xi} ≥ 0"

    def complementarity(self) -> Iterator[str]:
        excess = self.output - self.goal + (0 if self.hard else self.xi)
        if self.one_sided:
            yield f"{self.alpha} {excess.bracketed()} = 0"
        smooth = (self.ridge or 0) * self.alpha
        if self.one_sided and self.upper is not None:
            yield f"{(self.upper - self.alpha).bracketed()} {(self.xi - smooth).bracketed()} = 0"
        elif self.upper is None and (self.one_sided or self.lower is None):
            yield from [] if self.hard else [f"{self.xi} = {smooth}"]
        else:
            for bound, relation in ((self.upper, ">"), (self.lower, "<")):
                if bound is not None:
                    yield f"{self.xi} {relation} {smooth} ⇒ {self.alpha} = {bound}"


def _blocks(d: Any, names: Names) -> Iterator[_Block]:
    start = 0
    for number, rows in enumerate(d.layout.blocks):
        index = d.layout.places(rows.terms[0])
        declared = [
            *rows.symbols.values(),
            *(rows.coefficients.get(n, Symbol.of(0)) for n in d.names),
        ]
        sign, target, lower, upper, ridge, *free = (names.of(s, index) for s in declared)
        own, start = slice(start, start + len(index)), start + len(index)
        goal = target
        for k, (name, coefficient) in enumerate(zip(d.names, free, strict=True)):
            # sign·f(x) holds offset·sign of this variable. Any rest goes to the other side.
            if not np.array_equal(d.E.toarray()[own, k], d.offset[k] * d.signs[own]):
                goal = goal - (coefficient - d.offset[k] * sign) * Symbol(name)
        bounds = [None if np.isinf(b.evaluate(np.float64)).all() else b for b in (lower, upper)]
        alpha, xi = (Symbol(f"{letter}ᵢ{'*' * number}") for letter in "αξ")
        yield _Block(
            alpha=alpha,
            xi=xi,
            sign=sign,
            target=target,
            lower=bounds[0],
            upper=bounds[1],
            ridge=ridge if ridge.terms else None,
            free=free,
            output=sign * Symbol("f(xᵢ)"),
            goal=goal,
            samples=names.of_samples(index),
            dummy=Symbol(names.unused("a")),
        )


def _totals(blocks: list[_Block], term: Callable[[_Block], Symbol]) -> dict[str, Symbol]:
    """The blocks' terms, added up for each set of samples, by its summation sign."""
    totals: dict[str, Symbol] = {}
    for block in blocks:
        sigma = f"Σ[i ∈ {block.samples}]" if block.samples else "Σᵢ"
        totals[sigma] = totals.get(sigma, 0) + term(block)
    return totals


def _sums(totals: dict[str, Symbol], factor: float = 1) -> list[str]:
    return [(factor * total).text(sigma) for sigma, total in totals.items()]


def _added(terms: list[str]) -> str:
    return " + ".join(term for term in terms if term != "0").replace("+ −", "− ") or "0"


def equality(d: Any, k: int) -> str:
    """The left side of the equality that belongs to free variable k, compactly: Σαy.

    It is E[:, k]'α, or minus that if no entry of E[:, k] is positive.
    """
    totals = _totals(list(_blocks(d, Names(d))), lambda block: block.alpha * block.free[k])
    text = _added(_sums(totals, -1 if (d.E.toarray()[:, k] <= 0).all() else 1))
    return re.sub(r"(?<=.)([+−])", r" \1 ", re.sub("[ᵢ ]", "", text))


def _equality(blocks: list[_Block], k: int, cost: Symbol) -> str:
    totals = _totals(blocks, lambda block: block.alpha * block.free[k])
    sign = -1 if all(c < 0 for total in totals.values() for c in total.terms.values()) else 1
    return f"{_added(_sums(totals, sign))} = {sign * cost}"


def lines(d: Any, side: str) -> list[Line]:
    """A title, the primal or dual, and the KKT conditions, as (label, mathematics) pairs."""
    names = Names(d)
    costs = [names.of(cost) for cost in d.layout.costs.values()]
    blocks, variables = list(_blocks(d, names)), [Symbol(name) for name in d.names]
    linear = isinstance(d.kernel, Linear)
    phi, kernel = ("{}", "⟨xᵢ, xⱼ⟩") if linear else ("Φ({})", "K(xᵢ, xⱼ)")
    coefs = _totals(blocks, lambda block: block.alpha * block.sign)
    w = _added([f"{sigma} {coef.bracketed()} {phi.format('xᵢ')}" for sigma, coef in coefs.items()])
    primal_constraints = [block.each(text) for block in blocks for text in block.constraints()]
    dual_constraints = [block.each(block.box(block.alpha)) for block in blocks]
    dual_constraints += [_equality(blocks, k, cost) for k, cost in enumerate(costs)]

    if side == "primal":
        unsummed = sum((c * u for c, u in zip(costs, variables, strict=True)), Symbol("‖w‖²") / 2)
        objective = [str(d.scale * unsummed), *_sums(_totals(blocks, lambda b: b.loss), d.scale)]
        verb, constraints, others = "minimise", primal_constraints, dual_constraints
    else:
        objective = _sums(_totals(blocks, lambda b: b.target * b.alpha), d.scale)
        half = str(Symbol.of(d.scale) / 2)
        objective.append(("−" if half == "1" else f"−{half} ") + _squared_norm(coefs, kernel, w))
        smooth = _totals(blocks, lambda b: (b.ridge or 0) * b.alpha * b.alpha / 2)
        objective += _sums(smooth, -d.scale)
        verb, constraints, others = "maximise", dual_constraints, primal_constraints
    conditions = [f"w = {w}", *others]
    conditions += [block.each(text) for block in blocks for text in block.complementarity()]

    bias = [str(u * offset) for u, offset in zip(variables, d.offset, strict=True)]
    f = _added([f"⟨w, {phi.format('x')}⟩", *bias])
    sections = {
        verb: [_added(objective)],
        "subject to": constraints,
        "KKT": conditions,
        "where": [", ".join([f"f(x) = {f}", *names.numbers]), *names.sets],
    }
    body = [
        ("" if i else label, text)
        for label, texts in sections.items()
        for i, text in enumerate(texts)
    ]
    return [(f"{type(d).__name__}, {side}: {d.n} samples, {d.kernel}", ""), *body]


def _squared_norm(coefs: dict[str, Symbol], kernel: str, w: str) -> str:
    """‖w‖² in the multipliers: a double sum, unless the rows run over several sets of samples."""
    if len(coefs) > 1:
        return f"‖{w}‖²"
    [(sigma, total)] = coefs.items()
    inner, coef = sigma.replace("ᵢ", "ⱼ").replace("[i", "[j"), total.bracketed()
    return f"{sigma} {inner} {coef} {coef.replace('ᵢ', 'ⱼ')} {kernel}"


def as_text(lines: list[Line]) -> str:
    """Plain Unicode text."""
    return "\n".join([lines[0][0], *(f"  {label:<12}{text}" for label, text in lines[1:]), ""])


_GREEK = {
    "α": "alpha",
    "β": "beta",
    "γ": "gamma",
    "δ": "delta",
    "ε": "varepsilon",
    "η": "eta",
    "λ": "lambda",
    "μ": "mu",
    "ν": "nu",
    "ξ": "xi",
    "ρ": "rho",
    "σ": "sigma",
    "τ": "tau",
    "Φ": "Phi",
}
_LATEX = str.maketrans(
    {letter: f"\\{name} " for letter, name in _GREEK.items()}
    | {special: f"\\{special}" for special in "#$%&_{}"}
    | {
        "ᵢ": "_i",
        "ⱼ": "_j",
        "²": "^2",
        "½": r"\tfrac12 ",
        "Σ": r"\sum",
        "−": "-",
        "‖": r"\|",
        "⟨": r"\langle ",
        "⟩": r"\rangle ",
        "≥": r"\ge",
        "≤": r"\le",
        "∈": r"\in",
        "∞": r"\infty",
        "ℝ": r"\mathbb{R}",
        "⇒": r"\Rightarrow",
        "\\": r"\backslash ",
    }
)


def as_latex(lines: list[Line]) -> str:
    """An ``aligned`` block."""

    def convert(text: str) -> str:
        text = text.translate(_LATEX).replace("max(", r"\max(")
        text = re.sub(r"\\sum\[(.*?)\]", r"\\sum_{\1}", text).replace("′", "'")
        text = re.sub("[₀-₉]+", lambda digits: f"_{{{normalize('NFKC', digits[0])}}}", text)
        text = text.replace(" for i ", r" \text{ for } i ").replace("…", r"\dots")
        return re.sub(r"(?<=_[ij])(\*+)(?:\^(2))?", r"^{\1\2}", text)

    rows = [rf"&\text{{{label}}} && {convert(text)}" for label, text in lines[1:]]
    return "\\begin{aligned}\n" + " \\\\\n".join(rows) + "\n\\end{aligned}"
