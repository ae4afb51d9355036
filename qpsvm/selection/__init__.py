"""Choose C and the kernel: paths over C, a K-fold search, and exact leave-one-out."""

from qpsvm.selection.exact import ExactPath, exact_path
from qpsvm.selection.exact_errors import ErrorSteps
from qpsvm.selection.grid import search
from qpsvm.selection.left_out import LeaveOneOut, leave_one_out
from qpsvm.selection.paths import Path, path
from qpsvm.selection.results import Failure, Search

__all__ = [
    "ErrorSteps",
    "ExactPath",
    "Failure",
    "LeaveOneOut",
    "Path",
    "Search",
    "exact_path",
    "leave_one_out",
    "path",
    "search",
]
