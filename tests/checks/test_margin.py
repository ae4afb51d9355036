"""A large problem is confirmed on the rows near its margin, and a wrong answer is not."""

from dataclasses import replace

import numpy as np
import pytest
from sklearn.datasets import load_svmlight_file
from sklearn.preprocessing import scale
from sklearn.svm import SVC

import qpsvm
from qpsvm import SoftMargin, cross_check, solve
from qpsvm.backends import CVXPY, SMO
from qpsvm.checks import cross, margin
from qpsvm.checks.margin import OnMargin, Split
from qpsvm.kernels import RBF, Linear


def overlapping(n, seed=0):
    """Heavy tails, repeated rows and classes that overlap, so most α are on a bound."""
    rng = np.random.default_rng(seed)
    X = rng.standard_t(4, size=(n, 8)).round(1)
    X[-n // 20 :] = X[: n // 20]
    return X, X[:, 0] + np.sin(X[:, 1]) + rng.normal(size=n)


def on_margin(svm, split, engine=None):
    backend = OnMargin(engine or CVXPY(), split, svm.dual.scaled().alpha_unit)
    return solve(svm, backend, refine=False, strict=False)


@pytest.fixture(scope="module")
def large():
    X, t = overlapping(5100)
    return SoftMargin(X, t > 0, C=0.3, kernel=RBF(0.03))


def test_a_large_problem_is_confirmed_and_the_table_says_how(large):
    check = cross_check(large)
    last = check.rows[-1]
    assert check.agree and check.engines == ["smo", "clarabel"]
    assert last.backend == "cvxpy (margin)" and 4000 < last.held == last.to_dict()["held"] < 5100
    assert f"{last.held:,} held where smo left them" in str(check)
    assert "clarabel on the rows near the margin only" in check.verdict
    peer = SVC(C=0.3, gamma=0.03, tol=1e-6).fit(large.X, large.y)
    ours = last.solution.model.decision_function(large.X[:300])
    np.testing.assert_allclose(ours, peer.decision_function(large.X[:300]), atol=1e-4)


def test_named_engines_that_are_too_small_get_the_margin(large):
    check = cross_check(large, ["smo", "piqp", "highs"], sides="dual")
    assert check.agree and check.engines == ["smo", "piqp", "highs"]
    assert [row.held > 0 for row in check.rows] == [False, False, False, True, True]


@pytest.mark.parametrize(("C", "verdict"), [(0.3003, "DISAGREE"), (0.6, "UNCONFIRMED")])
def test_a_first_answer_that_was_wrongly_certified_is_not_confirmed(large, monkeypatch, C, verdict):
    """The optimum for another C, with the certificate of the right one."""
    right, other = solve(large), solve(SoftMargin(large.X, large.y, C=C, kernel=RBF(0.03)))
    point = qpsvm.certificate.Point(large, qpsvm.problems.Answer(other.alpha * 0.3 / C))
    forged = replace(right, point=point)

    def forging(problem, backend, **options):
        return forged if isinstance(backend, SMO) else solve(problem, backend, **options)

    monkeypatch.setattr(cross, "solve", forging)
    check = cross_check(large)
    assert check.rows[5].solution is forged and check.rows[-1].held > 0
    assert not check.agree and check.verdict.startswith(verdict)


def test_a_wrong_held_set_is_not_confirmed(large, monkeypatch):
    first = solve(large)
    split = Split.at(first)
    held = np.setdiff1d(first.bounded, split.rows)
    split.alpha[held[np.abs(first.point.residual[held]).argmin()]] = 0.0  # the least harmful
    monkeypatch.setattr(Split, "at", lambda solution: split)
    check = cross_check(large)
    assert [row.status for row in check.rows[-2:]] == ["inaccurate", "inaccurate"]
    assert check.verdict.startswith("UNCONFIRMED") and "complementarity" in check.rows[-1].reason


def test_too_many_free_rows_leave_it_unconfirmed_and_say_so():
    X, t = overlapping(3600)
    check = cross_check(qpsvm.LeastSquares(X, t, C=0.1, kernel=RBF(0.3)))
    assert not check.agree and check.engines == ["smo"]
    assert check.rows[-1].reason == "even the 3,600 rows on or near the margin are too many"


def test_the_engine_gets_no_start_and_only_its_rows():
    X, t = overlapping(600)
    svm, seen = SoftMargin(X, t > 0, kernel=RBF(0.03)), []

    class Watched(CVXPY):
        def solve(self, qp, options):
            seen.append((len(qp.q), options.start))
            return super().solve(qp, options)

    first = solve(svm)
    assert on_margin(svm, Split.at(first), Watched()).status == "optimal"
    [(size, start)] = seen
    assert start is None and len(first.free) < size <= len(first.free) + margin.NEAR


def levels(t):
    return np.digitize(t, np.quantile(t, [1 / 3, 2 / 3]))


def filled(t):
    return np.where(np.arange(len(t)) == 7, 1e30, t)


VARIANTS = {
    "weights": lambda X, t, **k: SoftMargin(X, t > 0, sample_weight=np.arange(len(t)) % 4, **k),
    "no bias": lambda X, t, **k: SoftMargin(X, t > 0, bias=False, **k),
    "none free": lambda X, t, **k: SoftMargin(X, t > np.median(t), C=1e-4, **k),
    "huber": lambda X, t, **k: SoftMargin(X, t > 0, slack="huber", delta=0.2, **k),
    "fill value": lambda X, t, **k: qpsvm.EpsilonSVR(X, 50 + filled(t), **k),
    "nu-svc": lambda X, t, **k: qpsvm.NuSVC(X, t > 0, nu=0.8, **k),
    "nu-svr": lambda X, t, **k: qpsvm.NuSVR(X, t, C=30, **k),
    "svdd": lambda X, t, **k: qpsvm.SVDD(X, C=0.02, **k),
    "ordinal": lambda X, t, **k: qpsvm.Ordinal(X, levels(t), **k),
    "weston-watkins": lambda X, t, **k: qpsvm.WestonWatkins(X, levels(t), **k),
    "crammer-singer": lambda X, t, **k: qpsvm.CrammerSinger(X, levels(t), **k),
    "with biases": lambda X, t, **k: qpsvm.CrammerSinger(X, levels(t), bias=True, **k),
}


@pytest.mark.parametrize("kernel", [Linear(), RBF(0.03)], ids=["linear", "rbf"])
@pytest.mark.parametrize("name", VARIANTS)
def test_any_formulation_splits(name, kernel, monkeypatch):
    monkeypatch.setattr(margin, "NEAR", 30)
    svm = VARIANTS[name](*overlapping(200, seed=1), kernel=kernel)
    first = solve(svm)
    split = Split.at(first)
    second = on_margin(svm, split)
    assert second.status == "optimal" and split.held > len(svm.live) / 3
    assert second.objective == pytest.approx(first.objective, rel=1e-7)


def test_an_interior_point_answer_splits_too():
    X, t = overlapping(600)
    svm = SoftMargin(X, t > 0)
    split = Split.at(solve(svm, "ipm", refine=False))
    assert split.held > 350 and on_margin(svm, split).status == "optimal"


@pytest.mark.parametrize("prepare", [np.asarray, scale], ids=["raw", "standardised"])
def test_magic04(data, prepare):
    X, y = load_svmlight_file(data / "magic04")
    assert cross_check(SoftMargin(prepare(X.toarray()), y, kernel=RBF())).agree
