"""Support vector machines as quadratic programs, with every answer proved optimal."""

from qpsvm import backends, errors, kernels, theory
from qpsvm.certificate import KKTReport, certify
from qpsvm.checks import CrossCheck, audit, cross_check
from qpsvm.declaration import Penalty, Rows, Symbol
from qpsvm.formulations import (
    SVDD,
    EpsilonSVR,
    Formulation,
    HardMargin,
    LeastSquares,
    NuSVC,
    NuSVR,
    OneClass,
    Quantile,
    SoftMargin,
)
from qpsvm.model import Model
from qpsvm.proof import Proof, prove
from qpsvm.runtime.threads import threads
from qpsvm.solving import Solution, solve

__all__ = [
    "SVDD",
    "CrossCheck",
    "EpsilonSVR",
    "Formulation",
    "HardMargin",
    "KKTReport",
    "LeastSquares",
    "Model",
    "NuSVC",
    "NuSVR",
    "OneClass",
    "Penalty",
    "Proof",
    "Quantile",
    "Rows",
    "SoftMargin",
    "Solution",
    "Symbol",
    "audit",
    "backends",
    "certify",
    "cross_check",
    "errors",
    "kernels",
    "prove",
    "solve",
    "theory",
    "threads",
]
