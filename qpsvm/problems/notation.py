"""Write a declaration as a textbook would: either side, and the KKT conditions."""

import re
from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING

from qpsvm.declaration import Symbol
from qpsvm.kernels import Linear
from qpsvm.problems.blocks import Block, picks
from qpsvm.problems.indices import ENTRY, added, summed
from qpsvm.problems.names import listed, substituted
from qpsvm.problems.symbolic import Symbolic, Variable
from qpsvm.problems.typeset import Line, as_latex, as_text, plain, subscript

if TYPE_CHECKING:
    from qpsvm.formulations import Formulation

__all__ = ["as_latex", "as_text", "equality", "lines"]

Totals = dict[str, Symbol]  # terms by their summation sign
SECOND = {"i": "j", "k": "l"}  # the indices of the inner sum of a double sum


def lines(d: "Formulation", side: str) -> list[Line]:
    """A title, the primal or dual, and the KKT conditions, as (label, mathematics) pairs."""
    symbols = Symbolic(d)
    blocks = symbols.blocks
    primal = [block.indices.each(text) for block in blocks for text in block.constraints()]
    dual = [block.indices.each(block.box(block.alpha)) for block in blocks]
    dual += [_equality(d, blocks, u) for u in symbols.variables]
    slackness = [block.indices.each(text) for block in blocks for text in block.complementarity()]
    each = ENTRY * (d.S.outputs > 1)
    w = _for_each(f"w{subscript(each)} = {_w(d, blocks)}", each)

    if side == "primal":
        sections = {"minimise": [_primal_objective(d, symbols)], "subject to": primal}
    else:
        sections = {"maximise": [_dual_objective(d, blocks)], "subject to": dual}
    sections["KKT"] = [w, *(dual if side == "primal" else primal), *slackness]
    definitions = ", ".join([_f(d, symbols.variables), *symbols.names.numbers])
    sections["where"] = [definitions, *symbols.names.sets]
    body = [
        ("" if i else label, text)
        for label, texts in sections.items()
        for i, text in enumerate(texts)
    ]
    return [(f"{type(d).__name__}, {side}: {d.n} samples, {d.kernel}", ""), *body]


def equality(d: "Formulation", k: int) -> str:
    """The left side of the equality that belongs to entry k of u, compactly: Σαy, or Σₖ α₇ₖ.

    It is E[:, k]'α, or minus that if no entry of E[:, k] is positive.
    """
    symbols, places = Symbolic(d), d.layout.variables
    u = next(u for u in symbols.variables if k < places[u.name].stop)
    entry = k - places[u.name].start
    if u.columns:
        column, entry = divmod(entry, d.S.outputs)
        u = replace(u, columns=[u.columns[column]])
    sign = -1 if (d.E.value[d.E.point == k] <= 0).all() else 1
    text = added(_sums(_stationarity(d, symbols.blocks, u), sign))
    if u.letter:
        return plain(substituted(text, {u.letter: str(entry)}))
    if any(list(block.indices.keys) != ["i"] for block in symbols.blocks):
        return plain(text)
    return re.sub(r"(?<=.)([+−])", r" \1 ", re.sub("[ᵢ ]", "", plain(text)))


def _primal_objective(d: "Formulation", symbols: Symbolic) -> str:
    half = Symbol.of(d.scale) / 2
    if d.S.outputs == 1:
        terms = [str(half * Symbol("‖w‖²"))]
    else:
        terms = [summed(half * Symbol("‖wₖ‖²"), "Σₖ")]
    for u in symbols.variables:
        entries = u.entry(u.letter)
        if u.name in d.layout.vectors and u.columns and u.cost.terms:
            priced = Symbol(f"⟨{u.cost}, {entries}⟩")
        else:
            priced = u.cost * entries
        terms.append(summed(d.scale * priced, u.letter and "Σ" + subscript(u.letter)))
    return added([*terms, *_sums(_totals(symbols.blocks, lambda b: b.loss), d.scale)])


def _dual_objective(d: "Formulation", blocks: list[Block]) -> str:
    gain = _totals(blocks, lambda b: b.target * b.alpha)
    smooth = _totals(blocks, lambda b: (b.ridge or 0) * b.alpha * b.alpha / 2)
    half = str(Symbol.of(d.scale) / 2)
    norm = ("−" if half == "1" else f"−{half} ") + _squared_norm(d, blocks)
    return added([*_sums(gain, d.scale), norm, *_sums(smooth, -d.scale)])


def _coefficients(d: "Formulation", blocks: list[Block]) -> dict[tuple[str, str], Symbol]:
    """The coefficients in w, by their summation sign and the vector that they multiply."""
    coefficients: dict[tuple[str, str], Symbol] = {}
    for block in blocks:
        vector = block.derivative(_phi(d))
        coefficient = block.alpha * block.sign
        if str(vector).startswith("−"):
            coefficient, vector = -coefficient, -vector
        key = block.indices.sigma(), str(vector)
        coefficients[key] = coefficients.get(key, 0) + coefficient
    return coefficients


def _w(d: "Formulation", blocks: list[Block]) -> str:
    """Stationarity in w: the weights, or those of output m, in the multipliers."""
    terms = _coefficients(d, blocks).items()
    return added([f"{sigma} {coef.bracketed()} {vector}" for (sigma, vector), coef in terms])


def _squared_norm(d: "Formulation", blocks: list[Block]) -> str:
    """‖w‖² in the multipliers: a double sum if w is one sum over the samples."""
    [((sigma, vector), total), *others] = _coefficients(d, blocks).items()
    indices = blocks[0].indices
    if d.S.outputs > 1:
        return f"Σ{subscript(ENTRY)} ‖{_w(d, blocks)}‖²"
    if others or vector != _phi(d).format("xᵢ") or not indices.keys.keys() <= SECOND.keys():
        return f"‖{_w(d, blocks)}‖²"
    second = {letter: SECOND[letter] for letter in indices.keys}
    inner, coef = substituted(sigma, second), total.bracketed()
    kernel = "⟨xᵢ, xⱼ⟩" if isinstance(d.kernel, Linear) else "K(xᵢ, xⱼ)"
    return f"{sigma} {inner} {coef} {substituted(coef, second)} {kernel}"


def _stationarity(d: "Formulation", blocks: list[Block], u: Variable) -> Totals:
    """E'α for one variable: the left side of its equality."""

    def term(block: Block) -> Symbol:
        if u.columns or u.name == "b" and d.layout.bias:
            feature = f"{{}}[{listed(u.columns)}]" if u.columns else ""
            return block.alpha * block.sign * block.derivative(feature)
        coefficient, position = block.free.get(u.name, (Symbol.of(0), ""))
        return block.alpha * coefficient * picks(position if u.letter == ENTRY else "")

    return _totals(blocks, term, but=u.letter)


def _equality(d: "Formulation", blocks: list[Block], u: Variable) -> str:
    totals = _stationarity(d, blocks, u)
    sign = -1 if all(c < 0 for total in totals.values() for c in total.terms.values()) else 1
    return _for_each(f"{added(_sums(totals, sign))} = {sign * u.cost}", u.letter)


def _f(d: "Formulation", variables: list[Variable]) -> str:
    """The definition of the decision function."""
    output = "k" * (d.S.outputs > 1)
    terms = [f"⟨w{subscript(output)}, {_phi(d).format('x')}⟩"]
    for u in variables:
        entry, columns = u.entry(output), f"x[{listed(u.columns)}]"
        if len(u.columns) > 1:
            terms.append(f"⟨{entry}, {columns}⟩")
        else:
            terms.append(f"{entry} {columns}" if u.columns else str(entry * u.offset))
    return f"f{subscript(output)}(x) = {added(terms)}"


def _phi(d: "Formulation") -> str:
    return "{}" if isinstance(d.kernel, Linear) else "Φ({})"


def _for_each(text: str, letter: str) -> str:
    return f"{text} for each {letter}" if letter else text


def _totals(blocks: list[Block], term: Callable[[Block], Symbol], but: str = "") -> Totals:
    """The blocks' terms, added up where they have the same sum, over every index `but` one."""
    totals: Totals = {}
    for block in blocks:
        sigma = block.indices.sigma(but)
        totals[sigma] = totals.get(sigma, 0) + term(block)
    return totals


def _sums(totals: Totals, factor: float = 1) -> list[str]:
    return [summed(factor * total, sigma) for sigma, total in totals.items()]
