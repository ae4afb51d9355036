"""Quadratic programs, and the contract between them and a backend. Nothing here knows an SVM."""

from qpsvm.qp.box import BoxQP
from qpsvm.qp.contract import QP, Backend, Options, Result, StandardQP, Step
from qpsvm.qp.equalities import Equalities
from qpsvm.qp.program import Program
from qpsvm.qp.rowgram import RowGram
from qpsvm.qp.rowmap import RowMap

__all__ = [
    "QP",
    "Backend",
    "BoxQP",
    "Equalities",
    "Options",
    "Program",
    "Result",
    "RowGram",
    "RowMap",
    "StandardQP",
    "Step",
]
