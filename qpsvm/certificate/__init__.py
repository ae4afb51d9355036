"""The proof of optimality: KKT conditions and the duality gap, recomputed from the data."""

from qpsvm.certificate.assessment import assess
from qpsvm.certificate.point import Point
from qpsvm.certificate.report import Condition, KKTReport

__all__ = ["Condition", "KKTReport", "Point", "assess"]
