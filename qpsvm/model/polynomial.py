"""A linear or polynomial model, multiplied out."""

from dataclasses import dataclass
from itertools import groupby
from typing import TYPE_CHECKING

import numpy as np

from qpsvm.errors import InputError
from qpsvm.kernels import Polynomial
from qpsvm.kernels.features import expansion, monomials
from qpsvm.runtime.validation import EPS, dense

if TYPE_CHECKING:
    from qpsvm.model.model import Model

SUBSCRIPTS, SUPERSCRIPTS = (str.maketrans("0123456789", to) for to in ("₀₁₂₃₄₅₆₇₈₉", "⁰¹²³⁴⁵⁶⁷⁸⁹"))


@dataclass(frozen=True)
class WrittenPolynomial:
    """A polynomial that prints as one, to six digits.

    `terms` maps each monomial to its coefficient. A monomial lists the columns of its factors, so
    (0, 0, 1) is x₁²x₂ and () is the constant.
    """

    terms: dict[tuple[int, ...], float]
    names: tuple[str, ...]

    def __repr__(self) -> str:
        text = ""
        for monomial, value in self.terms.items():
            powers = [(self.names[j], len(list(copies))) for j, copies in groupby(monomial)]
            factors = [name + str(k).translate(SUPERSCRIPTS) * (k > 1) for name, k in powers]
            size = f"{abs(value):.6g}"
            term = "·".join(factors if factors and size == "1" else [size, *factors])
            text += f" {'−' if value < 0 else '+'} {term}"
        return {" + ": "", " − ": "−"}[text[:3]] + text[3:] if text else "0"


def multiplied_out(model: "Model") -> WrittenPolynomial:
    """f(x) in the columns that `decision_function` takes, highest degree first."""
    kernel, d = model.kernel, model.n_features or 0
    if model.counts is not None or model.sphere:
        raise InputError("a multiclass or SVDD model cannot be written as one polynomial")
    if model.w is not None:
        w = np.where(np.abs(model.w) > EPS * np.abs(model.w).max(), model.w, 0.0)
        kernel, vectors, coef = Polynomial(1, coef0=0.0), w[None], np.ones(1)
    elif isinstance(kernel, Polynomial):
        vectors, coef = model.vectors, model.coef
    else:
        raise InputError(f"only Linear() and Polynomial() give a polynomial, not {kernel}")

    # Each vector adds coef·(a₀ + ⟨a, x⟩)^q, where a₀ and a take in γ and any standardisation.
    factors, multinomials = expansion(Polynomial(kernel.degree), d)
    values, sizes, step = np.zeros(len(factors)), np.zeros(len(factors)), 2**22 // len(factors)
    for start in range(0, len(coef), step):
        a = float(kernel.gamma) * dense(vectors[start : start + step])
        a = a if model.scale is None else a / model.scale
        a0 = kernel.coef0 - (np.zeros(len(a)) if model.mean is None else a @ model.mean)
        parts = monomials(np.c_[a0, a], factors + 1) * multinomials
        values += coef[start : start + step] @ parts
        sizes += np.abs(coef[start : start + step]) @ np.abs(parts)
    values[0] += model.b

    kept = np.flatnonzero(np.abs(values) > 64 * EPS * sizes)  # the rest cancel, to rounding
    terms = {tuple(j - 1 for j in factors[m].tolist() if j): float(values[m]) for m in kept}
    names = ["x"] if d == 1 else [f"x{j + 1}".translate(SUBSCRIPTS) for j in range(d)]
    return WrittenPolynomial(dict(sorted(terms.items(), key=lambda term: -len(term[0]))),
                             model.feature_names or tuple(names))  # fmt: skip
