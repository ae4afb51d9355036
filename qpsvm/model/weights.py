"""The features Φ(x) that a model's `w` weighs, in f(x) = ⟨w, Φ(x)⟩ + b."""

from qpsvm.errors import InputError
from qpsvm.kernels import Kernel, Linear, Polynomial, PolynomialMap
from qpsvm.kernels.features import count_monomials
from qpsvm.runtime.validation import Matrix


def explicit_features(kernel: Kernel, X: Matrix) -> Matrix:
    """Φ(X), with ⟨Φ(x), Φ(z)⟩ = K(x, z): X itself for `Linear`, the monomials for `Polynomial`.

    Any other kernel raises `InputError`, and a map past its limits `TooLargeError`.
    """
    return X if isinstance(kernel, Linear) else _polynomial_map(kernel).features(X)


def count_features(kernel: Kernel, d: int) -> int:
    """The number of `explicit_features` of a point with d columns."""
    return d if isinstance(kernel, Linear) else count_monomials(_polynomial_map(kernel), d)


def _polynomial_map(kernel: Kernel) -> PolynomialMap:
    # A gamma of "scale" would give each batch of points a map of its own.
    if not (isinstance(kernel, Polynomial) and kernel.psd and not isinstance(kernel.gamma, str)):
        raise InputError(
            "weights w need Linear(), or Polynomial() with a number as gamma and coef0 ≥ 0, "
            f"not {kernel}"
        )
    return PolynomialMap(kernel.degree, kernel.gamma, kernel.coef0)
