"""The compiled inner loops of every built-in kernel.

A kernel is K(x, z) = profile(scale · Σₖ term(xₖ, zₖ) + shift(x) + shift(z)). It is evaluated in
tiles small enough that the sum, the profile and the product with a vector all stay in cache.
"""

import math
from typing import Any

import numpy as np

from qpsvm.kernels.form import Profile, Term
from qpsvm.runtime.jit import compiled, compiled_sum
from qpsvm.runtime.validation import Array

_TAYLOR = tuple(1 / math.factorial(k) for k in range(12, -1, -1))
_ROUNDER = 1.5 * 2**52  # adding it leaves the nearest integer in the low bits
_LN2_HIGH, _LN2_LOW = 0.6931471803691238, 1.9082149292705877e-10


@compiled
def exp(x: float) -> float:
    """eˣ = 2ᵏ·eʳ with |r| ≤ ½ ln 2, for x ≤ 0. Unlike the library's exp, this vectorises."""
    shifted = x * (1 / math.log(2)) + _ROUNDER
    k = shifted - _ROUNDER
    r = (x - k * _LN2_HIGH) - k * _LN2_LOW
    series = 0.0
    for coefficient in _TAYLOR:
        series = series * r + coefficient
    bits = np.float64(series).view(np.int64) + (np.float64(shifted).view(np.int64) << 52)
    return np.int64(bits).view(np.float64) if x > -700.0 else 0.0  # type: ignore[return-value]


@compiled
def apply_profile(row: Array, profile: int, degree: int, scale: float, own: float,
                  shifts: Array) -> None:  # fmt: skip
    """Turn a row of sums into kernel values, in place."""
    if profile == Profile.EXP:
        for j in range(len(row)):
            row[j] = exp(min(scale * row[j] + (own + shifts[j]), 0.0))
        return
    for j in range(len(row)):
        row[j] = scale * row[j] + (own + shifts[j])
    if profile == Profile.POWER:
        if degree == 2:
            for j in range(len(row)):
                row[j] *= row[j]
        elif degree == 3:
            for j in range(len(row)):
                row[j] *= row[j] * row[j]
        elif degree != 1:
            for j in range(len(row)):
                row[j] **= degree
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


@compiled
def _add_terms(row: Array, term: int, x: float, z: Array) -> None:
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
def _sum_dense(tile: Array, term: int, X: Array, rows: Array, Zt: Array) -> None:
    if term == Term.PRODUCT:
        points = np.empty((len(rows), X.shape[1]))
        for i in range(len(rows)):
            for k in range(X.shape[1]):
                points[i, k] = X[rows[i], k]
        np.dot(points, Zt, tile)
        return
    for i in range(len(rows)):
        tile[i].fill(0.0)
        for k in range(X.shape[1]):
            _add_terms(tile[i], term, X[rows[i], k], Zt[k])


@compiled
def _sum_sparse(tile: Array, term: int, X: Any, rows: Array, Zt: Array) -> None:
    values, features, starts = X
    for i in range(len(rows)):
        row = tile[i]
        row.fill(0.0)
        p, stop = starts[rows[i]], starts[rows[i] + 1]
        while term == Term.PRODUCT and p + 4 <= stop:  # four at once saves stores
            z0, z1 = Zt[features[p]], Zt[features[p + 1]]
            z2, z3 = Zt[features[p + 2]], Zt[features[p + 3]]
            x0, x1, x2, x3 = values[p], values[p + 1], values[p + 2], values[p + 3]
            for j in range(len(row)):
                row[j] = row[j] + x0 * z0[j] + x1 * z1[j] + x2 * z2[j] + x3 * z3[j]
            p += 4
        for q in range(p, stop):
            _add_terms(row, term, values[q], Zt[features[q]])


@compiled
def _sum_inverted(tile: Array, term: int, X: Any, rows: Array, Zt: Any) -> None:
    """Wide sparse data: Zt lists, for each feature, the columns in which it occurs."""
    values, features, starts = X
    z_values, z_columns, z_starts = Zt
    for i in range(len(rows)):
        row = tile[i]
        row.fill(0.0)
        for p in range(starts[rows[i]], starts[rows[i] + 1]):
            x, k = values[p], features[p]
            for q in range(z_starts[k], z_starts[k + 1]):
                z = z_values[q]
                row[z_columns[q]] += x * z if term == Term.PRODUCT else min(x, z)


@compiled_sum
def _inner(a: Array, b: Array) -> float:
    total = 0.0
    for j in range(len(a)):
        total += a[j] * b[j]
    return total


@compiled
def sweep(form: Any, X: Array, X_sparse: Any, shifts: Array, rows: Array, Zt: Array,
          Zt_sparse: Any, z_shifts: Array, coef: Array, out: Array, at: int) -> None:  # fmt: skip
    """Evaluate K between X[rows] and one panel of columns, given transposed as Zt.

    With an empty `coef` the values go to ``out[:, at:]``. Otherwise their products with the rows
    of `coef` are added to `out`. Of a matrix's dense and sparse arguments, one is empty.
    """
    term, profile, degree, scale = form
    width = len(z_shifts)
    height = max(1, min(96, 2**15 // width))
    buffer = np.empty((height, width))
    for start in range(0, len(rows), height):
        part = rows[start : start + height]
        tile = buffer[: len(part)]
        if X.size:
            _sum_dense(tile, term, X, part, Zt)
        elif Zt.size:
            _sum_sparse(tile, term, X_sparse, part, Zt)
        else:
            _sum_inverted(tile, term, X_sparse, part, Zt_sparse)
        for i in range(len(part)):
            row = tile[i]
            apply_profile(row, profile, degree, scale, shifts[part[i]], z_shifts)
            for k in range(len(coef)):
                out[start + i, k] += _inner(row, coef[k])
            if len(coef) == 0:
                target = out[start + i, at : at + width]
                for j in range(width):
                    target[j] = row[j]


@compiled
def gather(K: Array, rows: Array, columns: Array) -> Array:
    """K[rows, columns], several times sooner than NumPy's indexing."""
    out = np.empty((len(rows), len(columns)))
    for i in range(len(rows)):
        row = K[rows[i]]
        for j in range(len(columns)):
            out[i, j] = row[columns[j]]
    return out


def read_only(array: Array) -> Array:
    """A read-only view. Numba would compile once for writable input and again for the rest."""
    view = np.ascontiguousarray(array).view()
    view.flags.writeable = False
    return view
