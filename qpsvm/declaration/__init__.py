"""A formulation as data: rows, their penalties, and free variables."""

from qpsvm.declaration.declaration import Declaration
from qpsvm.declaration.rows import Penalty, Rows
from qpsvm.declaration.symbol import Symbol

__all__ = ["Declaration", "Penalty", "Rows", "Symbol"]
