"""Find the SVMs inside scikit-learn's meta-estimators, and the data that each of them saw."""

from collections.abc import Hashable, Iterator
from itertools import chain, islice

import numpy as np
from numpy.typing import ArrayLike
from sklearn import get_config
from sklearn.base import BaseEstimator
from sklearn.calibration import CalibratedClassifierCV
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import check_cv
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import Pipeline
from sklearn.utils import _safe_indexing, indexable
from sklearn.utils.validation import has_fit_parameter

from qpsvm.checks import scikit
from qpsvm.checks.claim import Claim
from qpsvm.errors import InputError
from qpsvm.runtime.validation import Ints, Samples, dense, is_sparse


def claims(
    model: BaseEstimator, X: Samples, y: ArrayLike | None, weight: ArrayLike | None
) -> Iterator[Claim]:
    """Each problem that an SVM within `model` solved."""
    if isinstance(model, FrozenEstimator):
        return claims(model.estimator, X, y, weight)
    if hasattr(model, "best_estimator_"):
        return claims(model.best_estimator_, X, y, weight)
    if isinstance(model, Pipeline):
        return claims(model[-1], _transformed(model, X), y, weight)
    if not isinstance(model, OneVsRestClassifier | CalibratedClassifierCV):
        return scikit.claims(model, X, y, weight)
    name = type(model).__name__
    if not hasattr(model, "classes_"):
        raise InputError(f"this {name} is not fitted")
    if y is None:
        raise InputError(f"audit needs the y that this {name} was fitted on")
    if not is_sparse(y) and np.squeeze(y).ndim == 1:
        y = np.ravel(y)
        if (labels := np.unique(y).tolist()) != model.classes_.tolist():
            raise InputError(
                f"y has the classes {labels}, but the model was fitted on {model.classes_.tolist()}"
            )
    if isinstance(model, OneVsRestClassifier):
        return _against_the_rest(model, X, y, weight)
    return _calibrated(model, X, y, weight)


def _transformed(pipeline: Pipeline, X: Samples) -> Samples:
    """X as the last step saw it."""
    if not pipeline.__sklearn_is_fitted__():
        raise InputError("this Pipeline is not fitted")
    for _, step in pipeline.steps[:-1]:
        if hasattr(step, "transform"):  # None and "passthrough" do nothing
            X = step.transform(X)
    return X


def _against_the_rest(
    model: OneVsRestClassifier, X: Samples, y: ArrayLike, weight: ArrayLike | None
) -> Iterator[Claim]:
    try:
        columns = dense(model.label_binarizer_.transform(y)).T
    except ValueError as error:
        raise InputError(f"y is not what this model was fitted on: {error}") from None
    labels = model.classes_.tolist()[-len(columns) :]  # of two classes, only the second has one
    for label, estimator, column in zip(labels, model.estimators_, columns, strict=True):
        if hasattr(estimator, "classes_"):  # a label that all rows have, or none, gets no SVM
            yield from _within(label, claims(estimator, X, column, weight))
        elif (column != estimator.y_).any():
            raise InputError(
                f"the label {label!r} was {estimator.y_.item()} in every row that this model was "
                "fitted on, and is not in y"
            )


def _calibrated(
    model: CalibratedClassifierCV, X: Samples, y: ArrayLike, weight: ArrayLike | None
) -> Iterator[Claim]:
    """The SVM of all rows, or of each fold. The calibration is no part of their problems."""
    estimators = [member.estimator for member in model.calibrated_classifiers_]
    first = estimators[0]
    frozen = isinstance(first, FrozenEstimator) or model.cv == "prefit"
    if first.classes_.tolist() != model.classes_.tolist() and model.method == "temperature":
        y = np.searchsorted(model.classes_, y)  # it numbers text labels before it fits
    routed = get_config()["enable_metadata_routing"]
    if not (frozen or routed or has_fit_parameter(first, "sample_weight")):
        weight = None  # then only the calibration was weighted
    if frozen or not model.ensemble:
        yield from claims(first, X, y, weight)
        return

    X, y, weight = indexable(X, y, weight)
    splitter = check_cv(model.cv, y, classifier=True)
    folds, again = ([train for train, _ in splitter.split(X, y)] for _ in range(2))
    if len(folds) != len(estimators) or not all(map(np.array_equal, folds, again)):
        raise InputError(
            "the folds of this CalibratedClassifierCV cannot be drawn again; give its cv a "
            "number as random_state, or a list of splits, or fit it with ensemble=False"
        )
    for fold, (estimator, train) in enumerate(zip(estimators, folds, strict=True)):
        rows = np.arange(np.shape(y)[0])[train]  # a split may be a mask
        X_fold, y_fold = _safe_indexing(X, rows), _safe_indexing(y, rows)
        weight_fold = None if weight is None else _safe_indexing(weight, rows)
        yield from _within(fold, claims(estimator, X_fold, y_fold, weight_fold), rows)


def _within(key: Hashable, inner: Iterator[Claim], rows: Ints | None = None) -> Iterator[Claim]:
    """The claims of a wrapper's member `key`, which saw only `rows`, in the wrapper's terms."""
    first = list(islice(inner, 2))
    for claim in chain(first, inner):
        if rows is not None:
            claim = claim._replace(rows=rows if claim.rows is None else rows[claim.rows])
        yield claim._replace(key=key if len(first) == 1 else (key, claim.key))
