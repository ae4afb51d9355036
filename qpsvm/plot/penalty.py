"""A row's loss along a whole axis."""

import numpy as np

from qpsvm.runtime.validation import Floats


def loss(xi: Floats, lower: Floats, upper: Floats, ridge: Floats) -> tuple[Floats, Floats]:
    """φ(ξ), and its slope, the α that the KKT conditions allow; infinite where ξ is forbidden."""
    with np.errstate(divide="ignore", invalid="ignore"):  # without a ridge, α is at a bound
        slope = np.clip(np.where(xi == 0, 0.0, xi / ridge), lower, upper)
        return np.where(np.isinf(slope), np.inf, slope * (xi - ridge * slope / 2)), slope
