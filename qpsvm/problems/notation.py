"""Write a declaration as a textbook would: either side, and the KKT conditions."""

import re
from dataclasses import replace
from typing import TYPE_CHECKING

from qpsvm.problems.formulas import Formulas, sums
from qpsvm.problems.indices import added
from qpsvm.problems.names import substituted
from qpsvm.problems.typeset import Line, as_latex, as_text, labelled, plain

if TYPE_CHECKING:
    from qpsvm.formulations import Formulation

__all__ = ["as_latex", "as_text", "equality", "lines", "statement"]


def statement(formulas: Formulas, side: str) -> dict[str, list[str]]:
    """The objective and the constraints of the primal or the dual."""
    if side == "primal":
        objective, constraints = formulas.primal_objective(), formulas.primal_constraints()
        return {"minimise": [objective], "subject to": constraints}
    return {"maximise": [formulas.dual_objective()], "subject to": formulas.dual_constraints()}


def lines(d: "Formulation", side: str) -> list[Line]:
    """A title, the primal or dual, and the KKT conditions, as (label, mathematics) pairs."""
    formulas = Formulas(d)
    other = formulas.dual_constraints() if side == "primal" else formulas.primal_constraints()
    slacks = formulas.of_each_row(lambda b: [*b.complementarity(), *b.stationarity()])
    rest = {"KKT": [formulas.expansion(), *other, *slacks], "where": formulas.definitions()}
    return [(formulas.title(side), ""), *labelled(statement(formulas, side) | rest)]


def equality(d: "Formulation", k: int) -> str:
    """The left side of the equality that belongs to entry k of u, compactly: Σαy, or Σₖ α₇ₖ.

    It is E[:, k]'α, or minus that if no entry of E[:, k] is positive.
    """
    formulas, places = Formulas(d), d.layout.variables
    u = next(u for u in formulas.variables if k < places[u.name].stop)
    entry = k - places[u.name].start
    if u.columns:
        column, entry = divmod(entry, d.S.outputs)
        u = replace(u, columns=[u.columns[column]])
    sign = -1 if (d.E.value[d.E.point == k] <= 0).all() else 1
    text = added(sums(formulas.balance(u), sign))
    if u.letter:
        return plain(substituted(text, {u.letter: str(entry)}))
    if any(list(block.indices.keys) != ["i"] for block in formulas.blocks):
        return plain(text)
    return re.sub(r"(?<=.)([+−])", r" \1 ", re.sub("[ᵢ ]", "", plain(text)))
