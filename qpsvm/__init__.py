"""Support vector machines as quadratic programs, with every answer proved optimal.

pytest would rewrite the package of a plugin on import, were it not for: PYTEST_DONT_REWRITE
"""

from qpsvm import backends, errors, kernels, theory
from qpsvm.certificate import KKTReport
from qpsvm.checks import CrossCheck, audit, certify, compare, cross_check
from qpsvm.declaration import At, Entry, Penalty, Rows, Symbol
from qpsvm.formulations import (
    SVDD,
    CrammerSinger,
    EpsilonSVR,
    Formulation,
    HardMargin,
    LeastSquares,
    NuSVC,
    NuSVR,
    OneClass,
    Ordinal,
    Quantile,
    Ranking,
    SoftMargin,
    WestonWatkins,
)
from qpsvm.model import Model
from qpsvm.parametric import Sensitivity, sensitivity
from qpsvm.proof import Proof, prove
from qpsvm.runtime.threads import threads
from qpsvm.solving import Solution, solve

__all__ = [
    "SVDD",
    "At",
    "CrammerSinger",
    "CrossCheck",
    "Entry",
    "EpsilonSVR",
    "Formulation",
    "HardMargin",
    "KKTReport",
    "LeastSquares",
    "Model",
    "NuSVC",
    "NuSVR",
    "OneClass",
    "Ordinal",
    "Penalty",
    "Proof",
    "Quantile",
    "Ranking",
    "Rows",
    "Sensitivity",
    "SoftMargin",
    "Solution",
    "Symbol",
    "WestonWatkins",
    "audit",
    "backends",
    "certify",
    "compare",
    "cross_check",
    "errors",
    "kernels",
    "prove",
    "sensitivity",
    "solve",
    "theory",
    "threads",
]
