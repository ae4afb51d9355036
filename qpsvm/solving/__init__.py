"""From a problem to a certified solution."""

from qpsvm.solving.replay import Replay
from qpsvm.solving.solution import ExactSolution, Solution
from qpsvm.solving.strategy import formulation_of, solve

__all__ = ["ExactSolution", "Replay", "Solution", "formulation_of", "solve"]
