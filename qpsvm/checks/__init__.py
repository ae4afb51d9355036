"""Second opinions: our backends against each other, and other solvers against the certificate."""

from qpsvm.checks.auditing import MulticlassReport, audit
from qpsvm.checks.claim import certify
from qpsvm.checks.comparison import compare
from qpsvm.checks.cross import cross_check
from qpsvm.checks.racing import Race, race
from qpsvm.checks.side_by_side import SideBySide
from qpsvm.checks.sizing import sizes
from qpsvm.checks.table import Cell, CrossCheck

__all__ = [
    "Cell",
    "CrossCheck",
    "MulticlassReport",
    "Race",
    "SideBySide",
    "audit",
    "certify",
    "compare",
    "cross_check",
    "race",
    "sizes",
]
