"""Each piece of qpsvm.theory against the theorem that it stands for."""

import itertools

import cvxpy as cp
import numpy as np
import pytest
import scipy.sparse as sp
from scipy.optimize import linprog
from scipy.spatial.distance import cdist
from sklearn.linear_model import Perceptron
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.svm import SVC

from qpsvm import EpsilonSVR, HardMargin, NuSVC, OneClass, SoftMargin, solve, theory
from qpsvm.errors import InputError, KernelNotPSDError, TooLargeError
from qpsvm.kernels import (
    RBF,
    Clipped,
    Epanechnikov,
    Linear,
    Monomial,
    Polynomial,
    Precomputed,
    Sigmoid,
    Spectrum,
    Uniform,
)
from qpsvm.theory import MercerExpansion, RKHSFunction

rng = np.random.default_rng(0)
X, Z = rng.normal(size=(40, 2)), rng.normal(size=(7, 2))
A, B = rng.normal(size=40), rng.normal(size=7)
NOISY = np.where(X[:, 0] + 0.7 * rng.normal(size=40) > 0, 1, -1)
SQUARE, XOR = np.array([[1.0, 1], [-1, -1], [1, -1], [-1, 1]]), np.array([1, 1, -1, -1])
close = np.testing.assert_allclose


def split(seed, n=60):
    """Points that a plane through the origin separates with room to spare."""
    points = np.random.default_rng(seed).normal(size=(n, 3))
    points = points[np.abs(points.sum(axis=1)) > 0.2]
    return points, np.sign(points.sum(axis=1))


@pytest.mark.parametrize("form", [np.asarray, sp.csr_matrix])
def test_functions_form_an_inner_product_space(form):
    f, g = RKHSFunction(RBF(0.5), form(X), A), RKHSFunction(RBF(0.5), Z, B)
    close(f(Z), rbf_kernel(Z, X, 0.5) @ A)
    close(f.inner(g), A @ rbf_kernel(X, Z, 0.5) @ B)
    close((np.float64(2) * f - g)(X), 2 * f(X) - g(X))
    close(sum([f, g, f])(Z), 2 * f(Z) + g(Z))
    close((f + g).norm ** 2 + (f - g).norm ** 2, 2 * f.norm**2 + 2 * g.norm**2)
    assert (f - f).norm == 0


@pytest.mark.parametrize(
    "kernel, points",
    [(RBF(), X), (Polynomial(3), X), (Clipped(Sigmoid()), X), (Spectrum(2), ["abab", "bba", "ab"])],
)
def test_the_kernel_reproduces_values_and_the_norm_bounds_them(kernel, points):
    f = RKHSFunction(kernel, points[1:], A[1 : len(points)])
    section = RKHSFunction(f.kernel, points[:1])
    close(section.inner(f), f(points[:1])[0])
    assert 0 < abs(f(points[:1])[0]) <= f.norm * section.norm


def test_the_norm_is_that_of_the_explicit_weights():
    phi = np.c_[X[:, 0] ** 2, 2**0.5 * X[:, 0] * X[:, 1], X[:, 1] ** 2]
    close(RKHSFunction(Monomial(2), X, A).norm, np.linalg.norm(A @ phi))


@pytest.mark.parametrize("kernel, points", [(RBF(2.0), X), (Precomputed(), rbf_kernel(X, X, 2.0))])
def test_a_solutions_norm_gives_its_margin(kernel, points):
    peer = SVC(C=5, gamma=2.0, tol=1e-9).fit(X, NOISY)
    a = peer.dual_coef_[0]
    solution = solve(SoftMargin(points, NOISY, C=5, kernel=kernel))
    w = RKHSFunction.of(solution)
    squared_norm = a @ rbf_kernel(X[peer.support_], gamma=2.0) @ a
    close([2 / w.norm, solution.margin], 2 / squared_norm**0.5, rtol=1e-5)
    close(w(points) + solution.b, peer.decision_function(X), atol=1e-4)


def test_functions_of_different_spaces_do_not_combine():
    f = RKHSFunction(RBF(), X)
    with pytest.raises(InputError, match="different spaces"):
        f + RKHSFunction(RBF(), Z)  # each took its own gamma from its points
    with pytest.raises(InputError, match="features"):
        f.inner(RKHSFunction(f.kernel, [[1.0]]))
    with pytest.raises(InputError, match="columns"):
        f([[1.0]])
    with pytest.raises(InputError, match="share one Gram"):
        RKHSFunction(Precomputed(), np.eye(2)) + RKHSFunction(Precomputed(), 2 * np.eye(2))
    with pytest.raises(KernelNotPSDError):
        RKHSFunction(Sigmoid(), [[1], [2]])
    with pytest.raises(KernelNotPSDError):
        MercerExpansion(Sigmoid(), [[1], [2]])


def test_the_kernel_distance_is_the_distance_between_features():
    close(theory.kernel_distance(Linear(), X, Z), cdist(X, Z))
    close(
        theory.kernel_distance(Linear(), sp.csr_matrix(X + 1e8), Z + 1e8), cdist(X + 1e8, Z + 1e8)
    )
    close(theory.kernel_distance(Precomputed(), X @ X.T), cdist(X, X), atol=1e-12)
    close(theory.kernel_distance(RBF(0.5), X) ** 2, 2 - 2 * rbf_kernel(X, X, 0.5), atol=1e-12)
    close(theory.kernel_distance(Spectrum(1), ["aab"], ["bc"]), [[5**0.5]])
    with pytest.raises(KernelNotPSDError, match="squared distance"):
        theory.kernel_distance(Sigmoid(), [[1], [2]])


@pytest.mark.parametrize(
    "kernel, points, K",
    [
        (Sigmoid(1, 0), [1, 2], np.tanh([[1, 2], [2, 4]])),
        (Uniform(1), [0, 1, 2], [[1, 1, 0], [1, 1, 1], [0, 1, 1]]),
        (Epanechnikov(1), [0, 0.5, 1], [[1, 0.75, 0], [0.75, 1, 0.75], [0, 0.75, 1]]),
    ],
)
def test_three_kernels_of_the_course_notes_are_not_mercer_kernels(kernel, points, K):
    points = np.c_[points]
    test = theory.mercer_test(kernel, points)
    assert not test and test.value < -0.01 and "not a Mercer kernel" in repr(test)
    close([test.witness @ K @ test.witness, np.linalg.eigvalsh(K)[0]], test.value)
    assert theory.mercer_test(Clipped(kernel), points)
    with pytest.raises(KernelNotPSDError, match=r"Clipped\(kernel\)"):
        SoftMargin(points, np.arange(len(points)) % 2, kernel=kernel)


@pytest.mark.parametrize("kernel", [Linear(), RBF(1e-6), Polynomial(9), RBF() * Linear() + RBF(3)])
def test_rounding_does_not_fail_a_mercer_kernel(kernel):
    assert theory.mercer_test(kernel, np.r_[X, X, 100 * Z])


def test_a_huge_row_does_not_hide_or_spoil_a_witness():
    scales = np.array([1e-4, 1e-4, 1e8, 1e-4])
    K = np.array([[1, 0.9, 0.5, 0], [0.9, 1, 0.5, 0.9], [0.5, 0.5, 1, 0.5], [0, 0.9, 0.5, 1]])
    for order in map(list, itertools.permutations(range(4))):
        graded = (K * scales * scales[:, None])[np.ix_(order, order)]
        test = theory.mercer_test(Precomputed(), graded)
        assert test.value < 0
        close(test.witness @ graded @ test.witness, test.value, rtol=1e-6)


def test_the_expansion_is_orthonormal_exact_and_best_at_each_rank():
    K, expansion = rbf_kernel(X, X, 2.0), MercerExpansion(RBF(2.0), X)
    psi, values = expansion.eigenfunctions(X, 10), np.linalg.eigvalsh(K)[::-1]
    close(expansion.eigenvalues, values / 40, atol=1e-14)
    close(psi.T @ psi / 40, np.eye(10), atol=1e-12)
    close(rbf_kernel(Z, X, 2.0) @ psi / 40, expansion.eigenfunctions(Z, 10) * values[:10] / 40)
    close(expansion.features(Z) @ expansion.features(X).T, rbf_kernel(Z, X, 2.0), atol=1e-9)
    cut = expansion.features(X, rank=5)
    close(np.linalg.norm(K - cut @ cut.T, 2), values[5])  # Eckart and Young


def test_the_expansion_of_a_polynomial_kernel_is_finite_and_exact_everywhere():
    features = MercerExpansion(Polynomial(2), X).features(Z)
    assert features.shape == (7, 6)
    close(features @ features.T, (1 + Z @ Z.T) ** 2)


def test_the_expansion_approaches_that_of_brownian_motion():
    # min(x, z) on [0, 1] has λₖ = 1/ωₖ² and ψₖ = √2·sin(ωₖx), where ωₖ = (k − ½)π.
    expansion = MercerExpansion(lambda S, T: np.minimum(S, T.T), (np.c_[:300] + 0.5) / 300)
    omega, new = (np.arange(3) + 0.5) * np.pi, np.c_[[0.1, 0.37, 0.9]]
    close(expansion.eigenvalues[:3], omega**-2, rtol=1e-3)
    close(abs(expansion.eigenfunctions(new, 3)), abs(2**0.5 * np.sin(new * omega)), atol=1e-3)


@pytest.mark.parametrize("bias", [True, False])
def test_separability_agrees_with_a_linear_program(bias):
    answers = set()
    for seed in range(20):
        points, y = np.random.default_rng(seed).normal(size=(8, 3)), np.tile([1, -1], 4)
        rows = y[:, None] * (np.c_[points, np.ones(8)] if bias else points)
        lp = linprog(np.zeros(rows.shape[1]), -rows, -np.ones(8), bounds=(None, None))
        answer = theory.separable(points, y, bias=bias)
        assert bool(answer) == lp.success
        answers.add(lp.success)
        if not answer:
            assert answer.weights.min() >= 0 and answer.weights.any()
            close(answer.weights @ rows, 0, atol=1e-9)
    assert answers == {True, False}


def test_xor_needs_a_kernel_and_a_contradiction_defeats_any():
    close(theory.separable(SQUARE, XOR).witness, [0, 0], atol=1e-12)
    assert theory.separable(SQUARE, XOR, kernel=Monomial(2))
    assert theory.separable(X, NOISY, kernel=RBF(1e-9))
    assert not theory.separable([[0], [1], [1]], [0, 0, 1], kernel=RBF())


def test_the_radius_is_that_of_the_smallest_ball():
    centre = cp.Variable((1, 2))
    smallest = cp.Problem(cp.Minimize(cp.max(cp.norm(X - np.ones((40, 1)) @ centre, axis=1))))
    radii = [theory.radius(points) for points in (X, X + 1e7, sp.csr_matrix(X - 1e7))]
    close(radii, smallest.solve("CLARABEL"), rtol=1e-6)
    close(theory.radius(X, about="origin"), np.linalg.norm(X, axis=1).max())
    close(theory.radius(np.c_[:5], RBF(1e3)), (4 / 5) ** 0.5)  # five orthonormal images
    assert theory.radius([[3, 4]]) == theory.radius([[3, 4]] * 3, RBF(1.0)) == 0


@pytest.mark.parametrize("bias", [True, False])
def test_the_vc_bound_is_met_by_a_simplex(bias):
    found = theory.bounds(solve(HardMargin(np.eye(6), np.tile([1, -1], 3), bias=bias)))
    close(found.vc_dimension, 6 - bias)


@pytest.mark.parametrize("seed", range(3))
def test_shattering_h_points_needs_a_vc_bound_of_h(seed):
    points = np.random.default_rng(seed).normal(size=(4, 9))
    labellings = [y for y in itertools.product([1, -1], repeat=4) if len(set(y)) == 2]
    fits = [solve(HardMargin(points, y, bias=False)) for y in labellings]
    assert max(theory.bounds(fit).vc_dimension for fit in fits) >= 4


def test_the_confidence_term_follows_its_formula_and_never_falls():
    close(theory.vc_confidence(10, 1000, 0.05), ((10 * 6.298317 + 4.382027) / 1000) ** 0.5)
    terms = [theory.vc_confidence(h, 100) for h in (0, 1, 50, 200, 1e3, 1e9)]
    assert terms == sorted(terms) and terms[-1] > 1


def test_the_guaranteed_risk_is_above_the_test_error_and_marked_when_vacuous():
    rng = np.random.default_rng(1)
    y = rng.choice([-1, 1], 4000)
    points = rng.uniform(-1, 1, (4000, 2)) + np.outer(y, [0.9, 0])
    solution = solve(SoftMargin(points[:2000], y[:2000], C=0.01))
    found, wrong = theory.bounds(solution), solution.model.predict(points) != y
    assert found.empirical_risk == wrong[:2000].mean() > 0
    assert wrong[2000:].mean() < found.guaranteed_risk < 1 and "vacuous" not in repr(found)
    assert "vacuous" in repr(theory.bounds(solve(HardMargin(X, NOISY, kernel=RBF(5.0)))))


def test_only_support_vectors_are_leave_one_out_errors():
    solution = solve(SoftMargin(X, NOISY, C=3, kernel=RBF(0.5)))
    peers = [SVC(C=3, gamma=0.5).fit(np.delete(X, i, 0), np.delete(NOISY, i)) for i in range(40)]
    errors = [i for i, peer in enumerate(peers) if peer.predict(X[[i]]) != NOISY[i]]
    assert errors and set(errors) <= set(solution.support)
    close(
        theory.bounds(solution).leave_one_out * 40, len(SVC(C=3, gamma=0.5).fit(X, NOISY).support_)
    )


def test_the_bounds_do_not_depend_on_how_the_problem_is_put():
    plain = solve(SoftMargin(X[5:], NOISY[5:], C=5))
    assert set(NOISY[5:][plain.free]) == {-1, 1}  # or else ρ would not be unique
    weighted = SoftMargin(
        X @ X.T, NOISY, C=5, kernel=Precomputed(), sample_weight=np.arange(40) >= 5
    )
    same_plane = NuSVC(X[5:], NOISY[5:], nu=plain.alpha.mean() / 5)
    for other in weighted, same_plane:
        assert vars(theory.bounds(solve(other))) == pytest.approx(vars(theory.bounds(plain)))


@pytest.mark.parametrize("bias", [True, False])
def test_the_perceptron_is_rosenblatts(bias):
    points, y = split(0)
    peer = Perceptron(shuffle=False, tol=None, max_iter=200, fit_intercept=bias).fit(points, y)
    found = theory.perceptron(points, y, bias=bias)
    close(found.model.decision_function(points), peer.decision_function(points))
    close(found.margin, 2 * min(y * peer.decision_function(points)) / np.linalg.norm(peer.coef_))


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("kernel", [Linear(), RBF(0.3)])
def test_the_perceptron_meets_novikoffs_bound_but_not_the_widest_margin(seed, kernel):
    points, y = split(seed)
    found = theory.perceptron(points, y, kernel=kernel, bias=False)
    best = theory.bounds(solve(HardMargin(points, y, kernel=kernel, bias=False)))
    assert found.separated and (found.model.predict(points) == y).all()
    assert found.updates <= best.vc_dimension and 0 < found.margin < best.margin


def test_the_perceptron_gives_up_on_xor():
    found = theory.perceptron(SQUARE, XOR, max_updates=50)
    assert (found.separated, found.updates) == (False, 50) and found.margin <= 0


@pytest.mark.parametrize(
    "call, message",
    [
        (lambda: theory.bounds(SoftMargin(X, NOISY)), "Solution"),
        (lambda: theory.bounds(solve(EpsilonSVR(X, A))), "two classes"),
        (lambda: theory.bounds(solve(OneClass(X, kernel=RBF()))), "two classes"),
        (
            lambda: theory.bounds(solve(SoftMargin(X, NOISY), "smo", max_iter=1, strict=False)),
            "limit",
        ),
        (lambda: theory.vc_confidence(3, 10, eta=0), "eta"),
        (lambda: theory.radius(X, about="mean"), "about"),
        (lambda: theory.mercer_test(Polynomial(200), 1e3 * X), "overflows"),
        (lambda: theory.mercer_test(Precomputed(), [[1, 0], [1, 1]]), "symmetric"),
        (lambda: MercerExpansion(RBF(), X).features(Z, rank=0), "rank"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(InputError, match=message):
        call()


@pytest.mark.parametrize("call", [theory.mercer_test, MercerExpansion, theory.kernel_distance])
def test_too_many_points_are_refused(call):
    with pytest.raises(TooLargeError):
        call(RBF(1.0), np.c_[:100_000])


def test_an_indefinite_kernel_is_caught_before_its_matrix_is_formed():
    points, asked = np.random.default_rng(0).normal(size=(6000, 3)), []

    def sigmoid(A, B):
        asked.append(len(A) * len(B))
        return np.tanh(A @ B.T)

    found = theory.mercer_test(sigmoid, points)
    assert not found and sum(asked) < 2e6 and len(found.witness) == 6000
    v, used = found.witness[found.witness != 0], points[found.witness != 0]
    assert v @ np.tanh(used @ used.T) @ v == pytest.approx(found.value)
