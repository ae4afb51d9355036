"""NumPy arrays of FLINT's balls and fractions.

A ball is a midpoint and a radius, and each operation returns a ball that holds the exact result.
A comparison of balls is true only if it holds for all their points, so ``not a > b`` is weaker
than ``a <= b``. No claim rests on the precision: too little of it only makes the balls wide.
"""

import math
import os
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeAlias

import numpy as np
from flint import arb, arb_mat, ctx, fmpq, fmpq_mat
from numpy.typing import NDArray

Balls: TypeAlias = NDArray[np.object_]
Fractions: TypeAlias = NDArray[np.object_]
Floats: TypeAlias = NDArray[np.float64]
Indices: TypeAlias = NDArray[np.intp]
Mask: TypeAlias = NDArray[np.bool_]

ZERO, INFINITY = arb(0), arb(math.inf)
LEAST_EXPONENT = -10_000  # far below any float; a ball can hold exp(−10¹⁸), but no fraction can

_locks: dict[int, threading.RLock] = {}  # by process: a forked child must not inherit a held one


@contextmanager
def precision(bits: int) -> Iterator[None]:
    """Work with `bits` bits. FLINT has one setting for the process, so threads take turns."""
    with _locks.setdefault(os.getpid(), threading.RLock()), ctx.workprec(bits):
        yield


def each(function: Callable[[Any], Any]) -> Callable[[Any], Balls]:
    """A function of one number, as a function of each entry of an array."""
    return np.frompyfunc(function, 1, 1)


balls, midpoints = each(arb), each(arb.mid)


def zeros(*shape: int) -> Balls:
    """An array of exact zeros."""
    return np.full(shape, ZERO, object)


def fraction(value: arb | float) -> fmpq:
    """A float exactly, or the midpoint of a ball unless it is too close to 0 to write out."""
    mantissa, exponent = arb(value).mid().man_exp()
    return mantissa * fmpq(2) ** int(exponent) if exponent > LEAST_EXPONENT else fmpq(0)


def fractions(values: Balls | Floats) -> Fractions:
    """`fraction` of each entry."""
    return np.array([fraction(value) for value in values.tolist()], object)


def floats(values: Balls | Fractions) -> Floats:
    """Approximations, which may guide a choice but prove nothing."""
    return balls(values).astype(float)


def ball_matrix(values: Balls | Floats) -> arb_mat:
    """A two-dimensional array as FLINT's matrix, whose products are much faster."""
    return arb_mat(values.shape[0], values.shape[1], values.ravel().tolist())


def array(matrix: arb_mat | fmpq_mat) -> Balls:
    """FLINT's matrix as an array."""
    return np.fromiter(matrix.entries(), object).reshape(matrix.nrows(), matrix.ncols())


def dot(left: Balls | Fractions, right: Balls) -> arb:
    """Σ leftᵢ·rightᵢ, which is a ball even if there are no terms."""
    return sum((left * right).flat, ZERO)


def power(values: Balls, exponent: int) -> Balls:
    """By repeated squaring, since FLINT's own power of a ball around 0 is NaN."""
    if exponent < 2:
        return values if exponent else np.full(values.shape, arb(1), object)
    root = power(values, exponent // 2)
    return root * root * values if exponent % 2 else root * root


def independent_rows(rows: Fractions) -> Indices:
    """The first rows that span all."""
    reduced, rank = fmpq_mat(rows.T.tolist()).rref()
    return np.array([np.flatnonzero(row)[0] for row in array(reduced)[:rank]], np.intp)


def above(ball: arb) -> float:
    """A float that no point of the ball exceeds."""
    if not ball.is_finite():
        return math.inf
    value = float(ball.upper())
    while not arb(value) >= ball.upper():
        value = math.nextafter(value, math.inf)
    return value
