"""The Newton system in feature space, and the methods on it, against dense algebra and CVXPY."""

import tracemalloc
from fractions import Fraction

import numpy as np
import pytest
import scipy.sparse as sp

from qpsvm import (
    At,
    CrammerSinger,
    Formulation,
    LeastSquares,
    NuSVC,
    NuSVR,
    Ordinal,
    Penalty,
    Ranking,
    Rows,
    SoftMargin,
    WestonWatkins,
    solve,
)
from qpsvm.backends import cvxpy
from qpsvm.backends.system import Dense, Factored
from qpsvm.kernels import RBF, Linear, Polynomial


def blobs(n, classes, d=3, seed=0):
    rng = np.random.default_rng(seed)
    y = np.arange(n) % classes
    return (rng.standard_t(3, (n, d)) + rng.normal(size=(classes, d))[y]).round(1), y


X, Y = blobs(24, 4)
DECLARED = {
    "soft margin": lambda X: SoftMargin(X, Y > 1),
    "nu": lambda X: NuSVC(X, Y > 1),
    "ranking": lambda X: Ranking(X, Y),
    "ordinal": lambda X: Ordinal(X, Y),
    "weston watkins": lambda X: WestonWatkins(X, Y),
    "crammer singer": lambda X: CrammerSinger(X, Y, bias=True),
}


@pytest.mark.parametrize("storage", [np.asarray, sp.csr_matrix])
@pytest.mark.parametrize("name", DECLARED)
def test_every_factorisation_solves_the_same_equations(name, storage):
    qp, rng = DECLARED[name](storage(X)).dual.to_qp(), np.random.default_rng(0)
    M = np.column_stack([sp.csr_matrix(qp.Q.factor()).toarray(), qp.E.toarray()])
    is_w, weight = np.arange(M.shape[1]) < qp.Q.width, 10 ** rng.uniform(-2, 2, len(M))
    alpha, v = rng.normal(size=len(M)), rng.normal(size=M.shape[1])
    for system in Dense(qp, accurate=False), Dense(qp, accurate=True), Factored(qp):
        d_alpha, dv = system.solver(weight)(alpha / weight + M @ v, alpha @ M - is_w * v)
        assert d_alpha == pytest.approx(alpha, abs=1e-8)
        assert M @ dv == pytest.approx(M @ v, abs=1e-8)


@pytest.mark.parametrize("kernel", [Linear(), RBF(0.5)])
@pytest.mark.parametrize("C", [1e-2, 1e3])
def test_ipm_takes_a_hard_equality_row(kernel, C):
    group = X[:, 1] > 0
    contrast = group / group.sum() - ~group / (~group).sum()
    rows = [
        Rows(np.where(Y > 1, 1, -1), 1, Penalty(upper=C)),
        Rows(penalty=Penalty(lower=-np.inf), at=contrast @ At()),
    ]
    svm = Formulation(X, rows, kernel=kernel, bias=True)
    solution = solve(svm, "ipm", refine=False)
    assert contrast @ solution.model.decision_function(X) == pytest.approx(0, abs=1e-8)
    assert solution.objective == pytest.approx(solve(svm.primal, "cvxpy").objective, rel=1e-7)


@pytest.mark.parametrize("C", [1e-3, 1, 1e4])
def test_ipm_takes_an_equality_for_each_sample_whatever_its_weight(C):
    svm = CrammerSinger(*blobs(60, 5), C=C, sample_weight=np.arange(60) % 3)
    expected = solve(svm.primal, "cvxpy").objective
    assert solve(svm, "ipm").objective == pytest.approx(expected, rel=1e-7)


def test_no_matrix_of_rows_by_equalities_is_formed():
    svm = CrammerSinger(*blobs(3000, 4))
    solve(CrammerSinger(X, Y), "ipm")  # compiling is not counted
    tracemalloc.start()
    solution = solve(svm)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert solution.backend == "ipm" and peak < 8 * 3000**2 / 2


def ridge_regression(X, t, C):
    """The outputs of the minimiser of ½‖w‖² + C Σ(t − Xw − b)², in fractions."""
    exact = np.frompyfunc(Fraction, 1, 1)
    M = exact(np.column_stack([X, np.ones(len(X))]))
    penalty = np.diag([1 / (2 * Fraction(C))] * X.shape[1] + [0])
    table = np.column_stack([M.T @ M + penalty, M.T @ exact(t)])
    for k in range(len(table)):
        row = table[k] / table[k, k]
        table -= np.outer(table[:, k], row)
        table[k] = row
    return (M @ table[:, -1]).astype(float)


@pytest.mark.parametrize("seed", range(8))
def test_a_squared_loss_beside_far_rows_is_solved(seed):
    rng = np.random.default_rng(seed)
    points, t = rng.normal(size=(27, 5)), rng.normal(size=27)
    points[:2] *= [[1e8], [1e6]]
    f = solve(LeastSquares(1e3 * points, t, C=1e4)).model.decision_function(1e3 * points)
    assert f[2:] == pytest.approx(ridge_regression(1e3 * points, t, 1e4)[2:], abs=1e-6)


def test_clarabel_gets_a_second_try_after_it_breaks_down(monkeypatch):
    run, tried = cvxpy._run, []

    def fragile(problem, solver, settings):
        raw, seconds = run(problem, solver, settings)
        tried.append(settings["static_regularization_constant"])
        raw.status = "solver_error" if len(tried) == 1 else raw.status
        return raw, seconds

    monkeypatch.setattr(cvxpy, "_run", fragile)
    svm = NuSVR(X, X[:, 0] ** 2, nu=0.9, kernel=Polynomial(2))
    assert solve(svm, "cvxpy").objective == pytest.approx(solve(svm, "smo").objective)
    assert tried == [1e-12, 1e-8]
