"""The factor of the free rows, kept up to date: solve, add a row, drop a row.

On the free rows a direction solves H·dα + E·du = r and E'dα = s. H may be singular where that
system is not, so the Cholesky factor is that of G = H + EE'.

`backends.face` cannot serve here. It eliminates a pivot row from each group, so a row cannot join
it, and it keeps each row that left as a constraint, which suits one Newton step but not thousands.
"""

from typing import NamedTuple

import numpy as np

from qpsvm.runtime import lapack
from qpsvm.runtime.jit import compiled, compiled_sum
from qpsvm.runtime.validation import Floats, Ints, Mask

# Of G's diagonal: just above its rounding. A row that the others span can then join them like any
# other. α crosses the null space in a step of about this length, which is how it jumps.
DAMPING, MORE_DAMPING = 1e-14, 30.0
DEPENDENT = 1e-12  # of its squared norm: less is what rounding leaves of a column that others span
BALANCED = 3e-14  # of its terms: a sum this small is 0, as Σy is for weights that balance


class Basis(NamedTuple):
    """H and E' on all rows, and R'R = G and R'Z = E on the first ``used[0]`` of `rows`.

    `diagonal` is G's, and positive.
    """

    H: Floats
    E: Floats
    diagonal: Floats
    damping: float
    rows: Ints
    used: Ints
    R: Floats
    Z: Floats


def factored(H: Floats, E: Floats, free: Ints, damping: float = DAMPING) -> Basis:
    """The basis of the rows `free`. E has a row for each equality, of about the size of √H."""
    size, count = len(H), len(free)
    diagonal = H.diagonal() + (E**2).sum(axis=0)
    diagonal[diagonal <= 0] = diagonal.max(initial=0) or 1.0
    while True:
        G = H[np.ix_(free, free)] + E[:, free].T @ E[:, free]
        G.flat[:: count + 1] += damping * diagonal[free]
        if count == 0 or lapack.factor(G) or damping > 1:
            break
        damping *= MORE_DAMPING
    rows, R, Z = np.empty(size, np.int64), np.empty((size, size)), np.empty((len(E), size))
    rows[:count], R[:count, :count], Z[:, :count] = free, G, E[:, free]
    for column in Z:
        _forward(R, column[:count])
    return Basis(H, E, diagonal, damping, rows, np.array([count], np.int64), R, Z)


@compiled_sum
def add(basis: Basis, row: int) -> None:
    """Make `row` free."""
    count, E, Z = basis.used[0], basis.E, basis.Z
    column = np.empty(count)
    for i in range(count):
        column[i] = basis.H[row, basis.rows[i]]
        for k in range(len(E)):
            column[i] += E[k, row] * E[k, basis.rows[i]]
    _forward(basis.R, column)
    for i in range(count):
        basis.R[i, count] = column[i]
    damping = basis.damping * basis.diagonal[row]
    own = basis.H[row, row] + damping
    for k in range(len(E)):
        own += E[k, row] ** 2
    pivot = np.sqrt(max(own - _dot(column, column), damping))
    for k in range(len(E)):
        Z[k, count] = (E[k, row] - _dot(column, Z[k, :count])) / pivot
    basis.R[count, count], basis.rows[count], basis.used[0] = pivot, row, count + 1


@compiled
def drop(basis: Basis, row: int) -> None:
    """Take `row` out of the free rows. Givens rotations make R triangular again."""
    count, R, Z, place = basis.used[0] - 1, basis.R, basis.Z, 0
    while basis.rows[place] != row:
        place += 1
    for i in range(count + 1):
        tail = R[i, max(place, i - 1) : count + 1]
        for j in range(len(tail) - 1):
            tail[j] = tail[j + 1]
    for i in range(place, count):
        basis.rows[i] = basis.rows[i + 1]
        above, below = R[i, i:count], R[i + 1, i:count]
        length = np.sqrt(above[0] ** 2 + below[0] ** 2)
        c, s = above[0] / length, below[0] / length
        for j in range(len(above)):
            above[j], below[j] = c * above[j] + s * below[j], c * below[j] - s * above[j]
        for k in range(len(Z)):
            Z[k, i], Z[k, i + 1] = c * Z[k, i] + s * Z[k, i + 1], c * Z[k, i + 1] - s * Z[k, i]
    basis.used[0] = count


@compiled
def solve(basis: Basis, r: Floats, s: Floats, terms: Floats, alpha: Floats, u: Floats) -> bool:
    """Write dα on the free rows to `alpha`, and du to `u`. `terms` is the size of s's terms.

    Returns False if the free rows cannot meet s. Then u has to jump, without moving their
    residuals, until another row comes free: `u` is the direction of that jump, and `alpha` is 0.
    """
    count, width = basis.used[0], len(basis.E)
    E, idle = np.empty((width, count)), np.zeros(width, np.bool_)
    for k in range(width):
        for i in range(count):
            E[k, i] = basis.E[k, basis.rows[i]]
    alpha[:] = 0.0
    U = _gram_factor(E, count, idle)
    for k in range(width):
        if idle[k]:
            u[:] = 0.0
            u[k] = 1.0
            _backward(U, u)
            unmet, size = _dot(u, s), 0.0
            for j in range(width):
                size += abs(u[j]) * terms[j]
            if abs(unmet) > BALANCED * size:
                for j in range(width):
                    u[j] *= -np.sign(unmet)
                return False
    u[:] = 0.0
    U, r, left = _gram_factor(basis.Z, count, idle), r.copy(), s.copy()
    for _ in range(2):  # the second round takes the damping out again
        _add_solution(basis, U, idle, r, left, alpha, u)
        for i in range(count):
            r[i] = basis.damping * basis.diagonal[basis.rows[i]] * alpha[i]
        for k in range(width):
            left[k] = s[k] - _dot(E[k], alpha)
    return True


@compiled
def _add_solution(
    basis: Basis, U: Floats, idle: Mask, r: Floats, s: Floats, alpha: Floats, u: Floats
) -> None:
    """With v = du − s the system is G·dα + Ev = r, and U'U = Z'Z is its Schur complement."""
    count, v = len(r), np.empty(len(s))
    _forward(basis.R, r)
    for k in range(len(s)):
        v[k] = _dot(r, basis.Z[k, :count]) - s[k]
    _forward(U, v)
    for k in range(len(s)):
        v[k] = 0.0 if idle[k] else v[k]
    _backward(U, v)
    for k in range(len(s)):
        subtract(r, v[k], basis.Z[k, :count])
        u[k] += v[k] + s[k]
    _backward(basis.R, r)
    subtract(alpha, -1.0, r)


@compiled
def _gram_factor(A: Floats, count: int, idle: Mask) -> Floats:
    """U'U = AA' on `count` columns. A row that earlier ones span is `idle`, and a unit row of U."""
    width = len(A)
    U, own = np.zeros((width, width)), np.empty(width)
    for k in range(width):
        for j in range(k, width):
            U[k, j] = _dot(A[k, :count], A[j, :count])
        own[k] = U[k, k]
    for k in range(width):
        idle[k] = idle[k] or not U[k, k] > DEPENDENT * own[k]
        factor = 0.0 if idle[k] else 1 / np.sqrt(U[k, k])
        for j in range(k, width):
            U[k, j] *= factor
        for j in range(k + 1, width):
            subtract(U[j, j:], U[k, j], U[k, j:])
        U[k, k] += idle[k]
    return U


@compiled
def _forward(R: Floats, x: Floats) -> None:
    """Write R'⁻¹x over x."""
    for i in range(len(x)):
        x[i] /= R[i, i]
        subtract(x[i + 1 :], x[i], R[i, i + 1 : len(x)])


@compiled
def _backward(R: Floats, x: Floats) -> None:
    """Write R⁻¹x over x."""
    for i in range(len(x) - 1, -1, -1):
        x[i] = (x[i] - _dot(x[i + 1 :], R[i, i + 1 : len(x)])) / R[i, i]


@compiled
def subtract(x: Floats, factor: float, y: Floats) -> None:
    """x −= factor·y."""
    for j in range(len(x)):
        x[j] -= factor * y[j]


@compiled_sum
def _dot(x: Floats, y: Floats) -> float:
    total = 0.0
    for j in range(len(x)):
        total += x[j] * y[j]
    return total
