"""Every error that qpsvm raises on purpose, and its warning."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike


class QPSVMError(Exception):
    """Base class of the errors below."""


class InputError(QPSVMError, ValueError):
    """An argument or a file is not usable; the message names it."""


class NotSeparableError(QPSVMError):
    """No hard margin exists.

    Attributes
    ----------
    weights : ndarray
        Non-negative weights of the samples, summing to 1 within each class, whose two weighted
        means coincide in feature space.
    witness : ndarray
        That common point of the convex hulls for the linear kernel. Other kernels have no
        coordinates to give it in, so there it is `weights`.
    """

    def __init__(
        self,
        message: str,
        witness: ArrayLike = (),
        weights: ArrayLike = (),
    ) -> None:
        super().__init__(message)
        self.witness = np.asarray(witness, np.float64)
        self.weights = np.asarray(weights, np.float64)


class KernelNotPSDError(QPSVMError):
    """The Gram matrix K is indefinite: the unit vector `witness` has v'Kv = `eigenvalue` < 0."""

    def __init__(self, message: str, eigenvalue: float = 0.0, witness: ArrayLike = ()) -> None:
        super().__init__(message)
        self.eigenvalue = eigenvalue
        self.witness = np.asarray(witness, np.float64)


class TooLargeError(QPSVMError):
    """The input is past a stated size limit. Nothing large was allocated."""


class NotCertifiedError(QPSVMError):
    """The certificate rejected the answer; `solution` holds the last iterate."""

    def __init__(self, message: str, solution: Any = None) -> None:
        super().__init__(message)
        self.solution = solution  # a `Solution`, which this lowest layer cannot name


class DeclinedError(InputError):
    """A backend cannot take this kind of problem; the message says why."""


class NotOptimalWarning(UserWarning):
    """An estimator kept a stationary point of a problem that is not known to be convex."""
