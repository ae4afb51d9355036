"""Certify anyone's answer."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from qpsvm.certificate.conditions import assess
from qpsvm.certificate.point import Point
from qpsvm.certificate.report import KKTReport
from qpsvm.certificate.witness import best_multipliers
from qpsvm.declaration import Declaration
from qpsvm.errors import InputError
from qpsvm.problems import Answer, Problem
from qpsvm.runtime.threads import serial_blas
from qpsvm.runtime.validation import Array, number, option, vector


def certify(
    formulation: Declaration | Problem,
    *,
    alpha: Any = None,
    coef: Any = None,
    b: float | None = None,
    w: Any = None,
    variables: Mapping[str, float] | None = None,
    tol: float = 1e-6,
) -> KKTReport:
    """Check an answer against the KKT conditions and the duality gap, from the data alone.

    Parameters
    ----------
    alpha, coef : array_like
        One of: a multiplier per constraint row, or a signed coefficient per sample with
        f = Σ coefᵢ K(xᵢ, ·) + b. With `w` both may be left out; the α that leaves the least gap is
        then used, at the cost of a solve.
    b : float, optional
        The bias; by default the one that suits α best.
    w : array_like, optional
        The weights, for the linear kernel; by default Σ coefᵢ xᵢ.
    variables : mapping, optional
        Other free variables, such as ``{"ρ": 0.3}``; by default those that suit α best.
    tol : float
        The largest scale-free residual and gap, relative to ‖w‖², that count as optimal.
    """
    d = declaration_of(formulation)
    tol = number("tol", tol)
    if alpha is not None and coef is not None:
        raise InputError("certify takes either alpha or coef, not both")
    if alpha is None and coef is None and w is None:
        raise InputError("certify needs alpha, coef or w")
    if coef is not None:
        alpha = multipliers(d, vector("coef", coef, d.n))
    if w is not None:
        if d.gram.features is None:
            raise InputError(f"w exists only for the linear kernel, not for {d.kernel}")
        w = vector("w", np.ravel(w), d.gram.features.shape[1])

    u = np.full(len(d.names), np.nan)
    for name, value in (variables or {}).items():
        u[d.names.index(option("a variable", name, d.names))] = number(name, value, -np.inf)
    if b is not None:
        b = float(vector("b", np.ravel(b), 1)[0])
        if d.offset.any():
            k = np.flatnonzero(d.offset)[0]
            u[k] = b / d.offset[k]
        elif b != 0:
            raise InputError(f"b is {b:g}, but this formulation has no bias")
    with serial_blas(), np.errstate(over="ignore", invalid="ignore"):
        alpha = best_multipliers(d, tol) if alpha is None else vector("alpha", alpha, len(d.index))
        if d.origin is not None:
            w = None if w is None else w - d.w_origin
            u -= d.displacement(d.gram.features.T @ d.coef(alpha) if w is None else w)
        return assess(Point(d, Answer(alpha, u, w)), tol)


def declaration_of(problem: Any) -> Declaration:
    """The formulation itself, given it or one of its sides."""
    found = problem.formulation if isinstance(problem, Problem) else problem
    if not isinstance(found, Declaration):
        raise InputError(f"expected a formulation such as SoftMargin(X, y), or its .primal or "
                         f".dual, not {type(problem).__name__}")  # fmt: skip
    return found


def multipliers(d: Declaration, coef: Array) -> Array:
    """The α behind `coef`. Of a sample's rows, the first that can take its sign takes it all."""
    with np.errstate(divide="ignore", invalid="ignore"):
        whole = np.where(d.sign == 0, 0.0, coef[d.index] / d.sign)
    fits = np.where(whole > 0, d.upper > 0, d.lower < 0)
    order = np.argsort(~fits, kind="stable")
    chosen = order[np.unique(d.index[order], return_index=True)[1]]
    alpha = np.zeros(len(d.index))
    alpha[chosen] = whole[chosen]
    # Rows of opposite signs can rise together without changing coef. Once its tube has shrunk to
    # ε = 0, ν-SVR needs that to meet Σ(α + α*) = Cν.
    room = np.full(d.n, np.inf)
    np.minimum.at(room, d.index, np.maximum(d.upper - alpha, 0))
    rise = np.where((np.bincount(d.index, d.sign, d.n) == 0) & np.isfinite(room), room, 0)[d.index]
    effect, missing = d.E.T @ rise, d.cost - d.E.T @ alpha
    if np.abs(effect).max(initial=0) > 1e-9 * rise.sum() and d.cost.any():
        share = effect @ missing / (effect @ effect)
        alpha += rise * np.clip(share, 0, 1)
    return alpha
