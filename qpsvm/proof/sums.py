"""Inner products and distances between rows of floats, dense or sparse, without rounding."""

import math
from collections.abc import Callable
from typing import TypeAlias

import numpy as np
import scipy.sparse as sp
from flint import arb

from qpsvm.proof.balls import (
    Balls,
    Floats,
    Indices,
    array,
    ball_matrix,
    balls,
    dot,
    precision,
    zeros,
)
from qpsvm.runtime.validation import Sparse

Block: TypeAlias = Callable[[Indices, Indices], Balls]  # some rows and columns of a matrix

# Products of floats span 2 × 2,098 binary places. A ball takes only the bits that it needs, so
# this costs little, and ‖x‖² + ‖z‖² − 2⟨x, z⟩ loses nothing however far the points are from 0.
EXACT_BITS = 4300
SPARSE_GAIN = 30  # a product of two balls in Python takes as long as this many in a matrix product
FEATURE_STRIP = 32  # the features handled at a time, where each needs a float for every pair


def inner_products(X: Sparse, Z: Sparse) -> Block:
    """⟨x, z⟩."""
    left, right = sp.csr_matrix(X), sp.csr_matrix(Z)

    def block(rows: Indices, columns: Indices) -> Balls:
        A, B = _shared_features(left[rows], right[columns])
        products = np.diff(A.indptr).astype(float) @ np.diff(B.indptr)
        with precision(EXACT_BITS):
            if SPARSE_GAIN * products > len(rows) * len(columns) * A.shape[1]:
                return array(ball_matrix(A.toarray()) * ball_matrix(B.toarray().T))
            total = zeros(len(rows), len(columns))
            for feature in range(A.shape[1]):
                (i, a), (j, b) = entries(A, feature), entries(B, feature)
                total[np.ix_(i, j)] += np.outer(a, b)
            return total

    return block


def overlaps(X: Sparse, Z: Sparse) -> Block:
    """Σₖ min(xₖ, zₖ), for data that are not negative."""
    left, right = sp.csr_matrix(X), sp.csr_matrix(Z)

    def block(rows: Indices, columns: Indices) -> Balls:
        A, B = _shared_features(left[rows], right[columns])
        total = zeros(len(rows), len(columns))
        with precision(EXACT_BITS):
            for start in range(0, A.shape[1], FEATURE_STRIP):
                a, b = (M[:, start : start + FEATURE_STRIP].toarray().T for M in (A, B))
                total += _exact_sum(np.minimum(a[:, :, None], b[:, None, :]))
        return total

    return block


def squared_distances(X: Sparse, Z: Sparse) -> Block:
    """‖x − z‖² = ‖x‖² + ‖z‖² − 2⟨x, z⟩."""
    return _distances(X, Z, inner_products(X, Z), lambda x: dot(x, x))


def absolute_distances(X: Sparse, Z: Sparse) -> Block:
    """‖x − z‖₁ = Σx + Σz − 2 Σ min(x, z), once positive and negative parts stand side by side."""
    X, Z = (sp.hstack([M.maximum(0), (-M).maximum(0)]) for M in map(sp.csr_matrix, (X, Z)))
    return _distances(X, Z, overlaps(X, Z), sum)


def entries(M: Sparse, line: int) -> tuple[Indices, Balls]:
    """The positions and the values in a row of a CSR matrix, or a column of a CSC matrix."""
    span = slice(M.indptr[line], M.indptr[line + 1])
    return M.indices[span], balls(M.data[span])


def _distances(X: Sparse, Z: Sparse, shared: Block, size: Callable[[Balls], object]) -> Block:
    with precision(EXACT_BITS):
        left, right = (
            np.array([size(entries(M, row)[1]) for row in range(M.shape[0])], object)
            for M in map(sp.csr_matrix, (X, Z))
        )

    def block(rows: Indices, columns: Indices) -> Balls:
        common = shared(rows, columns)
        with precision(EXACT_BITS):
            return left[rows, None] + right[columns] - common - common

    return block


def _shared_features(A: Sparse, B: Sparse) -> tuple[Sparse, Sparse]:
    """Two CSR matrices as CSC, without the features that either lacks."""
    shared = np.intersect1d(A.indices, B.indices)
    return A[:, shared].tocsc(), B[:, shared].tocsc()


def _exact_sum(terms: Floats) -> Balls:
    """The sum over the first axis of up to `FEATURE_STRIP` floats ≥ 0. It overwrites them.

    Each pass takes the leading bits off every term as a whole number of one unit, a power of 2.
    These numbers are so short that float64 adds them exactly.
    """
    total, bits = zeros(*terms.shape[1:]), 53 - FEATURE_STRIP.bit_length()
    while largest := terms.max():
        unit = max(math.ldexp(1, math.frexp(largest)[1] - bits), math.ulp(0))
        counts = np.floor(terms / unit)
        total += counts.sum(axis=0).astype(object) * arb(unit)
        terms -= counts * unit
    return total
