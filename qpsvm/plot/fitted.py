"""Read what a picture needs off any classifier, so that those of different kinds draw alike."""

from typing import Any, Protocol, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from qpsvm.errors import InputError
from qpsvm.model import Model
from qpsvm.model.columns import in_order
from qpsvm.plot.view import View, short
from qpsvm.runtime.validation import Floats, Ints, Labels, Samples, column, dense, matrix
from qpsvm.solving import Solution
from qpsvm.theory import Perceptron

NOT_DRAWABLE = "a boundary needs points with one or two features; plot.kkt takes any"


class Estimator(Protocol):
    """A fitted classifier or outlier detector, as scikit-learn has them."""

    def predict(self, X: Any) -> Any: ...


Classifier: TypeAlias = Solution | Model | Perceptron | Estimator


class Fitted:
    """A classifier, with the samples `X` and labels `y` to draw it on: by default its own, if any.

    Attributes
    ----------
    view : View or None
        Of a solution.
    classes : ndarray or None
        None for a ranking.
    landmarks : ndarray or None
        Points that show where it was trained, for want of samples.
    edges : list of float or None
        The values of f on its margins, if it knows them.
    """

    def __init__(self, source: Classifier, X: Samples | None, y: ArrayLike | None) -> None:
        self.view: View | None = None
        self.X: Floats | None = None
        self.y: Labels | None = None
        self.landmarks: Floats | None = None
        self.edges: list[float] | None = None
        self._source: Any = source  # a Model or an estimator, once it is read
        if isinstance(source, Solution):
            self._read_solution(source)
        elif isinstance(source, Perceptron):
            self._read_perceptron(source)
        elif isinstance(source, Model):
            self._read_model(source)
        else:
            self._read_estimator(source)
        if self.features is not None and self.features > 2:
            raise InputError(NOT_DRAWABLE)
        if X is not None:
            self._read_samples(X, y)
        elif y is not None:
            raise InputError("y labels the samples X, so pass X too")

    def _read_solution(self, solution: Solution) -> None:
        self.view = view = View(solution)
        if view.task == "regression":
            raise InputError("a regression has no boundary; use plot.tube")
        if view.task == "outputs":
            raise InputError("several outputs without classes have no boundary; use plot.kkt")
        if view.points is None:
            raise InputError(NOT_DRAWABLE)
        self._adopt(solution.model)
        self.name, self.landmarks = view.title, view.points[view.live]
        self.edges = view.edges if view.by_sample else None

    def _read_perceptron(self, perceptron: Perceptron) -> None:
        self._read_model(perceptron.model)
        self.name = "perceptron" if perceptron.separated else "perceptron (not separated)"
        self.X, self.y, self.edges = dense(perceptron.X), perceptron.y, []
        if perceptron.separated:
            nearest = float(np.abs(perceptron.model.decision_function(perceptron.X)).min())
            self.edges = [-nearest, nearest]

    def _read_model(self, model: Model) -> None:
        if model.classes is None and not model.metadata.get("ranking"):
            raise InputError("a model without classes has no boundary; use plot.tube on a Solution")
        if model.kernel.domain != "vectors" or (model.n_features or 0) > 2:
            raise InputError(NOT_DRAWABLE)
        self._adopt(model)
        self.name = f"Model, {short(model.kernel)}"
        if len(model.coef):
            vectors = dense(model.vectors) * (1.0 if model.scale is None else model.scale)
            self.landmarks = vectors + (0.0 if model.mean is None else model.mean)

    def _adopt(self, model: Model) -> None:
        self._source, self.classes = model, model.classes
        self.features, self.names = model.n_features, model.feature_names

    def _read_estimator(self, estimator: Any) -> None:
        self.name, self.classes = short(estimator), getattr(estimator, "classes_", None)
        if self.classes is None and hasattr(estimator, "decision_function"):
            self.classes = np.array([-1, 1])  # an outlier detector's
        if self.classes is None or not hasattr(estimator, "predict"):
            raise InputError(
                "a boundary needs a Solution, a Model, a perceptron or a fitted classifier, not "
                f"{type(estimator).__name__}"
            )
        self.features = getattr(estimator, "n_features_in_", None)
        self.names = tuple(getattr(estimator, "feature_names_in_", ())) or None
        if getattr(estimator, "support_vectors_", np.empty(0)).size:
            self.landmarks = dense(estimator.support_vectors_)

    def _read_samples(self, X: Samples, y: ArrayLike | None) -> None:
        points = matrix("X", in_order(X, self.names))
        if points.shape[1] > 2 or points.shape[1] != (self.features or points.shape[1]):
            raise InputError(
                f"X has {points.shape[1]} columns, not {self.features or 'one or two'}"
            )
        self.X, self.features = dense(points), points.shape[1]
        self.y = None if y is None else column("y", np.asarray(y), points.shape[0])
        if self.y is None or self.classes is None:
            return
        if unknown := set(self.y.tolist()) - set(self.classes.tolist()):
            raise InputError(f"y has the label {unknown.pop()!r}, which is none of its classes")

    @property
    def groups(self) -> dict[str, Ints]:
        """The samples of each class by its label, or all of them together."""
        if self.y is None or self.classes is None:
            return {} if self.X is None else {"sample": np.arange(len(self.X))}
        return {f"class {label}": np.flatnonzero(self.y == label) for label in self.classes}

    def values(self, points: Floats) -> Floats | None:
        """Its decision values, if it has any."""
        decide = getattr(self._source, "decision_function", None)
        return None if decide is None else np.asarray(decide(self._named(points)), float)

    def leads(self, points: Floats, f: Floats | None) -> Floats:
        """A column for each class that is positive just where it is predicted, given the `values`.

        It is continuous if these explain the predictions. For a vote or a tree it is ±1.
        """
        predicted = np.asarray(self._source.predict(self._named(points)))
        wins = predicted[:, None] == np.asarray(self.classes)
        if f is not None:
            smooth = leads(f, getattr(self._source, "thresholds", None))
            if smooth.shape == wins.shape and ((smooth > 0) == wins)[smooth != 0].all():
                # A tie goes to the class that is predicted.
                return np.where(wins, smooth.clip(np.finfo(float).tiny), smooth)
        return np.where(wins, 1.0, -1.0)

    def _named(self, points: Floats) -> Samples:
        if not hasattr(self._source, "feature_names_in_"):
            return points
        import pandas as pd  # it was fitted on a DataFrame, and may pick its columns by name

        return pd.DataFrame(points, columns=self.names)


def leads(f: Floats, thresholds: Floats | None) -> Floats:
    """For each class, a continuous column that is positive where f says to predict it."""
    if f.ndim == 2:
        second, best = np.sort(f)[:, -2:].T[:, :, None]
        return f - np.where(f == best, second, best)
    cuts = np.array([-np.inf, *([0.0] if thresholds is None else np.sort(thresholds)), np.inf])
    return np.minimum(f[:, None] - cuts[:-1], cuts[1:] - f[:, None])
