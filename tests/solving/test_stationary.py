"""Kernels that give no convex problem: solved when asked, and never called optimal."""

from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import load_breast_cancer
from sklearn.metrics import pairwise_distances
from sklearn.metrics.pairwise import polynomial_kernel, sigmoid_kernel

from qpsvm import HardMargin, Model, SoftMargin, estimators, solve
from qpsvm.errors import InputError, KernelNotPSDError, NotCertifiedError, NotOptimalWarning
from qpsvm.kernels import RBF, Indefinite, Precomputed, Sigmoid, psd
from qpsvm.multiclass import one_vs_one
from qpsvm.proof import prove
from qpsvm.selection import exact_path, search

X = np.random.default_rng(0).normal(size=(90, 3))
Y = np.digitize(X[:, 0] + X[:, 1] ** 2, [0, 1])
KERNEL = Indefinite(Sigmoid())


def libsvm_violation(K, y, alpha, C):
    """m(α) − M(α) of Fan, Chen and Lin, which is at most 0 at a stationary point."""
    assert alpha.min() >= 0 and alpha.max() <= C and abs(alpha @ y) < 1e-9 * C
    scores = y - K @ (alpha * y)
    up, down = np.where(y > 0, alpha < C, alpha > 0), np.where(y > 0, alpha > 0, alpha < C)
    return scores[up].max() - scores[down].min()


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("C", [0.1, 30])
@pytest.mark.parametrize(
    "gram", [sigmoid_kernel, pairwise_distances, partial(polynomial_kernel, coef0=-1)]
)
def test_the_answer_is_stationary_by_libsvms_rule(gram, C, seed):
    rng = np.random.default_rng(seed)
    points = rng.standard_t(4, (80, 3)).round(1)
    K, y = gram(points), np.where(points[:, 0] + rng.normal(size=80) > 0, 1, -1)
    found = solve(SoftMargin(K, y, C=C, kernel=Indefinite(Precomputed())))
    assert found.status == "stationary" and libsvm_violation(K, y, found.alpha, C) < 1e-5
    assert_allclose(found.objective, found.alpha.sum() - found.coef @ K @ found.coef / 2)


def test_a_negative_diagonal_does_not_stall_the_pairs():
    points, y = load_breast_cancer(return_X_y=True)
    K = polynomial_kernel(points, gamma=1 / (30 * points.var()), coef0=-1)
    found = solve(SoftMargin(K, y, kernel=Indefinite(Precomputed())))
    assert K.diagonal().min() < 0 and libsvm_violation(K, 2 * y - 1, found.alpha, 1) < 1e-5


def test_nothing_calls_it_optimal():
    with pytest.raises(KernelNotPSDError, match="Indefinite"):
        SoftMargin(X, Y > 0, kernel=Sigmoid())
    found = solve(SoftMargin(X, Y > 0, kernel=KERNEL))
    kkt = found.kkt
    assert kkt.stationary and not (kkt.ok or kkt or kkt.to_dict()["ok"])
    assert kkt.failures == [kkt.convexity] and kkt.accuracy.f == np.inf
    assert "optimal" not in f"{found} {kkt}" and "indefinite" in found.model.metadata["not_optimal"]
    assert "0 of 3 pairs optimal" in repr(one_vs_one(SoftMargin, X, Y, kernel=KERNEL))


@pytest.mark.parametrize(
    "use",
    [
        lambda svm: solve(svm, "ipm"),
        lambda svm: solve(svm.primal),
        lambda svm: prove(solve(svm)),
        lambda svm: exact_path(partial(SoftMargin, kernel=KERNEL), X, Y > 0, C=(0.1, 10)),
        lambda svm: search(SoftMargin, X, Y, {"C": [1, 2]}, kernel=KERNEL),
    ],
)
def test_what_needs_convexity_refuses(use):
    with pytest.raises(InputError, match="[Ii]ndefinite"):
        use(SoftMargin(X, Y > 0, kernel=KERNEL))


def test_an_unbounded_dual_is_an_error():
    with pytest.raises(NotCertifiedError, match="unbounded"):
        solve(HardMargin(X, Y > 0, kernel=KERNEL))


def test_a_matrix_that_passes_the_check_is_certified():
    found = solve(SoftMargin(RBF()(X), Y > 0, kernel=Indefinite(Precomputed())))
    assert found.status == "optimal" and found.model.metadata == {}


def test_one_indefinite_pair_marks_the_whole_fit():
    K = RBF(1.0)(X)
    i, j = np.flatnonzero(Y == 1)[0], np.flatnonzero(Y == 2)[0]
    K[i, j] = K[j, i] = 3
    with pytest.warns(NotOptimalWarning):
        fitted = estimators.SVC(kernel="precomputed").fit(K, Y)
    assert not fitted.kkt_.ok and "not_optimal" in fitted.model_.metadata


@pytest.mark.parametrize("name", estimators.__all__)
def test_an_estimator_warns_and_its_file_remembers(name, tmp_path):
    with pytest.warns(NotOptimalWarning, match="indefinite"):
        fitted = getattr(estimators, name)(kernel="sigmoid").fit(X, Y)
    assert fitted.kkt_.stationary and not fitted.kkt_.ok and fitted.fit_status_ == 1
    fitted.model_.save(tmp_path / "model")
    model = Model.load(tmp_path / "model")
    assert "indefinite" in model.metadata["not_optimal"]
    assert_array_equal(model.predict(X), fitted.predict(X))


def test_a_matrix_too_large_to_check_is_fitted_but_not_certified(monkeypatch):
    K = RBF()(X)
    expected = estimators.SVC(kernel="precomputed").fit(K, Y).decision_function(K)
    monkeypatch.setattr(psd, "MAX_CHECKED_ROWS", 10)
    with pytest.warns(NotOptimalWarning, match="too large to check"):
        fitted = estimators.SVC(kernel="precomputed").fit(K, Y)
    assert not fitted.kkt_.ok
    assert_allclose(fitted.decision_function(K), expected, atol=1e-5)
