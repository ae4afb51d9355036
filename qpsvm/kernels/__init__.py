"""Kernels K(x, z) = ⟨Φ(x), Φ(z)⟩. ``kernel(X, Z)`` is the Gram block."""

from qpsvm.kernels.algebra import Columns, Function, Kernel, Linear, Power, Product, Scaled, Sum
from qpsvm.kernels.clipped import Clipped
from qpsvm.kernels.features import FeatureMap, PolynomialMap
from qpsvm.kernels.indefinite import Indefinite
from qpsvm.kernels.standard import (
    RBF,
    Cauchy,
    Epanechnikov,
    Histogram,
    Laplacian,
    Monomial,
    Polynomial,
    Sigmoid,
    Uniform,
)
from qpsvm.kernels.strings import Spectrum
from qpsvm.kernels.supplied import Precomputed

__all__ = [
    "RBF",
    "Cauchy",
    "Clipped",
    "Columns",
    "Epanechnikov",
    "FeatureMap",
    "Function",
    "Histogram",
    "Indefinite",
    "Kernel",
    "Laplacian",
    "Linear",
    "Monomial",
    "Polynomial",
    "PolynomialMap",
    "Power",
    "Precomputed",
    "Product",
    "Scaled",
    "Sigmoid",
    "Spectrum",
    "Sum",
    "Uniform",
]
