"""The shape that all built-in kernels share."""

from dataclasses import dataclass
from enum import IntEnum

# Numba reads these constants long after they are loaded, so note the source as it is now.
import qpsvm.runtime.sources  # noqa: F401


class Term(IntEnum):
    """What is summed over the features."""

    PRODUCT = 0
    SQUARED_DIFFERENCE = 1
    ABSOLUTE_DIFFERENCE = 2
    MINIMUM = 3


class Profile(IntEnum):
    """The function applied to the sum."""

    POWER = 0
    EXP2 = 1
    TANH = 2
    RECIPROCAL = 3
    STEP = 4
    POSITIVE_PART = 5


@dataclass(frozen=True)
class Form:
    """K(x, z) = profile(scale · Σₖ term(xₖ, zₖ) + offset); `degree` is for the power."""

    term: Term
    profile: Profile
    scale: float = 1.0
    offset: float = 0.0
    degree: int = 1
