"""The proof's own kernel values, against CVXPY, fractions and the float64 kernels."""

from fractions import Fraction
from types import SimpleNamespace

import numpy as np
import pytest
import scipy.sparse as sp
import textbook
from flint import arb, fmpq

from qpsvm import SVDD, LeastSquares, SoftMargin, kernels, prove, solve
from qpsvm.kernels import RBF, Linear, Precomputed
from qpsvm.proof import sums
from qpsvm.proof.balls import precision
from qpsvm.proof.kernels import KernelValues

RNG = np.random.default_rng(0)
X = RNG.exponential(size=(20, 5)) * (RNG.random((20, 5)) < 0.7)
Y, ALL = np.resize([1.0, -1.0], 20), np.arange(20)


class Doubled(RBF):
    def gram(self, X, Z=None):
        return (2 * RBF(self.gamma)).gram(X, Z)


PROVED = [
    Linear(),
    RBF(),
    kernels.Polynomial(3, "scale"),
    kernels.Polynomial(0),
    kernels.PolynomialMap(2),
    kernels.Laplacian(),
    kernels.Cauchy(0.7),
    kernels.Histogram(),
    kernels.FeatureMap(lambda X: X[:, :3] * 2),
    kernels.Clipped(kernels.Sigmoid(0.5)),
    kernels.Clipped(kernels.Epanechnikov(2.5)).on([1, 2]) + Linear(),
    0.3 * RBF(1.0).on([0, 1]) * Linear() ** 2 + kernels.Laplacian().on(4),
]
ASSUMED = [
    kernels.Uniform(1e-3),
    kernels.Epanechnikov(0.3),
    kernels.Function(lambda A, B: RBF(1.0)(A, B)),
    kernels.Function(lambda A, B: A @ B.T, assume_psd=True) + RBF(),
    Doubled(1.0),
]


@pytest.mark.parametrize("layout", [np.asarray, sp.csr_matrix])
@pytest.mark.parametrize("kernel", PROVED + ASSUMED, ids=lambda kernel: type(kernel).__name__)
def test_every_kernel(kernel, layout):
    proof = prove(solve(SoftMargin(layout(X), Y, C=3, kernel=kernel)))
    optimum = textbook.soft_margin(kernel(X), Y, np.ones(20), 3).objective
    assert proof.lower == pytest.approx(optimum, rel=1e-7)
    assert proof.relative_width < 1e-9
    assert ("semidefinite" in repr(proof)) == any(kernel is other for other in ASSUMED)


@pytest.mark.parametrize(
    "kernel",
    [
        kernels.Sigmoid(0.3, -1),
        kernels.Uniform(2),
        kernels.Epanechnikov(2),
        kernels.Laplacian(0.4),
        kernels.Polynomial(5, 0.2, -1),
    ],
)
def test_values_on_signed_data(kernel):
    with precision(128):
        K = KernelValues(
            SimpleNamespace(kernel=kernel, layout=SimpleNamespace(points=X - 0.5))
        ).block(ALL, ALL)
    np.testing.assert_allclose(K.astype(float), kernel(X - 0.5), rtol=1e-11, atol=1e-14)


@pytest.mark.parametrize("density", [0.03, 1.0])
@pytest.mark.parametrize(
    ("measure", "term"),
    [
        (sums.inner_products, lambda x, z: x * z),
        (sums.squared_distances, lambda x, z: (x - z) ** 2),
        (sums.absolute_distances, lambda x, z: abs(x - z)),
    ],
)
def test_sums_are_exact_over_the_range_of_floats(measure, term, density):
    rng = np.random.default_rng(1)
    A = rng.normal(size=(20, 70)) * 10.0 ** rng.choice([-320, -8, 0, 0, 37, 300], (20, 70))
    A *= rng.random(A.shape) < density
    exact = np.frompyfunc(Fraction, 1, 1)(A)
    with precision(sums.EXACT_BITS):
        for (i, j), ball in np.ndenumerate(measure(A, A)(ALL, ALL)):
            assert ball == arb(fmpq(*term(exact[i], exact[j]).sum().as_integer_ratio()))


def test_strings():
    words = ["abab", "baba", "abba", "b", "bbbb", "aaab"]
    counts = np.array(
        [[0, 2, 1, 0], [0, 1, 2, 0], [0, 1, 1, 1], [0, 0, 0, 0], [0, 0, 0, 3], [2, 1, 0, 0]]
    )
    proof = prove(solve(SoftMargin(words, Y[:6], kernel=kernels.Spectrum(2))))
    optimum = textbook.soft_margin(counts @ counts.T, Y[:6], np.ones(6), 1).objective
    assert [proof.lower, proof.upper] == pytest.approx([optimum] * 2, rel=1e-8)


@pytest.mark.parametrize(
    "kernel", [Precomputed(), Precomputed(True), kernels.Clipped(Precomputed())]
)
def test_a_singular_precomputed_matrix(kernel):
    proof = prove(solve(SVDD(X @ X.T, C=0.2, kernel=kernel)))
    optimum = textbook.svdd(X @ X.T, np.ones(20), 0.2).objective
    assert [proof.lower, proof.upper] == pytest.approx([optimum] * 2, rel=1e-7)
    assert bool(proof.assumptions) == isinstance(kernel, Precomputed)


def test_a_refuted_assumption_proves_nothing():
    problem = LeastSquares([[1, 3], [3, 1]], [1, -1], kernel=Precomputed(True))
    alpha = np.array([1.0, -1.0])
    answer = SimpleNamespace(
        formulation=problem, alpha=alpha, coef=alpha, w=None, b=0.0, variables={"b": 0.0}
    )
    proof = prove(answer)
    assert (proof.lower, proof.upper, proof.distance) == (-np.inf, np.inf, np.inf)
