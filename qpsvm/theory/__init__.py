"""The statements of a course on kernels and margins, as things that can be computed."""

from qpsvm.theory.mercer import MercerExpansion, MercerTest, mercer_test
from qpsvm.theory.risk import Bounds, bounds, radius, vc_confidence
from qpsvm.theory.rkhs import RKHSFunction, kernel_distance
from qpsvm.theory.separators import Perceptron, Separability, perceptron, separable

__all__ = [
    "Bounds",
    "MercerExpansion",
    "MercerTest",
    "Perceptron",
    "RKHSFunction",
    "Separability",
    "bounds",
    "kernel_distance",
    "mercer_test",
    "perceptron",
    "radius",
    "separable",
    "vc_confidence",
]
