"""What prediction needs, and the file that keeps it."""

from qpsvm.model.model import Model, column_names
from qpsvm.model.weights import explicit_features

__all__ = ["Model", "column_names", "explicit_features"]
