"""Second opinions: our backends against each other, and other solvers against the certificate."""

from qpsvm.checks.auditing import MulticlassReport, audit
from qpsvm.checks.claim import certify
from qpsvm.checks.cross import cross_check
from qpsvm.checks.table import Cell, CrossCheck

__all__ = ["Cell", "CrossCheck", "MulticlassReport", "audit", "certify", "cross_check"]
