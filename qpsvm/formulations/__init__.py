"""The SVM variants, each a short declaration."""

from qpsvm.formulations.base import Formulation
from qpsvm.formulations.classification import HardMargin, NuSVC, SoftMargin
from qpsvm.formulations.novelty import SVDD, OneClass
from qpsvm.formulations.regression import EpsilonSVR, LeastSquares, NuSVR, Quantile

__all__ = ["SVDD", "EpsilonSVR", "Formulation", "HardMargin", "LeastSquares", "NuSVC", "NuSVR",
           "OneClass", "Quantile", "SoftMargin"]  # fmt: skip
