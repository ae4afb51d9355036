"""The compiled inner loops of every built-in kernel.

A kernel is K(x, z) = profile(scale · Σₖ term(xₖ, zₖ) + shift(x) + shift(z)). It is evaluated in
tiles of four rows by one panel of columns, so that the sum, the profile and the product with a
vector all stay in cache. Every innermost loop runs along the panel, and vectorises.

The arithmetic is that of the points: float64 or, for a solver's rough values, float32.
"""

import math
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from qpsvm.kernels.form import Profile, Term
from qpsvm.runtime.jit import compiled, compiled_sum, leaf
from qpsvm.runtime.validation import Floats, Ints

Code: TypeAlias = tuple[int, int, int, float]  # a kernel's term, profile, degree and scale
Compressed: TypeAlias = tuple[Floats, NDArray[np.uint32], Ints]  # values, indices and starts
Points: TypeAlias = tuple[Floats, Compressed, Floats]  # dense or sparse rows, and their shifts
Four: TypeAlias = tuple[float, float, float, float]

# The Taylor series of 2ʳ, two terms at a time, which halves the chain of dependent operations.
_SERIES = tuple(
    tuple(math.log(2) ** k / math.factorial(k) for k in (n, n + 1)) for n in range(11, 0, -2)
)
_SINGLE_SERIES = tuple(np.float32(math.log(2) ** k / math.factorial(k)) for k in range(6, -1, -1))
VECTOR = 256  # the bytes that one pass of an unrolled loop takes
LINE = 64  # bytes
DEEP = 32  # features; a sum along so many vectorises too
_ROUNDER = 1.5 * 2**52  # adding it leaves the nearest integer in the low bits
_SINGLE_ROUNDER = np.float32(1.5 * 2**23)


@compiled
def exp2(x: float) -> float:
    """2ˣ = 2ᵏ·2ʳ with |r| ≤ ½, for x ≤ 0. Unlike the library's exp, this vectorises."""
    shifted = x + _ROUNDER
    r = x - (shifted - _ROUNDER)
    odd, even = _SERIES[0]
    for a, b in _SERIES[1:]:
        odd, even = odd * (r * r) + a, even * (r * r) + b
    power = np.float64(1.0 + r * (odd + r * even))
    bits = power.view(np.int64) + (np.float64(shifted).view(np.int64) << 52)
    # Below 2⁻⁵⁰⁰ products of kernel values would be denormal, and a hundred times slower.
    return np.int64(bits).view(np.float64) if x > -500.0 else 0.0


@compiled
def single_exp2(x: np.float32) -> np.float32:
    """`exp2` in float32, of which a vector holds twice as many."""
    shifted = x + _SINGLE_ROUNDER
    r, power = x - (shifted - _SINGLE_ROUNDER), _SINGLE_SERIES[0]
    for a in _SINGLE_SERIES[1:]:
        power = power * r + a
    bits = np.float32(power).view(np.int32) + (np.float32(shifted).view(np.int32) << 23)
    return np.int32(bits).view(np.float32) if x > np.float32(-50) else np.float32(0)


@leaf
def apply_profile(row: Floats, form: Code, own: float, shifts: Floats) -> None:
    """Turn a row of sums into kernel values, in place."""
    _, profile, degree, scale = form
    if row.itemsize == 4:  # only ever this profile, with the scale already in the points
        for j in range(len(row)):
            row[j] = single_exp2(min(np.float32(row[j] + (own + shifts[j])), np.float32(0)))
        return
    if profile == Profile.EXP2:
        for j in range(len(row)):
            row[j] = exp2(min(scale * row[j] + (own + shifts[j]), 0.0))
        return
    for j in range(len(row)):
        row[j] = scale * row[j] + (own + shifts[j])
    if profile == Profile.POWER:
        if degree != 1:
            _raise(row, degree)
    elif profile == Profile.TANH:
        for j in range(len(row)):
            row[j] = math.tanh(row[j])
    elif profile == Profile.RECIPROCAL:
        for j in range(len(row)):
            row[j] = 1.0 / row[j]
    elif profile == Profile.STEP:
        for j in range(len(row)):
            row[j] = 1.0 if row[j] >= 0.0 else 0.0
    else:
        for j in range(len(row)):
            row[j] = max(row[j], 0.0)


@leaf
def _raise(row: Floats, degree: int) -> None:
    if degree >= 16:
        for j in range(len(row)):
            row[j] **= float(degree)
        return
    for j in range(len(row)):
        power, square = 1.0, row[j]
        for bit in (1, 2, 4, 8):
            power *= square if degree & bit else 1.0
            square *= square
        row[j] = power


@leaf
def _add_terms(row: Floats, term: int, x: float, z: Floats) -> None:
    if term == Term.PRODUCT:
        for j in range(len(row)):
            row[j] += x * z[j]
    elif term == Term.SQUARED_DIFFERENCE:
        for j in range(len(row)):
            row[j] += (x - z[j]) * (x - z[j])
    elif term == Term.ABSOLUTE_DIFFERENCE:
        for j in range(len(row)):
            row[j] += abs(x - z[j])
    else:
        for j in range(len(row)):
            row[j] += min(x, z[j])


@compiled
def _four(x: Floats, k: int) -> Four:
    return x[k], x[k + 1], x[k + 2], x[k + 3]


@compiled
def _plus(total: float, x: Four, z: Four) -> float:
    return total + x[0] * z[0] + x[1] * z[1] + x[2] * z[2] + x[3] * z[3]


@leaf
def _sum_dense(tile: Floats, term: int, X: Floats, rows: Ints, Zt: Floats) -> None:
    # Four rows by four features: 16 multiply-adds for 8 loads, which keeps up with BLAS.
    blocked = X.shape[1] // 4 * 4 if term == Term.PRODUCT and len(rows) == 4 else 0
    a, b, c, d = tile[0], tile[1], tile[2], tile[3]
    for k in range(0, blocked, 4):
        xa, xb = _four(X[rows[0]], k), _four(X[rows[1]], k)
        xc, xd = _four(X[rows[2]], k), _four(X[rows[3]], k)
        z0, z1, z2, z3 = Zt[k], Zt[k + 1], Zt[k + 2], Zt[k + 3]
        for j in range(len(a)):
            z = z0[j], z1[j], z2[j], z3[j]
            a[j] = _plus(a[j], xa, z)
            b[j] = _plus(b[j], xb, z)
            c[j] = _plus(c[j], xc, z)
            d[j] = _plus(d[j], xd, z)
    for i in range(len(rows)):
        for k in range(blocked, X.shape[1]):
            _add_terms(tile[i], term, X[rows[i], k], Zt[k])


@leaf
def _sum_sparse(tile: Floats, term: int, X: Compressed, rows: Ints, Zt: Floats) -> None:
    values, features, starts = X
    for i in range(len(rows)):
        row, p, stop = tile[i], starts[rows[i]], starts[rows[i] + 1]
        while term == Term.PRODUCT and p + 4 <= stop:
            x, z0, z1 = _four(values, p), Zt[features[p]], Zt[features[p + 1]]
            z2, z3 = Zt[features[p + 2]], Zt[features[p + 3]]
            for j in range(len(row)):
                row[j] = _plus(row[j], x, (z0[j], z1[j], z2[j], z3[j]))
            p += 4
        for q in range(p, stop):
            _add_terms(row, term, values[q], Zt[features[q]])


@leaf
def _sum_inverted(tile: Floats, term: int, X: Compressed, rows: Ints, inverted: Compressed) -> None:
    values, features, starts = X
    z_values, z_columns, z_starts = inverted
    for i in range(len(rows)):
        row = tile[i]
        for p in range(starts[rows[i]], starts[rows[i] + 1]):
            x, k = values[p], features[p]
            for q in range(np.uint64(z_starts[k]), np.uint64(z_starts[k + 1])):
                z = z_values[q]
                row[z_columns[q]] += x * z if term == Term.PRODUCT else min(x, z)


@leaf
def _clear(block: Floats) -> None:
    for i in range(len(block)):
        for j in range(block.shape[1]):
            block[i, j] = 0.0


@leaf
def _transpose(Z: Points, columns: Ints, Zt: Floats) -> None:
    """Write the points Z[columns] into the columns of Zt."""
    points, (values, features, starts), _ = Z
    if len(points) == 0:
        _clear(Zt)
    last = len(columns) - 1
    for j in range(0, len(columns) if len(points) else 0, 4):  # Zt has room past the last one
        a, b = points[columns[j]], points[columns[min(j + 1, last)]]
        c, d = points[columns[min(j + 2, last)]], points[columns[min(j + 3, last)]]
        at = np.uint64(j)
        for k in range(len(a)):
            row = Zt[k, at:]
            row[0], row[1], row[2], row[3] = a[k], b[k], c[k], d[k]
    for j in range(len(columns) if len(points) == 0 else 0):
        for p in range(starts[columns[j]], starts[columns[j] + 1]):
            Zt[features[p], j] = values[p]


@compiled
def _aligned(height: int, width: int, like: Floats) -> Floats:
    """Zeros that start on a cache line, so that no vector load straddles two."""
    memory = np.zeros(height * width + LINE, like.dtype)
    first = -np.int64(memory.ctypes.data) % LINE // like.itemsize
    return memory[first : first + height * width].reshape((height, width))


@compiled_sum
def _inner(a: Floats, b: Floats) -> float:
    total = a.dtype.type(0)
    for j in range(len(a)):
        total += a[j] * b[j]
    return total


@compiled
def panel_width(columns: int, widest: int, itemsize: int) -> int:
    """Equal panels of whole vectors: a scalar remainder would cost as much as the rest."""
    panels, vector = -(-columns // widest), VECTOR // itemsize
    return vector * -(-columns // (panels * vector))


@compiled
def sweep(
    form: Code,
    X: Points,
    Z: Points,
    rows: Ints,
    columns: Ints,
    depth: int,
    width: int,
    inverted: Compressed,
    coef: Floats,
    out: Floats,
    at: int,
) -> None:
    """Evaluate K between X[rows] and Z[columns], `width` columns at a time.

    X and Z are (dense points, CSR arrays, shifts), with one of the first two empty. A panel is
    `depth` features deep; at depth 0 there is one panel, and `inverted` holds its CSC arrays.
    With an empty `coef` the values go to ``out[:, at:]``. Otherwise their products with the rows
    of `coef` are added to `out`.
    """
    scratch = _aligned(4 + 1 + depth, width, X[2])
    _panels(form, X, Z, rows, columns, inverted, coef, out, at, scratch)


@leaf
def _panels(
    form: Code,
    X: Points,
    Z: Points,
    rows: Ints,
    columns: Ints,
    inverted: Compressed,
    coef: Floats,
    out: Floats,
    at: int,
    scratch: Floats,
) -> None:
    (points, sparse, shifts), (depth, width) = X, scratch[5:].shape
    tile, z_shifts, Zt = scratch[:4], scratch[4], scratch[5:]
    # One row does not repay transposing a deep panel.
    lone = len(rows) == 1 and points.shape[1] >= DEEP and form[0] == Term.PRODUCT
    for first in range(0, len(columns), width):
        panel = columns[first : first + width]
        if depth and not lone:
            _transpose(Z, panel, Zt)
        for j in range(len(panel)):
            z_shifts[j] = Z[2][panel[j]]
        for start in range(0, len(rows), 4):
            part = rows[start : start + 4]
            _clear(tile)
            if lone:
                for j in range(len(panel)):
                    tile[0, j] = _inner(points[rows[0]], Z[0][panel[j]])
            elif len(points):
                _sum_dense(tile, form[0], points, part, Zt)
            elif depth:
                _sum_sparse(tile, form[0], sparse, part, Zt)
            else:
                _sum_inverted(tile, form[0], sparse, part, inverted)
            for i in range(len(part)):
                apply_profile(tile[i], form, shifts[part[i]], z_shifts)
                row = tile[i, : len(panel)]
                for k in range(len(coef)):
                    out[start + i, k] += _inner(row, coef[k, first:])
                if len(coef) == 0:
                    target = out[start + i, at + first :]
                    for j in range(len(row)):
                        target[j] = row[j]


def gather(K: Floats, rows: Ints, columns: Ints) -> Floats:
    """K[rows, columns], several times sooner than NumPy's indexing."""
    out = np.empty((len(rows), len(columns)))
    gather_into(K, rows, columns, out)
    return out


@leaf
def gather_into(K: Floats, rows: Ints, columns: Ints, out: Floats) -> None:
    for i in range(len(rows)):
        row = K[rows[i]]
        for j in range(len(columns)):
            out[i, j] = row[np.uint64(columns[j])]


@compiled
def combine(K: Floats, rows: Ints, coef: Floats, columns: Ints) -> Floats:
    """coef @ K[rows, columns]."""
    out, last = np.zeros(len(columns)), len(rows) - 1
    for k in range(0, len(rows), 4):  # memory delivers four rows at once sooner than one by one
        a, b, c = K[rows[k]], K[rows[min(k + 1, last)]], K[rows[min(k + 2, last)]]
        d, weights = K[rows[min(k + 3, last)]], np.zeros(4)
        for m in range(k, min(k + 4, len(rows))):
            weights[m - k] = coef[m]
        x = _four(weights, 0)
        for j in range(len(columns)):
            at = np.uint64(columns[j])
            out[j] = _plus(out[j], x, (a[at], b[at], c[at], d[at]))
    return out


@leaf
def add_rows(K: Floats, rows: Ints, coef: Floats, first: int, last: int, sums: Floats) -> None:
    """Add coef @ K[rows] to `sums`, in the columns `first:last`."""
    entry = K.dtype.type
    for k in range(0, len(rows), 4):  # four at a time, since memory is the limit
        p, q, r = min(k + 1, len(rows) - 1), min(k + 2, len(rows) - 1), min(k + 3, len(rows) - 1)
        a, b = K[rows[k], first:last], K[rows[p], first:last]
        c, d = K[rows[q], first:last], K[rows[r], first:last]
        for output in range(len(sums)):
            w, out = coef[output], sums[output, first:last]
            x = entry(w[k]), entry(w[p] * (p > k)), entry(w[q] * (q > p)), entry(w[r] * (r > q))
            for j in range(len(out)):
                out[j] += x[0] * a[j] + x[1] * b[j] + x[2] * c[j] + x[3] * d[j]


def read_only(array: Floats) -> Floats:
    """A read-only view. Numba would compile once for writable input and again for the rest."""
    view = np.ascontiguousarray(array).view()
    view.flags.writeable = False
    return view
