"""Semiparametric models and side constraints, against the same problems written in CVXPY."""

import cvxpy as cp
import numpy as np
import pytest
import scipy.sparse as sp
import textbook
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics.pairwise import rbf_kernel

from qpsvm import At, Formulation, Model, Penalty, Rows, solve
from qpsvm.errors import InputError
from qpsvm.kernels import RBF, Linear, Precomputed

rng = np.random.default_rng(4)
N = 24
X, NEW = rng.normal(size=(N, 2)) + [3, 0], 3 * rng.normal(size=(6, 2))
TARGET = 2 * X[:, 0] + np.sin(2 * X[:, 1]) + 0.2 * rng.normal(size=N)
Y = np.where(np.sin(2 * X[:, 0]) + X[:, 1] > 0, 1.0, -1.0)
HINGE = Penalty(upper=2)
KERNELS = {
    "linear": (Linear(), lambda P: P @ P.T),
    "rbf": (RBF(0.5), lambda P: rbf_kernel(P, gamma=0.5)),
}
CELLS = [("primal", "cvxpy"), ("dual", "cvxpy"), ("dual", "smo")]


def semiparametric(way, points, kernel):
    if way == "columns":
        rows = [Rows(s, s * TARGET - 0.1, HINGE) for s in (1, -1)]
        return Formulation(points, rows, kernel=kernel, bias=True, columns={"β": [0]})
    rows = [Rows(s, s * TARGET - 0.1, HINGE, {"b": s, "β": s * X[:, 0]}) for s in (1, -1)]
    return Formulation(points, rows, kernel=kernel)


@pytest.mark.parametrize(("side", "backend"), CELLS)
@pytest.mark.parametrize("layout", [np.asarray, sp.csr_matrix])
@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("way", ["columns", "free"])
def test_a_semiparametric_model_predicts_with_its_beta(
    way, kernel, layout, side, backend, tmp_path
):
    kernel, gram = KERNELS[kernel]
    everywhere = np.vstack([X, NEW])
    half_norm, f = textbook.function(gram(everywhere))
    f = f + everywhere[:, 0] * cp.Variable()
    tube = cp.sum(cp.pos(cp.abs(TARGET - f[:N]) - 0.1))
    optimum = textbook.minimum(half_norm + 2 * tube, [], f)

    solution = solve(getattr(semiparametric(way, layout(X), kernel), side), backend)
    assert solution.objective == pytest.approx(optimum.objective, rel=1e-6)
    solution.model.save(tmp_path / "model")
    for model in solution.model, Model.load(tmp_path / "model"):
        assert_allclose(model.predict(layout(NEW)), optimum.decision[N:], atol=1e-4)


def test_a_variable_that_follows_no_column_gives_no_model():
    rows = Rows(Y, 1, HINGE, {"b": Y, "β": Y * X[:, 0] ** 2})
    solution = solve(Formulation(X, rows, kernel=RBF(0.5)))
    with pytest.raises(InputError, match="how β enters f"):
        solution.model.predict(NEW)


@pytest.mark.parametrize(("side", "backend"), CELLS)
@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("constraint", ["monotone", "equal means"])
def test_side_constraints_hold_and_are_no_support_vectors(constraint, kernel, side, backend):
    kernel, gram = KERNELS[kernel]
    Z = np.c_[np.full(7, 3.0), np.linspace(-1.5, 1.5, 7)]
    everywhere = np.vstack([X, Z])
    half_norm, f = textbook.function(gram(everywhere))
    if constraint == "monotone":  # against the trend of the labels, so that it binds
        rows, written = Rows(at=At(points=Z[:-1]) - At(points=Z[1:])), cp.diff(f[N:]) <= 0
    else:
        group = X[:, 1] > 0
        contrast = group / group.sum() - ~group / (~group).sum()
        rows = Rows(penalty=Penalty(lower=-np.inf), at=contrast @ At())
        written = contrast @ f[:N] == 0
    hinges = cp.sum(cp.pos(1 - cp.multiply(Y, f[:N])))
    optimum = textbook.minimum(half_norm + 2 * hinges, [written], f)

    svm = Formulation(X, [Rows(Y, 1, HINGE), rows], kernel=kernel, bias=True, classes=(-1, 1))
    solution = solve(getattr(svm, side), backend)
    assert solution.objective == pytest.approx(optimum.objective, rel=1e-6)
    assert np.ptp(solution.model.decision_function(everywhere) - optimum.decision) < 1e-4
    assert np.abs(solution.alpha[N:]).max() > 0.1 and solution.slack.shape == (N,)
    assert_array_equal(solution.support, np.flatnonzero(solution.alpha[:N] > 1e-6))


def test_points_need_a_kernel_that_can_be_evaluated_there():
    with pytest.raises(InputError, match="precomputed"):
        Formulation(X @ X.T, Rows(at=At(points=NEW @ X.T)), kernel=Precomputed())
