"""Problems that must have the same answer, on seeded random data."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose
from sklearn.kernel_ridge import KernelRidge
from sklearn.metrics.pairwise import rbf_kernel

import qpsvm
from qpsvm import EpsilonSVR, HardMargin, SoftMargin, solve
from qpsvm.kernels import RBF, Linear, Precomputed

N = 30
KERNELS = pytest.mark.parametrize("kernel", [Linear(), RBF()], ids=["linear", "rbf"])


@pytest.fixture(params=range(3))
def sample(request):
    """Points, labels, regression targets and whole-number weights, some of them 0."""
    rng = np.random.default_rng(request.param)
    y = np.resize([1, -1, 1], N)
    X = rng.normal(size=(N, 3)) + 0.6 * y[:, None]
    return X, y, np.sin(X[:, 0]) + X[:, 1] + 0.3 * rng.normal(size=N), rng.integers(0, 4, N)


def assert_same(one, other, X, Z=None, factor=1.0):
    assert one.objective == pytest.approx(factor * other.objective, rel=2e-6)
    theirs = other.model.decision_function(X if Z is None else Z)
    assert_allclose(one.model.decision_function(X), theirs, atol=2e-5)


def test_l2_slack_is_a_hard_margin_on_a_ridged_kernel(sample):
    X, y, _, _ = sample
    K = rbf_kernel(X, gamma=0.3)
    soft = solve(SoftMargin(X, y, C=4, slack="l2", kernel=RBF(0.3)))
    assert_same(soft, solve(HardMargin(K + np.eye(N) / 8, y, kernel=Precomputed())), X, K)


@KERNELS
def test_a_large_c_on_separable_data_is_the_hard_margin(sample, kernel):
    X, y, _, _ = sample
    X = X + 1.5 * y[:, None]
    hard = solve(HardMargin(X, y, kernel=kernel))
    assert_same(solve(SoftMargin(X, y, C=1e9, kernel=kernel)), hard, X)
    assert hard.margin == pytest.approx(2 / np.sqrt(2 * hard.objective))


@KERNELS
@pytest.mark.parametrize(
    ("kind", "settings"),
    [
        (SoftMargin, {}),
        (SoftMargin, {"slack": "l2"}),
        (SoftMargin, {"class_weight": "balanced"}),
        (qpsvm.NuSVC, {"nu": 0.45}),
        (EpsilonSVR, {"slack": "huber"}),
        (qpsvm.NuSVR, {"C": 20}),
        (qpsvm.LeastSquares, {}),
        (qpsvm.Quantile, {"tau": 0.8}),
        (qpsvm.SVDD, {"C": 0.13}),
    ],
)
def test_a_weight_is_a_repeat(sample, kernel, kind, settings):
    X, y, target, weight = sample
    columns = {SoftMargin: [X, y], qpsvm.NuSVC: [X, y], qpsvm.SVDD: [X]}.get(kind, [X, target])
    weighted = solve(kind(*columns, kernel=kernel, sample_weight=weight, **settings))
    repeated = solve(kind(*(c.repeat(weight, 0) for c in columns), kernel=kernel, **settings))
    assert_same(weighted, repeated, X)
    assert weight[weighted.support].all()


def test_a_class_weight_is_a_sample_weight(sample):
    X, y, _, _ = sample
    by_class = solve(SoftMargin(X, y, class_weight={-1: 5}))
    assert_same(by_class, solve(SoftMargin(X, y, sample_weight=np.where(y < 0, 5, 1))), X)


@pytest.mark.parametrize("unit", [1e-8, 1e8])
def test_units_do_not_matter(sample, unit):
    X, y, target, _ = sample
    scaled = solve(SoftMargin(unit * X, y, C=2 / unit**2))
    assert_same(solve(SoftMargin(X, y, C=2)), scaled, X, unit * X, factor=unit**2)
    plain = solve(EpsilonSVR(X, target, C=2, epsilon=0.1, kernel=RBF()))
    scaled = solve(EpsilonSVR(X, unit * target, C=2 * unit, epsilon=0.1 * unit, kernel=RBF()))
    assert_allclose(scaled.model.predict(X) / unit, plain.model.predict(X), atol=2e-5)


@KERNELS
def test_the_origin_does_not_matter(sample, kernel):
    X, y, target, _ = sample
    kernel = kernel if kernel == Linear() else RBF(0.3)
    far = solve(SoftMargin(X + 1e8, y, kernel=kernel))
    assert_same(solve(SoftMargin(X, y, kernel=kernel)), far, X, X + 1e8)
    near, far = (solve(EpsilonSVR(X, target + offset, kernel=kernel)) for offset in (0, 1e8))
    assert_allclose(far.model.predict(X) - 1e8, near.model.predict(X), atol=2e-5)


@KERNELS
@pytest.mark.parametrize("container", [sp.csr_matrix, sp.coo_array, pd.DataFrame, list])
def test_containers_and_labels_do_not_matter(sample, kernel, container):
    X, y, _, _ = sample
    X, words = X * (np.abs(X) > 0.5), np.where(y > 0, "yes", "no")
    plain = solve(SoftMargin(X, y, kernel=kernel))
    other = solve(SoftMargin(container(X), pd.Series(words), kernel=kernel))
    assert_same(plain, other, X, container(X))
    assert ((other.model.predict(container(X)) == "yes") == (plain.model.predict(X) > 0)).all()


def test_nu_svc_is_c_svc_with_c_of_one_over_n_rho(sample):
    X, y, _, _ = sample
    nu = solve(qpsvm.NuSVC(X, y, nu=0.5, kernel=RBF()))
    c = solve(SoftMargin(X, y, C=1 / (N * nu.variables["ρ"]), kernel=RBF()))
    assert_allclose(nu.coef / nu.variables["ρ"], c.coef, atol=1e-4)
    assert nu.margin == pytest.approx(c.margin, rel=1e-5)
    assert len(nu.bounded) <= 0.5 * N <= len(nu.support)


def test_svdd_is_one_class_on_a_constant_diagonal(sample):
    X = sample[0]
    ball = solve(qpsvm.SVDD(X, C=1 / (0.3 * N), kernel=RBF()))
    plane = solve(qpsvm.OneClass(X, nu=0.3, kernel=RBF()))
    assert_allclose(
        ball.model.decision_function(X), 2 * plane.model.decision_function(X), atol=1e-5
    )


def test_least_squares_without_bias_is_kernel_ridge_regression(sample):
    X, _, target, _ = sample
    ours = solve(qpsvm.LeastSquares(X, target, C=5, kernel=RBF(0.3), bias=False))
    theirs = KernelRidge(alpha=1 / 5, kernel="rbf", gamma=0.3).fit(X, target)
    assert_allclose(ours.coef, theirs.dual_coef_, atol=1e-4)


def test_slack_is_the_hinge(sample):
    X, y, target, _ = sample
    fit = solve(SoftMargin(X, y))
    assert_allclose(fit.slack, np.maximum(1 - y * (X @ fit.w + fit.b), 0), atol=1e-12)
    fit = solve(EpsilonSVR(X, target, epsilon=0.2))
    assert_allclose(fit.slack, np.maximum(abs(target - X @ fit.w - fit.b) - 0.2, 0), atol=1e-12)
