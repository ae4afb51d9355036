"""The decision function of a solution, without its training problem."""

import math
import os
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import scipy.sparse as sp

from qpsvm.errors import InputError
from qpsvm.kernels import Kernel, Linear
from qpsvm.kernels.gram import squared_norms
from qpsvm.model import archive, encoding
from qpsvm.model.pairs import contests, winners
from qpsvm.model.polynomial import WrittenPolynomial, multiplied_out
from qpsvm.model.weights import count_features, explicit_features
from qpsvm.runtime.threads import serial_blas
from qpsvm.runtime.validation import Array, Matrix, dense, flag

BATCH = 2**22  # the most numbers in a dense temporary: 32 MB


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    """The decision function f(x) = Σ coefᵢ K(vectorsᵢ, x) + b, or one for each pair of classes.

    A model with several outputs and no `counts` has a column of `coef` and `w`, and an entry of
    `b`, for each. It predicts the class whose output is largest.

    A model is immutable; ``dataclasses.replace(model, scale=...)`` gives a changed copy.

    Attributes
    ----------
    w : ndarray or None
        If given, f(x) = ⟨w, Φ(x)⟩ + b and no vectors are kept. For the linear kernel Φ(x) = x. A
        polynomial kernel, whose sum over vectors cancels on unscaled data, may have weights on the
        features of `PolynomialMap`.
    classes : ndarray or None
        The labels for f < 0 and f ≥ 0, or of all classes; None for regression.
    n_features : int or None
        The columns of X; None where points are not vectors.
    feature_names : tuple of str or None
        The columns of the DataFrame that it was trained on. A DataFrame is matched by name.
    sphere : bool
        For SVDD, whose decision value is R² − ‖Φ(x) − centre‖² = 2f(x) − K(x, x).
    counts : ndarray or None
        With more than two classes the vectors are sorted by class, and these are how many each
        has. Then `coef` has a column for each other class, and `b` and `w` one for each pair.
    mean, scale : ndarray or None
        The kernel sees (X − mean) / scale. Without `mean`, sparse input stays sparse.
    metadata : dict
        Any JSON values. They are saved with the model and do not affect it.
    break_ties : bool
        Of the classes with the most votes, the one with the largest sum of decision values wins,
        and not the first.
    origin : ndarray or None
        For a ball far from 0, the point in feature space that Φ(x) and `w` are taken from.
    thresholds : ndarray or None
        The cuts between ordered classes: a point's level is the number of them that f reaches.
    columns, beta : ndarray or None
        For a semiparametric model, f also has the term Σ betaⱼ·x[columnsⱼ].
    """

    kernel: Kernel
    vectors: Matrix
    coef: Array
    b: Any
    w: Array | None = None
    classes: Array | None = None
    n_features: int | None = None
    feature_names: tuple[str, ...] | None = None
    sphere: bool = False
    counts: Array | None = None
    mean: Array | None = None
    scale: Array | None = None
    metadata: dict[str, Any] = field(default_factory=dict)
    break_ties: bool = False
    origin: Array | None = None
    thresholds: Array | None = None
    columns: Array | None = None
    beta: Array | None = None

    def decision_function(self, X: Any) -> Array:
        """f(x) for each row of X.

        With more than two classes there is a column for each of the pairs (0, 1), (0, 2), …,
        (1, 2), …, which is positive where the second class wins; or else for each output.
        """
        values = list(self.decision_batches(X))
        return values[0] if len(values) == 1 else np.concatenate(values)

    def decision_batches(self, X: Any) -> Iterator[Array]:
        """The decision values, a batch of rows at a time."""
        X = self._checked(X)
        step = max(1, BATCH // self._numbers_per_row(X))
        for start in range(0, X.shape[0], step):
            with serial_blas():
                values = self._decide(X if step >= X.shape[0] else X[start : start + step])
            yield values

    def predict(self, X: Any) -> Array:
        """A label for each row of X, or for regression f(x)."""
        if self.classes is None:
            return self.decision_function(X)
        return self.classes[np.concatenate([self.choose(f) for f in self.decision_batches(X)])]

    def choose(self, values: Array) -> Array:
        """The position in `classes` that each row of decision values stands for."""
        if self.thresholds is not None:
            return np.searchsorted(np.sort(self.thresholds), values, side="right")
        if self.counts is None and values.ndim == 2:
            return values.argmax(axis=1)
        return winners(values, 2 if self.counts is None else len(self.counts), self.break_ties)

    def polynomial(self) -> WrittenPolynomial:
        """The decision function of a linear or polynomial kernel, multiplied out."""
        return multiplied_out(self)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write one file at exactly `path`, atomically and without pickle."""
        self._check_fields()
        archive.write(path, *encoding.encode(self))

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> "Model":
        """Read a file that `save` wrote. No code in it can run."""
        content, arrays = archive.read(path)
        with archive.reporting_damage(path):
            model = cls(**encoding.decode(cls, content, arrays))
            model._check_fields()
        return model

    def _check_fields(self) -> None:
        """The compiled kernels trust shapes, so those of a file must agree with each other."""
        if not (isinstance(self.kernel, Kernel) and isinstance(self.metadata, dict)):
            raise InputError("the model needs a Kernel as its kernel and a dict as its metadata")
        flag("break_ties", self.break_ties)
        if self.origin is not None and not self.sphere:
            raise InputError("only the model of a ball has an origin")
        size, d = self.vectors.shape[0], self.n_features
        count = 2 if self.counts is None else len(self.counts)
        others, pairs = ((), ()) if count == 2 else ((count - 1,), (math.comb(count, 2),))
        if self.counts is None and np.ndim(self.b) == 1:
            others = pairs = (count := len(self.b),)
        if self.thresholds is not None:
            count = np.size(self.thresholds) + 1
        if (self.columns is None) != (self.beta is None):
            raise InputError("the model needs both columns and beta, or neither")
        shapes = {
            "thresholds": (count - 1,) if pairs == () else None,
            "columns": (np.size(self.columns),),
            "beta": (np.size(self.columns), *pairs),
            "vectors": (size, d)[: self.vectors.ndim],
            "coef": (size, *others),
            "b": pairs,
            "w": (self._n_weights, *pairs),
            "origin": (self._n_weights,),
            "classes": (count,),
            "feature_names": (d,),
            "mean": (d,),
            "scale": (d,),
        }
        for name, shape in shapes.items():
            value = getattr(self, name)
            if (value is not None or name in ("coef", "b")) and np.shape(value) != shape:
                raise InputError(f"the model's {name} has shape {np.shape(value)}, not {shape}")
        if self.counts is not None and (self.counts.sum() != size or self.counts.min() < 0):
            raise InputError(f"the model's counts do not add up to its {size} vectors")
        if self.columns is not None and not np.isin(self.columns, np.arange(d or 0)).all():
            raise InputError(f"the model's columns are not among its {d} features")

    @property
    def _n_weights(self) -> int:
        return 0 if self.w is None else count_features(self.kernel, self.n_features or 0)

    def _numbers_per_row(self, X: Matrix) -> int:
        """The width of the widest dense temporary of `_decide`."""
        widths = [np.size(self.b)]
        if self.w is not None and (self.origin is not None or not isinstance(self.kernel, Linear)):
            widths += [X.shape[1], len(self.w)]
        if sp.issparse(X) and self.mean is not None and not self._affine:
            widths += [X.shape[1]]
        return max(widths)

    @property
    def _affine(self) -> bool:
        return (
            self.w is not None
            and isinstance(self.kernel, Linear)
            and not self.sphere
            and self.beta is None
        )

    def _decide(self, X: Matrix) -> Array:
        if self._affine and self.mean is not None and sp.issparse(X):
            # Centring would fill X in, and a linear function lets the bias take the mean instead.
            return self._scaled(X) @ self.w + (self.b - self._scaled(self.mean) @ self.w)
        X = self._scaled(X if self.mean is None else dense(X) - self.mean)
        b = self.b if self.beta is None else self.b + dense(X[:, self.columns]) @ self.beta
        if self.w is None:
            values = self._expansion(X) + b
            return 2 * values - self.kernel.gram(X).diagonal if self.sphere else values
        features = explicit_features(self.kernel, X)
        if self.origin is not None:
            features = dense(features) - self.origin
        values = features @ self.w + b
        return 2 * values - squared_norms(features) if self.sphere else values

    def _expansion(self, X: Matrix) -> Array:
        """Σ coefᵢ K(vectorsᵢ, x), with each kernel value computed once."""
        rows, columns = np.arange(X.shape[0]), np.arange(len(self.coef))
        sums = np.zeros((*np.shape(self.b), len(rows)))
        if len(columns) == 0:
            return sums.T
        gram = self.kernel.gram(X, self.vectors)
        if self.counts is None:
            return gram.dot(rows, columns, self.coef)
        by_class = np.split(columns, np.cumsum(self.counts)[:-1])
        for own, pairs in zip(by_class, contests(len(self.counts)), strict=True):
            sums[pairs] += gram.dot(rows, own, self.coef[own]).T
        return sums.T

    def _scaled(self, X: Matrix) -> Matrix:
        if self.scale is None:
            return X
        if sp.issparse(X):
            return sp.csr_matrix((X.data / self.scale[X.indices], X.indices, X.indptr), X.shape)
        return X / self.scale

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
        if self.counts is not None or self.thresholds is not None:
            last = f"{np.size(self.classes)} classes"
        else:
            last = f"{len(self.b)} outputs" if np.ndim(self.b) else f"b={self.b:.6g}"
        return f"Model({self.kernel}, {size}, {last})"


def column_names(X: Any) -> tuple[str, ...] | None:
    """The column names of a DataFrame, if they are all text."""
    names = tuple(getattr(X, "columns", ()))
    return names if names and all(isinstance(name, str) for name in names) else None
