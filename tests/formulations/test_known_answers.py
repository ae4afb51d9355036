"""Answers from outside: hand calculation, exact arithmetic, and published results."""

from fractions import Fraction

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.datasets import load_svmlight_file

from qpsvm import HardMargin, SoftMargin, cross_check, solve
from qpsvm.errors import KernelNotPSDError, NotCertifiedError, NotSeparableError, TooLargeError
from qpsvm.kernels import RBF, Polynomial
from qpsvm.testing import cases

CASES = {case.id: case for case in cases()}
BACKENDS = ["cvxpy", "osqp", "smo", "ipm", "exact"]
CELLS = [("primal", "cvxpy"), ("primal", "osqp"), *(("dual", backend) for backend in BACKENDS)]
SIX = SoftMargin([[1], [2], [4], [5], [7], [8]], [1, -1, -1, -1, 1, 1], C=100, kernel=Polynomial(2))
ALPHA = (Fraction(37, 15), Fraction(66, 25), 0, 0, Fraction(13, 75), 0)


def test_six_points_in_every_cell():
    check = cross_check(SIX, BACKENDS)
    solutions = [row.solution for row in check.rows if row.certified]
    assert check.agree and len(solutions) == len(CELLS)
    x = np.linspace(0, 9, 7)
    for solution in solutions:
        assert_allclose(solution.alpha, np.array(ALPHA, float), atol=1e-6)
        f = solution.model.decision_function(x[:, None])
        assert_allclose(f, 0.4 * x**2 - 3.2 * x + 3.8, atol=1e-6)
        assert (solution.free.tolist(), solution.bounded.tolist()) == ([0, 1, 4], [])


def test_six_points_in_fractions():
    exact = solve(SIX, "exact").exact
    assert (exact.alpha, exact.b) == (ALPHA, Fraction(19, 5))
    assert (exact.objective, exact.gap) == (Fraction(66, 25), 0)
    assert {type(v) for v in (*exact.alpha, exact.b, exact.objective)} == {Fraction}


def test_the_exact_answer_on_sixty_rows_meets_the_kkt_conditions_exactly():
    rng = np.random.default_rng(0)
    y = np.resize([1, -1], 60)
    X = rng.integers(-5, 6, (60, 3)) + y[:, None]
    exact = solve(SoftMargin(X, y, C=2, kernel=Polynomial(2)), "exact").exact
    alpha, y = np.array(exact.alpha), y.astype(object)
    margins = y * ((1 + X @ X.T).astype(object) ** 2 @ (alpha * y) + exact.b)
    assert alpha @ y == 0 and alpha.min() >= 0 and alpha.max() <= 2
    assert (margins[alpha < 2] >= 1).all() and (margins[alpha > 0] <= 1).all()


def test_the_exact_backend_states_its_size():
    with pytest.raises(TooLargeError, match="up to 200"):
        solve(SoftMargin(np.arange(202.0)[:, None], np.arange(202) % 2), "exact")


@pytest.mark.parametrize("case", cases())
def test_the_defaults_give_the_answer_or_the_error(case):
    if case.error:
        with pytest.raises(case.error):
            solve(case.formulation())
        return
    try:
        solution = solve(case.formulation())
    except NotCertifiedError as error:
        assert case.beyond_float64 and "float64" in str(error) and "Standardise" in str(error)
        return
    case.check(solution)
    if "w" in case.expect:
        assert_allclose(solution.w, case.expect["w"], rtol=1e-5, atol=1e-12)


@pytest.mark.parametrize("case", cases(solvable=True))
def test_two_engines_agree_on_each_case(case):
    check = cross_check(case.formulation())
    assert check.agree, check


@pytest.mark.parametrize(("side", "backend"), CELLS)
@pytest.mark.parametrize("name", ["no-free-sv", "svr-no-sv"])
def test_without_a_free_support_vector_b_is_the_middle_of_its_interval(name, side, backend):
    solution = solve(getattr(CASES[name].formulation(), side), backend)
    interval = CASES[name].expect["b_interval"]
    assert solution.b_interval == pytest.approx(interval)
    assert solution.b == pytest.approx(np.mean(interval)) and len(solution.free) == 0


def test_scale_and_balanced_count_a_weight_as_a_repeat():
    by_scale, by_class = CASES["weights-vs-repeats"], CASES["balanced-ignores-weights"]
    X, y, weight = by_scale.X, by_scale.y, by_scale.settings["sample_weight"]
    by_scale.check(solve(SoftMargin(X, y, kernel=RBF("scale"), sample_weight=weight)))
    by_class.check(solve(SoftMargin(X, y, class_weight="balanced", sample_weight=weight)))


@pytest.mark.parametrize(("side", "backend"), CELLS)
def test_classes_that_overlap_yield_a_point_of_both_hulls(side, backend):
    case = CASES["hard-nonseparable"]
    problem = getattr(case.formulation(), side)
    with pytest.raises(NotSeparableError, match="convex hulls") as caught:
        solve(problem, backend)
    weights = caught.value.weights
    for members in (case.y > 0, case.y < 0):
        assert weights.min() >= 0 and weights[members].sum() == pytest.approx(1)
        assert_allclose(weights[members] @ case.X[members], caught.value.witness)
    assert solve(problem, backend, strict=False).status == "infeasible"


@pytest.mark.parametrize("width", [1e-2, 1e-4, 1e-6, 1e-8])
def test_barely_separable_classes_are_separable(width):
    rng = np.random.default_rng(0)
    y = np.resize([1, -1], 40)
    X = np.column_stack([rng.normal(size=40), y * (width / 2 + rng.random(40))])
    X[:4] = np.column_stack([[-1, -1.5, 1, 1.5], y[:4] * width / 2])
    turn = np.array([[0.6, 0.8], [-0.8, 0.6]])
    assert solve(HardMargin(X @ turn, y)).margin == pytest.approx(width, rel=1e-6)
    X[:4, 1] *= -1
    with pytest.raises(NotSeparableError):
        solve(HardMargin(X @ turn, y))


def test_an_indefinite_kernel_comes_with_evidence():
    case = CASES["indefinite-sigmoid"]
    with pytest.raises(KernelNotPSDError) as caught:
        case.formulation()
    v, K = caught.value.witness, np.tanh(2 * case.X @ case.X.T + 1)
    assert v @ K @ v == pytest.approx(caught.value.eigenvalue) and caught.value.eigenvalue < 0


def test_heart_scale(data):
    check = cross_check(SoftMargin(*load_svmlight_file(data / "heart_scale"), kernel=RBF(1 / 13)))
    assert check.agree and check.objective == pytest.approx(100.87729155694, rel=1e-10)
    solutions = [row.solution for row in check.rows if row.certified]
    assert [(len(s.support), len(s.bounded)) for s in solutions] == [(132, 107)] * 5


def test_svmguide1(data):
    solution = solve(SoftMargin(*load_svmlight_file(data / "svmguide1"), kernel=RBF(0.25)), "smo")
    assert solution.objective == pytest.approx(1061.52896741487, rel=1e-9)
    X, y = load_svmlight_file(data / "svmguide1.t")
    assert (solution.model.predict(X) == y).mean() == pytest.approx(0.66925)


@pytest.mark.parametrize(("C", "share"), [(1e4, 0.62), (0.01, 0.85)])
def test_esl_mixture(data, C, share):
    table = np.loadtxt(data / "esl_mixture.csv", delimiter=",", skiprows=1)
    solution = solve(SoftMargin(table[:, :2], table[:, 2], C=C))
    assert abs(len(solution.support) - 200 * share) <= 2  # the book gives whole percentages
