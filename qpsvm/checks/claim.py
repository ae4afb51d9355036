"""Certify anyone's answer."""

from collections.abc import Hashable, Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from qpsvm.certificate import KKTReport, Point, assess
from qpsvm.errors import InputError
from qpsvm.formulations import Formulation
from qpsvm.problems import Answer, Problem
from qpsvm.qp import Result
from qpsvm.runtime.threads import serial_blas
from qpsvm.runtime.validation import Floats, Ints, number, option, vector
from qpsvm.solving import formulation_of, solve

TIGHTER = 10  # than tol: the error of the α that is found for a w must not count against that w
NO_EFFECT = 1e-9  # of the rise in α: a smaller change of E'α is rounding


class Claim(NamedTuple):
    """A problem, and a model's answer to it as arguments of `certify`.

    `key` names it among the model's problems, and `rows` are its samples in X. `drift` is how far
    the model's own decision values on those are from the answer's, if they can differ.
    """

    formulation: Formulation
    answer: dict[str, Any]
    key: Hashable = None
    rows: Ints | None = None
    drift: Floats | None = None


def certify(
    formulation: Formulation | Problem,
    *,
    alpha: ArrayLike | None = None,
    coef: ArrayLike | None = None,
    b: ArrayLike | None = None,
    w: ArrayLike | None = None,
    variables: Mapping[str, ArrayLike] | None = None,
    x: ArrayLike | None = None,
    y: ArrayLike | None = None,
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
    x, y : array_like, optional
        Instead of all those: a solver's answer to the QP of `formulation`, which must then be a
        `.primal` or a `.dual`. The multipliers are signed so that Px + q + A'y = 0. Those of the
        bounds, which come last, may be left out, and for a dual so may y itself.
    tol : float
        The largest scale-free residual and gap, relative to ‖w‖², that count as optimal.
    """
    tol = number("tol", tol)
    with serial_blas(), np.errstate(over="ignore", invalid="ignore"):
        point = claimed_point(
            formulation, tol, alpha=alpha, coef=coef, b=b, w=w, variables=variables, x=x, y=y
        )
        return assess(point, tol)


def claimed_point(
    formulation: Formulation | Problem,
    tol: float,
    *,
    alpha: ArrayLike | None = None,
    coef: ArrayLike | None = None,
    b: ArrayLike | None = None,
    w: ArrayLike | None = None,
    variables: Mapping[str, ArrayLike] | None = None,
    x: ArrayLike | None = None,
    y: ArrayLike | None = None,
) -> Point:
    """The α, w and u that the arguments of `certify` stand for."""
    d = formulation_of(formulation)
    if x is not None or y is not None:
        if any(given is not None for given in (alpha, coef, b, w, variables)):
            raise InputError(
                "x and y are a whole answer; leave out alpha, coef, b, w and variables"
            )
        return Point(d, _from_solver(formulation, x, y))
    if alpha is not None and coef is not None:
        raise InputError("certify takes either alpha or coef, not both")
    if alpha is None and coef is None and w is None:
        raise InputError("certify needs alpha, coef or w, or the x of a QP")
    if coef is not None:
        alpha = multipliers(d, coef)
    if w is not None:
        if not d.Q.explicit:
            raise InputError(f"w exists only for the linear kernel, not for {d.kernel}")
        w = vector("w", np.ravel(w), d.Q.width)

    u = _given(d, variables or {}, b)
    alpha = _best_multipliers(d, tol) if alpha is None else vector("alpha", alpha, len(d.target))
    return Point(d, Answer(alpha, u, w).recentred(d))


def _from_solver(side: Formulation | Problem, x: ArrayLike | None, y: ArrayLike | None) -> Answer:
    """The answer behind the x and y of ``side.to_qp()``."""
    if not isinstance(side, Problem):
        raise InputError("x and y belong to one side: pass the formulation's .primal or .dual")
    if x is None:
        raise InputError("y is the multipliers of a QP, and needs its x")
    if y is None and side.side == "primal":
        raise InputError("a primal's x needs the multipliers y, which are −α; or pass w and b")
    outline = side.outline()
    x = vector("x", x, len(outline.variables))
    if y is not None:
        rows = len(outline.rows)
        if np.size(y) != rows and np.size(y) != (with_bounds := len(side.to_qp().l)):
            raise InputError(
                f"y must have an entry for each of the {rows} constraints, or {with_bounds} with "
                f"the bounds, not {np.size(y)}"
            )
        y = vector("y", y, int(np.size(y))) if rows else None
    return side.from_qp(Result(x, y))


def _given(d: Formulation, variables: Mapping[str, ArrayLike], b: ArrayLike | None) -> Floats:
    """u, with NaN for what is not given."""
    u = np.full(len(d.cost), np.nan)
    for name, value in variables.items():
        place = d.layout.variables[option("a variable", name, d.names)]
        u[place] = vector(name, np.ravel(value), len(u[place]))
    if b is not None:
        b, offset = vector("b", np.ravel(b), d.S.outputs), d.offset.reshape(-1, d.S.outputs)
        if offset.any():
            first = (offset != 0).argmax(axis=0)
            u[first] = b / offset[first, np.arange(len(b))]
        elif b.any():
            raise InputError(f"b is {b[b != 0][0]:g}, but this formulation has no bias")
    return u


def _best_multipliers(d: Formulation, tol: float) -> Floats:
    """The α that leaves the least duality gap P(w) − D(α), which for any w is the dual optimum.

    The gap is then how far w really is from optimal. Reading α off the slacks of w would instead
    multiply its errors by C. The solver is not trusted: the certificate checks its α like anyone's,
    so a poor α can fail a good w but cannot pass a bad one.
    """
    return solve(d, tol=tol / TIGHTER, strict=False).alpha


def multipliers(d: Formulation, coef: ArrayLike) -> Floats:
    """The α behind `coef`. Of a sample's rows, the first that can take its sign takes it all."""
    if not d.S.single or d.thresholds:
        raise InputError(f"coef does not determine the α of {type(d).__name__}; pass alpha")
    coef, index, sign = vector("coef", coef, d.S.points), d.S.point, d.S.value
    with np.errstate(divide="ignore", invalid="ignore"):
        whole = np.where(sign == 0, 0.0, coef[index] / sign)
    fits = np.where(whole > 0, d.upper > 0, d.lower < 0)
    order = np.argsort(~fits, kind="stable")
    chosen = order[np.unique(index[order], return_index=True)[1]]
    alpha = np.zeros(len(d.target))
    alpha[chosen] = whole[chosen]
    # Rows of opposite signs can rise together without changing coef. Once its tube has shrunk to
    # ε = 0, ν-SVR needs that to meet Σ(α + α*) = Cν.
    room = np.full(len(coef), np.inf)
    np.minimum.at(room, index, np.maximum(d.upper - alpha, 0))
    rise = np.where((np.bincount(index, sign, len(coef)) == 0) & np.isfinite(room), room, 0)[index]
    effect, missing = d.E.adjoint(rise), d.cost - d.E.adjoint(alpha)
    if np.abs(effect).max(initial=0) > NO_EFFECT * rise.sum() and d.cost.any():
        share = effect @ missing / (effect @ effect)
        alpha += rise * np.clip(share, 0, 1)
    return alpha
