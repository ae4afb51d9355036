"""Every kind of kernel works in every formulation, side and backend, and predicts."""

from dataclasses import fields, is_dataclass
from fractions import Fraction

import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.svm import SVC

import qpsvm
from qpsvm import SoftMargin, solve
from qpsvm.errors import DeclinedError
from qpsvm.kernels import (
    RBF,
    Cauchy,
    Clipped,
    FeatureMap,
    Histogram,
    Kernel,
    Linear,
    Polynomial,
    PolynomialMap,
    Precomputed,
    Sigmoid,
    Spectrum,
)

N = 24  # the first N points train, and the rest are new
rng = np.random.default_rng(0)
POINTS = rng.integers(0, 9, (32, 3)) / 4
WORDS = ["".join(rng.choice(list("abc"), rng.integers(6, 14))) for _ in POINTS]
Y = np.where(np.sin(2 * POINTS[:N, 0]) + POINTS[:N, 1] > 1.3, 1, -1)
DOT, SQUARED = POINTS @ POINTS.T, cdist(POINTS, POINTS, "sqeuclidean")


def spectrum(k):
    counts = CountVectorizer(analyzer="char", ngram_range=(k, k)).fit_transform(WORDS).toarray()
    return counts @ counts.T


def clipped(K):
    values, vectors = np.linalg.eigh(K[:N, :N])
    features = K[:, :N] @ vectors[:, values > 1e-12] / np.sqrt(values[values > 1e-12])
    return features @ features.T


TANH = np.tanh(0.5 * DOT - 1)
MINIMA = np.minimum(POINTS[:, None, 1:], POINTS[:, 1:]).sum(axis=2)
CASES = {  # the kernel, its input, and its matrix on all the points, written without qpsvm
    "sum": (RBF(0.5) + 0.3 * Linear(), POINTS, np.exp(-SQUARED / 2) + 0.3 * DOT),
    "product": (Cauchy(2) * Polynomial(2), POINTS, (DOT + 1) ** 2 / (1 + SQUARED / 4)),
    "power": (Linear() ** 3, POINTS, DOT**3),
    "scaled features": (2 * Linear().on([0, 1]) + 2 * Linear().on(2), POINTS, 2 * DOT),
    "tensor": (
        Linear().on(0) * Histogram().on([1, 2]),
        POINTS,
        POINTS[:, :1] * POINTS[:, 0] * MINIMA,
    ),
    "feature map": (FeatureMap(lambda X: np.c_[X, X**2]), POINTS, DOT + POINTS**2 @ POINTS.T**2),
    "polynomial map": (PolynomialMap(2, 0.5, 2), POINTS, (DOT / 2 + 2) ** 2),
    "spectrum": (Spectrum(3), WORDS, spectrum(3)),
    "spectra": (Spectrum(1) + 0.5 * Spectrum(2) ** 2, WORDS, spectrum(1) + spectrum(2) ** 2 / 2),
    "scaled precomputed": (3 * Precomputed() ** 2, DOT[:, :N], 3 * DOT**2),
    "clipped": (Clipped(Sigmoid(0.5, -1)), POINTS, clipped(TANH)),
    "clipped sum": (Clipped(Sigmoid(0.5, -1)) + Linear(), POINTS, clipped(TANH) + DOT),
    "clipped precomputed": (Clipped(Precomputed()), TANH[:, :N], clipped(TANH)),
}
IRRATIONAL = ["sum", "clipped", "clipped sum", "clipped precomputed"]
ROUTES = [
    ("dual", "smo"),
    ("dual", "ipm"),
    ("dual", "cvxpy"),
    ("dual", "osqp"),
    ("primal", "cvxpy"),
    ("primal", "osqp"),
]
FORMULATIONS = [
    lambda X, **k: qpsvm.SoftMargin(X, Y, slack="l2", **k),
    lambda X, **k: qpsvm.NuSVC(X, Y, nu=0.8, bias=False, **k),
    lambda X, **k: qpsvm.EpsilonSVR(X, POINTS[:N, 0] ** 2, **k),
    lambda X, **k: qpsvm.NuSVR(X, POINTS[:N, 0] ** 2, **k),
    lambda X, **k: qpsvm.LeastSquares(X, Y, **k),
    lambda X, **k: qpsvm.Quantile(X, POINTS[:N, 0] ** 2, tau=0.3, **k),
    lambda X, **k: qpsvm.OneClass(X, nu=0.3, **k),
    lambda X, **k: qpsvm.SVDD(X, C=0.15, **k),
]


@pytest.mark.parametrize("name", CASES)
def test_every_side_and_backend_predicts_as_libsvm_does_on_the_matrix(name):
    kernel, X, K = CASES[name]
    peer = SVC(kernel="precomputed", C=0.7, tol=1e-9).fit(K[:N, :N], Y)
    svm = SoftMargin(X[:N], Y, C=0.7, kernel=kernel)
    for side, backend in ROUTES:
        values = solve(getattr(svm, side), backend).model.decision_function(X)
        # LIBSVM keeps kernel values in float32.
        np.testing.assert_allclose(values, peer.decision_function(K[:, :N]), atol=1e-3)


@pytest.mark.parametrize("name", CASES)
def test_every_formulation_has_the_optimum_that_it_has_on_the_matrix(name):
    kernel, X, K = CASES[name]
    for make in FORMULATIONS:
        ours = solve(make(X[:N], kernel=kernel), tol=1e-9)
        stored = solve(make(K[:N, :N], kernel=Precomputed(assume_psd=True)), tol=1e-9)
        assert ours.objective == pytest.approx(stored.objective, rel=1e-8, abs=1e-10)
        expected = K[:, :N] @ ours.coef + ours.b
        if ours.model.sphere:
            if name == "scaled precomputed":
                continue  # the input holds no K(x, x) for a new point
            expected = 2 * expected - K.diagonal()
        np.testing.assert_allclose(ours.model.decision_function(X), expected, atol=1e-7)


@pytest.mark.parametrize("name", CASES)
def test_the_exact_backend_takes_the_rational_kernels(name):
    kernel, X, K = CASES[name]
    X = X[:10, :10] if "precomputed" in name else X[:10]
    svm = SoftMargin(X, Y[:10], kernel=kernel)
    if name in IRRATIONAL:
        with pytest.raises(DeclinedError, match="rational"):
            solve(svm, "exact")
        return
    exact = solve(svm, "exact").exact
    assert exact.gap == 0 and isinstance(exact.objective, Fraction)
    stored = solve(SoftMargin(K[:10, :10], Y[:10], kernel=Precomputed()), tol=1e-10)
    assert float(exact.objective) == pytest.approx(stored.objective, rel=1e-9)


def rebuilt(value):
    if isinstance(value, Kernel):
        assert is_dataclass(value)
        return type(value)(**{f.name: rebuilt(getattr(value, f.name)) for f in fields(value)})
    return tuple(map(rebuilt, value)) if isinstance(value, tuple) else value


@pytest.mark.parametrize("name", CASES)
def test_the_fields_are_the_whole_fitted_state(name):
    kernel, X, K = CASES[name]
    fitted = kernel.fit(kernel.check(X[:N]))
    np.testing.assert_allclose(fitted(X, X[:N]), K[:, :N], rtol=1e-12, atol=1e-9)
    np.testing.assert_array_equal(rebuilt(fitted)(X, X[:N]), fitted(X, X[:N]))
