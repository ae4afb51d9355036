"""A user's formulation gets ±1 from every tool, and the results are in the user's labels."""

from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.model_selection import LeaveOneOut, cross_val_predict, cross_val_score
from sklearn.svm import SVC

from qpsvm import EpsilonSVR, Formulation, Penalty, Rows, SoftMargin, Symbol
from qpsvm.errors import InputError
from qpsvm.kernels import RBF
from qpsvm.multiclass import one_vs_one
from qpsvm.selection import leave_one_out, path, search

KERNEL = RBF(0.5)
LABELS = [[0, 1], [1, 2], [False, True], ["no", "yes"], [-1, 0, 1], list("edcba")]


def weighted(X, y, C=1.0, kernel=None, sample_weight=None, classes=(-1, 1)):
    assert set(y) == {-1, 1}
    y, upper = Symbol("yᵢ", y), C if sample_weight is None else C * sample_weight
    return Formulation(
        X, Rows(y, 1, Penalty(upper=upper), {"b": y}), kernel=kernel, classes=classes
    )


def hinge(X, y, C=1.0, kernel=None):
    return weighted(X, y, C, kernel)


def sample(labels):
    rng = np.random.default_rng(len(labels))
    codes = np.arange(40) % len(labels)
    return rng.standard_t(3, (40, 2)) + codes[:, None], np.array(labels)[codes]


def libsvm(**settings):
    return SVC(gamma=0.5, tol=1e-9, **settings)


@pytest.mark.parametrize("labels", LABELS, ids=str)
def test_any_labels(labels):
    X, y = sample(labels)
    want = libsvm().fit(X, y).predict(X)
    assert_array_equal(one_vs_one(hinge, X, y, kernel=KERNEL).model.predict(X), want)
    found = search(hinge, X, y, {"C": [1]}, kernel=KERNEL, cv=2)
    assert_allclose(found.scores[0], cross_val_score(libsvm(), X, y, cv=2))
    assert_array_equal(found.model.predict(X), want)
    if len(labels) <= 3:
        alone = cross_val_predict(libsvm(), X, y, cv=LeaveOneOut())
        assert_array_equal(leave_one_out(hinge, X, y, kernel=KERNEL).predictions, alone)
    if len(labels) == 2:
        along = path(hinge, X, y, [1], kernel=KERNEL, validation=(X, y))
        assert_array_equal(along.solutions[0].model.predict(X), want)
        assert_allclose([along.train_error, along.validation_error], np.mean(want != y))


@pytest.mark.parametrize("labels", [[1, 2], [-1, 1, 2]], ids=str)
def test_class_weights_name_the_users_labels(labels):
    (X, y), weights = sample(labels), {"class_weight": {1: 5}}
    want = libsvm(**weights).fit(X, y).predict(X)
    assert (want != libsvm().fit(X, y).predict(X)).any()
    for make, given in (weighted, weights), (partial(SoftMargin, **weights), {}):
        assert_array_equal(one_vs_one(make, X, y, kernel=KERNEL, **given).model.predict(X), want)
        found = search(make, X, y, {"C": [1]}, kernel=KERNEL, cv=2, **given)
        assert_allclose(found.scores[0], cross_val_score(libsvm(**weights), X, y, cv=2))
        assert_array_equal(found.model.predict(X), want)


TOOLS = [one_vs_one, leave_one_out, partial(path, C=[1]), partial(search, grid={"C": [1]})]


@pytest.mark.parametrize("tool", TOOLS)
def test_what_a_formulation_cannot_take_is_named(tool):
    X, y = sample([0, 1])
    with pytest.raises(InputError, match="hinge takes no sample_weight"):
        tool(hinge, X, y, sample_weight=np.ones(40))
    with pytest.raises(InputError, match="hinge takes no class_weight"):
        tool(hinge, X, y, class_weight="balanced")
    with pytest.raises(InputError, match=r"must declare classes=\(-1, 1\)"):
        tool(partial(weighted, classes=(0, 1)), X, y)


@pytest.mark.parametrize("tool", TOOLS[1:])
def test_labels_are_not_taken_for_targets(tool):
    X, y = sample([0, 1])
    with pytest.raises(InputError, match="y is not ±1"):
        tool(partial(weighted, classes=None), X, y)
    with pytest.raises(InputError, match="no classes for class_weight"):
        tool(EpsilonSVR, X, y, class_weight="balanced")
