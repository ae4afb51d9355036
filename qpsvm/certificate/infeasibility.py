"""Prove that hard constraints cannot be met (Farkas' lemma)."""

import numpy as np

from qpsvm.declaration import Declaration
from qpsvm.errors import NotSeparableError, TooLargeError
from qpsvm.runtime.validation import Array, dense, require_room

MAX_KERNEL_ROWS = 5000


def obstruction(d: Declaration, search: bool = True) -> NotSeparableError | None:
    """The reason why no w meets the hard rows, or None if none is found.

    They cannot be met exactly if some v ≥ 0 has Σ v·s·Φ(x) = 0, E'v = 0 and t'v > 0. For a hard
    margin, v weights a point that lies in the convex hulls of both classes. Without `search`,
    only repeated points are examined, which takes no time.
    """
    rows = np.flatnonzero((d.ridge == 0) & np.isinf(d.upper))
    if len(rows) == 0:
        return None
    found = _contradiction(d, rows)
    if found is None and search and not d.kernel.strictly_positive:
        found = _combination(d, rows)
    if found is None:
        return None
    rows, v = found
    positive = d.sign[rows] > 0
    weights = np.bincount(d.index[rows], v, d.n) / (v[positive].sum() or v.sum())
    witness, place = weights, "in feature space (see .weights)"
    if d.gram.features is not None and d.gram.features.shape == d.X.shape:
        samples = d.index[rows[positive]]
        witness = d.X[samples].T @ weights[samples]
        place = f"at {np.array2string(witness, precision=4, threshold=6, separator=', ')}"
    cause = (
        f"their convex hulls meet {place}" if d.names else "no plane through the origin splits them"
    )
    used = np.flatnonzero(weights)
    return NotSeparableError(
        f"the classes are not separable: {cause}, a mix of rows "
        f"{', '.join(map(str, used[:8]))}{', …' * (len(used) > 8)}. "
        "Use SoftMargin, or a richer kernel.",
        witness,
        weights,
    )


def _contradiction(d: Declaration, rows: Array) -> tuple[Array, Array] | None:
    """Two rows that ask opposite things of the same point."""
    point = d.gram.twins[d.index[rows]]
    plus, minus = d.sign[rows] > 0, d.sign[rows] < 0
    _, left, right = np.intersect1d(point[plus], point[minus], return_indices=True)
    i, j = rows[plus][left], rows[minus][right]
    opposed = (d.sign[i] == -d.sign[j]) & (d.E[i] == -d.E[j]).all(axis=1)
    clashes = np.flatnonzero(opposed & (d.target[i] + d.target[j] > 0))
    return (np.array([i[clashes[0]], j[clashes[0]]]), np.ones(2)) if len(clashes) else None


def _combination(d: Declaration, rows: Array) -> tuple[Array, Array] | None:
    """Look for v by non-negative least squares, which ends on exact zeros."""
    from scipy.optimize import nnls

    if d.gram.features is None and d.n > MAX_KERNEL_ROWS:
        return None
    try:
        require_room("The separability test", d.gram.factor.shape, "")
    except TooLargeError:
        return None
    features = dense(d.gram.factor[d.index[rows]]) * d.sign[rows, None]
    system = np.column_stack([features, d.E[rows], d.target[rows]]).T
    sizes = np.abs(system).max(axis=1)  # separability does not depend on the features' units
    system = system[sizes > 0] / sizes[sizes > 0, None]
    wanted = np.zeros(len(system))
    wanted[-1] = 1.0
    try:
        v, _ = nnls(system, wanted, maxiter=30 * max(system.shape))
    except RuntimeError:  # it cycled, so there is no proof
        return None
    # A factor is known less precisely than explicit features are.
    rounding = 1e-13 if d.gram.features is not None else 1e-9
    met = sizes[-1] > 0 and np.abs(system @ v - wanted).max() <= rounding * v.sum()
    return (rows[v > 0], v[v > 0]) if met else None
