"""What prediction needs, and nothing else."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from qpsvm.errors import InputError
from qpsvm.kernels import Kernel
from qpsvm.runtime.threads import serial_blas
from qpsvm.runtime.validation import Array, Matrix


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    """The decision function f(x) = Σ coefᵢ K(vectorsᵢ, x) + b.

    Attributes
    ----------
    w : ndarray or None
        For the linear kernel f(x) = ⟨w, x⟩ + b, and no vectors are kept.
    classes : ndarray or None
        The labels for f < 0 and f ≥ 0; None for regression.
    n_features : int or None
        The columns of X; None where points are not vectors.
    feature_names : tuple of str or None
        The columns of the DataFrame that it was trained on. A DataFrame is matched by name.
    sphere : bool
        For SVDD, whose decision value is R² − ‖Φ(x) − centre‖² = 2f(x) − K(x, x).
    """

    kernel: Kernel
    vectors: Matrix
    coef: Array
    b: float
    w: Array | None = None
    classes: Array | None = None
    n_features: int | None = None
    feature_names: tuple[str, ...] | None = None
    sphere: bool = False

    def decision_function(self, X: Any) -> Array:
        """f(x) for each row of X."""
        X = self._checked(X)
        with serial_blas():
            if self.w is not None:
                values = X @ self.w + self.b
            elif len(self.coef) == 0:
                values = np.full(X.shape[0], self.b)
            else:
                gram = self.kernel.gram(X, self.vectors)
                values = (
                    gram.dot(np.arange(X.shape[0]), np.arange(len(self.coef)), self.coef) + self.b
                )
            return 2 * values - self.kernel.gram(X).diagonal if self.sphere else values

    def predict(self, X: Any) -> Array:
        """A label for each row of X, or for regression f(x)."""
        values = self.decision_function(X)
        return values if self.classes is None else self.classes[(values >= 0).astype(int)]

    def _checked(self, X: Any) -> Matrix:
        names = column_names(X)
        if self.feature_names and names and names != self.feature_names:
            if missing := [name for name in self.feature_names if name not in names]:
                raise InputError(
                    f"X lacks the column {missing[0]!r}, which the model was trained on"
                )
            X = X[list(self.feature_names)]
        X = self.kernel.check(X)
        if self.n_features is not None and X.shape[1] != self.n_features:
            raise InputError(
                f"X has {X.shape[1]} columns, but the model was trained on {self.n_features}"
            )
        return X

    def __repr__(self) -> str:
        size = f"{len(self.coef)} support vectors" if self.w is None else f"{len(self.w)} weights"
        return f"Model({self.kernel}, {size}, b={self.b:.6g})"


def column_names(X: Any) -> tuple[str, ...] | None:
    """The column names of a DataFrame, if they are all text."""
    names = tuple(getattr(X, "columns", ()))
    return names if names and all(isinstance(name, str) for name in names) else None
