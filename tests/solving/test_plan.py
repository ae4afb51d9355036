"""The choice of backends."""

import numpy as np
import pytest
import scipy.sparse as sp

from qpsvm import CrammerSinger, Ordinal, Ranking, SoftMargin, WestonWatkins, cross_check, solve
from qpsvm.backends import IPM, SMO, Auto
from qpsvm.errors import InputError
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
