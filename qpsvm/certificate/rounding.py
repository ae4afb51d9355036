"""Whether a rounding error that is past the tolerance can matter to f.

At a large C the sum w = Σ coef Φ(x) cancels. That is harmless where the answer gives w itself and
the free rows pin it down: their α can take up the error without leaving the box.

A far row's residual cannot be tested to the tolerance. That is harmless where a tiny change of w
moves it by its error, without moving the ordinary rows or any other far one.
"""

import numpy as np
import scipy.linalg

from qpsvm.runtime.validation import Floats, Ints

# Of Σ|α|, the most room that an ordinary row is credited with. That is far more than rounding
# needs, and far less than would let the factorisation's own rounding pass for room.
AMPLE = 1e-4
ROWS_A_COLUMN = 20  # so many of the freest rows span what all of them do; fewer can only refuse
MAX_COLUMNS = 2000  # the factorisation takes seconds
DEPENDENT = 1e-12  # of its squared norm: less is what rounding leaves of a row that others span


def freest(room: Floats, columns: int) -> Ints:
    """The rows with the most room, as many as `share_of_room` can use; none if it is too wide."""
    rows = np.flatnonzero(room > 0) if columns <= MAX_COLUMNS else np.empty(0, np.int64)
    return rows[np.argsort(-room[rows], kind="stable")[: ROWS_A_COLUMN * columns]]


def spill(H: Floats, across: Floats, errors: Floats) -> Floats:
    """How far other outputs move if the targets of some rows are off by `errors`.

    H is the Hessian of those rows, and `across` their inner products with the others.
    """
    norms = np.sqrt(H.diagonal())
    R, failed = scipy.linalg.lapack.dpotrf(H / norms / norms[:, None])
    if failed or not R.diagonal().min() ** 2 > DEPENDENT:
        return np.full(across.shape[1], np.inf)
    response = scipy.linalg.lapack.dpotrs(R, across / norms[:, None])[0]
    return np.linalg.norm(response * (errors / norms)[:, None], axis=0)


def share_of_room(M: Floats, room: Floats, errors: Floats, harmless: Floats) -> float:
    """At most 1 if any error within ±`errors` is M'δ + e with |δ| ≤ `room` and |e| ≤ `harmless`.

    It bounds the least ‖(δ/room, e/harmless)‖ for each column's error alone, and adds those up.
    """
    system = np.vstack([M * room[:, None], np.diag(harmless)])
    if not (np.isfinite(system).all() and harmless.all()):
        return np.inf
    R = np.linalg.qr(system, mode="r")
    inverse, singular = scipy.linalg.lapack.dtrtri(R)
    return np.inf if singular else float(errors @ np.linalg.norm(inverse, axis=1))
