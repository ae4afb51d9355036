"""What prediction needs, and the file that keeps it."""

from qpsvm.model.columns import column_names
from qpsvm.model.model import Model
from qpsvm.model.weights import explicit_features

__all__ = ["Model", "column_names", "explicit_features"]
