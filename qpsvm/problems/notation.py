"""Write a declaration as a textbook would, in plain text or LaTeX."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from qpsvm.declaration import Declaration, Symbol
from qpsvm.kernels import Linear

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

    @property
    def one_sided(self) -> bool:
        return self.lower is not None and not self.lower.terms

    @property
    def hard(self) -> bool:
        return self.upper is None and self.ridge is None and (self.one_sided or self.lower is None)

    @property
    def loss(self) -> Symbol:
        xi, alpha = self.xi, Symbol("a")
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


def _blocks(d: Declaration) -> Iterator[_Block]:
    for number, rows in enumerate(d.blocks):
        sign, target, lower, upper, ridge, *free = d.symbols(rows)
        goal = target
        for k, (name, coefficient) in enumerate(zip(d.names, free, strict=True)):
            if not _in_f(d, k):
                goal = goal - coefficient * Symbol(name)
        bounds = [None if np.isinf(b.evaluate(np.float64)).all() else b for b in (lower, upper)]
        alpha, xi = (Symbol(f"{letter}ᵢ{'*' * number}") for letter in "αξ")
        yield _Block(alpha, xi, sign, target, bounds[0], bounds[1], ridge if ridge.terms else None,
                     free, sign * Symbol("f(xᵢ)"), goal)  # fmt: skip


def _in_f(d: Declaration, k: int) -> bool:
    return d.shift is not None and d.shift[k] == 1


def equality(d: Declaration, k: int) -> str:
    """The left side of the equality that belongs to free variable k, such as Σᵢ αᵢ yᵢ."""
    return _equality(d, k, list(_blocks(d)))[0]


def _equality(d: Declaration, k: int, blocks: list[_Block]) -> tuple[str, Symbol]:
    total = sum((block.alpha * block.free[k] for block in blocks), Symbol.of(0))
    sign = -1 if all(coefficient < 0 for coefficient in total.terms.values()) else 1
    return (sign * total).text(summed=True), sign * d.costs[k]


def lines(d: Declaration, side: str) -> list[Line]:
    """A title, the primal or dual, and the KKT conditions, as (label, mathematics) pairs."""
    blocks, zero = list(_blocks(d)), Symbol.of(0)
    linear = isinstance(d.kernel, Linear)
    phi, kernel = ("{}", "⟨xᵢ, xⱼ⟩") if linear else ("Φ({})", "K(xᵢ, xⱼ)")
    coef = sum((block.alpha * block.sign for block in blocks), zero).bracketed()
    primal_constraints = [text for block in blocks for text in block.constraints()]
    dual_constraints = [block.box(block.alpha) for block in blocks]
    dual_constraints += ["{} = {}".format(*_equality(d, k, blocks)) for k in range(len(d.names))]

    if side == "primal":
        objective = Symbol("‖w‖²") / 2
        objective += sum((c * Symbol(name) for c, name in zip(d.costs, d.names, strict=True)), zero)
        objective += sum((block.loss for block in blocks), zero)
        verb, constraints, others = "minimise", primal_constraints, dual_constraints
    else:
        objective = sum((block.target * block.alpha for block in blocks), zero)
        objective -= Symbol(f"Σⱼ {coef} {coef.replace('ᵢ', 'ⱼ')} {kernel}") / 2
        objective -= sum(((b.ridge or 0) * b.alpha * b.alpha / 2 for b in blocks), zero)
        verb, constraints, others = "maximise", dual_constraints, primal_constraints
    conditions = [f"w = Σᵢ {coef} {phi.format('xᵢ')}", *others]
    conditions += [text for block in blocks for text in block.complementarity()]

    bias = "".join(f" + {name}" for k, name in enumerate(d.names) if _in_f(d, k))
    symbols = [*d.costs, *(symbol for rows in d.blocks for symbol in d.symbols(rows))]
    values = {name: v for symbol in symbols for name, v in symbol.values.items() if np.ndim(v) == 0}
    where = [f"f(x) = ⟨w, {phi.format('x')}⟩{bias}", *(f"{n} = {v:g}" for n, v in values.items())]
    sections = {verb: [(d.scale * objective).text(summed=True)], "subject to": constraints,
                "KKT": conditions, "where": [", ".join(where)]}  # fmt: skip
    body = [("" if i else label, text) for label, texts in sections.items()
            for i, text in enumerate(texts)]  # fmt: skip
    return [(f"{type(d).__name__}, {side}: {d.n} samples, {d.kernel}", ""), *body]


def as_text(lines: list[Line]) -> str:
    """Plain Unicode text."""
    return "\n".join([lines[0][0], *(f"  {label:<12}{text}" for label, text in lines[1:]), ""])


_GREEK = {"α": "alpha", "β": "beta", "γ": "gamma", "δ": "delta", "ε": "varepsilon", "η": "eta",
          "λ": "lambda", "μ": "mu", "ν": "nu", "ξ": "xi", "ρ": "rho", "σ": "sigma", "τ": "tau",
          "Φ": "Phi"}  # fmt: skip
_LATEX = str.maketrans(
    {letter: f"\\{name} " for letter, name in _GREEK.items()}
    | {special: f"\\{special}" for special in "#$%&_{}"}
    | {"ᵢ": "_i", "ⱼ": "_j", "²": "^2", "½": r"\tfrac12 ", "Σ": r"\sum", "−": "-", "‖": r"\|",
       "⟨": r"\langle ", "⟩": r"\rangle ", "≥": r"\ge", "≤": r"\le", "∈": r"\in", "∞": r"\infty",
       "ℝ": r"\mathbb{R}", "⇒": r"\Rightarrow", "\\": r"\backslash "}
)  # fmt: skip


def as_latex(lines: list[Line]) -> str:
    """An ``aligned`` block."""

    def convert(text: str) -> str:
        text = text.translate(_LATEX).replace("max(", r"\max(")
        return re.sub(r"(?<=_[ij])(\*+)(?:\^(2))?", r"^{\1\2}", text)

    rows = [rf"&\text{{{label}}} && {convert(text)}" for label, text in lines[1:]]
    return "\\begin{aligned}\n" + " \\\\\n".join(rows) + "\n\\end{aligned}"
