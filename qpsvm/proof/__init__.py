"""Bounds on the optimum that hold whatever the rounding, from ball arithmetic on the data."""

from qpsvm.proof.proving import prove, require_provable
from qpsvm.proof.report import Proof

__all__ = ["Proof", "prove", "require_provable"]
