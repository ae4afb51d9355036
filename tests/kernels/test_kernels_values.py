"""Kernel values against formulas written with SciPy and scikit-learn, and the laws they obey."""

import numpy as np
import pytest
import scipy.sparse as sp
from scipy.spatial.distance import cdist
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.metrics import pairwise
from sklearn.svm import SVC

from qpsvm import SoftMargin, solve
from qpsvm.errors import InputError, KernelNotPSDError, TooLargeError
from qpsvm.kernels import (
    RBF,
    Cauchy,
    Clipped,
    Epanechnikov,
    FeatureMap,
    Histogram,
    Laplacian,
    Linear,
    Monomial,
    Polynomial,
    PolynomialMap,
    Precomputed,
    Sigmoid,
    Spectrum,
    Uniform,
)

close = np.testing.assert_allclose


def squared(X, Z):
    return cdist(X, Z, "sqeuclidean")


def points(n, d, seed, density=0.6):
    rng = np.random.default_rng(seed)
    return rng.random((n, d)) * (rng.random((n, d)) < density)


OF_DISTANCE = [
    (RBF(0.7), lambda X, Z: np.exp(-0.7 * squared(X, Z))),
    (RBF(sigma=2), lambda X, Z: np.exp(-squared(X, Z) / 8)),
    (Laplacian(0.3), lambda X, Z: np.exp(-0.3 * cdist(X, Z, "cityblock"))),
    (Cauchy(1.5), lambda X, Z: 1 / (1 + squared(X, Z) / 2.25)),
    (Uniform(1.1), lambda X, Z: cdist(X, Z) <= 1.1),
    (Epanechnikov(1.1), lambda X, Z: np.maximum(1.21 - squared(X, Z), 0)),
]
OTHERS = [
    (Linear(), pairwise.linear_kernel),
    (Monomial(3), lambda X, Z: (X @ Z.T) ** 3),
    (Polynomial(5, 0.5, -1), lambda X, Z: pairwise.polynomial_kernel(X, Z, 5, 0.5, -1)),
    (Sigmoid(0.4, -0.3), lambda X, Z: pairwise.sigmoid_kernel(X, Z, 0.4, -0.3)),
    (Histogram(), lambda X, Z: np.minimum(X[:, None], Z).sum(axis=2)),
    (
        2 * RBF(1) * Linear() + Linear() ** 3,
        lambda X, Z: 2 * np.exp(-squared(X, Z)) * (X @ Z.T) + (X @ Z.T) ** 3,
    ),
    (
        RBF(1).on(0) * Linear().on([0]),
        lambda X, Z: np.exp(-squared(X[:, :1], Z[:, :1])) * X[:, :1] * Z[:, 0],
    ),
]


def each(cases):
    return pytest.mark.parametrize("kernel, formula", cases, ids=[repr(k) for k, _ in cases])


@each(OF_DISTANCE + OTHERS)
@pytest.mark.parametrize("n, m, d, density", [(1, 1, 1, 1), (37, 13, 5, 0.6), (9, 410, 150, 0.02)])
def test_values_are_the_formulas_dense_sparse_and_mixed(kernel, formula, n, m, d, density):
    X, Z, coef = points(n, d, 0, density), points(m, d, 1, density), np.cos(np.arange(m))
    for left in np.asarray, sp.csr_matrix:
        close(kernel(left(X)), formula(X, X), rtol=1e-12, atol=1e-13)
        close(kernel.gram(left(X)).diagonal, formula(X, X).diagonal(), rtol=1e-12, atol=1e-13)
        for right in np.asarray, sp.csr_matrix:
            close(kernel(left(X), right(Z)), formula(X, Z), rtol=1e-12, atol=1e-13)
            product = kernel.gram(left(X), right(Z)).dot(np.arange(n), np.arange(m), coef)
            close(product, formula(X, Z) @ coef, rtol=1e-11, atol=1e-11)


@each(OF_DISTANCE)
@pytest.mark.parametrize("form", [np.asarray, sp.csr_matrix])
@pytest.mark.parametrize("d", [3, 40])
def test_distances_keep_their_digits_far_from_the_origin(kernel, formula, form, d):
    X, Z = (points(n, d, n) / d**0.5 + 1e8 for n in (30, 11))
    close(kernel(form(X), form(Z)), formula(X, Z), atol=1e-12)
    X[::2] -= 2e8  # two clusters, which no one shift brings to the origin
    close(kernel(form(X)), formula(X, X), atol=1e-12)


@each(OF_DISTANCE)
def test_a_sparse_matrix_may_have_one_huge_column(kernel, formula):
    X = points(30, 200, 0, 0.01)
    X[:, 7] = 1e8 + points(30, 1, 1)[:, 0]
    close(kernel(sp.csr_matrix(X)), formula(X, X), atol=1e-12)


def test_the_uniform_kernel_includes_its_edge():
    grid = np.indices((7, 7)).reshape(2, -1).T
    close(Uniform(5)(grid), squared(grid, grid) <= 25)


@pytest.mark.parametrize("form", [np.asarray, sp.csr_matrix])
@pytest.mark.parametrize("gamma", ["scale", "auto"])
def test_gamma_by_name_is_scikit_learns(form, gamma):
    X = points(20, 4, 0)
    expected = 1 / (4 * X.var()) if gamma == "scale" else 1 / 4
    close(RBF(gamma)(form(X)), pairwise.rbf_kernel(X, gamma=expected))


@pytest.mark.parametrize("seed", range(10))
def test_any_expression_in_mercer_kernels_is_a_mercer_kernel(seed):
    rng, X = np.random.default_rng(seed), points(25, 3, seed)
    pool = [(k, f(X, X)) for k, f in OF_DISTANCE + OTHERS if k.psd]
    for _ in range(6):
        (a, A), (b, B), c = pool[-1], pool[rng.integers(len(pool))], rng.random()
        pool.append([(a + b, A + B), (a * b, A * B), (c * a, c * A), (a**2, A**2)][rng.integers(4)])
    kernel, K = pool[-1]
    close(kernel(X), K, rtol=1e-10)
    assert kernel.psd and np.linalg.eigvalsh(kernel(X))[0] > -1e-12 * K.trace()


def test_columns_give_direct_sums_and_tensor_products():
    X = points(9, 5, 0)
    left, right = Linear().on([0, 1]), Linear().on([False, False, True, True, True])
    tensor = np.array([np.kron(x[:2], x[2:]) for x in X])
    close((left + right)(X), X @ X.T)
    close((left * right)(X), tensor @ tensor.T)


@pytest.mark.parametrize("kernel", [Sigmoid(1, 0), Uniform(0.5), Epanechnikov(0.5)])
def test_an_indefinite_kernel_solves_where_it_is_semidefinite_or_once_clipped(kernel):
    apart, X = 2 * np.eye(4), points(30, 2, 0, density=1)
    svm = SoftMargin(apart, [0, 1, 0, 1], kernel=kernel)
    assert solve(svm).model.predict(apart).tolist() == [0, 1, 0, 1]
    y = X[:, 0] > X[:, 1]
    with pytest.raises(KernelNotPSDError, match="Clipped") as raised:
        SoftMargin(X, y, kernel=kernel)
    assert raised.value.witness @ kernel(X) @ raised.value.witness < 0
    values, vectors = np.linalg.eigh(kernel(X))
    nearest = vectors * values.clip(0) @ vectors.T
    solution = solve(SoftMargin(X, y, kernel=Clipped(kernel)))
    one_at_a_time = [solution.model.decision_function([x])[0] for x in X]
    close(one_at_a_time, nearest @ solution.coef + solution.b, atol=1e-6)


@pytest.mark.parametrize("k", [1, 3, 45])
def test_the_spectrum_kernel_counts_shared_substrings(k):
    rng = np.random.default_rng(k)
    words = [
        "",
        "a",
        "aé😀" * 20,
        "é😀a" * 30,
        *("".join(rng.choice(list("aAé😀"), 50)) for _ in range(9)),
    ]
    counts = CountVectorizer(analyzer="char", ngram_range=(k, k), lowercase=False).fit_transform(
        words
    )
    close(Spectrum(k)(words), (counts @ counts.T).toarray())
    close(Spectrum(k)(words[:3], words[3:]), (counts[:3] @ counts[3:].T).toarray())


def test_strings_fit_and_predict():
    svm = SoftMargin(["abab", "baba", "cdcd", "dcdc"], ["x", "x", "y", "y"], kernel=Spectrum(2))
    assert solve(svm).model.predict(["zzabz", "cdz"]).tolist() == ["x", "y"]


def test_the_feature_map_has_its_constant_and_its_roots_of_two():
    root = 2**0.5
    close(PolynomialMap(2).features([[3, 5]]), [[1, 3 * root, 5 * root, 9, 15 * root, 25]])


@pytest.mark.parametrize("degree", [0, 1, 2, 5])
@pytest.mark.parametrize("coef0", [0, 1.5])
def test_inner_products_of_polynomial_features_are_the_kernel(degree, coef0):
    X, Z, phi = points(8, 3, 0) - 0.3, points(5, 3, 1), PolynomialMap(degree, 0.7, coef0).features
    close(phi(X) @ phi(sp.csr_matrix(Z)).T, (0.7 * X @ Z.T + coef0) ** degree, atol=1e-13)


def test_the_linear_svm_on_the_features_is_the_kernel_svm():
    X, new, phi = 2 * points(40, 3, 0), points(9, 3, 1), PolynomialMap(3).features
    y = X[:, 0] * X[:, 1] > X[:, 2] - 0.2
    peer = SVC(kernel="poly", degree=3, gamma=1, coef0=1, tol=1e-9).fit(X, y)
    explicit = solve(SoftMargin(phi(X), y)).model.decision_function(phi(new))
    implicit = solve(SoftMargin(X, y, kernel=Polynomial(3))).model.decision_function(new)
    close(explicit, implicit, atol=1e-6)
    close(explicit, peer.decision_function(new), atol=1e-3)  # LIBSVM's kernel values are float32


@pytest.mark.parametrize(
    "call, message",
    [
        (lambda: -1 * RBF(), "factor"),
        (lambda: RBF() ** 0.5, "exponent"),
        (lambda: RBF() + 1, "kernel must be"),
        (lambda: RBF() + Spectrum(), "one kind of point"),
        (lambda: RBF() * Precomputed(), "Gram matrices themselves"),
        (lambda: RBF(1, sigma=1), "not both"),
        (lambda: RBF().on(2)([[1, 2]]), "column 2"),
        (lambda: RBF().on([]), "at least one column"),
        (lambda: RBF()([[1, 2]], [[1]]), "2 features"),
        (lambda: Cauchy(0), "width"),
        (lambda: Histogram()([[1, 2], [3, -1]]), "row 1, column 1"),
        (lambda: Spectrum()("one string"), "list of strings"),
        (lambda: Spectrum()(["a", None]), "row 1"),
        (lambda: FeatureMap(lambda X: X[:1])(np.eye(2)), "a row for each"),
        (lambda: PolynomialMap(2, coef0=-1), "coef0"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(InputError, match=message):
        call()


@pytest.mark.parametrize(
    "kernel, shape",
    [
        (PolynomialMap(9), (2, 100)),
        (PolynomialMap(3), (5000, 100)),
        (Clipped(Sigmoid()), (10_001, 1)),
        (RBF(1), (1_000_000, 1)),
    ],
)
def test_what_would_not_fit_in_memory_is_refused(kernel, shape):
    with pytest.raises(TooLargeError):
        kernel(np.ones(shape))
