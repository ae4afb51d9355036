"""Quadratic programs, and the contract between them and a backend. Nothing here knows an SVM."""

from qpsvm.qp.box import BoxQP
from qpsvm.qp.contract import QP, Backend, Options, Result, StandardQP, Step
from qpsvm.qp.equalities import Equalities

__all__ = ["QP", "Backend", "BoxQP", "Equalities", "Options", "Result", "StandardQP", "Step"]
