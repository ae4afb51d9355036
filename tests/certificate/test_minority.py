"""No minority of rows can loosen the certificate on the others, nor keep the solvers from it."""

import numpy as np
import pytest
import textbook
from sklearn import svm
from sklearn.datasets import load_svmlight_file
from sklearn.metrics.pairwise import rbf_kernel

import qpsvm
from qpsvm import EpsilonSVR, OneClass, SoftMargin, audit, certify, cross_check, prove, solve
from qpsvm.backends import SMO
from qpsvm.kernels import RBF, Linear, Polynomial, Precomputed

N = 60
FILLS = [1e3, 999_999_999, 1e20, -9.97e36]
REGRESSIONS = {
    "l1": (EpsilonSVR, {"C": 10}),
    "huber": (EpsilonSVR, {"C": 10, "slack": "huber"}),
    "nu": (qpsvm.NuSVR, {"C": 300, "nu": 0.9}),
    "quantile": (qpsvm.Quantile, {"C": 10, "tau": 0.4}),
}
KERNELS = pytest.mark.parametrize("kernel", [Linear(), RBF(0.3)], ids=["linear", "rbf"])


def sample(seed=0):
    rng = np.random.default_rng(seed)
    y = np.resize([1.0, -1.0], N)
    X = rng.normal(size=(N, 3)) + 0.6 * y[:, None]
    return X, y, np.sin(X[:, 0]) + X[:, 1] + 0.3 * rng.normal(size=N)


def filled(target, rows, value):
    return np.where(np.arange(N) < rows, value, target)


def truncated(problem, steps):
    return solve(problem, SMO(working_set=2), max_iter=steps, strict=False)


@KERNELS
@pytest.mark.parametrize("rows", [1, 15])
@pytest.mark.parametrize("fill", FILLS)
@pytest.mark.parametrize("kind", REGRESSIONS)
def test_a_fill_value_pulls_no_harder_than_a_large_target(kind, fill, rows, kernel):
    X, _, target = sample()
    make, settings = REGRESSIONS[kind]
    near, far = (
        make(X, filled(target, rows, value), kernel=kernel, **settings)
        for value in (500 * np.sign(fill), fill)
    )
    expected = solve(near, "osqp").model.predict(X)
    for backend in ("auto", "smo", "ipm"):
        assert solve(far, backend).model.predict(X) == pytest.approx(expected, abs=1e-5)
    for steps in (3, 30):
        assert not certify(far, alpha=truncated(far, steps).alpha).ok


@pytest.mark.filterwarnings("ignore")
def test_the_gap_of_an_audit_does_not_depend_on_the_fill_value():
    X, _, target = sample()
    reports = [
        audit(svm.SVR(C=10, max_iter=3).fit(X, y), X, y)
        for y in (filled(target, 1, fill) for fill in (1e3, 1e9, 1e20))
    ]
    assert reports[0].gap > 1
    assert [report.gap for report in reports] == pytest.approx([reports[0].gap] * 3)


@pytest.mark.parametrize("fill", FILLS)
def test_most_targets_equal_and_the_rest_a_fill_value(fill):
    X, *_ = sample()
    problem = EpsilonSVR(X, filled(np.zeros(N), 2, fill), epsilon=0, kernel=RBF(0.3))
    near = filled(np.zeros(N), 2, 100 * np.sign(fill))
    expected = textbook.epsilon_svr(rbf_kernel(X, gamma=0.3), near, np.ones(N), 1, 0).decision
    assert solve(problem).model.predict(X) == pytest.approx(expected, abs=1e-5)
    assert not truncated(problem, 10).kkt.ok


@pytest.mark.parametrize("fill", FILLS[1:])
def test_a_cross_check_agrees_only_on_equal_functions(fill):
    X, _, target = sample()
    check = cross_check(EpsilonSVR(X, filled(target, 1, fill), C=10, kernel=RBF(0.3)))
    assert check.agree
    assert max(row.distance for row in check.rows if row.certified) < 1e-4


def extreme_problems(seed):
    """Problems whose first rows are extreme in their features, kernel values or weights."""
    X, y, target = sample(seed)
    far, heavy = X.copy(), filled(np.ones(N), 2, 1e12)
    far[0] *= 1e9
    K = rbf_kernel(X, gamma=0.3)
    K[0, 0] = 1e30
    return {
        "far row": SoftMargin(far, y),
        "far row, regression": EpsilonSVR(far, target),
        "far row, one class": OneClass(far + 3, nu=0.3),
        "far row, ν": qpsvm.NuSVC(far, y, nu=0.7),
        "far row, ball": qpsvm.SVDD(far / 1e3, C=0.1),
        "kernel value": SoftMargin(K, y, kernel=Precomputed()),
        "heavy rows": SoftMargin(X, y, kernel=RBF(0.3), sample_weight=heavy),
        "heavy rows, squared": SoftMargin(X, y, slack="l2", sample_weight=heavy),
        "tiny C": SoftMargin(X, y, C=1e-8, slack="l2", kernel=RBF(0.3)),
    }


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("name", extreme_problems(0))
def test_extreme_rows_are_solved_and_excuse_no_other_row(name, seed):
    problem = extreme_problems(seed)[name]
    best = solve(problem)
    assert prove(best).distance <= 1e-6 * best.point.squared_norm**0.5
    outputs = best.model.decision_function(problem.X)[2:]
    for steps in (2, 10):
        cut = truncated(problem, steps)
        error = np.abs(cut.model.decision_function(problem.X)[2:] - outputs).max()
        assert not cut.kkt.ok or error <= 1e-3 * np.ptp(outputs)
        assert error <= cut.kkt.accuracy.f_worst
    if best.b_interval[0] == best.b_interval[1]:
        moved = best.b + 1e-2 * np.ptp(outputs)
        assert not certify(problem, alpha=best.alpha, w=best.w, b=moved).ok


def test_two_heavy_rows_that_cancel_hide_no_error_in_the_equality():
    X, y, _ = sample()
    X[1] = X[0]
    problem = SoftMargin(X, y, sample_weight=filled(np.ones(N), 2, 1e20))
    alpha = filled(np.where(y > 0, 1.0, 0.0), 2, 1e20)
    assert not certify(problem, alpha=alpha, w=np.zeros(3), b=1.0).ok


def test_the_report_shows_its_yardsticks_and_the_error_in_the_users_units():
    X, _, target = sample()
    reports = [
        truncated(EpsilonSVR(X, unit * target, C=unit, epsilon=0.1 * unit, kernel=RBF()), 100).kkt
        for unit in (1, 1024)
    ]
    assert reports[1].accuracy.f == pytest.approx(1024 * reports[0].accuracy.f)
    spread = np.median(np.abs(target - np.median(target)))
    assert reports[0].yardsticks.output == pytest.approx(spread, rel=0.2)
    assert "yardsticks: outputs" in str(reports[0]) and "f is within" in str(reports[0])
    assert reports[0].to_dict()["accuracy"]["f"] == reports[0].accuracy.f


def test_the_report_says_how_much_a_rounded_gram_matrix_was_allowed():
    X, y, _ = sample()
    problem = SoftMargin(np.float32(X @ X.T), y, kernel=Precomputed())
    for backend in ("smo", "exact"):
        report = solve(problem, backend).kkt
        assert 0 < report.allowance < 1e-5 and "allowed for" in str(report)


@pytest.mark.parametrize(("degree", "optimum"), [(6, -1.90176726e-22), (8, -3.39660209e-29)])
def test_one_class_on_raw_spambase(data, degree, optimum):
    X = load_svmlight_file(data / "spambase")[0].toarray()  # the optima are textbook SMO's
    problem = OneClass(X, nu=0.1, kernel=Polynomial(degree, "scale", 0))
    assert solve(problem).objective == pytest.approx(optimum, rel=1e-5, abs=0)


def test_a_high_degree_on_heavy_tails_is_solved():
    rng = np.random.default_rng(0)
    X = rng.lognormal(0, 2, (400, 30))
    problem = SoftMargin(X, X[:, 0] > X[:, 1], kernel=Polynomial(8, "scale", 0))
    assert prove(solve(problem, "smo")).relative_width < 1e-6


@pytest.mark.parametrize("factor", [1e3, 1e5, 1e6, 1e8])
@pytest.mark.parametrize("make", [qpsvm.LeastSquares, EpsilonSVR])
def test_the_rounding_of_many_far_rows_cannot_drop_what_they_ask_of_the_others(make, factor):
    X, _, target = sample()
    X[45:] *= factor
    solution = solve(make(X, target, kernel=Polynomial(2)), strict=False)
    assert solution.kkt.ok or factor > 1e3
    assert not solution.kkt.ok or prove(solution).distance < 1e-3


def with_isolated_rows(count):
    """Ordinary points, and then some whose RBF value with every other point is exactly 0."""
    X, _, target = sample()
    X[N - count :] = 1000 + 100 * np.arange(count)[:, None]
    return X, target


@pytest.mark.parametrize("fill", [1e12, 1e20])
def test_many_fitted_fill_values_do_not_excuse_the_rows_that_they_cannot_reach(fill):
    X, target = with_isolated_rows(20)
    target[40:] = fill
    problem = qpsvm.LeastSquares(X, target, C=10, kernel=RBF(1), bias=False)
    K = rbf_kernel(X[:40], gamma=1)
    coef = np.linalg.solve(K + np.eye(40) / 10, target[:40])
    assert solve(problem).model.predict(X[:40]) == pytest.approx(K @ coef, abs=1e-5)
    assert not certify(problem, coef=np.r_[0 * coef, np.full(20, fill / 1.1)]).ok


@pytest.mark.parametrize("C", [1e4, 1e8])
def test_fill_values_among_zeros_do_not_excuse_the_one_ordinary_target(C):
    X, _ = with_isolated_rows(12)
    target = np.r_[np.zeros(47), 3, 999_999_999 * np.resize([1, -1], 12)]
    problem = EpsilonSVR(X, target, C=C, epsilon=0, kernel=RBF(1))
    assert solve(problem).model.predict(X[:48]) == pytest.approx(target[:48], abs=1e-4)
    assert not certify(problem, coef=np.r_[np.zeros(48), C * np.resize([1, -1], 12)], b=0).ok
