"""The kernels of an inner product or a distance between vectors."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import ClassVar, TypeAlias

import numpy as np
import scipy.sparse as sp

from qpsvm.errors import InputError
from qpsvm.kernels.algebra import Kernel
from qpsvm.kernels.algebra import Linear as Linear  # older pickles look for it here
from qpsvm.kernels.form import Form, Profile, Term
from qpsvm.kernels.gram import Gram, squared_norms
from qpsvm.kernels.tiled import tiled_against, tiled_gram
from qpsvm.runtime.rational import fractions
from qpsvm.runtime.validation import (
    Floats,
    Matrix,
    Objects,
    Samples,
    integer,
    is_sparse,
    number,
    option,
)

Real: TypeAlias = float | Fraction


class VectorKernel(Kernel):
    """A kernel given by its `Form`, which is all that the compiled tiles need."""

    @property
    def form(self) -> Form:
        raise NotImplementedError

    def gram(self, X: Matrix, Z: Matrix | None = None) -> Gram:
        return tiled_gram(self.form, X, Z)

    def against(self, Z: Matrix) -> Callable[[Matrix], Gram]:
        if type(self).gram is not VectorKernel.gram:  # a subclass has its own way
            return super().against(Z)
        return tiled_against(self.form, Z)

    def rational(self, X: Matrix) -> Objects:
        form = self.form
        if form.profile in (Profile.EXP2, Profile.TANH):
            return super().rational(X)
        points = fractions(X)
        terms: dict[Term, Callable[[Objects, Objects], Objects]] = {
            Term.PRODUCT: np.multiply,
            Term.SQUARED_DIFFERENCE: lambda x, z: (x - z) ** 2,
            Term.MINIMUM: np.minimum,
        }
        sums = np.array([terms[form.term](x, points).sum(axis=1) for x in points])
        scale, offset = self._rational_scale_and_offset()
        values = scale * sums + offset
        if form.profile == Profile.POWER:
            return values**form.degree
        if form.profile == Profile.RECIPROCAL:
            return 1 / values
        return fractions(values >= 0) if form.profile == Profile.STEP else np.maximum(values, 0)

    def _rational_scale_and_offset(self) -> tuple[Real, Real]:
        return fractions(self.form.scale), fractions(self.form.offset)


class _WithGamma(VectorKernel):
    """γ is a positive number, or "scale" for 1/(d·Var X), or "auto" for 1/d."""

    gamma: float | str

    def __post_init__(self) -> None:
        if isinstance(self.gamma, str):
            option("gamma", self.gamma, ("scale", "auto"))
        else:
            object.__setattr__(self, "gamma", number("gamma", self.gamma))

    def fit(self, X: Matrix, weights: Floats | None = None) -> Kernel:
        if not isinstance(self.gamma, str):
            return self
        variance = _variance(X, weights) if self.gamma == "scale" else 1.0
        gamma = 1 / (X.shape[1] * variance) if variance != 0 else 1.0
        if not 0 < gamma < np.inf:
            raise InputError("the variance of X is beyond the range of float64; scale the features")
        return replace(self, gamma=gamma)  # type: ignore[type-var]


@dataclass(frozen=True)
class Polynomial(_WithGamma):
    """K(x, z) = (γ⟨x, z⟩ + coef0)^degree, positive semidefinite for coef0 ≥ 0."""

    degree: int = 3
    gamma: float | str = 1.0
    coef0: float = 1.0

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(self, "degree", integer("degree", self.degree, low=0))
        object.__setattr__(self, "coef0", number("coef0", self.coef0, -np.inf))

    @property
    def psd(self) -> bool:
        return self.coef0 >= 0

    @property
    def form(self) -> Form:
        return Form(Term.PRODUCT, Profile.POWER, float(self.gamma), self.coef0, self.degree)


def Monomial(degree: int) -> Polynomial:
    """K(x, z) = ⟨x, z⟩^degree: the polynomial kernel without lower-order terms."""
    return Polynomial(degree, gamma=1.0, coef0=0.0)


@dataclass(frozen=True, init=False)
class RBF(_WithGamma):
    """The Gaussian kernel exp(−γ‖x − z‖²). Give `gamma`, or `sigma` for γ = 1/(2σ²)."""

    gamma: float | str
    psd = strictly_positive = True

    def __init__(self, gamma: float | str = "scale", *, sigma: float | None = None) -> None:
        if sigma is not None:
            if gamma != "scale":
                raise InputError("RBF takes gamma or sigma, not both")
            gamma = 1 / (2 * number("sigma", sigma) ** 2)
        object.__setattr__(self, "gamma", gamma)
        self.__post_init__()

    @property
    def form(self) -> Form:
        return Form(Term.SQUARED_DIFFERENCE, Profile.EXP2, -float(self.gamma) / np.log(2))


@dataclass(frozen=True)
class Laplacian(_WithGamma):
    """K(x, z) = exp(−γ‖x − z‖₁), with the 1-norm as in scikit-learn."""

    gamma: float | str = "auto"
    psd = strictly_positive = True

    @property
    def form(self) -> Form:
        return Form(Term.ABSOLUTE_DIFFERENCE, Profile.EXP2, -float(self.gamma) / np.log(2))


@dataclass(frozen=True)
class Sigmoid(_WithGamma):
    """K(x, z) = tanh(γ⟨x, z⟩ + coef0). Not a Mercer kernel: tanh(xz) is indefinite on {1, 2}."""

    gamma: float | str = 1.0
    coef0: float = 0.0

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(self, "coef0", number("coef0", self.coef0, -np.inf))

    @property
    def form(self) -> Form:
        return Form(Term.PRODUCT, Profile.TANH, float(self.gamma), self.coef0)


@dataclass(frozen=True)
class _WithWidth(VectorKernel):
    width: float = 1.0
    _profile: ClassVar[Profile]

    def __post_init__(self) -> None:
        object.__setattr__(self, "width", number("width", self.width))

    @property
    def form(self) -> Form:
        scale, offset = self._scale_and_offset(self.width)
        return Form(Term.SQUARED_DIFFERENCE, self._profile, float(scale), float(offset))

    def _scale_and_offset(self, width: Real) -> tuple[Real, Real]:
        raise NotImplementedError

    def _rational_scale_and_offset(self) -> tuple[Real, Real]:
        return self._scale_and_offset(fractions(self.width))  # squaring the float would round


class Cauchy(_WithWidth):
    """K(x, z) = 1/(1 + ‖x − z‖²/width²)."""

    _profile = Profile.RECIPROCAL
    psd = strictly_positive = True

    def _scale_and_offset(self, width: Real) -> tuple[Real, Real]:
        return 1 / width**2, 1


class Uniform(_WithWidth):
    """K(x, z) = 1 if ‖x − z‖ ≤ width, else 0. Indefinite on {0, 1, 2} at width 1."""

    _profile = Profile.STEP

    def _scale_and_offset(self, width: Real) -> tuple[Real, Real]:
        return -1, width**2


class Epanechnikov(_WithWidth):
    """K(x, z) = (width² − ‖x − z‖²)₊. Indefinite on {0, ½, 1} at width 1."""

    _profile = Profile.POSITIVE_PART

    def _scale_and_offset(self, width: Real) -> tuple[Real, Real]:
        return -1, width**2


@dataclass(frozen=True)
class Histogram(VectorKernel):
    """The intersection kernel Σₖ min(xₖ, zₖ), on non-negative data."""

    psd = True

    def check(self, X: Samples, name: str = "X") -> Matrix:
        X = super().check(X, name)
        if X.min() < 0:
            rows, columns = (X < 0).nonzero()
            raise InputError(
                f"the histogram kernel needs non-negative data, but {name} is "
                f"negative in row {rows[0]}, column {columns[0]}"
            )
        return X

    @property
    def form(self) -> Form:
        return Form(Term.MINIMUM, Profile.POWER)


def _variance(X: Matrix, weights: Floats | None) -> float:
    """The variance of all entries of X, each row counted as often as its weight says."""
    d = X.shape[1]
    mean = np.average(X @ np.ones(d), weights=weights) / d
    if is_sparse(X):
        deviations = sp.csr_matrix((X.data - mean, X.indices, X.indptr), X.shape)
        squares = squared_norms(deviations) + (d - np.diff(X.indptr)) * mean**2
    else:
        squares = squared_norms(X - mean)
    return float(np.average(squares, weights=weights) / d)
