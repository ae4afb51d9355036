"""`compare` tells an error from an optimum that is not unique."""

import json
from dataclasses import replace

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose
from scipy.optimize import linprog

import qpsvm
from qpsvm import Formulation, Penalty, Rows, SoftMargin, compare, solve
from qpsvm.certificate import Point
from qpsvm.checks import sizes
from qpsvm.errors import InputError, NotSeparableError, TooLargeError
from qpsvm.kernels import RBF, Linear, Polynomial
from qpsvm.problems import Answer

rng = np.random.default_rng(0)
LEVELS = np.arange(30) % 3
X = rng.normal(size=(30, 2)) + LEVELS[:, None]
Y, T = np.where(LEVELS > 0, 1.0, -1.0), X[:, 0] + rng.normal(size=30)
KINDS = {
    "hard": lambda X, k: qpsvm.HardMargin(X + 9 * Y[:, None], Y, kernel=k),
    "l1": lambda X, k: SoftMargin(X, Y, kernel=k, sample_weight=np.arange(30) % 4),
    "l2": lambda X, k: SoftMargin(X, Y, slack="l2", kernel=k),
    "huber": lambda X, k: SoftMargin(X, Y, slack="huber", kernel=k),
    "nu": lambda X, k: qpsvm.NuSVC(X, Y, nu=0.6, kernel=k),
    "squares": lambda X, k: qpsvm.LeastSquares(X, Y, kernel=k),
    "svr": lambda X, k: qpsvm.EpsilonSVR(X, T, kernel=k),
    "nusvr": lambda X, k: qpsvm.NuSVR(X, T, kernel=k),
    "quantile": lambda X, k: qpsvm.Quantile(X, T, kernel=k),
    "one": lambda X, k: qpsvm.OneClass(X + 5, kernel=k),
    "ball": lambda X, k: qpsvm.SVDD(X, C=0.1, kernel=k),
    "ranking": lambda X, k: qpsvm.Ranking(X, LEVELS, C=0.1, kernel=k),
    "ordinal": lambda X, k: qpsvm.Ordinal(X, LEVELS, kernel=k),
    "ww": lambda X, k: qpsvm.WestonWatkins(X, LEVELS, kernel=k),
    "cs": lambda X, k: qpsvm.CrammerSinger(X, LEVELS, kernel=k),
    "own": lambda X, k: Formulation(
        X, Rows(1, T, Penalty(lower=-1, upper=2)), kernel=k, bias=True, columns={"β": [0]}
    ),
}
KERNELS = [Linear(), RBF(0.5), Polynomial(2, 0.3)]


def claimed(solution, alpha=None, u=None):
    """The solution with another answer, under its old status and certificate."""
    alpha = solution.alpha if alpha is None else np.array(alpha, float)
    u = solution.point.u if u is None else np.array(u, float)
    return replace(solution, point=Point(solution.formulation, Answer(alpha, u)))


def verdicts(comparison):
    return {key: line.verdict for key, line in comparison.quantities.items() if line.verdict}


@pytest.mark.parametrize("kernel", KERNELS, ids=str)
@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("points", [X, X.round()], ids=["plain", "grid"])
def test_both_sides_agree_and_a_spoiled_answer_is_an_error(kind, kernel, points):
    found = compare(KINDS[kind](points, kernel))
    assert found and found.names == ("primal", "dual"), found
    assert "error" not in verdicts(found).values()
    f = found.second.model.decision_function(found.second.formulation.X)
    if kind not in ("ordinal", "ww", "cs"):
        assert_allclose(found["f"].second, np.abs(f).max(), atol=1e-7)
    wrong = compare(found.first, claimed(found.second, found.second.alpha * 1.01))
    assert not wrong and set(verdicts(wrong).values()) <= {"same", "error"}
    assert wrong["alpha"].verdict == "error" and "dual answer is not" in wrong.verdict
    json.dumps([found.to_dict(), wrong.to_dict()], allow_nan=False)


@pytest.mark.parametrize("kernel", KERNELS, ids=str)
def test_a_repeated_row_shares_its_multiplier_in_any_way(kernel):
    solution = solve(qpsvm.HardMargin([[0], [2], [2]], [0, 1, 1], kernel=kernel))
    a = solution.alpha[0]
    found = compare(claimed(solution, [a, a, 0]), claimed(solution, [a, a / 4, 3 * a / 4]))
    assert [key for key, word in verdicts(found).items() if word != "same"] == ["alpha"]
    assert found["alpha"].verdict == "not unique" and found.verdict.startswith("NOT UNIQUE")
    assert found.changed.to_frame()[["row", "first", "second"]].values.tolist() == [
        [2, "zero", "free"]
    ]
    # The same w and objective, but outside the box.
    outside = compare(solution, claimed(solution, [a, 2 * a, -a]))
    assert outside["w"].verdict == "same" and outside["alpha"].verdict == "error"


def test_b_is_not_unique_inside_its_interval_and_an_error_outside():
    # α = C on both, so w = 0.2, and both stay inside the margin for −0.8 ≤ b ≤ 0.8.
    solution = solve(SoftMargin([[-1], [1]], [0, 1], C=0.1))
    inside = compare(solution, claimed(solution, u=solution.point.u + 0.7))
    assert_allclose([inside["least b"].first, inside["greatest b"].first], [-0.8, 0.8])
    assert [inside[key].verdict for key in ("b", "f", "slack")] == ["not unique"] * 3
    assert inside and inside["alpha"].verdict == "same"
    outside = compare(solution, claimed(solution, u=solution.point.u + 0.801))
    assert not outside and outside["b"].verdict == "error"


def test_a_constant_added_to_every_bias_is_not_unique():
    solution = solve(qpsvm.WestonWatkins(X, LEVELS))
    found = compare(solution, claimed(solution, u=solution.point.u + 1))
    assert (found["b"].verdict, found["slack"].verdict) == ("not unique", "same")


@pytest.mark.parametrize("kernel", [Linear(), RBF(0.5)], ids=str)
def test_an_ill_conditioned_unique_alpha_is_not_called_not_unique(kernel):
    # The last point is 1e-8 further out than its neighbour, so its α is 0 at the one optimum.
    solution = solve(qpsvm.HardMargin([[0], [2], [2 + 1e-8]], [0, 1, 1], kernel=kernel))
    a = solution.alpha[0]
    found = compare(claimed(solution, [a, a, 0]), claimed(solution, [a, 0, a]))
    assert found and found["alpha"].verdict == "within tol"


def test_a_wrong_w_is_an_error_where_most_points_nearly_coincide():
    solution = solve(qpsvm.HardMargin([[0], [2], [2], [2 + 1e-8]], [0, 1, 1, 1]))
    right, wrong = [0.5, 0.5, 0, 0], [0.51, 0, 0.51, 0]
    found = compare(*(claimed(solution, alpha, [np.nan]) for alpha in (right, wrong)))
    assert not found and found["w"].verdict == found["alpha"].verdict == "error"


def test_rows_that_are_only_nearly_on_the_margin_do_not_make_alpha_not_unique():
    # Three points on a line are dependent, but the middle one's target is 1e-8 off theirs.
    svm = qpsvm.Quantile([[-1], [0], [1]], [0, 1e-8, 0], C=10)
    solution = solve(svm)
    found = compare(
        claimed(solution, [0, 0, 0], [0]), claimed(solution, [-1, 2, -1], [0]), tol=1e-4
    )
    assert found["alpha"].verdict != "not unique"


def test_two_equal_wrong_answers_are_an_error_and_so_is_a_rough_one():
    svm = SoftMargin(X, Y, kernel=RBF(0.5))
    early = solve(svm, "smo", max_iter=3, strict=False)
    assert "neither" in compare(early, early).verdict
    rough = solve(svm, qpsvm.backends.SMO(working_set=2), tol=1e-2)
    assert not compare(solve(svm), rough) and compare(solve(svm), rough, tol=1e-2)


@pytest.mark.parametrize("seed", range(40))
def test_not_unique_is_what_a_linear_program_finds(seed):
    rng = np.random.default_rng(seed)
    points = rng.standard_t(2, size=(24, 2)).round(seed % 2 * 3) + 100 * (seed % 3 == 0)
    y, C = np.where(np.arange(24) % 2, 1.0, -1.0), 10.0 ** rng.integers(-3, 3)
    points[:, 0] += y
    found = compare(SoftMargin(points, y, C=C))
    assert found and found["alpha"].verdict != "error", found
    # The optimal α are those with the same w, Σαy = 0 and Σα.
    A = np.vstack([(points - points.mean(0)).T * y, y, np.ones(24)])
    cost, share = np.sign(found.first.alpha - found.second.alpha), found.second.alpha / C
    ends = [linprog(s * cost, A_eq=A, b_eq=A @ share, bounds=(0, 1)).fun for s in (1, -1)]
    if found["alpha"].verdict == "not unique":
        assert -sum(ends) > 1e-6
    elif found["alpha"].difference > 1e-2 * C:
        assert -sum(ends) < 1e-6


def test_a_kernel_and_its_monomials_are_one_problem():
    for svm in (KINDS[kind](X + 3, Polynomial(2)) for kind in ("l1", "ball", "ww")):
        assert compare(solve(svm), solve(svm.on_features()))


def test_bad_input_is_named():
    solution = solve(SoftMargin(X, Y))
    assert compare(solution, solve(SoftMargin(sp.csr_matrix(X), Y)))
    others = {
        "penalties": SoftMargin(X, Y, C=2),
        "samples": SoftMargin(X + 1, Y),
        "rows": SoftMargin(X, -Y),
        "kernels": SoftMargin(X, Y, kernel=RBF()),
    }
    for part, other in others.items():
        with pytest.raises(InputError, match=f"their {part} differ"):
            compare(solution, solve(other))
    for arguments in [(solution,), (solution, 3), (X,), (solution.formulation, solution)]:
        with pytest.raises(InputError, match="formulation"):
            compare(*arguments)
    with pytest.raises(NotSeparableError):
        compare(qpsvm.HardMargin([[0], [1], [2]], [0, 1, 0]))
    with pytest.raises(TooLargeError, match="two solutions"):
        compare(SoftMargin(np.arange(4000.0)[:, None], np.arange(4000) % 2, kernel=RBF()))


def test_it_shows_as_text_html_and_a_frame():
    found = compare(SoftMargin(X, Y))
    frame = found.to_frame().set_index("quantity")
    assert frame.loc["objective", "dual"] == found.second.objective
    for shown in (repr(found), found._repr_html_()):
        assert found.verdict in shown and "non-zeros" in shown


@pytest.mark.parametrize("kernel", KERNELS[:2], ids=str)
@pytest.mark.parametrize("kind", KINDS)
def test_sizes_are_those_of_the_matrices(kind, kernel):
    svm = KINDS[kind](X, kernel)
    found = sizes(svm)
    for size, problem in ((found.primal, svm.primal), (found.dual, svm.dual)):
        qp = problem.to_qp()
        P, A = qp.P.toarray(), qp.A.toarray()[: size.constraints]
        ends = np.isfinite([qp.l, qp.u])[:, size.constraints :]
        assert (size.variables, size.bounds, size.estimated) == (len(P), ends.sum(), False)
        assert size.nonzeros == np.count_nonzero(P) + np.count_nonzero(A)
        assert size.rank == np.linalg.matrix_rank(P, hermitian=True)
        values = np.linalg.svd(P, compute_uv=False)
        assert_allclose(size.condition, values[0] / values[size.rank - 1], rtol=0.05)
        if len(A) and size.constraint_condition < 1e5:
            values = np.linalg.svd(A, compute_uv=False)
            least = values[values > 1e-7 * values[0]][-1]
            assert_allclose(size.constraint_condition, values[0] / least, rtol=1e-3)


def test_sizes_of_a_large_problem_are_estimated_and_say_so():
    n = 100_000
    points, y = np.random.default_rng(0).random((n, 3)), np.arange(n) % 2
    kernel, linear = sizes(SoftMargin(points, y, kernel=RBF())), sizes(SoftMargin(points, y))
    assert kernel.dual.estimated and kernel.dual.nonzeros == n * n + n
    assert "1,000 of 100,000 rows" in repr(kernel) and "not factored" in repr(kernel)
    assert (linear.primal.variables, linear.primal.nonzeros) == (n + 4, 5 * n + 3)
    assert linear.dual.rank == 3
