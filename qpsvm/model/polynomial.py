"""A linear or polynomial model, multiplied out."""

import math
from collections import Counter, defaultdict
from dataclasses import dataclass
from itertools import groupby, product

import numpy as np

from qpsvm.errors import InputError
from qpsvm.kernels import Linear, Polynomial
from qpsvm.kernels.features import expansion, monomials
from qpsvm.model.fields import Fields
from qpsvm.runtime.validation import EPS, Floats, Matrix, dense

SUBSCRIPTS, SUPERSCRIPTS = (str.maketrans("0123456789", to) for to in ("₀₁₂₃₄₅₆₇₈₉", "⁰¹²³⁴⁵⁶⁷⁸⁹"))
CANCELLED = 64 * EPS  # a sum below this share of the size of its parts is only their rounding

Terms = dict[tuple[int, ...], float]
BATCH = 2**22  # the most monomials of vectors that are held at once: 32 MB


@dataclass(frozen=True)
class WrittenPolynomial:
    """A polynomial that prints as one, to six digits.

    `terms` maps each monomial to its coefficient. A monomial lists the columns of its factors, so
    (0, 0, 1) is x₁²x₂ and () is the constant.
    """

    terms: Terms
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


def multiplied_out(model: Fields) -> WrittenPolynomial:
    """f(x) in the columns that `decision_function` takes, highest degree first."""
    kernel, d = model.kernel, model.n_features or 0
    if np.ndim(model.b) or model.sphere or model.beta is not None:
        raise InputError(
            "a multiclass, SVDD or semiparametric model cannot be written as one polynomial"
        )
    if isinstance(kernel, Linear) and model.w is not None:
        w = dense(model.w).ravel()
        w = np.where(np.abs(w) > EPS * np.abs(w).max(), w, 0.0)
        terms = _from_vectors(model, Polynomial(1, coef0=0.0), w[None], np.ones(1))
    elif not isinstance(kernel, Polynomial):
        raise InputError(f"only Linear() and Polynomial() give a polynomial, not {kernel}")
    elif model.w is None:
        terms = _from_vectors(model, kernel, model.vectors, model.coef)
    else:
        terms = _from_weights(model, kernel, model.w)
    names = ["x"] if d == 1 else [f"x{j + 1}".translate(SUBSCRIPTS) for j in range(d)]
    ordered = sorted(terms, key=lambda monomial: (-len(monomial), monomial))
    return WrittenPolynomial({m: terms[m] for m in ordered}, model.feature_names or tuple(names))


def _from_vectors(model: Fields, kernel: Polynomial, vectors: Matrix, coef: Floats) -> Terms:
    # Each vector adds coef·(a₀ + ⟨a, x⟩)^q, where a₀ and a take in γ and any standardisation.
    factors, multinomials = expansion(Polynomial(kernel.degree), model.n_features or 0)
    values, sizes, step = np.zeros(len(factors)), np.zeros(len(factors)), BATCH // len(factors)
    for start in range(0, len(coef), step):
        a = float(kernel.gamma) * dense(vectors[start : start + step])
        a = a if model.scale is None else a / model.scale
        a0 = kernel.coef0 - (np.zeros(len(a)) if model.mean is None else a @ model.mean)
        parts = monomials(np.c_[a0, a], factors + 1) * multinomials
        values += coef[start : start + step] @ parts
        sizes += np.abs(coef[start : start + step]) @ np.abs(parts)
    values[0] += model.b

    kept = np.flatnonzero(np.abs(values) > CANCELLED * sizes)
    return {tuple(j - 1 for j in factors[m].tolist() if j): float(values[m]) for m in kept}


def _from_weights(model: Fields, kernel: Polynomial, w: Floats) -> Terms:
    d = model.n_features or 0
    mean = np.zeros(d) if model.mean is None else model.mean
    scale = np.ones(d) if model.scale is None else model.scale
    factors, multinomials = expansion(kernel, d)
    parts: dict[tuple[int, ...], list[float]] = defaultdict(list, {(): [float(model.b)]})
    for monomial, value in zip(factors.tolist(), w * np.sqrt(multinomials), strict=True):
        powers = Counter(j - 1 for j in monomial if j)
        binomials = [_binomial(j, k, mean[j], scale[j]).items() for j, k in powers.items()]
        for chosen in product(*binomials):
            columns = tuple(j for power, _ in chosen for j in power)
            parts[columns].append(value * math.prod(factor for _, factor in chosen))
    sums = {monomial: math.fsum(values) for monomial, values in parts.items()}
    return {
        m: total for m, total in sums.items() if abs(total) > CANCELLED * sum(map(abs, parts[m]))
    }


def _binomial(j: int, k: int, mean: float, scale: float) -> Terms:
    """((xⱼ − mean) / scale)ᵏ, by the binomial theorem."""
    exponents = range(k + 1) if mean else [k]
    return {(j,) * i: math.comb(k, i) * (-mean / scale) ** (k - i) / scale**i for i in exponents}
