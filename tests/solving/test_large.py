"""The code that only thousands of rows reach, judged by scikit-learn's kernels and plain NumPy."""

import numpy as np
import pytest
import scipy.sparse as sp
from sklearn.metrics.pairwise import polynomial_kernel, rbf_kernel
from sklearn.preprocessing import PolynomialFeatures

import qpsvm
from qpsvm import (
    SVDD,
    EpsilonSVR,
    HardMargin,
    LeastSquares,
    NuSVC,
    NuSVR,
    OneClass,
    Quantile,
    SoftMargin,
    solve,
)
from qpsvm.backends import SMO, Options
from qpsvm.backends.ipm import screening
from qpsvm.backends.limits import Limits
from qpsvm.backends.smo.cache import ColumnCache
from qpsvm.backends.smo.gradient import LiveRows
from qpsvm.errors import InputError, NotCertifiedError, NotSeparableError
from qpsvm.kernels import RBF, Linear, Polynomial
from qpsvm.kernels.gram import FunctionGram
from qpsvm.qp import tuning


def sample(n, d=5):
    """Points, noisy labels and targets, sorted by the target."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n, d))
    z = X[:, 0] + X[:, 1] ** 2 / 2 - 0.5 + 0.3 * rng.normal(size=n)
    order = np.argsort(z)
    return X[order], np.where(z[order] > 0, 1.0, -1.0), z[order]


def assert_optimal(solution, outputs):
    """The KKT conditions of the declared rows, given ⟨w, Φ(xᵢ)⟩ from another source."""
    f, alpha = solution.formulation, solution.alpha
    u = np.array(list(solution.variables.values()))
    target = (f.X**2).sum(axis=1) / 2 if f.sphere and solution.w is not None else f.target
    gradient = target - f.signs * outputs[f.owner] - f.E @ u - f.ridge * alpha
    tol = 1e-6 * min(np.abs(outputs).max(), 1.5)
    assert (f.lower <= alpha).all() and (alpha <= f.upper).all()
    assert f.E.toarray().T @ alpha == pytest.approx(f.cost, abs=1e-12 * np.abs(alpha).sum())
    assert gradient[alpha < f.upper].max() < tol and gradient[alpha > f.lower].min() > -tol


def assert_linear_optimal(solution, X):
    assert_optimal(solution, X @ solution.w)
    rounding = 1e-13 * (abs(X).T @ np.abs(solution.coef)).max()
    assert X.T @ solution.coef == pytest.approx(solution.w, abs=rounding, rel=1e-6)


def formulations(X, y, z, **shared):
    n = len(y)
    return {
        "l1": lambda: SoftMargin(X, y, **shared),
        "l2": lambda: SoftMargin(X, y, slack="l2", **shared),
        "huber without bias": lambda: SoftMargin(X, y, slack="huber", bias=False, **shared),
        "nu": lambda: NuSVC(X, y, nu=0.6, **shared),
        "svr": lambda: EpsilonSVR(X, z, **shared),
        "svr without bias": lambda: EpsilonSVR(X, z, bias=False, **shared),
        "nu svr": lambda: NuSVR(X, z, C=n, **shared),
        "least squares": lambda: LeastSquares(X, z, **shared),
        "quantile": lambda: Quantile(X, z, tau=0.9, **shared),
        "one class": lambda: OneClass(X + 3, nu=0.1, **shared),
        "svdd": lambda: SVDD(X, C=10 / n, **shared),
    }


X, Y, Z = sample(2600)
K = rbf_kernel(X, gamma=0.2)
TALL = sample(12_000)
NAMES = list(formulations(X, Y, Z))


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("name", NAMES)
def test_smo_alone_solves_every_formulation(name, weighted):
    weight = np.random.default_rng(1).choice([0, 1e-6, 1, 1, 1, 1, 1, 30], len(X))
    make = formulations(X, Y, Z, kernel=RBF(0.2), sample_weight=weight if weighted else None)
    solution = solve(make[name](), "smo", tol=1e-7, refine=False)
    assert_optimal(solution, K @ solution.coef)


@pytest.mark.parametrize("name", NAMES)
def test_ipm_solves_every_tall_linear_formulation(name):
    svm = formulations(*TALL)[name]()
    solution = solve(svm)
    assert solution.backend == "ipm"
    assert_linear_optimal(solution, svm.X)


def test_the_first_pass_takes_fair_batches_of_sorted_rows_and_gets_most_of_the_way():
    X, y, _ = sample(6000)
    solution = solve(SoftMargin(X, y, kernel=RBF(0.2)), SMO(trace=True), refine=False)
    first = solution.trace[0].rows
    assert len(first) == tuning.FIRST_BATCH
    assert np.histogram(first, 4, (0, 6000))[0].min() > 200
    assert solution.trace[3].objective > 0.9 * solution.objective
    assert solution.trace[-1].objective == pytest.approx(solution.objective, rel=1e-9)


def test_sleeping_rows_catch_up_whenever_they_wake():
    rng = np.random.default_rng(0)
    qp = EpsilonSVR(X, Z, slack="l2", kernel=RBF(0.2)).dual.to_qp()
    alpha = np.zeros(2 * len(X))
    live = LiveRows(qp, alpha.copy(), 1e6)
    for _ in range(12):
        live.focus(np.sort(rng.choice(len(alpha), 1500, replace=False)))
        chosen = np.sort(rng.choice(1500, 300, replace=False))
        alpha[live.rows[chosen]] = new = rng.random(300)
        live.move(chosen, new)
        f = K @ (alpha[: len(X)] - alpha[len(X) :])
        gradient = np.concatenate([Z - f, f - Z]) - 0.1 - alpha / 2
        assert live.gradient == pytest.approx(gradient[live.rows], abs=1e-10)


@pytest.mark.parametrize("slots", [0, 3, 50])
def test_a_full_cache_stays_right_and_turns_to_the_columns_in_use(slots):
    computed = []

    def kernel(A, B):
        computed.append(len(A) * len(B))
        return rbf_kernel(A, B, gamma=0.2)

    rng, samples = np.random.default_rng(0), np.arange(400)
    cache = ColumnCache(FunctionGram(kernel, X[:400], None), 8 * 400 * slots)
    for turn in range(30):
        samples = np.arange(400) if turn % 10 == 0 else samples[rng.random(len(samples)) < 0.98]
        cache.serve(samples)
        positions, coef = rng.choice(len(samples), 10, replace=False), rng.normal(size=10)
        columns = samples[positions]
        for _ in range(3):
            computed.clear()
            product = cache.dot(columns, coef)[0]
            assert product == pytest.approx(K[np.ix_(samples, columns)] @ coef, abs=1e-12)
        assert bool(computed) == (slots < 10)
        assert cache.block(columns) == pytest.approx(K[np.ix_(columns, columns)], abs=1e-12)


@pytest.mark.parametrize("cache_mb", [0, 0.05, 4])
def test_any_cache_budget_gives_the_optimum(cache_mb):
    X, y, _ = sample(2200, 64)
    svm = SoftMargin(X, y, C=10, kernel=RBF(0.005))
    solution = solve(svm, SMO(cache_mb=cache_mb), refine=False)
    assert_optimal(solution, rbf_kernel(X, gamma=0.005) @ solution.coef)


def test_screening_finds_the_optimum_from_few_rows_and_corrects_its_first_guess(monkeypatch):
    (X, y, _), sizes, follow = TALL, [], screening.follow

    def watched(qp, *args, **settings):
        sizes.append(len(qp.target))
        return follow(qp, *args, **settings)

    monkeypatch.setattr(screening, "follow", watched)
    qp = SoftMargin(X, y, bias=False).dual.to_qp()
    result = screening.screened(qp, Options(), Limits(Options()))
    w = X.T @ (y * result.x)
    primal, dual = w @ w / 2 + np.maximum(1 - y * (X @ w), 0).sum(), result.x.sum() - w @ w / 2
    assert result.x.min() >= 0 and result.x.max() <= 1
    assert primal == pytest.approx(dual, rel=1e-9)
    assert max(sizes) < len(X) / 3 and len(sizes) > 2


@pytest.mark.parametrize("C", [1e3, 1e8])
def test_a_squared_loss_with_thousands_of_free_rows_is_finished_at_a_large_c(C):
    X, _, z = TALL
    for svm in EpsilonSVR(X, z, C=C, slack="l2"), LeastSquares(X, z, C=C):
        assert_linear_optimal(solve(svm, "ipm"), X)


@pytest.mark.parametrize("slack", ["l1", "l2"])
def test_a_kernel_of_low_rank_goes_to_ipm_without_its_whole_matrix(slack):
    X, y, _ = TALL  # the matrix would be past the limit of 1 GiB
    solution = solve(SoftMargin(X, y, C=1000, slack=slack, kernel=Polynomial(2)), time_limit=10)
    assert solution.backend == "ipm"
    points = np.column_stack([X, np.ones(len(X))])
    features = (points[:, :, None] * points[:, None]).reshape(len(X), -1)
    assert_optimal(solution, features @ (features.T @ solution.coef))


def test_rare_features_that_raise_the_rank_leave_the_problem_to_smo():
    rare = sp.diags((np.arange(len(X)) % 13 == 5) * 1.0)
    points = sp.hstack([X[:, :2], rare], format="csr")
    solution = solve(SoftMargin(points, Y, kernel=Polynomial(2)))
    assert solution.backend == "smo"
    assert_optimal(solution, polynomial_kernel(points, degree=2, gamma=1) @ solution.coef)


def test_an_easy_problem_with_many_features_is_left_to_smo():
    points = np.random.default_rng(0).normal(size=(len(Y), 400)) + Y[:, None]
    solution = solve(SoftMargin(points, Y))
    assert solution.backend == "smo"
    assert_linear_optimal(solution, points)


def test_a_large_problem_beyond_float64_is_refused_without_another_try():
    with pytest.raises(NotCertifiedError, match=r"ipm said.*beyond float64"):
        solve(SoftMargin(X + 10, Y, C=1e6, kernel=Polynomial(1) ** 2), time_limit=10)


@pytest.mark.parametrize(
    ("n", "d", "degree", "density"),
    [(12_000, 5, 1, 1), (5000, 220, 1, 1), (3000, 510, 1, 0.02), (6000, 5, 2, 1), (4100, 10, 3, 1)],
)
def test_overlap_is_proved_by_a_point_in_both_hulls(n, d, degree, density):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(n, d)) * (rng.random((n, d)) < density), rng.choice([-1, 1], n)
    kernel = Linear() if degree == 1 else Polynomial(degree)
    with pytest.raises(NotSeparableError) as caught:
        solve(HardMargin(X if density == 1 else sp.csr_matrix(X), y, kernel=kernel), time_limit=10)
    weights = caught.value.weights
    assert weights.min() >= 0 and weights.sum() == pytest.approx(2)
    assert np.abs((weights * y) @ PolynomialFeatures(degree).fit_transform(X)).max() < 1e-8


def test_smo_leaves_an_endless_ray_that_has_too_many_free_rows_for_a_newton_step():
    X, y, _ = sample(3000, 60)
    with pytest.raises(NotSeparableError):
        solve(HardMargin(X, y), SMO(cache_mb=1))


def test_one_point_between_two_of_the_other_class_is_found_in_wide_sparse_data():
    rng = np.random.default_rng(0)
    X = sp.csr_matrix(rng.random((600, 6000)) * (rng.random((600, 6000)) < 0.003))
    X, y = sp.vstack([X, (X[0] + X[1]) / 2]), np.r_[1, 1, rng.choice([-1, 1], 598), -1]
    with pytest.raises(NotSeparableError) as caught:
        solve(HardMargin(X, y))
    assert caught.value.weights[[0, 1, 600]] == pytest.approx([0.5, 0.5, 1])


def test_a_class_of_one_sample():
    y = np.where(np.arange(len(X)) == 1300, 1, -1)
    solution = solve(SoftMargin(X, y, kernel=RBF(0.2), class_weight="balanced"))
    assert_optimal(solution, K @ solution.coef)
    lengths = np.linalg.norm(TALL[0], axis=1)
    with pytest.raises(InputError, match="w = 0"):
        solve(NuSVC(TALL[0], lengths == lengths.min(), nu=1e-4))


def test_coordinate_ascent_solves_wide_sparse_data():
    rng = np.random.default_rng(0)
    X = sp.csr_matrix(rng.random((3000, 2000)) * (rng.random((3000, 2000)) < 0.01))
    solution = solve(SoftMargin(X, X @ rng.normal(size=2000) > 0))
    assert solution.backend == "cd"
    assert_linear_optimal(solution, X)


@pytest.mark.parametrize(
    ("data", "kernel"), [((X, Y), RBF()), (TALL[:2], Polynomial(2)), (sample(30_000, 20)[:2], None)]
)
def test_threads_change_no_bit_and_limits_and_warm_starts_work(data, kernel):
    answers = set()
    for count in (1, 2, 2):
        with qpsvm.threads(count):
            solution = solve(svm := SoftMargin(*data, kernel=kernel))
        answers.add((solution.alpha.tobytes(), solution.b))
    assert len(answers) == 1
    for limit in {"max_iter": 3}, {"time_limit": 1e-6}:
        stopped = solve(svm, strict=False, **limit)
        assert stopped.status == "limit"
    assert solve(svm, start=stopped).objective == pytest.approx(solution.objective, rel=1e-6)
