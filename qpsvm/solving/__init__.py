"""From a problem to a certified solution."""

from qpsvm.solving.solution import ExactSolution, Solution
from qpsvm.solving.strategy import solve

__all__ = ["ExactSolution", "Solution", "solve"]
