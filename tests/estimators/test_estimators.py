"""The estimators, against scikit-learn's checks and its own estimators."""

import pickle
import string
import warnings

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import svm
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.datasets import load_svmlight_file, make_blobs
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import GridSearchCV, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

from qpsvm import Model, estimators
from qpsvm.errors import InputError, NotSeparableError
from qpsvm.estimators import SVC, SVR, NuSVC, NuSVR, OneClassSVM
from qpsvm.kernels import RBF, Clipped, Precomputed, Sigmoid, Spectrum

NAMES = estimators.__all__
POINTS, LABELS = make_blobs(120, 3, centers=4, cluster_std=1.2, center_box=(-2, 2), random_state=0)
X, NEW, Y = POINTS[:90], POINTS[90:], LABELS[:90]
TARGET = np.sin(X[:, 0]) + X[:, 1] / 2 + np.random.default_rng(0).normal(0, 0.2, 90)
WEIGHT = np.random.default_rng(1).integers(0, 4, 90)
LIBSVM_ERROR = 2e-4  # it keeps kernel values in float32


def target(name, classes=4):
    return Y % classes if name.endswith("SVC") else TARGET


def decisions(estimator, points=NEW):
    return getattr(estimator, "decision_function", estimator.predict)(points)


def both(name, **parameters):
    return getattr(estimators, name)(**parameters), getattr(svm, name)(tol=1e-9, **parameters)


def outcomes(estimator):
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):  # they set max_iter
        checks = check_estimator(estimator, on_fail=None, on_skip=None)
    passed = {check["check_name"] for check in checks if check["status"] == "passed"}
    return passed, {c["check_name"]: c["exception"] for c in checks if c["status"] == "failed"}


WEIGHT_CHECKS = {f"check_sample_weight_equivalence_on_{kind}_data" for kind in ("dense", "sparse")}


@pytest.mark.parametrize(
    "estimator",
    [
        SVC(),
        SVR(),
        NuSVR(),
        OneClassSVM(),
        SVC(kernel="linear", slack="l2"),
    ],
    ids=repr,
)
def test_scikit_learn_checks(estimator):
    passed, failed = outcomes(estimator)
    assert failed == {} and passed >= WEIGHT_CHECKS


def test_nu_svc_passes_each_check_at_a_nu_that_its_data_allow():
    # No single ν will do: the weight checks need ν ≤ 6/17, where another check's data give w = 0.
    failed = outcomes(NuSVC())[1]
    assert set(failed) <= WEIGHT_CHECKS <= outcomes(NuSVC(nu=0.3))[0]
    assert all("nu=0.5 is infeasible" in str(error) for error in failed.values())


@pytest.mark.parametrize("name", NAMES)
def test_parameters_and_defaults_are_scikit_learns(name):
    ours, theirs = getattr(estimators, name)().get_params(), getattr(svm, name)().get_params()
    added = {"backend": "auto", "tol": 1e-6} | ({"slack": "l1"} if name in ("SVC", "SVR") else {})
    assert ours == theirs | added | ({"probability": False} if "probability" in theirs else {})
    assert not hasattr(getattr(estimators, name)(**theirs).fit(X, target(name)), "predict_proba")


@pytest.mark.parametrize(
    "parameters",
    [
        {},
        {"gamma": "auto"},
        {"kernel": "linear"},
        {"kernel": "poly", "degree": 2, "coef0": 1.0},
    ],
    ids=str,
)
@pytest.mark.parametrize(
    ("name", "classes"), [(name, 4) for name in NAMES] + [("SVC", 2), ("NuSVC", 2)]
)
def test_fitted_attributes_and_decisions_are_scikit_learns(name, classes, parameters):
    # Where νn/2 is a whole number, no support vector need be free and ρ is not unique.
    parameters = parameters | ({"nu": 0.77} if name == "NuSVC" else {})
    ours, theirs = (e.fit(X + 2, target(name, classes)) for e in both(name, **parameters))
    assert ours.kkt_.ok
    public = {key for key in dir(theirs) if key.endswith("_") and not key.startswith("_")}
    for key in public - {"probA_", "probB_"}:
        if not hasattr(theirs, key):
            assert not hasattr(ours, key)
            continue
        mine, expected = getattr(ours, key), getattr(theirs, key)
        assert np.shape(mine) == np.shape(expected), key
        if key != "n_iter_":
            # α is worse conditioned than the decision function that it defines.
            error = LIBSVM_ERROR * (10 if key == "dual_coef_" else 1) * np.abs(expected).max()
            assert_allclose(mine, expected, rtol=0, atol=error, err_msg=key)
    expected = decisions(theirs, NEW + 2)
    assert_allclose(decisions(ours, NEW + 2), expected, atol=LIBSVM_ERROR * np.abs(expected).max())
    assert_allclose(ours.predict(NEW + 2), theirs.predict(NEW + 2), atol=5 * LIBSVM_ERROR)


@pytest.mark.parametrize(
    "parameters",
    [
        {"decision_function_shape": "ovo"},
        {"break_ties": True},
        {"class_weight": "balanced"},
        {"class_weight": {1: 5.0}},
        {"kernel": rbf_kernel},
        {"C": np.inf, "gamma": 2.0},
        {"kernel": "linear", "gamma": 3.0, "degree": 9},
        {"shrinking": False, "cache_size": 0.01},
    ],
    ids=lambda parameters: "-".join(parameters),
)
@pytest.mark.filterwarnings("error")
def test_classifier_options_are_scikit_learns(parameters):
    ours, theirs = (estimator.fit(X, Y) for estimator in both("SVC", **parameters))
    assert_allclose(decisions(ours), decisions(theirs), atol=LIBSVM_ERROR)
    assert_allclose(ours.class_weight_, theirs.class_weight_)
    anywhere = np.random.default_rng(0).uniform(-3, 3, (500, 3))  # some have tied votes
    assert_array_equal(ours.predict(anywhere), theirs.predict(anywhere))


@pytest.mark.parametrize("name", NAMES)
def test_sparse_and_precomputed_input_give_the_dense_answer(name):
    make, y = getattr(estimators, name), target(name)
    expected = decisions(make(gamma=0.5).fit(X, y))
    sparse = make(gamma=0.5).fit(sp.coo_array(X), y)
    assert_allclose(decisions(sparse, sp.csc_array(NEW)), expected, atol=1e-8)
    given = make(kernel="precomputed").fit(rbf_kernel(X, gamma=0.5), y)
    assert_allclose(decisions(given, rbf_kernel(NEW, X, gamma=0.5)), expected, atol=1e-8)


def test_cross_validation_cuts_a_precomputed_kernel_both_ways():
    expected = cross_val_predict(svm.SVC(gamma=0.5), X, Y)
    found = cross_val_predict(SVC(kernel="precomputed"), rbf_kernel(X, gamma=0.5), Y)
    assert_array_equal(found, expected)


@pytest.mark.parametrize(
    "estimator",
    [
        SVC(),
        SVC(class_weight="balanced", slack="huber"),
        NuSVC(class_weight={0: 3}),
        NuSVC(),
        SVR(slack="l2"),
        NuSVR(),
        OneClassSVM(),
    ],
    ids=repr,
)
def test_a_weight_is_a_repeat(estimator):
    y = target(type(estimator).__name__)
    weighted = clone(estimator).fit(X, y, sample_weight=WEIGHT)
    repeated = clone(estimator).fit(X.repeat(WEIGHT, axis=0), y.repeat(WEIGHT))
    assert_allclose(decisions(weighted), decisions(repeated), atol=1e-8)
    assert WEIGHT[weighted.support_].all()
    assert_array_equal(weighted.support_vectors_, X[weighted.support_])


def test_a_class_without_weight_is_absent():
    fitted, expected = SVC().fit(X, Y, Y != 1), svm.SVC(tol=1e-9).fit(X[Y != 1], Y[Y != 1])
    assert fitted.classes_.tolist() == [0, 2, 3]
    assert_allclose(decisions(fitted), decisions(expected), atol=LIBSVM_ERROR)


def test_a_class_weight_multiplies_the_c_that_nu_stands_for():
    C = svm.NuSVC(tol=1e-9).fit(X, Y % 2).dual_coef_.max()
    expected = svm.SVC(C=C, class_weight={1: 3}, tol=1e-9).fit(X, Y % 2)
    found = NuSVC(class_weight={1: 3}).fit(X, Y % 2)
    assert_allclose(decisions(found), decisions(expected), atol=LIBSVM_ERROR)


def test_squared_slack_is_liblinears_squared_hinge():
    ours = SVC(kernel="linear", slack="l2").fit(X, Y % 2)
    theirs = svm.LinearSVC(dual=False, tol=1e-14, intercept_scaling=100).fit(X, Y % 2)
    assert_allclose(decisions(ours), decisions(theirs), atol=1e-5)


@pytest.mark.parametrize("backend", ["smo", "ipm", "osqp", "cvxpy"])
def test_the_backend_is_used_and_does_not_change_the_answer(backend, capsys):
    fitted = SVC(backend=backend, verbose=True).fit(X, Y % 2)
    assert {"cvxpy": "clarabel"}.get(backend, backend) in capsys.readouterr().out.lower()
    assert_allclose(
        decisions(fitted), decisions(svm.SVC(tol=1e-9).fit(X, Y % 2)), atol=LIBSVM_ERROR
    )


def test_a_pipeline_in_a_grid_search():
    grid = {"svc__C": [0.1, 10], "svc__kernel": ["rbf", "linear"]}
    ours, theirs = (
        GridSearchCV(make_pipeline(StandardScaler(), estimator), grid, cv=3).fit(X, Y)
        for estimator in both("SVC")
    )
    assert_allclose(ours.cv_results_["mean_test_score"], theirs.cv_results_["mean_test_score"])
    assert_array_equal(ours.predict(NEW), theirs.predict(NEW))


def test_calibration():
    ours, theirs = (CalibratedClassifierCV(e, cv=3).fit(X, Y) for e in both("SVC"))
    assert_allclose(ours.predict_proba(NEW), theirs.predict_proba(NEW), atol=LIBSVM_ERROR)


def test_probabilities_are_seeded_and_follow_the_decision_values():
    first, second = (SVC(probability=True, random_state=0).fit(X, Y % 2) for _ in range(2))
    chances = first.predict_proba(NEW)
    assert_array_equal(chances, second.predict_proba(NEW))
    assert_allclose(np.exp(first.predict_log_proba(NEW)).sum(axis=1), 1)
    assert_array_equal(chances[:, 1].argsort(), decisions(first).argsort())


@pytest.mark.parametrize("name", NAMES)
def test_pickles_and_model_files_predict_the_same(name, tmp_path):
    table, new = (pd.DataFrame(points, columns=list("abc")) for points in (X, NEW))
    y = np.array(list("wxyz"))[Y] if name.endswith("SVC") else TARGET
    fitted = getattr(estimators, name)().fit(table, y)
    assert_array_equal(decisions(pickle.loads(pickle.dumps(fitted)), new), decisions(fitted, new))
    fitted.model_.save(tmp_path / "model")
    assert_array_equal(
        Model.load(tmp_path / "model").predict(new[list("cab")]), fitted.predict(new)
    )


@pytest.mark.parametrize("name", ["SVC", "NuSVC"])
@pytest.mark.parametrize("at_fit", [False, True])
def test_a_saved_model_breaks_ties_as_the_estimator_does(name, at_fit, tmp_path):
    rng = np.random.default_rng(0)
    points, y, new = rng.normal(size=(90, 4)), np.arange(90) % 6, rng.normal(size=(300, 4))
    ours, theirs = (estimator.fit(points, y) for estimator in both(name, break_ties=at_fit))
    expected = {rule: theirs.set_params(break_ties=rule).predict(new) for rule in (False, True)}
    assert (expected[False] != expected[True]).any()
    for rule in (at_fit, not at_fit):
        ours.set_params(break_ties=rule).model_.save(tmp_path / "model")
        assert_array_equal(ours.predict(new), expected[rule])
        assert_array_equal(Model.load(tmp_path / "model").predict(new), expected[rule])


def test_kernel_objects():
    assert_array_equal(
        decisions(SVC(kernel=RBF(0.5)).fit(X, Y)), decisions(SVC(gamma=0.5).fit(X, Y))
    )
    words = [letter * size for letter in string.ascii_lowercase[:3] for size in (3, 4)]
    fitted = SVC(kernel=Spectrum(2)).fit(words, [word[0] for word in words])
    assert fitted.predict(["xccccc", "aaaab"]).tolist() == ["c", "a"]


@pytest.mark.parametrize("nu", [0.05, 0.3, 0.9])
def test_at_most_a_share_nu_of_the_training_samples_are_outliers(nu):
    fitted = OneClassSVM(nu=nu, gamma=2.0).fit(X)
    assert np.mean(fitted.predict(X) == -1) <= nu <= len(fitted.support_) / len(X)


@pytest.mark.parametrize("name", NAMES)
def test_max_iter_warns_and_says_how_far_off_the_fit_is(name):
    with pytest.warns(ConvergenceWarning, match="max_iter=2"):
        fitted = getattr(estimators, name)(max_iter=2).fit(X, target(name))
    assert fitted.fit_status_ == 1 and not fitted.kkt_.ok and np.isfinite(decisions(fitted)).all()


def test_a_clipped_kernel_is_certified():
    assert SVC(kernel=Clipped(Sigmoid("scale"))).fit(X, Y).kkt_.ok


@pytest.mark.parametrize(
    ("estimator", "error", "message"),
    [
        (SVC(C=0), InputError, "C must"),
        (NuSVR(C="1"), InputError, "C must"),
        (SVC(kernel="gauss"), InputError, "kernel must"),
        (SVR(gamma=-1), InputError, "gamma must"),
        (SVC(slack="l3"), InputError, "slack must"),
        (SVR(backend="qp"), InputError, "backend"),
        (SVC(probability="yes"), InputError, "probability must"),
        (SVR(tol=0), InputError, "tol must"),
        (SVC(cache_size=-1), InputError, "cache_size must"),
        (SVC(max_iter=0), InputError, "max_iter"),
        (SVC(class_weight={7: 1}), InputError, "class_weight names 7"),
        (SVC(kernel=2 * Precomputed()), InputError, "square"),
        (SVC(kernel="precomputed"), InputError, "square"),
        (NuSVC(nu=1), InputError, "infeasible"),
        (SVC(kernel="linear", C=np.inf), NotSeparableError, "classes 0 and"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_parameters_are_named(estimator, error, message):
    with pytest.raises(error, match=message):
        estimator.fit(X, Y)


def test_the_26_letters(data):
    points, labels = load_svmlight_file(data / "letter.scale")
    points = points[:2000].toarray()
    ours, theirs = (e.fit(points[:1500], labels[:1500]) for e in both("SVC", C=10))
    assert_array_equal(ours.predict(points[1500:]), theirs.predict(points[1500:]))
