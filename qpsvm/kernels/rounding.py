"""Tell from the entries of a matrix how they were rounded: to float32, or to digits of text."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from numpy.typing import NDArray

from qpsvm.runtime.validation import EPS

Floats = NDArray[np.float64]
Flags = NDArray[np.bool_]

SHORT = 5  # numbers with no more digits or decimals, such as 0.75, are taken to be exact
DIGITS = range(SHORT + 1, 14)  # longer numbers are as good as float64
SINGLE_EPS = float(np.finfo(np.float32).eps)
SINGLE_WHOLE = 2**24  # float32 holds every whole number up to here exactly
SHORT_BITS = 16  # a number with no more bits than this shows no sign of rounding to float32's 24
# The error of one float32 entry, relative to √(KᵢᵢKⱼⱼ). It is many last bits, because a long inner
# product gathers errors and ‖x‖² + ‖z‖² − 2⟨x, z⟩ cancels.
SINGLE_ARITHMETIC = 128 * SINGLE_EPS
READING = 8 * EPS  # the few last bits that it costs to read a decimal and to scale it
TINY = 1e-290  # the digits of a smaller value cannot be counted without overflow
SINGLE_DIGITS = 9  # the most that a float32 takes to print
# Centring a kernel subtracts means, whose sums have gathered an error of this many last places.
CANCELLED_PLACES = 16
MOST_CANCELLED = 1e-4  # of a typical diagonal entry: at least four of float32's digits must be left
STRIP = 128  # rows at a time, which stay in cache and need no n × n temporary


@dataclass(frozen=True)
class Rounding:
    """What may have happened to the entries of a matrix. It is false if nothing did.

    Attributes
    ----------
    digits, decimals : int or None
        The significant digits, and the decimal places, that suffice for every entry.
    single : bool
        Whether the entries may have been computed in float32.
    cancelled : float
        The absolute error that is left where float32 values were subtracted, as in centring.
    """

    digits: int | None
    decimals: int | None
    single: bool = False
    cancelled: float = 0.0

    @classmethod
    def of(cls, K: Floats) -> "Rounding":
        """The rounding that every entry of the square matrix K is consistent with."""
        digits = _fewest(K, _has_digits)
        if digits and not _shown(K, partial(_cut_to_digits, digits=digits)):
            digits = None
        decimals = _fewest(K, _has_decimals)
        if decimals and not _shown(K, lambda values: ~_has_decimals(values, SHORT)):
            decimals = None
        text = cls(digits, decimals)
        if not (text._may_be_single(K) and (text or _shown(K, _cut_to_single))):
            return text
        # A difference of larger numbers keeps their last place, so all entries lie on its grid.
        # Exact entries may lie on a coarse grid too, hence the cap, which a few rows cannot raise.
        typical = np.quantile(np.abs(K.diagonal()), 0.5, method="lower")
        cancelled = min(CANCELLED_PLACES * min(map(_grid, _strips(K))), MOST_CANCELLED * typical)
        return replace(text, single=True, cancelled=float(cancelled))

    def __bool__(self) -> bool:
        return bool(self.digits or self.decimals or self.single)

    def last_place(self, values: Floats) -> Floats:
        """The most by which storing each of `values` can have changed it."""
        error = np.full(values.shape, self._absolute)
        if self.digits:
            error = np.maximum(error, (values != 0) * 0.5 / _to_whole(values, self.digits))
        return error + self.single * SINGLE_EPS * np.abs(values)

    def units(self, diagonal: Floats) -> Floats:
        """A u for each row, such that storing Kᵢⱼ changed it by at most √(uᵢuⱼ)."""
        relative = 5 * 10.0**-self.digits if self.digits else 0.0
        return (relative + self.single * SINGLE_EPS) * np.abs(diagonal) + self._absolute

    @property
    def arithmetic(self) -> float:
        """The error from computing an entry, relative to √(KᵢᵢKⱼⱼ)."""
        return self.single * SINGLE_ARITHMETIC

    def explains(self, K: Floats, v: Floats) -> float:
        """How far below 0 this rounding can bring v'Kv, if K was positive semidefinite before."""
        # Equal entries are stored with equal errors, so these may all pull the same way.
        stored = np.concatenate([self.last_place(rows) @ np.abs(v) for rows in _strips(K)])
        # Errors of arithmetic are independent, and m × m of size σ have the norm 2σ√m.
        # Here m = (‖z‖₁/‖z‖₂)² counts the rows that v involves.
        z = np.abs(v) * np.sqrt(np.abs(K.diagonal()))
        return float(stored @ np.abs(v) + 2 * self.arithmetic * z.sum() * np.linalg.norm(z))

    @property
    def _absolute(self) -> float:
        return self.cancelled + (0.5 * 10.0**-self.decimals if self.decimals else 0.0)

    def _may_be_single(self, K: Floats) -> bool:
        """Whether K holds float32 values: as they are, in this text format, or as they print."""
        with np.errstate(over="ignore"):  # a value past float32's range is simply not one
            if self.digits and self.digits <= SINGLE_DIGITS:
                sample = np.concatenate([K[0], K.diagonal()])  # since printing is slow
                printed = sample.astype(np.float32).astype(str).astype(np.float64)
                if np.allclose(printed, sample, rtol=READING, atol=0):
                    return True
            return all(
                np.allclose(rows.astype(np.float32), rows, rtol=READING, atol=self.last_place(rows))
                for rows in _strips(K)
            )


def _strips(K: Floats) -> Iterator[Floats]:
    return (K[start : start + STRIP] for start in range(0, len(K), STRIP))


def _fewest(K: Floats, suffice: Callable[[Floats, int], Flags]) -> int | None:
    """The least count in `DIGITS` that suffices for every entry."""
    return next((n for n in DIGITS if all(suffice(rows, n).all() for rows in _strips(K))), None)


def _shown(K: Floats, cut: Callable[[Floats], Flags]) -> bool:
    """Whether entries look cut off. One pair, or only the diagonal, may have been meant so."""
    count = 0
    for number, rows in enumerate(_strips(K)):
        flags = cut(rows)
        count += int(flags.sum() - flags.diagonal(number * STRIP).sum())
        if count > 2:
            return True
    return False


def _grid(values: Floats) -> float:
    """The largest power of two of which each value is a multiple."""
    fraction, exponent = np.frexp(values[values != 0])
    bits = np.ldexp(fraction, 53).astype(np.int64)
    return float(np.ldexp((bits & -bits).astype(np.float64), exponent - 53).min(initial=np.inf))


def _to_whole(values: Floats, digits: int) -> Floats:
    """The power of ten that puts `digits` digits of each value before the point."""
    exponent = np.floor(np.log10(np.maximum(np.abs(values), TINY)))
    return 10.0 ** (digits - 1 - exponent)


def _whole(values: Floats) -> Flags:
    return np.abs(values - np.rint(values)) <= READING * np.abs(values)


def _has_digits(values: Floats, digits: int) -> Flags:
    return _whole(values * _to_whole(values, digits)) | (np.abs(values) < TINY)


def _has_decimals(values: Floats, decimals: int) -> Flags:
    return _whole(np.clip(values, -1 / EPS, 1 / EPS) * 10.0**decimals)


def _cut_to_digits(values: Floats, digits: int) -> Flags:
    """Values that are not short. A whole number that is written out in full is exact."""
    return ~_has_digits(values, SHORT) & ~(_whole(values) & (np.abs(values) < 10**digits))


def _cut_to_single(values: Floats) -> Flags:
    """Values that use float32's last bits. A whole number that it holds in full is exact."""
    short = _whole(np.frexp(values)[0] * 2**SHORT_BITS)
    return ~short & ~(_whole(values) & (np.abs(values) <= SINGLE_WHOLE))
