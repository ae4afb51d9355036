"""The two sides of a declaration, each derived on its own."""

from qpsvm.problems.derivation import Derivation
from qpsvm.problems.dual import Dual
from qpsvm.problems.primal import Primal
from qpsvm.problems.problem import Answer, Problem

__all__ = ["Answer", "Derivation", "Dual", "Primal", "Problem"]
