"""What prediction needs, and the file that keeps it."""

from qpsvm.model.model import Model, column_names

__all__ = ["Model", "column_names"]
