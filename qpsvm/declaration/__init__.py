"""A formulation as data: rows, their penalties, and free variables."""

from qpsvm.declaration.layout import Layout
from qpsvm.declaration.rows import Penalty, Rows
from qpsvm.declaration.symbol import Symbol
from qpsvm.declaration.terms import At, Entry

__all__ = ["At", "Entry", "Layout", "Penalty", "Rows", "Symbol"]
