"""Medians for the cells that a table lacks."""

import numpy as np

from qpsvm.runtime.validation import Floats, Ints, Mask


def median(values: Floats) -> float:
    """The median of the values that are not NaN, or 0 if there are none."""
    known = values[~np.isnan(values)]
    return float(np.median(known)) if len(known) else 0.0


def refilled(X: Floats, filled: Mask, rows: Ints) -> Floats:
    """X with its `filled` cells set to the medians of `rows` alone, such as those of one fold."""
    X = np.where(filled, np.nan, X)
    for j in np.flatnonzero(filled.any(axis=0)):
        X[filled[:, j], j] = median(X[rows, j])
    return X
