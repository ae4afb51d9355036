"""SMO on thousands of rows: its first pass, its sleeping rows and its cache."""

import numpy as np
import pytest
from large import (
    NAMES,
    TALL,
    K,
    X,
    Y,
    Z,
    assert_optimal,
    formulations,
    sample,
)
from sklearn.metrics.pairwise import rbf_kernel

from qpsvm import (
    EpsilonSVR,
    NuSVC,
    SoftMargin,
    solve,
)
from qpsvm.backends import SMO
from qpsvm.backends.smo.cache import ColumnCache
from qpsvm.backends.smo.gradient import LiveRows
from qpsvm.errors import InputError
from qpsvm.kernels import RBF
from qpsvm.kernels.gram import FunctionGram


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("name", NAMES)
def test_smo_alone_solves_every_formulation(name, weighted):
    weight = np.random.default_rng(1).choice([0, 1e-6, 1, 1, 1, 1, 1, 30], len(X))
    make = formulations(X, Y, Z, kernel=RBF(0.2), sample_weight=weight if weighted else None)
    solution = solve(make[name](), "smo", tol=1e-7, refine=False)
    assert_optimal(solution, K @ solution.coef)


def test_the_first_pass_takes_fair_batches_of_sorted_rows_and_gets_most_of_the_way():
    X, y, _ = sample(6000)
    solution = solve(SoftMargin(X, y, kernel=RBF(0.2)), SMO(trace=True), refine=False)
    first = solution.trace[0].rows
    assert len(first) < len(X) / 2
    assert np.histogram(first, 4, (0, len(X)))[0].min() > 0.8 * len(first) / 4
    two_thirds = solution.trace[2 * len(X) // (3 * len(first))]
    assert two_thirds.objective > 0.9 * solution.objective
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


def test_a_class_of_one_sample():
    y = np.where(np.arange(len(X)) == 1300, 1, -1)
    solution = solve(SoftMargin(X, y, kernel=RBF(0.2), class_weight="balanced"))
    assert_optimal(solution, K @ solution.coef)
    lengths = np.linalg.norm(TALL[0], axis=1)
    with pytest.raises(InputError, match="w = 0"):
        solve(NuSVC(TALL[0], lengths == lengths.min(), nu=1e-4))
