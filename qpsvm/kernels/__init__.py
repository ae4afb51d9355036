"""Kernels K(x, z) = ⟨Φ(x), Φ(z)⟩. ``kernel(X, Z)`` is the Gram block."""

from qpsvm.kernels.base import Kernel
from qpsvm.kernels.standard import (
    RBF,
    Cauchy,
    Epanechnikov,
    Histogram,
    Laplacian,
    Linear,
    Monomial,
    Polynomial,
    Sigmoid,
    Uniform,
)
from qpsvm.kernels.supplied import Function, Precomputed

__all__ = [
    "RBF",
    "Cauchy",
    "Epanechnikov",
    "Function",
    "Histogram",
    "Kernel",
    "Laplacian",
    "Linear",
    "Monomial",
    "Polynomial",
    "Precomputed",
    "Sigmoid",
    "Uniform",
]
