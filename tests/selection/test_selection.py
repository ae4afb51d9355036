"""Paths, searches and leave-one-out, against scikit-learn and brute force."""

import io
import os
import pickle
import sys

import joblib
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import svm
from sklearn.datasets import load_svmlight_file, make_blobs
from sklearn.metrics import f1_score
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import GridSearchCV, GroupKFold, cross_val_predict
from sklearn.model_selection import LeaveOneOut as EachSample
from threadpoolctl import threadpool_info

from qpsvm import (
    EpsilonSVR,
    HardMargin,
    LeastSquares,
    NuSVC,
    OneClass,
    Quantile,
    SoftMargin,
    solve,
    threads,
)
from qpsvm.errors import InputError, KernelNotPSDError, NotCertifiedError, NotSeparableError
from qpsvm.kernels import RBF, Clipped, Function, Linear, Polynomial, Precomputed, Sigmoid, Spectrum
from qpsvm.runtime import progress
from qpsvm.runtime.threads import thread_count
from qpsvm.selection import leave_one_out, path, search

POINTS, LABELS = make_blobs(90, 3, centers=3, cluster_std=1.0, center_box=(-2, 2), random_state=1)
X, NEW, Y = POINTS[:60], POINTS[60:], LABELS[:60]
TWO = np.where(Y == 0, "no", "yes")
TARGET = np.sin(X[:, 0]) + X[:, 1] / 2 + np.random.default_rng(0).normal(0, 0.2, 60)
WEIGHT = np.random.default_rng(1).uniform(0.2, 3, 60)
GRID = {"gamma": [0.1, "scale", 1.0], "C": [10.0, 0.3, 100.0]}
SMALL = {"C": [1.0, 10.0], "gamma": [0.1, 1.0]}
LIBSVM_ERROR = 2e-4  # it keeps kernel values in float32


def assert_same_search(found, estimator, points, y, grid, fit=None, **options):
    expected = GridSearchCV(estimator.set_params(tol=1e-9), grid, **options)
    expected.fit(points, y, **fit or {})
    scores = [expected.cv_results_[f"split{k}_test_score"] for k in range(expected.n_splits_)]
    assert_allclose(found.scores.reshape(-1, len(scores)).T, scores, atol=LIBSVM_ERROR)
    assert found.best_params == expected.best_params_
    assert found.failures == [] and found.gaps.max() <= 1e-6
    return expected


def test_a_path_matches_separate_fits():
    held_out = NEW, np.where(LABELS[60:] == 0, "no", "yes")
    found = path(SoftMargin, X, TWO, [10, 0.1, 1, 100], kernel=RBF(0.5), validation=held_out)
    assert found.C.tolist() == [0.1, 1, 10, 100] and len(repr(found).splitlines()) == 5
    for k, C in enumerate(found.C):
        expected = svm.SVC(C=C, gamma=0.5, tol=1e-9).fit(X, TWO)
        values = found.solutions[k].model.decision_function(NEW)
        assert_allclose(values, expected.decision_function(NEW), atol=LIBSVM_ERROR)
        coef = expected.dual_coef_[0]
        norm = np.sqrt(coef @ rbf_kernel(expected.support_vectors_, gamma=0.5) @ coef)
        assert found.margin[k] == pytest.approx(2 / norm, rel=LIBSVM_ERROR)
        assert (found.n_support[k], found.n_bounded[k]) == (len(coef), sum(abs(coef) == C))
        assert found.train_error[k] == pytest.approx(1 - expected.score(X, TWO))
        assert found.validation_error[k] == pytest.approx(1 - expected.score(*held_out))


@pytest.mark.parametrize("kernel", [Linear(), RBF(), Polynomial(2)], ids=repr)
@pytest.mark.parametrize("formulation", [EpsilonSVR, Quantile, LeastSquares])
def test_a_larger_c_never_widens_the_margin(formulation, kernel):
    found = path(formulation, X, TARGET, np.logspace(-2, 1, 6), kernel=kernel)
    assert (np.diff(found.margin) <= 1e-8 * found.margin[1:]).all()
    last = solve(formulation(X, TARGET, C=10, kernel=kernel)).model.predict(X)
    assert found.train_error[-1] == pytest.approx(np.mean((last - TARGET) ** 2), rel=1e-6)


def test_a_path_starts_each_fit_from_the_last_and_holds_one_copy_of_the_points():
    points, y = make_blobs(300, 2, centers=2, cluster_std=3, random_state=0)
    found = path(SoftMargin, points, y, [1.0, 1.0], kernel=RBF(0.5)).solutions
    assert found[1].iterations == 0 < found[0].iterations
    assert found[0].formulation.X is found[1].formulation.X


@pytest.mark.parametrize("cache_mb", [800, 0])
@pytest.mark.parametrize("y", [TWO, Y], ids=["two", "three"])
def test_search_is_grid_search_cv(y, cache_mb):
    found = search(SoftMargin, X, y, GRID, kernel=RBF(), cache_mb=cache_mb)
    expected = assert_same_search(found, svm.SVC(), X, y, GRID)
    assert found.best_score == pytest.approx(expected.best_score_)
    assert_allclose(found.std.ravel(), expected.cv_results_["std_test_score"], atol=1e-12)
    assert_array_equal(found.model.predict(NEW), expected.predict(NEW))


@pytest.mark.parametrize(
    ("y", "scoring"),
    [(TWO, "roc_auc"), (Y, "f1_macro"), (TARGET, None), (TARGET, "neg_mean_absolute_error")],
    ids=["auc", "f1", "r2", "mae"],
)
def test_scorers(y, scoring):
    ours, theirs = (EpsilonSVR, svm.SVR()) if y is TARGET else (SoftMargin, svm.SVC())
    found = search(ours, X, y, SMALL, kernel=RBF(), scoring=scoring, cv=3)
    assert_same_search(found, theirs, X, y, SMALL, scoring=scoring, cv=3)


def test_a_metric_groups_and_sparse_points():
    groups, points = np.arange(60) % 7, sp.csr_matrix(X)
    found = search(
        SoftMargin,
        points,
        Y % 2,
        {"C": [0.1, 1]},
        cv=GroupKFold(3),
        groups=groups,
        scoring=f1_score,
    )
    assert_same_search(
        found,
        svm.SVC(kernel="linear"),
        points,
        Y % 2,
        {"C": [0.1, 1]},
        {"groups": groups},
        cv=GroupKFold(3),
        scoring="f1",
    )


def test_weights_count_in_fits_and_scores():
    grid = SMALL | {"class_weight": [None, {0: 4.0}]}
    found = search(SoftMargin, X, Y, grid, kernel=RBF(), sample_weight=WEIGHT, cv=3)
    expected = assert_same_search(found, svm.SVC(), X, Y, grid, {"sample_weight": WEIGHT}, cv=3)
    assert_array_equal(found.model.predict(NEW), expected.predict(NEW))


def test_nu_and_precomputed_kernels():
    K, grid = rbf_kernel(X, gamma=0.5), {"nu": [0.47, 0.33]}
    found = search(NuSVC, K, Y, grid, kernel=Precomputed(), cv=3)
    expected = assert_same_search(found, svm.NuSVC(kernel="precomputed"), K, Y, grid, cv=3)
    new = rbf_kernel(NEW, X, gamma=0.5)
    assert_array_equal(found.model.predict(new), expected.predict(new))


@pytest.mark.parametrize(
    ("kernel", "points"),
    [
        (Clipped(Sigmoid(0.5)), X),
        (RBF() + Linear(), X),
        (Function(rbf_kernel), X),
        (Spectrum(2), np.array(["".join("abcd"[int(v) % 4] for v in 3 * x) * 2 for x in X])),
    ],
    ids=["clipped", "sum", "function", "strings"],
)
def test_other_kernels_score_as_separate_fits(kernel, points):
    train, test = np.arange(40), np.arange(40, 60)
    found = search(
        EpsilonSVR,
        points,
        TARGET,
        {"kernel": [kernel], "C": [1, 3]},
        cv=[(train, test)],
        scoring="neg_mean_squared_error",
    )
    model = solve(EpsilonSVR(points[train], TARGET[train], C=3, kernel=kernel)).model
    error = np.mean((model.predict(points[test]) - TARGET[test]) ** 2)
    assert found.mean[1, 0] == pytest.approx(-error, rel=1e-5)


def test_no_kernel_value_is_computed_for_each_fit():
    counts = []

    def counted(A, B):
        counts.append(len(A) * len(B))
        return rbf_kernel(A, B)

    kernel = Function(counted, assume_psd=True)
    search(SoftMargin, X, Y, {"C": [0.1, 1, 10]}, kernel=kernel, refit=False)
    assert sum(counts) <= 2 * len(X) ** 2  # the diagonal's block, and each row once


def test_the_refit_keeps_column_names():
    found = search(SoftMargin, pd.DataFrame(X, columns=list("abc")), Y, {"C": [1]})
    assert pickle.loads(pickle.dumps(found)).model.feature_names == ("a", "b", "c")


@pytest.mark.parametrize(
    ("grid", "error"),
    [
        ({"C": [-1, 1.0]}, InputError),
        ({"gamma": [-1, 0.5]}, InputError),
        ({"kernel": [Sigmoid(), RBF(0.5)]}, KernelNotPSDError),
        ({"kernel": [lambda A, B: 1 / 0, RBF(0.5)]}, ZeroDivisionError),
    ],
    ids=["C", "gamma", "indefinite", "raising"],
)
def test_a_failed_cell_is_reported_and_the_rest_are_kept(grid, error):
    fixed = {} if "kernel" in grid else {"kernel": RBF(0.5)}
    with pytest.warns(UserWarning, match="3 of 6 fits failed"):
        found = search(SoftMargin, X, TWO, grid, cv=3, **fixed)
    expected = GridSearchCV(svm.SVC(gamma=0.5), {}, cv=3).fit(X, TWO).best_score_
    assert_allclose(found.mean, [np.nan, expected])
    assert [(f.fold, f.error) for f in found.failures] == [(k, error) for k in range(3)]
    assert "3 of 6 fits certified" in repr(found) and found.solution.kkt.ok


def test_an_uncertified_fit_is_never_scored():
    with pytest.raises(NotCertifiedError, match="no cell of the grid"):
        search(SoftMargin, X, TWO, SMALL, kernel=RBF(), max_iter=1)


def test_a_failed_refit_keeps_the_scores():
    with pytest.warns(UserWarning, match="could not be refitted"):
        found = search(HardMargin, [[0], [1], [2]], [0, 1, 0], {"bias": [True]}, cv=[([0, 1], [2])])
    assert found.best_score == 0
    with pytest.raises(InputError, match="no model"):
        found.model  # noqa: B018


def test_a_terminal_gets_a_progress_bar(monkeypatch):
    terminal = type("Terminal", (io.StringIO,), {"isatty": lambda self: True})()
    monkeypatch.setattr(sys, "stderr", terminal)
    monkeypatch.setattr(progress, "DELAY", 0)
    monkeypatch.setenv("TERM", "xterm")
    search(SoftMargin, X, TWO, {"bias": [True, False]}, refit=False)
    assert "search: 2 of 2" in terminal.getvalue()


@pytest.mark.parametrize("y", [TWO, Y], ids=["two", "three"])
@pytest.mark.parametrize(
    "settings",
    [
        {"gamma": 0.3},
        {"gamma": "scale"},
        {"gamma": 0.3, "class_weight": "balanced"},
    ],
    ids=str,
)
def test_leave_one_out_is_brute_force(settings, y):
    points, y = X[:40], y[:40]
    found = leave_one_out(SoftMargin, points, y, C=3, kernel=RBF(), **settings)
    estimator = svm.SVC(C=3, tol=1e-9, decision_function_shape="ovo", **settings)
    fits = [
        (
            estimator.fit(points[rest], y[rest]).decision_function(points[one])[0],
            estimator.predict(points[one])[0],
        )
        for rest, one in EachSample().split(y)
    ]
    values, labels = map(np.array, zip(*fits, strict=True))
    assert_allclose(
        found.decision_values, -values if values.ndim > 1 else values, atol=LIBSVM_ERROR
    )
    assert_array_equal(found.predictions, labels)
    assert found.error == np.mean(labels != y)
    if settings == {"gamma": 0.3}:
        assert_array_equal(found.refitted, np.sort(estimator.fit(points, y).support_))


@pytest.mark.parametrize("seed", range(6))
def test_leave_one_out_on_ties_repeats_and_zero_weights(seed):
    rng = np.random.default_rng(seed)
    points, y = rng.integers(-2, 3, (12, 1)).astype(float), np.arange(12) % 2
    points, weight, C = points + 2 * y[:, None], rng.permutation(12) % 4, [0.02, 0.5, 8][seed % 3]
    found = leave_one_out(SoftMargin, points, y, C=C, sample_weight=weight)
    for rest, one in EachSample().split(y):
        model = solve(SoftMargin(points[rest], y[rest], C=C, sample_weight=weight[rest])).model
        assert_allclose(found.decision_values[one], model.decision_function(points[one]), atol=1e-7)


def test_leave_one_out_for_regression_and_nu():
    points, y = X[:30], TARGET[:30]
    found = leave_one_out(EpsilonSVR, points, y, epsilon=0.3, kernel=RBF(0.3))
    expected = cross_val_predict(svm.SVR(epsilon=0.3, gamma=0.3, tol=1e-9), points, y, cv=30)
    assert_allclose(found.predictions, expected, atol=LIBSVM_ERROR)
    assert len(found.refitted) < 30 and "mean squared error" in repr(found)
    found = leave_one_out(NuSVC, points, TWO[:30], nu=0.3, kernel=RBF(0.3))
    expected = cross_val_predict(svm.NuSVC(nu=0.3, gamma=0.3), points, TWO[:30], cv=EachSample())
    assert_array_equal(found.predictions, expected)


@pytest.mark.parametrize("y", [list("aaab"), list("aacb")], ids="".join)
def test_the_only_member_of_a_class_is_wrong(y):
    assert leave_one_out(SoftMargin, [[0], [1], [5], [9]], y, C=9).predictions[-1] == y[-2]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: search(SoftMargin(X, TWO), X, TWO, SMALL), "formulation must be a class"),
        (lambda: search(OneClass, X, None, {"nu": [0.5]}), "takes no y"),
        (lambda: search(SoftMargin, X, TWO, SMALL), "do not suit.*gamma"),
        (lambda: search(SoftMargin, X, TWO, [SMALL]), "grid must be a mapping"),
        (lambda: search(SoftMargin, X, TWO, {"C": 1}), "must be a list"),
        (lambda: search(SoftMargin, X, TWO, {"C": [1]}, C=2), "both in the grid"),
        (lambda: search(SoftMargin, X, TWO, {"C": [1]}, cv=99), "cv cannot split"),
        (lambda: search(SoftMargin, X, TWO, {"C": [1]}, cv=[([0, 99], [1])]), "from 0 to 59"),
        (lambda: search(SoftMargin, X, TWO, {"C": [1]}, scoring="best"), "scoring must"),
        (lambda: search(SoftMargin, X, TWO, {"C": [1]}, n_jobs=0), "n_jobs must"),
        (lambda: search(SoftMargin, X, TWO, {"C": [1]}, backend="qp"), "backend"),
        (lambda: search(SoftMargin, X, TWO[1:], {"C": [1]}), "y must have 60"),
        (lambda: search(SoftMargin, X, TWO, {"C": [1]}, kernel=2 * Precomputed()), "square"),
        (lambda: search(SoftMargin, X, TWO, {"kernel": [RBF(), Precomputed()]}), "one kind of X"),
        (lambda: path(SoftMargin, X, Y, [1]), "3 classes"),
        (lambda: path(SoftMargin, X, TWO, [0, 1]), "C must"),
        (lambda: path(SoftMargin, X, TWO, [1], validation=(X, Y)), "validation has the label"),
        (lambda: leave_one_out(EpsilonSVR, X[:1], [1]), "at least two"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_mistake_is_one_error(call, message):
    with pytest.raises(InputError, match=message):
        call()


def test_leave_one_out_raises_where_no_fit_exists():
    with pytest.raises(NotSeparableError):
        leave_one_out(HardMargin, [[0], [1], [2]], [0, 1, 0])


def assert_workers_change_nothing(**options):
    def run(**options):
        scores = search(SoftMargin, X, Y, SMALL, kernel=RBF(), cv=3, **options).scores
        left_out = leave_one_out(SoftMargin, X[:20], TWO[:20], kernel=RBF(0.3), **options)
        return scores, left_out.decision_values

    def threads_in_use(y, predicted):
        blas = [pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"]
        return max(thread_count(), *blas)

    for found, expected in zip(run(**options), run(n_jobs=1), strict=True):
        assert_allclose(found, expected, atol=1e-12)
    with threads(2):
        assert search(SoftMargin, X, TWO, {}, scoring=threads_in_use, **options).scores.max() == 1


def test_threads_as_workers():
    with joblib.parallel_config("threading"):
        assert_workers_change_nothing(n_jobs=2)


def test_a_dead_process_loses_only_its_own_cell():
    grid = {"kernel": [lambda A, B: os._exit(1), Linear()]}
    with pytest.warns(UserWarning, match="1 of 2 fits failed"):
        found = search(SoftMargin, X, TWO, grid, cv=[(range(40), range(40, 60))], n_jobs=2)
    assert found.best_score == svm.SVC(kernel="linear").fit(X[:40], TWO[:40]).score(
        X[40:], TWO[40:]
    )


def test_a_dask_cluster():
    distributed = pytest.importorskip("distributed")
    cluster = distributed.LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
    )
    with cluster, distributed.Client(cluster) as client, joblib.parallel_config("dask"):
        assert_workers_change_nothing()
        with pytest.warns(UserWarning, match="5 of 10 fits failed"):
            found = search(SoftMargin, X, TWO, {"C": [-1, 1]}, scoring=lambda y, p: os.getpid())
        assert set(found.scores[1]) <= set(client.run(os.getpid).values())


def test_spambase(data):
    points, y = load_svmlight_file(data / "spambase")
    points, y = points[::6].toarray(), y[::6]
    points, grid = (points - points.mean(axis=0)) / points.std(axis=0), {"C": [1, 10, 100]}
    found = search(SoftMargin, points, y, grid, kernel=RBF(0.01), cv=3)
    assert_same_search(found, svm.SVC(gamma=0.01), points, y, grid, cv=3)
