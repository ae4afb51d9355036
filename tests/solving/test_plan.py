"""The choice of backends."""

import numpy as np
import pytest
import scipy.sparse as sp
from large import TALL, assert_linear_optimal, assert_optimal, sample
from sklearn.metrics.pairwise import polynomial_kernel

from qpsvm import CrammerSinger, Ordinal, Ranking, SoftMargin, WestonWatkins, cross_check, solve
from qpsvm.backends import IPM, SMO, Auto
from qpsvm.errors import InputError, NotCertifiedError
from qpsvm.estimators import SVC, SVR
from qpsvm.kernels import RBF, Polynomial
from qpsvm.solving.plan import plan_for

X = np.random.default_rng(0).normal(size=(2400, 3))
Y = np.digitize(X[:, 0] + np.sin(9 * X[:, 1]), [-1, 0, 1])


def names(svm):
    return [backend.name for _, backend in plan_for(svm.dual, "auto")]


@pytest.mark.parametrize("variant", [Ordinal, WestonWatkins, CrammerSinger, Ranking])
def test_the_variants_go_to_ipm_only_on_a_thin_factor(variant):
    settings = {"group": np.arange(len(X)) // 200} if variant is Ranking else {}
    assert names(variant(X, Y, **settings)) == ["ipm", "smo"]
    rough = names(variant(X, Y, kernel=RBF(10.0), **settings))
    assert rough == (["smo", "ipm"] if variant is Ordinal else ["smo"])


def test_a_backend_that_declines_is_left_out():
    points = sp.random(len(Y), 300, 0.01, "csr", random_state=0)
    assert "cd" in names(WestonWatkins(points, Y))
    assert "cd" not in names(CrammerSinger(points, Y))


def test_auto_hands_its_settings_to_smo():
    svm = SoftMargin(X[:100], Y[:100] > 1, kernel=RBF())
    assert solve(svm, Auto(SMO(trace=True))).trace and not solve(svm, Auto()).trace
    with pytest.raises(InputError, match="smo must be an SMO"):
        Auto(smo="ipm")


def test_an_estimator_gets_the_plan_of_solve_with_its_own_cache(monkeypatch):
    used = []
    for kind in SMO, IPM:

        def watched(self, qp, options, solve=kind.solve):
            used.append(self)
            return solve(self, qp, options)

        monkeypatch.setattr(kind, "solve", watched)
    SVR(kernel="poly", degree=2, C=1000, cache_size=7, shrinking=False).fit(X, Y + X[:, 2] ** 3)
    assert used == [SMO(cache_mb=7, shrinking=False), IPM()]
    used.clear()
    SVC(kernel="linear", cache_size=9, max_iter=99).fit(X[:4], [0, 1, 0, 1])
    assert used == [SMO(cache_mb=9)]


def test_a_cross_check_asks_a_backend_before_it_builds_the_qp():
    class Picky:
        name = "picky"

        def declines(self, program, side):
            return "" if side == "dual" else "not the primal"

        def solve(self, qp, options):
            return SMO().solve(qp, options)

    primal, dual = cross_check(SoftMargin(X[:30], Y[:30] > 1), Picky()).rows
    assert primal.reason == "not the primal" and dual.certified


def test_nothing_refines_unless_asked():
    svm = SoftMargin(X[:200], Y[:200] > 1, kernel=Polynomial(2))
    assert (solve(svm, "ipm").alpha == 0).any()
    assert (solve(svm, "ipm", refine=False, strict=False).alpha > 0).all()


@pytest.mark.parametrize("slack", ["l1", "l2"])
def test_a_kernel_of_low_rank_goes_to_ipm_without_its_whole_matrix(slack):
    X, y, _ = TALL  # the matrix would be past the limit of 1 GiB
    solution = solve(SoftMargin(X, y, C=1000, slack=slack, kernel=Polynomial(2)), time_limit=10)
    assert solution.backend == "ipm"
    points = np.column_stack([X, np.ones(len(X))])
    features = (points[:, :, None] * points[:, None]).reshape(len(X), -1)
    assert_optimal(solution, features @ (features.T @ solution.coef))


def test_rare_features_that_raise_the_rank_leave_the_problem_to_smo():
    X, y, _ = sample(2600)
    rare = sp.diags((np.arange(len(X)) % 13 == 5) * 1.0)
    points = sp.hstack([X[:, :2], rare], format="csr")
    solution = solve(SoftMargin(points, y, kernel=Polynomial(2)))
    assert solution.backend == "smo"
    assert_optimal(solution, polynomial_kernel(points, degree=2, gamma=1) @ solution.coef)


def test_an_easy_problem_with_many_features_is_left_to_smo():
    _, y, _ = sample(2600)
    points = np.random.default_rng(0).normal(size=(len(y), 400)) + y[:, None]
    solution = solve(SoftMargin(points, y))
    assert solution.backend == "smo"
    assert_linear_optimal(solution, points)


def test_a_large_problem_beyond_float64_is_refused_without_another_try():
    X, y, _ = sample(2600)
    with pytest.raises(NotCertifiedError, match=r"ipm said.*beyond float64"):
        solve(SoftMargin(X + 10, y, C=1e6, kernel=Polynomial(1) ** 2), time_limit=10)
