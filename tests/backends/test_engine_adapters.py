"""Limits, settings and warm starts of the general engines."""

import numpy as np
import pytest

from qpsvm import EpsilonSVR, LeastSquares, NuSVC, SoftMargin, cross_check, solve
from qpsvm.backends import CVXPY, OSQP
from qpsvm.errors import InputError
from qpsvm.kernels import RBF

rng = np.random.default_rng(0)
X = rng.standard_t(3, size=(60, 3))
TARGET = X[:, 0] + rng.normal(size=60)
Y = TARGET > 0
SVM = SoftMargin(X, Y, C=5, kernel=RBF())
GENERAL = [OSQP(), *map(CVXPY, ["CLARABEL", "SCS", "OSQP", "HIGHS"])]


@pytest.mark.parametrize("backend", GENERAL, ids=repr)
def test_every_iteration_limit_is_reported_as_one(backend):
    needed = solve(SVM, backend, refine=False, strict=False).iterations
    limits = np.linspace(1, needed - 1, 15).astype(int)
    statuses = {solve(SVM, backend, max_iter=limit, strict=False).status for limit in limits}
    assert "limit" in statuses and statuses <= {"limit", "optimal"}


@pytest.mark.parametrize("backend", GENERAL, ids=repr)
def test_a_time_limit_is_reported_as_one(backend):
    assert solve(SVM, backend, time_limit=1e-9, strict=False).status == "limit"


@pytest.mark.parametrize("backend", [*GENERAL, "smo", "ipm", "cd", "exact"], ids=repr)
@pytest.mark.parametrize("limit", [10**10, 10**30])
def test_a_huge_limit_is_no_limit(backend, limit):
    svm = SoftMargin(X[:12].round(1), Y[:12])
    assert solve(svm, backend, max_iter=limit, time_limit=limit).status == "optimal"


def test_the_tighter_of_two_limits_holds():
    assert solve(SVM, OSQP({"max_iter": 10**10}), max_iter=3, strict=False).iterations == 3
    assert solve(SVM, OSQP({"max_iter": 2}), max_iter=3, strict=False).iterations == 2


@pytest.mark.parametrize(
    "backend",
    [
        OSQP({"alpha": 5}),
        OSQP({"alpha": "high"}),
        OSQP({"max_iter": -1}),
        OSQP({"colour": 1}),
        CVXPY("OSQP", {"alpha": 5}),
        CVXPY("SCS", {"alpha": 5}),
        CVXPY("HIGHS", {"colour": 1}),
        CVXPY(settings={"max_iter": -1}),
        CVXPY(settings={"direct_solve_method": "guess"}),
    ],
    ids=repr,
)
def test_a_bad_setting_is_named(backend, capsys):
    with pytest.raises(InputError, match=f"refuses the settings.*{next(iter(backend.settings))}"):
        solve(SVM, backend)
    assert capsys.readouterr() == ("", "")


@pytest.mark.parametrize("make", [OSQP, lambda settings: CVXPY("OSQP", settings)])
def test_an_engine_prints_only_when_asked(make, capsys):
    unconstrained = LeastSquares(X, TARGET, bias=False)  # OSQP remarks on its empty active set
    solve(unconstrained, make({"verbose": False}))
    assert capsys.readouterr() == ("", "")
    solve(unconstrained, make({"verbose": True}))
    assert "OSQP" in capsys.readouterr().out


@pytest.mark.parametrize("side", ["primal", "dual"])
@pytest.mark.parametrize(
    "svm",
    [
        SVM,
        SoftMargin(X, Y),
        SoftMargin(X, Y, slack="l2", bias=False),
        SoftMargin(X, np.arange(60) % 2, C=1e-3, kernel=RBF()),  # no row is free
        NuSVC(X, Y, nu=0.6, kernel=RBF()),
        EpsilonSVR(X, TARGET, kernel=RBF()),
    ],
    ids=range(6),
)
def test_osqp_stops_at_its_first_check_when_started_at_the_optimum(svm, side):
    warm = solve(getattr(svm, side), "osqp", start=solve(svm, "smo"), refine=False)
    assert warm.iterations <= 25


def test_an_engine_without_a_time_limit_joins_a_cross_check():
    pytest.importorskip("piqp")
    check = cross_check(SVM, [CVXPY("PIQP"), "smo"])
    assert [row.engine for row in check.rows if row.certified] == ["piqp", "piqp", "smo"]
    assert not check.differences
    assert solve(SVM, CVXPY("PIQP"), max_iter=2, strict=False).status == "limit"
