"""How a solution moves with a parameter: all the way along a line, or at one point.

Read `basis.py` and `walk.py` first. `follow.py` makes a certified path of a walk, and
`derivatives.py` takes one step of it.
"""

from qpsvm.parametric.derivatives import Sensitivity, sensitivity

__all__ = ["Sensitivity", "sensitivity"]
