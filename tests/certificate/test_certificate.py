"""Planted faults are each caught, by the certificate and by the cross-check."""

import json
from dataclasses import dataclass, replace

import numpy as np
import pytest
import scipy.sparse as sp
import textbook

from qpsvm import SVDD, EpsilonSVR, HardMargin, OneClass, SoftMargin, certify, cross_check, solve
from qpsvm.backends import CVXPY, SMO, Result
from qpsvm.checks.agreement import Comparison
from qpsvm.errors import InputError, NotCertifiedError, NotSeparableError
from qpsvm.kernels import RBF, Linear
from qpsvm.problems import Dual, Primal
from qpsvm.qp import RowGram

rng = np.random.default_rng(2)
Y = np.resize([1.0, -1.0], 24)
X = rng.normal(size=(24, 3)) + 0.5 * Y[:, None]
L1, L2 = (SoftMargin(X, Y, C=2, slack=slack, kernel=RBF(0.5)) for slack in ("l1", "l2"))


@dataclass
class Tampered:
    """SMO, with its QP or its result changed."""

    before: object = None
    after: object = None
    name: str = "tampered"

    def solve(self, qp, options):
        result = SMO().solve(self.before(qp) if self.before else qp, options)
        return self.after(result) if self.after else result


def first_flipped(qp):
    signs = np.where(np.arange(len(qp.q)) == 0, -1.0, 1.0)
    return replace(qp, Q=RowGram(qp.S.scaled(signs), qp.gram))


FAULTS = {
    "flipped sign": Tampered(before=lambda qp: first_flipped(qp)),
    "halved ridge": Tampered(before=lambda qp: replace(qp, ridge=qp.ridge / 2)),
    "shifted b": Tampered(after=lambda result: replace(result, y=result.y + 1e-4)),
    "false success": Tampered(after=lambda result: Result(0 * result.x, status="solved")),
    "NaN": Tampered(after=lambda result: replace(result, x=result.x * np.nan)),
    "overflow": Tampered(after=lambda result: replace(result, x=result.x * 1e300)),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_in_a_backend_is_caught(fault):
    assert solve(L2, Tampered(), refine=False).status == "optimal"
    with pytest.raises(NotCertifiedError, match="not optimal") as caught:
        solve(L2, FAULTS[fault], refine=False)
    assert caught.value.solution.status == "inaccurate"
    check = cross_check(L2, ["cvxpy", FAULTS[fault]], sides="dual")
    assert [row.status for row in check.rows] == ["optimal", "inaccurate"]
    assert not check.agree and "dual on tampered: it said" in str(check)


@pytest.mark.parametrize("side", [Primal, Dual])
def test_a_fault_in_one_derivation_fails_that_side_alone(side, monkeypatch):
    def halved(self, program=side.program):
        return replace(program(self), ridge=program(self).ridge / 2)

    monkeypatch.setattr(side, "program", halved, raising=False)
    rows = cross_check(L2, ["cvxpy", "osqp"]).rows
    assert {row.side for row in rows if not row.certified} == {side.__name__.lower()}


def test_each_condition_names_its_row():
    optimum = solve(L1)
    alpha, inside = optimum.alpha.copy(), np.setdiff1d(np.arange(24), optimum.support)[0]
    alpha[inside] = -1e-3
    report = certify(L1, alpha=alpha, b=optimum.b)
    assert report.dual_feasibility.rows == (inside,)
    assert report.dual_feasibility.absolute == pytest.approx(1e-3)
    assert report.equality.absolute == pytest.approx(1e-3)
    assert json.loads(json.dumps(report.to_dict()))["ok"] is False

    svm = HardMargin([[0.0], [2.0], [5.0]], [-1, 1, 1])  # the optimum is f = x − 1
    report = certify(svm, alpha=[0.5, 0.5, 0], b=-1.25)
    assert (report.primal_feasibility.rows, report.primal_feasibility.absolute) == ((1,), 0.25)
    assert report.complementarity.rows in ((0, 1), (1, 0))
    assert certify(svm, alpha=[0.5, 0.5, 0], b=-1, w=[1]).ok
    assert certify(svm, alpha=[0.5, 0.5, 0], b=-1.1, w=[1.1]).stationarity.rows[0] == 2


@pytest.mark.parametrize("slack", ["l1", "l2", "huber"])
def test_the_optimum_lies_between_the_objectives_of_any_answer(slack):
    optimum = textbook.soft_margin(X @ X.T, Y, np.ones(24), 2, slack).objective
    svm, draw = SoftMargin(X, Y, C=2, slack=slack), np.random.default_rng(0)
    best = solve(svm)
    for size in np.logspace(-5, 1, 40):
        alpha, b = best.alpha + size * draw.normal(size=24), best.b + size * draw.normal()
        report = certify(svm, alpha=alpha, b=b)
        assert report.dual_objective - 1e-9 <= optimum <= report.primal_objective + 1e-9
        assert not report.ok


@pytest.mark.parametrize("unit", [1e-6, 1e6])
def test_residuals_are_scale_free(unit):
    coef = solve(EpsilonSVR(X, X[:, 0] ** 2, kernel=RBF())).coef * 0.999
    plain, scaled = (
        certify(EpsilonSVR(X, u * X[:, 0] ** 2, C=u, epsilon=0.1 * u, kernel=RBF()), coef=u * coef)
        for u in (1, unit)
    )
    assert (scaled.gap, scaled.residual) == pytest.approx((plain.gap, plain.residual), rel=1e-6)


@pytest.mark.parametrize("slack", ["l1", "l2"])
@pytest.mark.parametrize("kernel", [Linear(), RBF(0.5)], ids=["linear", "rbf"])
def test_huge_multipliers_that_cancel_do_not_hide_the_others(kernel, slack):
    points = np.array([[-2.0], [-1], [1], [2], [0], [0]])  # the last point has both labels
    svm = SoftMargin(points, [-1, -1, 1, 1, -1, 1], C=1e8, slack=slack, kernel=kernel)
    optimum = solve(svm)
    assert {1, 2, 4, 5} <= set(optimum.support)
    # Twice the optimal w costs a relative 1e-8 of the objective.
    assert not certify(svm, alpha=optimum.alpha * [2, 2, 2, 2, 1, 1], b=0).ok


@pytest.mark.parametrize("offset", [0, 1e3, 1e7, 1e9])
def test_a_ball_far_from_the_origin_is_not_excused_by_its_large_targets(offset):
    svm = SVDD(np.array([[-1.0], [0], [1]]) + offset, C=2)  # its centre is the middle point
    assert not certify(svm, alpha=[0.4, 0, 0.6]).ok
    assert certify(svm, alpha=[0.5, 0, 0.5]).ok


def test_one_class_optima_without_any_scale_are_certified():
    with pytest.raises(InputError, match="w = 0"):
        _ = solve(OneClass(X - X.mean(axis=0))).model
    assert solve(OneClass(X - X.mean(axis=0))).w == pytest.approx(0, abs=1e-6)
    assert solve(OneClass(np.ones((5, 2)))).objective == pytest.approx(-1)


@pytest.mark.parametrize(
    ("answer", "message"),
    [
        ({}, "needs alpha, coef or w"),
        ({"alpha": Y, "coef": Y}, "not both"),
        ({"alpha": Y[:5]}, "alpha must have 24 entries"),
        ({"coef": Y * np.nan}, "coef has NaN in row 0"),
        ({"alpha": Y, "b": np.inf}, "b has infinity"),
        ({"w": [1, 2, 3]}, "only for the linear kernel"),
        ({"alpha": Y, "variables": {"ρ": 1}}, "one of 'b'"),
        ({"alpha": Y, "tol": 0}, "tol"),
    ],
)
def test_an_unusable_answer_is_an_error(answer, message):
    with pytest.raises(InputError, match=message):
        certify(L1, **answer)


def test_the_table_has_every_cell_and_says_why_one_cannot_run():
    check = cross_check(L1)
    table = json.loads(json.dumps(check.to_dict(), allow_nan=False))
    assert table["agree"] and check.engines == ["clarabel", "osqp", "smo"]
    assert [(row["side"], row["backend"]) for row in table["rows"]] == [
        (side, backend) for side in ("primal", "dual") for backend in ("cvxpy", "osqp", "smo")
    ]
    assert "primal on smo: smo solves the dual only" in str(check)
    assert not any(row.solution.refined for row in check.rows if row.solution)


def test_one_engine_under_two_names_is_no_second_opinion():
    check = cross_check(L1, ["osqp", CVXPY("OSQP")])
    assert sum(row.certified for row in check.rows) >= 3 and not check.agree


def test_a_crash_loses_one_cell_and_its_name_stays_text():
    broken = Tampered(before=lambda qp: 1 / 0, name="<b>mine</b>")
    check = cross_check(L1, ["cvxpy", "smo", broken], sides=["dual"])
    assert check.agree and check.rows[2].status == "failed"
    assert "ZeroDivisionError" in check.rows[2].reason
    assert "<b>" not in check._repr_html_() and "&lt;b&gt;mine" in check._repr_html_()


def test_certified_answers_to_different_problems_differ():
    problems = (SoftMargin(X, Y), SoftMargin(X, Y, C=1.01), SoftMargin(X, -Y))
    one, dearer, mirrored = map(solve, problems)
    comparison = Comparison([one])
    assert comparison.difference(one, solve(problems[0], "cvxpy")) == ""
    assert "objectives differ" in comparison.difference(one, dearer)
    assert "decision values differ" in comparison.difference(one, mirrored)
    assert not replace(cross_check(L1), differences=("a and b differ",)).agree


def test_general_solvers_skip_a_large_problem_and_two_engines_remain():
    points = np.random.default_rng(0).normal(size=(1600, 2))
    check = cross_check(SoftMargin(points, points[:, 0] > 0, kernel=RBF(0.1)))
    assert check.agree and check.engines == ["smo", "ipm"]
    assert "1,600 rows would be slow" in check.rows[0].reason


@pytest.mark.parametrize(("d", "status"), [(1, "optimal"), (20, "skipped")])
def test_ipm_joins_a_large_cross_check_only_at_a_low_rank(d, status):
    points = np.random.default_rng(0).normal(size=(3600, d))
    last = cross_check(SoftMargin(points, points[:, 0] > 0, kernel=RBF(0.1))).rows[6]
    assert (last.backend, last.status) == ("ipm", status)
    assert ("3,600 rows would be slow" in last.reason) == (status == "skipped")


def test_no_primal_is_built_for_a_solver_of_duals():
    points = np.random.default_rng(0).normal(size=(5001, 2))  # building it would be refused
    check = cross_check(SoftMargin(points, points[:, 0] > 0, kernel=RBF()), "smo", sides="primal")
    assert check.rows[0].reason == "smo solves the dual only"


def test_general_solvers_skip_millions_of_sparse_columns():
    points = sp.csr_matrix(([1.0, -1.0], [2_300_000, 0], [0, 1, 2]))
    check = cross_check(SoftMargin(points, [1, 0]))
    assert check.agree and "2 rows of 2,300,001 features would be slow" in check.rows[0].reason


def test_a_fault_of_the_problem_ends_a_cross_check():
    with pytest.raises(NotSeparableError):
        cross_check(HardMargin([[0], [1], [2]], [1, 0, 1]))
    for arguments in ({"backends": []}, {"backends": ["simplex"]}, {"sides": "left"}):
        with pytest.raises(InputError):
            cross_check(L1, **arguments)
