"""Where most points nearly coincide, the few others shape f, and are judged as strictly as ever."""

import numpy as np
import pytest
from sklearn.svm import SVC, SVR

from qpsvm import EpsilonSVR, HardMargin, SoftMargin, certify, solve
from qpsvm.kernels import RBF, Linear

KERNELS = {"linear": Linear(), "rbf": RBF(0.2)}


def clustered(seed, width, centre=4.0):
    rng = np.random.default_rng(seed)
    X = np.vstack([rng.normal(size=(20, 2)), centre + width * rng.normal(size=(40, 2))])
    return X, np.repeat([-1, 1], [20, 40])


def test_a_multiple_of_the_optimum_fails():
    svm = HardMargin([[0], [2], [2 + 1e-8]], [0, 1, 1])
    assert certify(svm, alpha=[0.5, 0.5, 0]).ok  # w = 1 puts 0 and 2 on the margins
    assert not certify(svm, alpha=[5, 5, 0]).ok


@pytest.mark.parametrize("width", [1e-3, 1e-5, 1e-7, 1e-10])
@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("C", [1e4, 1e9, np.inf])
def test_only_the_optimal_f_is_certified(width, kernel, C):
    X, y = clustered(0, width)
    same = {"kernel": KERNELS[kernel]}
    svm = HardMargin(X, y, **same) if np.inf == C else SoftMargin(X, y, C=C, **same)
    expected = SVC(C=1e4, kernel=kernel, gamma=0.2, tol=1e-9).fit(X, y).decision_function(X)
    best = solve(svm)
    assert best.model.decision_function(X) == pytest.approx(expected, abs=1e-3)
    for factor in (0.9, 1.001, 10):
        assert not certify(svm, alpha=factor * best.alpha).ok
    for side in (svm.primal, svm.dual):
        raw = solve(side, "cvxpy", refine=False, strict=False)
        right = np.allclose(raw.model.decision_function(X), expected, atol=1e-2)
        assert right or raw.status != "optimal"


@pytest.mark.parametrize("width", [1e-4, 1e-8])
def test_regression_on_a_cluster(width):
    X, _ = clustered(1, width, centre=0.0)
    y = X @ [1.0, -2.0] + np.repeat([0, 1], [20, 40]) * np.resize([0.3, -0.3], 60)
    svr = EpsilonSVR(X, y, C=1e8, epsilon=0.5)
    best = solve(svr)
    expected = SVR(kernel="linear", C=1e3, epsilon=0.5, tol=1e-9).fit(X, y).coef_[0]
    assert best.w == pytest.approx(expected, abs=1e-3)
    assert not certify(svr, alpha=1.05 * best.alpha).ok


def both_labels_in_a_cluster(width, far):
    """Twenty points within `width` of 0, split by one feature, and four `far` along two others."""
    y = np.resize([1, -1], 24)
    X = np.zeros((24, 3))
    X[:20, 0] = width * (y[:20] + 0.2 * np.random.default_rng(0).normal(size=20))
    X[20:, 1:] = far * np.array([[1, 0], [-1, 0], [0, 1], [0, -1]])
    return X, y


@pytest.mark.parametrize("kind", ["hard", "soft", "tube"])
@pytest.mark.parametrize("error", [0.01, 1])
def test_huge_multipliers_in_a_cluster_hide_no_error_outside_it(kind, error):
    X, y = both_labels_in_a_cluster(1e-4, far=4)
    svm = {
        "hard": HardMargin(X, y, kernel=RBF(1)),
        "soft": SoftMargin(X, y, C=1e7, kernel=RBF(1)),
        "tube": EpsilonSVR(X, y, C=1e7, kernel=RBF(1)),
    }[kind]
    alpha = solve(svm).alpha.copy()
    alpha[[20, -3]] += error  # K is I on the last four points, so f moves by as much on two of them
    assert not certify(svm, alpha=alpha).ok


def test_huge_multipliers_in_a_cluster_hide_no_broken_equality():
    X, y = both_labels_in_a_cluster(1e-4, far=4)
    svm = HardMargin(X, y, kernel=RBF(1))
    best = solve(svm)
    # Every margin stays as it is, but away from the samples f is b, which is now 0.5 too large.
    alpha = best.alpha.copy()
    rows = [alpha.argmax(), 20, 21, 22, 23]
    alpha[rows] -= 0.5 * y[rows]
    assert not certify(svm, alpha=alpha, b=best.b + 0.5).ok


@pytest.mark.parametrize("backend", ["ipm", "cvxpy", "osqp"])
def test_an_engine_that_only_splits_the_cluster_is_not_optimal(backend):
    X, y = both_labels_in_a_cluster(1e-7, far=1)
    svm = HardMargin(X, y)
    raw = solve(svm, backend, refine=False, strict=False)
    right = np.allclose(raw.w[1:], solve(svm, "exact").w[1:], atol=1e-2)
    assert right or raw.status != "optimal"
