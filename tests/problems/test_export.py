"""The QP is the textbook's, other solvers reach its optimum, and their answers come back."""

import highspy
import numpy as np
import pytest
import scipy.sparse as sp
import textbook
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics.pairwise import rbf_kernel

import qpsvm
from qpsvm import SVDD, SoftMargin, certify, solve
from qpsvm.backends import CVXPY, Options
from qpsvm.errors import InputError, TooLargeError
from qpsvm.kernels import RBF, Linear
from qpsvm.qp import StandardQP

rng = np.random.default_rng(3)
N = 18
Y = np.resize([1.0, -1.0], N)
X = (rng.normal(size=(N, 3)) + 0.5 * Y[:, None] + [4, -3, 0]).round(2)
X[:, 2] = 0  # a variable in no constraint must keep its place in a file
T = (20 + np.sin(2 * X[:, 0]) + X[:, 1]).round(2)
WEIGHT = np.where(np.arange(N) == 4, 0, rng.uniform(0.5, 2, N).round(2))
LEVELS = np.arange(N) % 3

KERNELS = {"linear": (Linear(), X @ X.T), "rbf": (RBF(0.4), rbf_kernel(X, gamma=0.4))}
FORMULATIONS = {
    "l1": (SoftMargin, textbook.soft_margin, [Y], {"C": 3}),
    "no bias": (SoftMargin, textbook.soft_margin, [Y], {"C": 3, "bias": False}),
    "l2": (SoftMargin, textbook.soft_margin, [Y], {"C": 2, "slack": "l2"}),
    "huber": (SoftMargin, textbook.soft_margin, [Y], {"C": 3, "slack": "huber", "delta": 0.4}),
    "svr": (qpsvm.EpsilonSVR, textbook.epsilon_svr, [T], {"C": 3, "epsilon": 0.2}),
    "nu-svr": (qpsvm.NuSVR, textbook.nu_svr, [T], {"C": 13, "nu": 0.41}),
    "least-squares": (qpsvm.LeastSquares, textbook.least_squares, [T], {"C": 3}),
    "quantile": (qpsvm.Quantile, textbook.quantile, [T], {"C": 3, "tau": 0.3}),
    "one-class": (qpsvm.OneClass, textbook.one_class, [], {"nu": 0.3}),
    "svdd": (SVDD, textbook.svdd, [], {"C": 0.15}),
    "weston-watkins": (qpsvm.WestonWatkins, textbook.weston_watkins, [LEVELS], {"C": 3}),
}


def read(path):
    highs = highspy.Highs()
    highs.setOptionValue("output_flag", False)
    highs.setOptionValue("qp_regularization_value", 1e-12)
    highs.setOptionValue("time_limit", 20.0)
    assert highs.readModel(str(path)) != highspy.HighsStatus.kError
    return highs


def from_npz(path):
    with np.load(path) as file:
        P, A = (
            sp.csc_matrix(
                (file[f"{m}_data"], file[f"{m}_indices"], file[f"{m}_indptr"]), file[f"{m}_shape"]
            )
            for m in "PA"
        )
        return StandardQP(P, file["q"], A, file["l"], file["u"])


def from_mps(path):
    model = read(path).getModel()
    lp, H, n = model.lp_, model.hessian_, model.lp_.num_col_
    assert lp.offset_ == 0 and lp.sense_ == highspy.ObjSense.kMinimize
    half = sp.csc_matrix((H.value_, H.index_, H.start_), (n, n))
    M = lp.a_matrix_
    A = sp.vstack([sp.csc_matrix((M.value_, M.index_, M.start_), (lp.num_row_, n)), sp.identity(n)])
    bounds = np.r_[lp.row_lower_, lp.col_lower_], np.r_[lp.row_upper_, lp.col_upper_]
    return StandardQP(half + sp.tril(half, -1).T, np.array(lp.col_cost_), A, *bounds), lp.num_row_


@pytest.mark.parametrize("storage", [np.array, sp.csr_matrix])
def test_the_matrices_are_the_textbooks(storage):
    svm = SoftMargin(storage(X), Y, C=3)
    dual, primal, eye = svm.dual.to_qp(), svm.primal.to_qp(), np.eye(N)
    assert_allclose(dual.P.toarray(), np.outer(Y, Y) * (X @ X.T), rtol=1e-14)
    assert_array_equal(dual.A.toarray(), np.vstack([Y, eye]))
    assert [list(v) for v in (dual.q, dual.l, dual.u)] == [[-1] * N, [0] * (N + 1), [0] + [3] * N]
    margins = np.column_stack([Y[:, None] * X, Y, eye])
    assert_array_equal(primal.A.toarray(), np.vstack([margins, np.eye(N, N + 4, 4)]))
    assert_array_equal(primal.P.toarray(), np.diag([1] * 3 + [0] * (N + 1)))
    assert [list(primal.q), list(primal.l)] == [[0] * 4 + [3] * N, [1] * N + [0] * N]


def test_a_ball_has_the_textbooks_dual():
    qp = SVDD(X, C=0.2).dual.to_qp()
    assert_allclose(qp.P.toarray(), 2 * X @ X.T, rtol=1e-14)
    assert_allclose(qp.q, -(X**2).sum(axis=1), rtol=1e-14)


@pytest.mark.parametrize("make", [lambda: SVDD(X, C=0.2), lambda: SoftMargin(X, Y)])
def test_an_answer_as_x_is_in_the_users_coordinates(make):
    solution = solve(make())
    side, answer = solution.formulation.primal, solution.point.answer
    x, qp = side.to_x(qpsvm.problems.Answer(answer.alpha, solution.point.u)), side.to_qp()
    assert_allclose(x[:4], [*solution.w, *solution.variables.values()], atol=1e-9)
    assert x @ qp.P @ x / 2 + qp.q @ x == pytest.approx(solution.objective)


@pytest.mark.parametrize("suffix", [".mps", ".npz"])
@pytest.mark.parametrize("side", ["primal", "dual"])
@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("name", FORMULATIONS)
def test_a_file_has_the_textbooks_optimum_and_its_answer_is_certified(
    name, kernel, side, suffix, tmp_path
):
    ours, theirs, y, settings = FORMULATIONS[name]
    expected = theirs(KERNELS[kernel][1], *y, WEIGHT, **settings).objective
    svm = ours(X, *y, kernel=KERNELS[kernel][0], sample_weight=WEIGHT, **settings)
    problem, path = getattr(svm, side), tmp_path / f"svm{suffix}"
    problem.save(path)
    qp, rows = from_mps(path) if suffix == ".mps" else (from_npz(path), None)
    result = CVXPY().solve(qp, Options())
    x, multipliers = result.x, result.y[:rows]
    value = x @ qp.P @ x / 2 + qp.q @ x
    assert value == pytest.approx(expected if side == "primal" else -expected, rel=1e-6)
    assert certify(problem, x=x, y=multipliers).ok
    assert not certify(problem, x=x * 1.001, y=multipliers).ok


@pytest.mark.parametrize("side", ["primal", "dual"])
@pytest.mark.parametrize("kernel", KERNELS)
def test_the_round_trip_through_highs(side, kernel, tmp_path, capfd):
    svm = SoftMargin(X, Y, C=3, kernel=KERNELS[kernel][0])
    problem = getattr(svm, side)
    problem.save(tmp_path / "svm.mps")
    highs = read(tmp_path / "svm.mps")
    highs.run()
    found = highs.getSolution()
    x, y = found.col_value, -np.array(found.row_dual)
    report = certify(problem, x=x, y=y)
    assert report.ok and abs(highs.getObjectiveValue()) == pytest.approx(report.dual_objective)
    assert not certify(problem, x=x, y=-y).ok
    assert side == "primal" or certify(problem, x=x).ok
    assert capfd.readouterr() == ("", "")


def test_names_skip_a_row_that_is_switched_off(tmp_path):
    SoftMargin(X[:6], Y[:6], sample_weight=WEIGHT[:6]).primal.save(tmp_path / "svm.mps")
    lp = read(tmp_path / "svm.mps").getLp()
    assert lp.col_names_ == ["w0", "w1", "w2", "u0", "p0", "p1", "p2", "p3", "p5"]
    assert lp.row_names_ == ["r0", "r1", "r2", "r3", "r5"]


def numbers(path):
    return {float(word) for word in path.read_text().split() if word[0] in "-0123456789"}


def test_huge_and_small_numbers_reach_the_file(tmp_path):
    SoftMargin([[1e9], [-1e9]], [1, -1], C=1e25).dual.save(tmp_path / "huge.mps")
    assert {1e25, 1e18} <= numbers(tmp_path / "huge.mps")
    SoftMargin([[1e-5], [-1e-5]], [1, -1]).dual.save(tmp_path / "small.mps")
    assert min(map(abs, numbers(tmp_path / "small.mps") - {0})) == pytest.approx(
        1e-10, rel=1e-14, abs=0
    )


def test_a_failure_leaves_the_old_file(tmp_path, monkeypatch):
    path, svm = tmp_path / "svm.mps", SoftMargin(X, Y)
    path.write_text("old")
    with pytest.raises(InputError, match="would leave out entries"):
        SoftMargin(X * 1e-7, Y).dual.save(path)
    with pytest.raises(TooLargeError):
        SoftMargin(np.arange(5002.0)[:, None], np.arange(5002) % 2).dual.save(path)
    with pytest.raises(InputError, match="must end in .mps or .npz"):
        svm.dual.save(tmp_path / "svm.lp")
    with pytest.raises(InputError, match="cannot write"):
        svm.dual.save(tmp_path / "missing" / "svm.npz")

    def cut_short(self, name):
        with open(name, "w") as file:
            file.write("NAME qpsvm\nROWS\n")

    monkeypatch.setattr(highspy.Highs, "writeModel", cut_short)
    with pytest.raises(InputError, match="could not finish"):
        svm.dual.save(path)
    assert path.read_text() == "old" and list(tmp_path.iterdir()) == [path]


SVM = SoftMargin(X, Y)


@pytest.mark.parametrize(
    ("problem", "arguments", "message"),
    [
        (SVM, {"x": np.zeros(N)}, "belong to one side"),
        (SVM.dual, {"y": [0]}, "needs its x"),
        (SVM.dual, {"x": np.zeros(N), "b": 0}, "whole answer"),
        (SVM.dual, {"x": np.zeros(3)}, "18"),
        (SVM.dual, {"x": np.full(N, np.nan)}, "NaN"),
        (SVM.dual, {"x": np.zeros(N), "y": np.zeros(N)}, "or 19 with the bounds, not 18"),
        (SVM.primal, {"x": np.zeros(N + 4)}, "needs the multipliers y"),
    ],
)
def test_an_answer_of_the_wrong_form_is_explained(problem, arguments, message):
    with pytest.raises(InputError, match=message):
        certify(problem, **arguments)
