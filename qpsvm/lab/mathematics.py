"""The library's LaTeX as MathML, which a browser sets without a script or a download."""

import re
from functools import lru_cache

from latex2mathml.converter import convert

from qpsvm.formulations import Formulation

Section = tuple[str, list[list[str]]]  # a label, and its formulas, each in pieces

_ROW = re.compile(r"^&\\text\{([^}]*)\} && (.*?)(?: \\\\)?$", re.MULTILINE)
# MathML does not wrap, so a formula is cut before each sum that it adds or subtracts.
_BREAK = re.compile(r" (?=[+-] (?:\\sum|\\tfrac|\\delta /|C))")


def statements(svm: Formulation) -> dict[str, list[Section]]:
    """The objective and the constraints of the primal and of the dual."""
    primal, dual = (_sections(side.latex()) for side in (svm.primal, svm.dual))
    return {
        "primal": [section for section in primal if section[0] not in ("KKT", "where")],
        "dual": [section for section in dual if section[0] not in ("KKT", "where")],
    }


def derivation(svm: Formulation) -> list[tuple[str, list[Section]]]:
    """Each sentence from the primal to the dual, with its formulas."""
    return [(step.sentence, _sections(step.latex())) for step in svm.derivation.steps]


def _sections(latex: str) -> list[Section]:
    sections: list[Section] = []
    for label, formula in _ROW.findall(latex):
        if label or not sections:
            sections.append((label, []))
        sections[-1][1].append(_pieces(formula))
    return sections


@lru_cache(1024)
def _pieces(formula: str) -> list[str]:
    first, *rest = _BREAK.split(formula.removeprefix(r"\qquad "))
    return [convert(piece) for piece in (first, *("{}" + piece for piece in rest))]
