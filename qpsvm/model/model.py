"""The decision function of a solution, without its training problem."""

import os
from collections.abc import Iterator
from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from qpsvm.errors import InputError
from qpsvm.kernels import Linear
from qpsvm.model import archive, encoding, libsvm_reader, libsvm_writer, widths
from qpsvm.model.columns import in_order, scaled
from qpsvm.model.fields import Fields
from qpsvm.model.functions import Function, function_of
from qpsvm.model.inputs import as_inputs, encoded
from qpsvm.model.pairs import winners
from qpsvm.model.polynomial import WrittenPolynomial, multiplied_out
from qpsvm.runtime.cached import cached_property
from qpsvm.runtime.threads import serial_blas
from qpsvm.runtime.validation import Floats, Ints, Labels, Matrix, Samples, dense, is_sparse, option

BATCH = 2**22  # the most numbers in a dense temporary: 32 MB


@dataclass(frozen=True, eq=False, repr=False)
class Model(Fields):
    """The decision function f(x) = Σ coefᵢ K(vectorsᵢ, x) + b, or one for each pair of classes.

    A model with several outputs and no `counts` has a column of `coef` and `w`, and an entry of
    `b`, for each. It predicts the class whose output is largest.

    A model is immutable; ``dataclasses.replace(model, scale=...)`` gives a changed copy.

    Attributes
    ----------
    w : ndarray, sparse matrix or None
        If given, f(x) = ⟨w, Φ(x)⟩ + b and no vectors are kept. For the linear kernel Φ(x) = x. A
        polynomial kernel, whose sum over vectors cancels on unscaled data, may have weights on the
        features of `PolynomialMap`. A linear model's may be a CSC matrix, with one column for a
        single function.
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
    inputs : tuple or None
        The name, categories and fill value of each column of a training table with text or gaps.
        X may then be such a table, or its features.
    any_width : bool
        For LIBSVM's models, whose `n_features` is only the last that a vector uses. X may be wider.
    probability : Sigmoids, DensityMarks or None
        What turns the decision values of the pairs of classes into probabilities.
    """

    def decision_function(self, X: Samples) -> Floats:
        """f(x) for each row of X.

        With more than two classes there is a column for each of the pairs (0, 1), (0, 2), …,
        (1, 2), …, which is positive where the second class wins; or else for each output.
        """
        values = list(self.decision_batches(X))
        return values[0] if len(values) == 1 else np.concatenate(values)

    def decision_batches(self, X: Samples) -> Iterator[Floats]:
        """The decision values, a batch of rows at a time."""
        X = self._checked(X)
        step = max(1, BATCH // self._numbers_per_row(X))
        for start in range(0, X.shape[0], step):
            with serial_blas():
                values = self._decide(X if step >= X.shape[0] else X[start : start + step])
            yield values

    def predict(self, X: Samples) -> Labels:
        """A label for each row of X, or for regression f(x)."""
        if self.classes is None:
            return self.decision_function(X)
        return self.classes[np.concatenate([self.choose(f) for f in self.decision_batches(X)])]

    @property
    def has_probabilities(self) -> bool:
        """Whether `predict_proba` can be used."""
        return self.probability is not None

    def predict_proba(self, X: Samples) -> Floats:
        """The probability of each of `classes`, for a model that was fitted with them."""
        if self.probability is None:
            raise InputError(
                "this model has no probabilities; fit it with probability=True, or svm-train -b 1"
            )
        count, batches = np.asarray(self.classes).size, self.decision_batches(X)
        return np.exp(np.vstack([self.probability.log_probabilities(f, count) for f in batches]))

    def choose(self, values: Floats) -> Ints:
        """The position in `classes` that each row of decision values stands for."""
        if self.thresholds is not None:
            return np.searchsorted(np.sort(self.thresholds), values, side="right")
        if self.counts is not None:
            return winners(values, len(self.counts), self.break_ties)
        return values.argmax(axis=1) if values.ndim == 2 else (values >= 0).astype(np.intp)

    def polynomial(self) -> WrittenPolynomial:
        """The decision function of a linear or polynomial kernel, multiplied out."""
        return multiplied_out(self)

    def save(self, path: str | os.PathLike[str], format: str = "qpsvm") -> None:
        """Write one file at exactly `path`, atomically and without pickle.

        With ``format="libsvm"`` it is one for ``svm-predict``, or an `InputError` says why not.
        """
        self.check()
        if option("format", format, ("qpsvm", "libsvm")) == "libsvm":
            libsvm_writer.write(path, self)
        else:
            archive.write(path, *encoding.encode(self))

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> "Model":
        """Read a file that `save` or LIBSVM's ``svm-train`` wrote. No code in it can run."""
        if libsvm_reader.recognises(path):
            return cls(**libsvm_reader.read(path))
        content, arrays = archive.read(path)
        with archive.reporting_damage(path):
            model = cls(**encoding.decode(cls, content, arrays))
            model.check()
        return model

    @cached_property
    def _function(self) -> Function:
        return function_of(self)

    def __getstate__(self) -> dict[str, object]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def _numbers_per_row(self, X: Matrix) -> int:
        """The width of the widest dense temporary of `_decide`."""
        filled_in = is_sparse(X) and self.mean is not None and not self._is_affine
        return max(np.size(self.b), self._function.width, X.shape[1] if filled_in else 0)

    @property
    def _is_affine(self) -> bool:
        return self.w is not None and isinstance(self.kernel, Linear) and not self.sphere

    def _decide(self, X: Matrix) -> Floats:
        if self.mean is None:
            return self._evaluate(X)
        if self._is_affine and is_sparse(X):
            # Centring would fill X in, and a linear function lets the bias take the mean instead.
            return self._evaluate(X) + (self.b - self._evaluate(self.mean[None]))
        return self._evaluate(dense(X) - self.mean)

    def _evaluate(self, X: Matrix) -> Floats:
        X = scaled(X, self.scale)
        if self.any_width:
            return widths.evaluate(self, self._function, X)
        b = self.b if self.beta is None else self.b + dense(X[:, self.columns]) @ self.beta
        return self._function(X, b)

    def _checked(self, X: Any) -> Matrix:  # a DataFrame may be any library's
        if self.inputs:
            X = encoded(X, as_inputs(self.inputs))
        X = self.kernel.check(in_order(X, self.feature_names))
        if self.any_width and (is_sparse(X) or X.shape[1] > (self.n_features or 0)):
            return X
        if self.n_features is not None and X.shape[1] != self.n_features:
            raise InputError(
                f"X has {X.shape[1]} columns, but the model was trained on {self.n_features}"
            )
        return X

    def __repr__(self) -> str:
        size = (
            f"{len(self.coef)} support vectors" if self.w is None else f"{self.w.shape[0]} weights"
        )
        if self.counts is not None or self.thresholds is not None:
            last = f"{np.asarray(self.classes).size} classes"
        else:
            last = f"{np.size(self.b)} outputs" if np.ndim(self.b) else f"b={self.b:.6g}"
        return f"Model({self.kernel}, {size}, {last})"
