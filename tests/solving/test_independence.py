"""An answer depends on the problem alone: not on the backend, the start, or later edits."""

import numpy as np
import pytest
import scipy.sparse as sp
from sklearn import svm
from sklearn.metrics.pairwise import rbf_kernel

import qpsvm
from qpsvm import SVDD, EpsilonSVR, Model, SoftMargin, solve
from qpsvm.errors import InputError
from qpsvm.estimators import SVC, SVR
from qpsvm.kernels import RBF, Linear, Polynomial, Precomputed
from qpsvm.selection import search


def sample(seed, n=70):
    rng = np.random.default_rng(seed)
    y = np.where(rng.random(n) < 0.3, 1.0, -1.0)
    return rng.normal(size=(n, 3)) + 0.5 * y[:, None], y


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize("kernel", [Linear(), RBF(0.3)], ids=["linear", "rbf"])
def test_with_every_row_bounded_each_backend_and_start_finds_the_whole_interval(kernel, seed):
    X, y = sample(seed)
    problem = SoftMargin(X, y, C=1e-3, kernel=kernel, class_weight="balanced")
    # At so small a C every α is on its bound, and each class gives one end of the interval.
    price = 1e-3 * len(y) / 2 / np.where(y > 0, (y > 0).sum(), (y < 0).sum())
    outputs = kernel(X) @ (price * y)
    interval = (-1 - outputs[y < 0].min(), 1 - outputs[y > 0].max())
    other = solve(SoftMargin(X, y, C=3, kernel=kernel))
    runs = [(b, None) for b in ("smo", "ipm", "cvxpy", "osqp")] + [("smo", other), ("osqp", other)]
    for backend, start in runs + [("cd", None)] * (kernel == Linear()):
        solution = solve(problem, backend, start=start)
        assert solution.b_interval == pytest.approx(interval), backend
        assert solution.b == pytest.approx(np.mean(interval)) and len(solution.free) == 0


def test_a_cell_does_not_depend_on_its_grid():
    X, y = sample(0, 200)
    grid, options = [0.001, 0.003, 0.01], {"kernel": RBF(0.01), "class_weight": "balanced"}
    alone = [search(SoftMargin, X, y, {"C": [C]}, **options).best_score for C in grid]
    assert search(SoftMargin, X, y, {"C": grid}, **options).mean == pytest.approx(alone)


@pytest.mark.parametrize("solved_first", [False, True])
@pytest.mark.parametrize("form", ["dense", "read-only", "sparse", "precomputed"])
def test_later_edits_reach_neither_the_problem_nor_the_solution(form, solved_first):
    X, y = sample(1)
    weight, K = np.linspace(1, 2, len(y)), rbf_kernel(X, gamma=0.3)
    expected = svm.SVC(gamma=0.3, tol=1e-9).fit(X, y, weight).decision_function(X)
    points = {"sparse": sp.csr_matrix(X), "precomputed": K.copy()}.get(form, X.copy())
    values = points.data if form == "sparse" else points[:]
    if form == "read-only":
        points.flags.writeable = False  # the view above still writes to it
    kernel = Precomputed() if form == "precomputed" else RBF(0.3)
    problem = SoftMargin(points, y, kernel=kernel, sample_weight=weight)
    solution = solve(problem) if solved_first else None
    for array in (values, y, weight):
        array *= -3
    solution = solution or solve(problem)
    found = solution.model.decision_function(K if form == "precomputed" else X)
    assert found == pytest.approx(expected, abs=1e-4)
    assert qpsvm.prove(solution).distance < 1e-6


@pytest.mark.parametrize("offset", [0, 1e4, 1e9])
def test_a_ball_moves_with_its_points(offset, tmp_path):
    X = np.round(sample(2)[0] * 64) / 64  # so that adding the offset rounds nothing
    near, far = solve(SVDD(X, C=0.1), "cvxpy"), solve(SVDD(X + offset, C=0.1))
    assert far.objective == pytest.approx(near.objective)
    assert far.w - offset == pytest.approx(near.w, abs=1e-6)
    far.model.save(tmp_path / "ball")
    values = Model.load(tmp_path / "ball").decision_function(X + offset)
    assert values == pytest.approx(near.model.decision_function(X), abs=1e-6)


def test_a_polynomial_on_unscaled_features_is_the_linear_problem_on_its_monomials():
    days = np.arange(1.0, 31)[:, None]
    y = 100 + np.cumsum(np.random.default_rng(0).normal(size=30))
    expected = solve(EpsilonSVR(days**3, y, C=1e3)).model.predict(days**3)
    fitted = SVR(kernel="poly", gamma=1, C=1e3).fit(days, y)
    assert fitted.predict(days) == pytest.approx(expected, abs=1e-6)
    assert not hasattr(fitted, "coef_")
    found = search(EpsilonSVR, days, y, {"C": [1e3]}, kernel=Polynomial(3, 1, 0), cv=3)
    assert found.best_score == pytest.approx(
        search(EpsilonSVR, days**3, y, {"C": [1e3]}, cv=3).best_score
    )


def test_pairs_of_classes_may_each_take_either_form_of_a_polynomial():
    rng = np.random.default_rng(0)
    codes = np.arange(90) % 4
    x = (np.array([1, 2, 300, 320])[codes] + np.array([1, 1, 30, 30])[codes] * rng.normal(size=90))[
        :, None
    ]
    fitted = SVC(kernel="poly", degree=2, gamma=1, coef0=0, C=100).fit(x, codes)
    assert fitted.model_.w is not None
    assert (fitted.predict(x) == SVC(kernel="linear", C=100).fit(x**2, codes).predict(x**2)).all()


@pytest.mark.parametrize("labels", [(0, 1), (1, 2)])
def test_a_declaration_refuses_labels_that_are_not_signs(labels):
    X, y = sample(0)
    y = np.where(y > 0, labels[1], labels[0])
    with pytest.raises(InputError, match="−1 and \\+1"):
        qpsvm.Formulation(X, qpsvm.Rows(y, 1, qpsvm.Penalty(upper=1), {"b": y}), classes=(-1, 1))
