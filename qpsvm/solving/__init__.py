"""From a problem to a certified solution."""

from qpsvm.solving.solution import ExactSolution, Solution
from qpsvm.solving.strategy import formulation_of, solve

__all__ = ["ExactSolution", "Solution", "formulation_of", "solve"]
