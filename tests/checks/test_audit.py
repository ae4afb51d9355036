"""`audit` can pass a converged scikit-learn model only if it rebuilds the model's problem."""

import json

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from sklearn.datasets import load_iris
from sklearn.decomposition import PCA
from sklearn.linear_model import LogisticRegression
from sklearn.metrics.pairwise import laplacian_kernel, rbf_kernel
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, SVR, LinearSVC, LinearSVR, NuSVC, NuSVR, OneClassSVM

from qpsvm import KKTReport, audit
from qpsvm.errors import InputError, KernelNotPSDError

rng = np.random.default_rng(0)
CODES = np.arange(60) % 3
X = rng.normal(size=(60, 4)) + 0.9 * np.eye(4)[CODES] + 0.5
THREE = np.array(["pear", "apple", "fig"])[CODES]
TWO = np.where(CODES == 0, 7, 3)
TARGET = np.sin(X[:, 0]) + X[:, 1] + 0.2 * rng.normal(size=60)
WEIGHT = rng.uniform(0.5, 3, 60) * (np.arange(60) % 7 != 1)
TOL = 1e-4  # LIBSVM keeps kernel values in float32, so it can do little better
TIGHT = {"tol": 1e-10, "max_iter": 10**6}

MODELS = {
    "SVC": (lambda **k: SVC(C=2, class_weight={7: 3}, **k), TWO),
    "SVC balanced": (lambda **k: SVC(class_weight="balanced", **k), TWO),
    "SVC multiclass": (lambda **k: SVC(class_weight={"fig": 2}, **k), THREE),
    "NuSVC": (lambda **k: NuSVC(nu=0.55, class_weight={7: 3}, **k), TWO),
    "NuSVC multiclass": (lambda **k: NuSVC(nu=0.7, **k), THREE),
    "SVR": (lambda **k: SVR(C=2, epsilon=0.2, **k), TARGET),
    "NuSVR": (lambda **k: NuSVR(C=0.5, nu=0.4, **k), TARGET),
    "OneClassSVM": (lambda **k: OneClassSVM(nu=0.3, **k), None),
}
KERNELS = {
    "rbf": ({}, X),
    "linear": ({"kernel": "linear"}, X),
    "poly": ({"kernel": "poly", "degree": 2, "coef0": 0.5, "gamma": "auto"}, X),
    "sparse": ({}, sp.csr_matrix(X * (X > 0))),
    "precomputed": ({"kernel": "precomputed"}, rbf_kernel(X)),
    "callable": ({"kernel": laplacian_kernel}, X),
}


@pytest.mark.parametrize("weight", [None, WEIGHT], ids=["plain", "weighted"])
@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("name", MODELS)
def test_a_converged_model_passes_and_a_shifted_bias_fails(name, kernel, weight):
    (make, y), (settings, points) = MODELS[name], KERNELS[kernel]
    model = make(**settings, **TIGHT).fit(points, y, sample_weight=weight)
    report = audit(model, points, y, weight, tol=TOL)
    assert report.ok, report
    model.intercept_[-1] += 1.0
    assert not audit(model, points, y, weight, tol=TOL)


@pytest.mark.parametrize("points", [X, sp.csr_matrix(X * (X > 0))], ids=["dense", "sparse"])
@pytest.mark.parametrize("y", [TWO, THREE], ids=["two", "three"])
@pytest.mark.parametrize(
    "bias", [{}, {"intercept_scaling": 5.0}, {"fit_intercept": False}], ids=str
)
@pytest.mark.parametrize("loss", ["hinge", "squared_hinge"])
def test_linear_svc(loss, bias, y, points):
    model = LinearSVC(C=0.3, loss=loss, dual=True, class_weight="balanced", random_state=0)
    model.set_params(**bias, **TIGHT).fit(points, y, sample_weight=WEIGHT)
    report = audit(model, points, y, WEIGHT)
    assert report.ok, report
    assert not audit(model, points, y)
    model.coef_[-1, 0] += 1e-3
    assert not audit(model, points, y, WEIGHT)


@pytest.mark.parametrize("loss", ["epsilon_insensitive", "squared_epsilon_insensitive"])
def test_linear_svr(loss):
    model = LinearSVR(loss=loss, epsilon=0.1, dual=True, random_state=0, **TIGHT).fit(X, TARGET)
    assert audit(model, X, TARGET).ok


def test_the_gap_of_a_linear_svc_is_its_excess_over_the_optimum():
    def objective(model):
        w = np.append(model.coef_, model.intercept_)
        margins = np.where(TWO == 7, 1, -1) * model.decision_function(X)
        return w @ w / 2 + (np.maximum(1 - margins, 0) ** 2).sum()

    rough, fine = LinearSVC(tol=0.1).fit(X, TWO), LinearSVC(**TIGHT).fit(X, TWO)
    report = audit(rough, X, TWO)
    assert report.primal_objective == pytest.approx(objective(rough), rel=1e-10)
    assert report.dual_objective == pytest.approx(objective(fine), rel=1e-10)


def test_one_bad_pair_fails_a_multiclass_model_and_names_rows_of_the_whole_data():
    model = SVC(**TIGHT).fit(X, THREE)
    model.intercept_[2] += 0.5
    report = audit(model, X, THREE, tol=TOL)
    assert {pair: part.ok for pair, part in report.items()} == {
        ("apple", "fig"): True,
        ("apple", "pear"): True,
        ("fig", "pear"): False,
    }
    assert not report and not report.ok
    assert report.gap == report["fig", "pear"].gap
    assert set(THREE[list(report["fig", "pear"].complementarity.rows)]) <= {"fig", "pear"}
    assert "FAIL on 1 of 3" in str(report)
    assert len(json.loads(json.dumps(report.to_dict()))["problems"]) == 3


def test_pipelines_searches_and_data_frames():
    frame = pd.DataFrame(100 * X, columns=list("abcd"))
    inner = make_pipeline(PCA(3), SVC(**TIGHT))
    pipeline = make_pipeline(StandardScaler(), "passthrough", inner).fit(frame, TWO)
    report = audit(pipeline, frame, TWO, tol=TOL)
    assert isinstance(report, KKTReport) and report.ok
    search = GridSearchCV(SVC(**TIGHT), {"C": [0.1, 1]}, cv=2).fit(frame, TWO)
    assert audit(search, frame[list("dcba")], TWO, tol=TOL).ok


def test_a_callable_kernel_on_text():
    def shared_letters(left, right):
        return np.array([[len(set(a) & set(b)) for b in right] for a in left], float)

    words, y = ["tea", "ten", "net", "oak", "oat", "koala"], [0, 0, 0, 1, 1, 1]
    assert audit(SVC(kernel=shared_letters, **TIGHT).fit(words, y), words, y, tol=TOL).ok


def test_a_regression_without_support_vectors():
    assert audit(SVR(epsilon=100).fit(X, TARGET), X, TARGET).ok


def test_svc_at_a_large_c_reports_success_far_from_the_optimum():
    points, y = (part[50:] for part in load_iris(return_X_y=True))
    model = SVC(C=1e6, tol=1e-12, max_iter=10**6).fit(points, y)
    assert model.fit_status_ == 0
    assert audit(model, points, y).gap > 1e-3


def test_a_nu_svr_whose_tube_has_no_width():
    model = NuSVR(C=100, nu=0.9, gamma=1, **TIGHT).fit(X, TARGET)
    assert model.predict(X) == pytest.approx(TARGET, abs=1e-4)
    assert audit(model, X, TARGET, tol=1e-2).equality.relative < 1e-9


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: audit(SVC(), X, TWO), "not fitted"),
        (lambda: audit(make_pipeline(StandardScaler(), SVC()), X, TWO), "not fitted"),
        (lambda: audit(LogisticRegression().fit(X, TWO), X, TWO), "LogisticRegression"),
        (lambda: audit(LinearSVC(penalty="l1").fit(X, TWO), X, TWO), "l1"),
        (lambda: audit(LinearSVC(multi_class="crammer_singer").fit(X, TWO), X, TWO), "crammer"),
        (lambda: audit(LinearSVC().fit(X, TWO), X[:, :2], TWO), "2 columns"),
        (lambda: audit(SVC().fit(X, TWO), X), "needs the y"),
        (lambda: audit(SVC().fit(X, TWO), X[:50], TWO[:50]), "shape"),
        (lambda: audit(SVC().fit(X, TWO), X[::-1], TWO[::-1]), "same order"),
        (lambda: audit(SVC().fit(X, TWO), X, THREE), "classes"),
        (lambda: audit(SVC().fit(X, THREE), X, THREE, 1.0 * (CODES > 0)), "zero on all"),
    ],
)
def test_what_cannot_be_audited_is_an_error(call, message):
    with pytest.raises(InputError, match=message):
        call()


def test_an_indefinite_kernel_cannot_be_certified():
    with pytest.raises(KernelNotPSDError):
        audit(SVC(kernel="sigmoid").fit(X, TWO), X, TWO)


SIGNED = np.where(WEIGHT == 0, -0.5, WEIGHT)


@pytest.mark.parametrize("name", MODELS)
def test_a_negative_weight_drops_its_row(name):
    make, y = MODELS[name]
    model = make(**TIGHT).fit(X, y, sample_weight=SIGNED)
    assert audit(model, X, y, SIGNED, tol=TOL).ok
    model.intercept_[-1] += 1.0
    assert not audit(model, X, y, SIGNED, tol=TOL)


@pytest.mark.parametrize("y", [TWO, THREE], ids=["two", "three"])
def test_negative_weights_count_in_the_balance_of_a_linear_svc(y):
    model = LinearSVC(class_weight="balanced", dual=True, random_state=0, **TIGHT)
    assert audit(model.fit(X, y, sample_weight=SIGNED), X, y, SIGNED).ok


@pytest.mark.parametrize("weight", [None, SIGNED], ids=["plain", "weighted"])
@pytest.mark.parametrize(("kind", "y"), [(SVC, TWO), (SVC, THREE), (SVR, TARGET)])
def test_an_infinite_c_makes_the_constraints_hard(kind, y, weight):
    model = kind(C=np.inf, gamma=2, **TIGHT).fit(X, y, sample_weight=weight)
    assert audit(model, X, y, weight, tol=TOL).ok
    model.intercept_[-1] += 0.1
    assert not audit(model, X, y, weight, tol=TOL)


def test_an_infinite_c_fails_on_overlapping_classes():
    with pytest.warns(UserWarning, match="terminated early"):
        model = SVC(C=np.inf, kernel="linear", max_iter=100).fit(X, TWO)
    assert not audit(model, X, TWO)


@pytest.mark.parametrize(  # constants that LIBSVM's float32 holds exactly
    "kernel",
    [{}, {"kernel": "poly"}, {"kernel": "poly", "coef0": 2}, {"kernel": "sigmoid"}],
    ids=str,
)
@pytest.mark.parametrize("name", ["SVC", "SVC multiclass", "SVR", "NuSVR", "OneClassSVM"])
def test_gamma_zero_is_a_constant_kernel(name, kernel):
    make, y = MODELS[name]
    model = make(gamma=0, **kernel, **TIGHT).fit(X, y)
    assert audit(model, X, y, tol=TOL).ok
    model.intercept_[-1] += 3.0
    assert not audit(model, X, y, tol=TOL)


@pytest.mark.parametrize("form", [np.array, sp.csr_matrix])
@pytest.mark.parametrize("fill", [1e9, 1e20])
def test_one_far_row_does_not_make_other_rows_match(fill, form):
    points = X.copy()
    points[0, 0] = fill
    model = SVC(gamma=0.3).fit(form(points), TWO)
    assert 0 in model.support_
    points[1:] += 0.01
    with pytest.raises(InputError, match="not rows of X"):
        audit(model, form(points), TWO)
