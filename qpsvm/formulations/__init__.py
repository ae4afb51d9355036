"""The SVM variants, each a short declaration."""

from qpsvm.formulations.base import Formulation
from qpsvm.formulations.classification import HardMargin, NuSVC, SoftMargin
from qpsvm.formulations.multiclass import CrammerSinger, WestonWatkins
from qpsvm.formulations.novelty import SVDD, OneClass
from qpsvm.formulations.order import Ordinal, Ranking
from qpsvm.formulations.regression import EpsilonSVR, LeastSquares, NuSVR, Quantile

__all__ = [
    "SVDD",
    "CrammerSinger",
    "EpsilonSVR",
    "Formulation",
    "HardMargin",
    "LeastSquares",
    "NuSVC",
    "NuSVR",
    "OneClass",
    "Ordinal",
    "Quantile",
    "Ranking",
    "SoftMargin",
    "WestonWatkins",
]
