"""Many problems from one formulation and one set of samples.

A `Task` is cut into `Pieces`, one for each training set, pair of classes and setting. A `Fitter`
solves them in the `Space` of one kernel, in batches where it can, and `workers` shares out jobs.
"""

from qpsvm.fitting.fitter import Alone, Fitter, Together
from qpsvm.fitting.pieces import Pieces
from qpsvm.fitting.space import Space, Spaces
from qpsvm.fitting.task import Kind, Solver, Task

__all__ = ["Alone", "Fitter", "Kind", "Pieces", "Solver", "Space", "Spaces", "Task", "Together"]
