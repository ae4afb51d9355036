"""A Gram matrix is mended up to its own rounding, and no further."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import svm
from sklearn.datasets import load_iris
from sklearn.metrics.pairwise import polynomial_kernel, rbf_kernel
from sklearn.preprocessing import KernelCenterer

from qpsvm import SoftMargin, audit, cross_check, solve, theory
from qpsvm.errors import InputError, KernelNotPSDError, TooLargeError
from qpsvm.kernels import RBF, Clipped, Function, Precomputed, Sigmoid, psd
from qpsvm.kernels.gram import StoredGram
from qpsvm.multiclass import one_vs_one
from qpsvm.selection import leave_one_out, path, search

IRIS, SPECIES = load_iris(return_X_y=True)
RNG = np.random.default_rng(0)
POINTS = {
    "iris": IRIS,
    "graded": RNG.normal(size=(80, 4)) * 10 ** RNG.uniform(-4, 4, (80, 1)),
    "heavy tails": RNG.standard_t(1.5, (80, 2)),
    "ties": RNG.integers(0, 3, (80, 2)) / 3,
}


def single(X):
    return X.astype(np.float32)


def text(K, form):
    return np.char.mod(form, K).astype(float)


def cancelling_rbf(X):
    squares = (X * X).sum(axis=1)
    return np.exp(-(squares[:, None] + squares - 2 * X @ X.T) / X.var())


ROUNDED = {
    "float32 rbf": lambda X: rbf_kernel(single(X)),
    "float32 with cancellation": lambda X: cancelling_rbf(single(X)),
    "float32 linear": lambda X: single(X) @ single(X).T,
    "float32 cubic": lambda X: polynomial_kernel(single(X)),
    "float32 centred": lambda X: KernelCenterer().fit_transform(rbf_kernel(single(X))),
    "float32 printed": lambda X: (single(X) @ single(X).T).astype(str),
    "float32 as %.6f": lambda X: text(single(X) @ single(X).T, "%.6f"),
    "%.6g": lambda X: text(polynomial_kernel(X), "%.6g"),
    "%.6f": lambda X: text(X @ X.T / 7, "%.6f"),
    "%.10g": lambda X: text(X @ X.T / 7, "%.10g"),
}
FORMATS = {
    "float32": lambda K: single(K).astype(float),
    "%.6g": lambda K: text(K, "%.6g"),
    "%.6f": lambda K: text(K, "%.6f"),
}


def least_eigenvalue(K):
    norms = np.sqrt(np.where(K.diagonal() > 0, K.diagonal(), 1))
    return np.linalg.eigvalsh((K + K.T) / 2 / np.outer(norms, norms))[0]


def checked(K):
    return psd.checked(StoredGram(np.array(K, float)))


@pytest.mark.parametrize("points", POINTS)
@pytest.mark.parametrize("kind", ROUNDED)
def test_the_mended_matrix_is_convex_and_the_callers_is_untouched(kind, points):
    K = ROUNDED[kind](POINTS[points]).astype(float)
    K.flags.writeable = False
    gram = SoftMargin(K, np.arange(len(K)) % 2, kernel=Precomputed()).gram
    mended, apart = gram.full(), ~np.eye(len(K), dtype=bool)
    assert_allclose(mended, mended.T, rtol=1e-12)
    assert least_eigenvalue(mended) > -1e-12
    assert_allclose(mended[apart], ((K + K.T) / 2)[apart], rtol=1e-12)
    sizes = np.sqrt(np.outer(mended.diagonal(), mended.diagonal()))
    assert gram.allowance == pytest.approx((abs(mended - K)[sizes > 0] / sizes[sizes > 0]).max())


@pytest.mark.parametrize("n", [150, 1200])
def test_the_diagonal_rises_by_nearly_the_least_amount(n):
    X = np.random.default_rng(n).normal(size=(n, 3))
    K = single(rbf_kernel(X)).astype(float)
    assert 1 <= checked(K).allowance / -least_eigenvalue(K) <= 1.25


def test_a_matrix_that_needs_no_repair_is_not_copied():
    for K in rbf_kernel(IRIS), single(rbf_kernel(IRIS[:20], gamma=30)).astype(float):
        gram = psd.checked(StoredGram(K))
        assert gram.K is K and gram.allowance == 0


def dented(depth):
    X = np.random.default_rng(1).normal(size=(100, 3))
    K = rbf_kernel(X, gamma=0.1)
    v = np.linalg.eigh(K)[1][:, 0]
    return K - depth * np.outer(v, v)


INDEFINITE = {
    "float64": dented(1e-9),
    "ten digits": text(dented(1e-6), "%.10g"),
    "integers": 10**6 * np.ones((5, 5)) + 1 - np.eye(5),
    "six-digit integers": 123456 * np.ones((5, 5)) + 1 - np.eye(5),
    "one typed pair": [[1, 1.0000001], [1.0000001, 1]],
    "a lowered diagonal": np.ones((9, 9)) - 1e-7 * np.eye(9),
    **{name: rounded(dented(1e-3)) for name, rounded in FORMATS.items()},
    "float32 sigmoid": np.tanh(single(IRIS @ IRIS.T / 50)),
}


@pytest.mark.parametrize("name", INDEFINITE)
def test_a_real_negative_eigenvalue_is_refused(name):
    K = np.array(INDEFINITE[name], float)
    with pytest.raises(KernelNotPSDError) as caught:
        checked(K)
    v = caught.value.witness
    assert v @ K @ v == pytest.approx(np.linalg.eigvalsh(K)[0], rel=0.05)


@pytest.mark.parametrize("rounded", [np.array, *FORMATS.values()])
@pytest.mark.parametrize("size", [1, 1e6, 1e15])
def test_a_huge_row_loosens_neither_test(rounded, size):
    scales = np.r_[size, np.ones(99)]
    with pytest.raises(KernelNotPSDError):
        checked(rounded(dented(1e-3) * np.outer(scales, scales)))
    K = dented(0) * np.outer(scales, scales)
    K[5, 7] += 1e-3
    with pytest.raises(InputError, match="not symmetric"):
        checked(rounded(K))


def test_backends_agree_with_each_other_and_with_libsvm():
    K, y = rbf_kernel(single(IRIS[50:])), SPECIES[50:]
    problem = SoftMargin(K, y, kernel=Precomputed())
    assert problem.gram.allowance > 0 and cross_check(problem).agree
    want = svm.SVC(kernel="precomputed", tol=1e-9).fit(K, y).decision_function(K)
    assert_allclose(solve(problem).model.decision_function(K), want, atol=1e-4)


def in_single(A, B):
    return rbf_kernel(single(A), single(B), gamma=0.25)


@pytest.mark.parametrize(
    "X, kernel, exact",
    [
        (IRIS, in_single, RBF(0.25)),
        (IRIS, Function(in_single) + RBF(0.1), RBF(0.25) + RBF(0.1)),
        (in_single(IRIS, IRIS), Precomputed(), RBF(0.25)),
        (in_single(IRIS, IRIS), 0.3 * Precomputed() ** 2, 0.3 * RBF(0.5)),
        (in_single(IRIS, IRIS), Clipped(Precomputed()), RBF(0.25)),
    ],
)
def test_every_tool_takes_a_rounded_kernel(X, kernel, exact):
    def results(X, kernel):
        return [
            one_vs_one(SoftMargin, X, SPECIES, kernel=kernel).model.decision_function(X),
            search(SoftMargin, X, SPECIES, {"C": [1, 3]}, kernel=kernel, cv=2).scores,
            path(SoftMargin, X, SPECIES == 1, [1, 3], kernel=kernel).margin,
        ]

    assert theory.mercer_test(kernel, X)
    for got, want in zip(results(X, kernel), results(IRIS, exact), strict=True):
        assert_allclose(got, want, atol=1e-3)


def test_tables_carry_the_allowance_and_audits_run():
    K, y = in_single(IRIS, IRIS), SPECIES == 1
    [solution] = path(SoftMargin, K, y, [1], kernel=Precomputed()).solutions
    assert solution.formulation.gram.allowance == checked(K).allowance > 0
    assert_array_equal(
        leave_one_out(SoftMargin, K, y, kernel=Precomputed()).predictions,
        leave_one_out(SoftMargin, IRIS, y, kernel=RBF(0.25)).predictions,
    )
    assert audit(svm.SVC(kernel="precomputed", tol=1e-9).fit(K, SPECIES), K, SPECIES, tol=1e-4).ok


def test_a_lack_of_memory_says_how_much_is_needed():
    class Unaffordable(StoredGram):
        def block(self, rows, columns):
            raise MemoryError

    with pytest.raises(TooLargeError, match="763 MiB"):
        psd.checked(Unaffordable(np.broadcast_to(1.0, (10_000, 10_000))))


def test_a_clipped_matrix_scores_as_its_points_do():
    K, options = np.tanh(IRIS @ IRIS.T / 100), {"grid": {"C": [10]}, "cv": 3, "refit": False}
    stored = search(SoftMargin, K, SPECIES, kernel=Clipped(Precomputed()), **options)
    direct = search(SoftMargin, IRIS, SPECIES, kernel=Clipped(Sigmoid(0.01)), **options)
    assert_array_equal(stored.scores, direct.scores)
