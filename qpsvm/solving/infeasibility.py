"""Prove that hard constraints cannot be met (Farkas' lemma)."""

from collections.abc import Iterator
from contextlib import suppress

import numpy as np

from qpsvm.backends.normal import cholesky_solver, weighted_gram
from qpsvm.errors import NotSeparableError
from qpsvm.formulations import Formulation
from qpsvm.kernels.gram import cholesky
from qpsvm.runtime.forks import importing
from qpsvm.runtime.validation import EPS, MAX_DENSE_BYTES, Floats, Ints, dense

# A proof on some rows holds for all, so those with the largest α are searched, a few at first.
FEW_ROWS, MAX_ROWS = 200, 4000
NAMED = 8  # the rows that a message lists
# What rounding leaves of a proof's equations, on features and on a factor, which is less precise.
FEATURE_ROUNDING, FACTOR_ROUNDING = 1e-13, 1e-9
NNLS_WORK = 2e8  # multiplications, roughly; a larger system is projected instead
NNLS_STEPS = 30  # for each row or column; more mean that it cycles
PROJECTIONS = 20  # each gives a guess, and the first that is a proof ends the search


def obstruction(d: Formulation, alpha: Floats | None = None) -> NotSeparableError | None:
    """The reason why no w meets the hard rows, or None if none is found.

    They cannot be met exactly if some v ≥ 0 has Σ v·s·Φ(x) = 0, E'v = 0 and t'v > 0. For a hard
    margin, v weights a point that lies in the convex hulls of both classes. A solver's `alpha`
    grows along v, and guides the search. Without it only repeated points are examined.
    """
    rows = np.flatnonzero((d.ridge == 0) & np.isinf(d.ceiling))
    if len(rows) == 0:
        return None
    found = contradiction = _contradiction(d, rows)
    # Convex hulls need a feature space, and cannot meet where the points are independent.
    may_meet = not (d.gram.doubt or d.kernel.strictly_positive and d.S.single)
    if found is None and alpha is not None and may_meet:
        rows = rows[np.argsort(-alpha[rows], kind="stable")]
        features = d.gram.features
        most = MAX_ROWS if features is None else MAX_DENSE_BYTES // (32 * d.Q.width)
        for count in sorted({min(limit, most, len(rows)) for limit in (FEW_ROWS, most)}):
            found = found or _combination(d, np.sort(rows[:count]), alpha)
    if found is None:
        return None
    rows, v = found
    if not (d.two_classes and d.S.single and (d.owner[rows] >= 0).all()):
        weights = np.bincount(rows, v / v.sum(), len(d.target))
        return NotSeparableError(
            f"no f meets the hard constraints: rows {_listed(rows)} contradict each other. Give "
            "them slack with a Penalty, or drop some.",
            weights,
            weights,
        )
    positive = d.S.value[rows] > 0
    weights = np.bincount(d.S.point[rows], v, d.n) / (v[positive].sum() or v.sum())
    witness, place = weights, "in feature space (see .weights)"
    if d.gram.features is not None and d.gram.features.shape == d.X.shape:
        samples = d.S.point[rows[positive]]
        witness = d.X[samples].T @ weights[samples]
        place = f"at {np.array2string(witness, precision=4, threshold=6, separator=', ')}"
    cause = (
        f"their convex hulls meet {place}" if d.names else "no plane through the origin splits them"
    )
    used = np.flatnonzero(weights)
    # No kernel can tell two copies of a point apart.
    remedy = "Give the rows slack, as SoftMargin does" + ", or use a richer kernel" * (
        contradiction is None
    )
    return NotSeparableError(
        f"the classes are not separable: {cause}, a mix of rows {_listed(used)}. {remedy}.",
        witness,
        weights,
    )


def _listed(rows: Ints) -> str:
    return ", ".join(map(str, rows[:NAMED])) + ", …" * (len(rows) > NAMED)


def _contradiction(d: Formulation, rows: Ints) -> tuple[Ints, Floats] | None:
    """Two rows that ask opposite things of the same point."""
    if not d.S.single:
        return None
    point, sign = d.gram.twins[d.S.point[rows]], d.S.value
    plus, minus = sign[rows] > 0, sign[rows] < 0
    _, left, right = np.intersect1d(point[plus], point[minus], return_indices=True)
    i, j = rows[plus][left], rows[minus][right]
    E = d.E.tocsr()
    opposed = (sign[i] == -sign[j]) & (abs(E[i] + E[j]) @ np.ones(E.shape[1]) == 0)
    clashes = np.flatnonzero(opposed & (d.target[i] + d.target[j] > 0))
    return (np.array([i[clashes[0]], j[clashes[0]]]), np.ones(2)) if len(clashes) else None


def _combination(d: Formulation, rows: Ints, alpha: Floats) -> tuple[Ints, Floats] | None:
    """Solve the linear equations of v for v ≥ 0."""
    A = dense(d.Q.take(rows).factor()) if d.Q.explicit else cholesky(d.Q.block(rows))
    system = np.column_stack([A, d.E.take(rows).compressed()[1].toarray(), d.target[rows]]).T
    sizes = np.abs(system).max(axis=1, initial=0)  # separability does not depend on units
    if sizes[-1] == 0:
        return None
    system = system[sizes > 0] / sizes[sizes > 0, None]
    wanted = np.zeros(len(system))
    wanted[-1] = 1.0
    rounding = FEATURE_ROUNDING if d.Q.explicit else FACTOR_ROUNDING
    for v in _candidates(system, wanted, alpha[rows]):
        if np.abs(system @ v - wanted).max() <= rounding * v.sum():
            return rows[v > 0], v[v > 0]
    return None


def _candidates(system: Floats, wanted: Floats, alpha: Floats) -> Iterator[Floats]:
    """Guesses at v ≥ 0 with system·v = wanted."""
    with importing:
        from scipy.optimize import nnls

    # Non-negative least squares needs no α and uses few rows, but is slow on a large system.
    if system.size * min(system.shape) < NNLS_WORK or not alpha.max() > 0:
        with suppress(RuntimeError):  # it cycled
            yield nnls(system, wanted, maxiter=NNLS_STEPS * max(system.shape))[0]
    elif len(system) <= MAX_ROWS:
        v = np.maximum(alpha, 0)
        v /= v.sum()
        # Project α onto the equations, moving each entry in proportion.
        for _ in range(PROJECTIONS):
            used = np.flatnonzero(v)
            weighted = system[:, used] * v[used]
            normal = weighted_gram(system.T[used].__getitem__, v[used], len(system))
            try:
                inverse = cholesky_solver(normal + EPS * v.sum() * np.eye(len(system)))
            except np.linalg.LinAlgError:
                return
            v[used] = np.maximum(v[used] + inverse(wanted - system @ v) @ weighted, 0)
            yield v
