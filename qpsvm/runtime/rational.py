"""Read floats as the fractions that the user meant."""

from fractions import Fraction
from typing import overload

import numpy as np

from qpsvm.runtime.validation import Matrix, Objects, dense


def _fraction(value: float) -> Fraction | float:
    if isinstance(value, Fraction):
        return value
    value = float(value)
    if not np.isfinite(value):
        return value
    simple = Fraction(value).limit_denominator(10**6)
    return simple if float(simple) == value else Fraction(repr(value))


@overload
def fractions(values: np.ndarray) -> Objects: ...
@overload
def fractions(values: float | Fraction) -> Fraction | float: ...
def fractions(values: float | Fraction | Matrix) -> Fraction | float | Objects:
    """Each float as a short fraction that rounds to it: 0.1 is 1/10, and 1/3 is 1/3.

    A float with no such fraction of denominator up to 10⁶ is read as the decimal that it prints as.
    """
    return np.frompyfunc(_fraction, 1, 1)(dense(values))
