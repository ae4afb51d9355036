"""Choose C and the kernel: a path over C, a K-fold search, and exact leave-one-out."""

from qpsvm.selection.grid import search
from qpsvm.selection.left_out import LeaveOneOut, leave_one_out
from qpsvm.selection.paths import Path, path
from qpsvm.selection.results import Failure, Search

__all__ = ["Failure", "LeaveOneOut", "Path", "Search", "leave_one_out", "path", "search"]
