"""What programs written for scikit-learn rely on, beyond its own tests."""

import pickle

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import svm
from sklearn.calibration import CalibratedClassifierCV
from sklearn.datasets import load_breast_cancer
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import cross_val_predict

from qpsvm import Model, estimators
from qpsvm.errors import InputError, NotOptimalWarning, NotSeparableError
from qpsvm.estimators import SVC, SVR

RNG = np.random.default_rng(0)
X, Y = RNG.normal(size=(60, 3)), np.arange(60) % 3
SETS = [set(RNG.choice(8, RNG.integers(2, 6)) + 3 * label) for label in Y]
LIBSVM_ERROR = 2e-4  # it keeps kernel values in float32


def overlap(first, second):
    return np.array([[len(set(a) & set(b)) for b in second] for a in first])


def by_column(first, second):
    return overlap(first["items"], second["items"])


@pytest.mark.parametrize(
    ("samples", "kernel"),
    [
        (SETS, overlap),
        ([sorted(items) for items in SETS], overlap),
        (["".join(str(item % 10) for item in items) for items in SETS], overlap),
        (pd.DataFrame({"items": SETS, "other": 1.0}), by_column),
        (X.reshape(60, 3, 1), lambda a, b: np.einsum("ijk,ljk->il", a, b)),
        (np.arange(60)[:, None], lambda a, b: X[a[:, 0]] @ X[b[:, 0]].T),
        (
            pd.DataFrame(X, columns=list("uvw")),
            lambda a, b: np.exp(-abs(a[["u"]].values - b["u"].values)),
        ),
    ],
    ids=["sets", "ragged", "digits", "frame", "images", "indices", "columns"],
)
@pytest.mark.parametrize(("name", "method"), [("SVC", "decision_function"), ("SVR", "predict")])
def test_a_callable_kernel_takes_any_objects(samples, kernel, name, method):
    ours, theirs = getattr(estimators, name)(kernel=kernel), getattr(svm, name)(kernel=kernel)
    found, expected = (
        cross_val_predict(each, samples, np.sign(Y), cv=2, method=method)
        for each in (ours, theirs.set_params(tol=1e-9))
    )
    assert_allclose(found, expected, atol=LIBSVM_ERROR)


def test_objects_outlive_an_edit_of_their_list_and_a_pickle():
    samples = list(SETS)
    fitted = SVC(kernel=overlap, probability=True).fit(samples, Y)
    expected = fitted.predict_proba(SETS)
    samples.reverse()
    assert_array_equal(pickle.loads(pickle.dumps(fitted)).predict_proba(SETS), expected)


@pytest.mark.parametrize("width", [30, 3000])
@pytest.mark.parametrize("name", ["SVC", "SVR"])
def test_attributes_are_sparse_after_a_sparse_fit(name, width):
    points = sp.random(60, width, 0.2, "csr", random_state=0)
    ours = getattr(estimators, name)(kernel="linear").fit(points, Y)
    theirs = getattr(svm, name)(kernel="linear", tol=1e-9).fit(points, Y)
    for key in ("support_vectors_", "dual_coef_", "coef_"):
        found, expected = getattr(ours, key).toarray(), getattr(theirs, key).toarray()
        assert_allclose(found, expected, atol=LIBSVM_ERROR)
    assert not sp.issparse(ours.fit(points.toarray(), Y).coef_)


def test_errors_have_both_our_type_and_scikit_learns():
    with pytest.raises(TypeError) as sparse:
        SVC(kernel="precomputed").fit(sp.eye(60), Y)
    with pytest.raises(NotFittedError) as late:
        SVC().fit(X, Y).set_params(probability=True).predict_proba(X)
    assert isinstance(sparse.value, InputError) and isinstance(late.value, InputError)


@pytest.mark.parametrize("bad", [np.nan, np.inf, -np.inf])
def test_plain_arrays_are_still_checked(bad):
    with pytest.raises(ValueError, match="Input X contains"):
        SVC().fit(np.where(X > 2, bad, X), Y)
    with pytest.raises(ValueError, match="Input y contains"):
        SVR().fit(X, np.where(Y, Y, bad))


def test_a_negative_weight_leaves_its_row_out_with_a_warning():
    weight = np.where(np.arange(60) < 7, -1.0, 1.0)
    with pytest.warns(UserWarning, match="negative in 7 of 60 rows"):
        found = SVC().fit(X, Y, weight).decision_function(X)
    assert_allclose(found, SVC().fit(X[7:], Y[7:]).decision_function(X), atol=1e-8)


def test_an_infinite_c_is_the_tube_without_slack():
    points, y = np.c_[[0.0, 1, 2, 3]], np.array([0.0, 2, 4, 50])
    tube = SVR(kernel="linear", C=np.inf, epsilon=0.5)
    with pytest.raises(NotSeparableError):
        tube.fit(points, y)
    tube.fit(points, y, sample_weight=[1, 1, 1, 0])
    assert_allclose([tube.coef_.item(), tube.intercept_.item()], [1.5, 0.5])


@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_prob_a_and_b_have_libsvms_signs():
    fitted = SVC(probability=True, random_state=0).fit(X, X[:, 0] > 0.5)
    for_first = -fitted.decision_function(X)
    expected = 1 / (1 + np.exp(fitted.probA_ * for_first + fitted.probB_))
    assert_allclose(fitted.predict_proba(X)[:, 0], expected)


@pytest.mark.parametrize("classes", [2, 3])
def test_a_saved_model_keeps_its_probabilities(classes, tmp_path):
    fitted = SVC(probability=True, random_state=0).fit(X, Y % classes)
    fitted.model_.save(tmp_path / "model")
    model = Model.load(tmp_path / "model")
    found = model.probability.log_probabilities(model.decision_function(X), classes)
    assert_array_equal(found, fitted.predict_log_proba(X))


def test_a_callable_that_takes_floats_gets_them_for_small_integers():
    pixels = (40 * np.abs(X)).astype(np.uint8)  # their own products would wrap around
    found, expected = (
        SVC(kernel=kernel, C=1e-3).fit(pixels, Y).decision_function(pixels)
        for kernel in (lambda a, b: a @ b.T, "linear")
    )
    assert_allclose(found, expected, atol=1e-6)


def test_a_pickle_of_the_first_release_keeps_its_probabilities_until_a_refit():
    calibrated = CalibratedClassifierCV(SVC(), ensemble=False).fit(X, Y)
    old = SVC().fit(X, Y)
    vars(old).update(probability=True, _calibrated=calibrated)  # as 0.1.0 stored them
    loaded = pickle.loads(pickle.dumps(old))
    assert_allclose(loaded.predict_proba(X), calibrated.predict_proba(X))
    fresh = SVC(probability=True, random_state=0).fit(X, Y)
    loaded.set_params(random_state=0).fit(X, Y)
    assert_array_equal(loaded.predict_proba(X), fresh.predict_proba(X))


def test_a_negative_margin_turns_the_classes_round_as_in_libsvm():
    points, labels = load_breast_cancer(return_X_y=True)
    with pytest.warns(NotOptimalWarning):
        ours = estimators.NuSVC(kernel="sigmoid").fit(points, labels)
    theirs = svm.NuSVC(kernel="sigmoid").fit(points, labels)
    assert (ours.predict(points) == theirs.predict(points)).mean() > 0.99
