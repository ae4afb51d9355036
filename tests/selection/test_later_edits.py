"""Editing an array afterwards changes no declaration and no result."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics.pairwise import rbf_kernel

from qpsvm import Formulation, Penalty, Rows, SoftMargin, Symbol, solve
from qpsvm.kernels import RBF, Clipped, Linear, Precomputed
from qpsvm.multiclass import one_vs_one
from qpsvm.selection import path, search

KERNELS = [Linear(), RBF(0.5), RBF(), Precomputed(), Precomputed(True), Clipped(Precomputed())]


def arrays(kernel, classes):
    rng = np.random.default_rng(0)
    y = np.arange(45) % classes
    X = rng.normal(size=(45, 2)) + y[:, None]
    return X if kernel.domain == "vectors" else rbf_kernel(X), y, rng.uniform(1, 2, 45)


def spoil(*arrays):
    for array in arrays:
        array[...] = array[::-1] * 3


@pytest.mark.parametrize("kernel", KERNELS, ids=repr)
@pytest.mark.parametrize("classes", [2, 3])
def test_lazy_models(kernel, classes):
    def results(X, y, weight):
        shared = {"kernel": kernel, "sample_weight": weight}
        found = [one_vs_one(SoftMargin, X, y, **shared)]
        found += [search(SoftMargin, X, y, {"C": [1]}, cv=2, **shared)]
        return found + (path(SoftMargin, X, y, [1], **shared).solutions if classes == 2 else [])

    given, kept = arrays(kernel, classes), arrays(kernel, classes)
    found = results(*given)
    spoil(*given)
    for got, want in zip(found, results(*kept), strict=True):
        assert_array_equal(*(each.model.decision_function(kept[0]) for each in (got, want)))
        assert_array_equal(got.model.classes, range(classes))


@pytest.mark.parametrize("kernel", KERNELS, ids=repr)
def test_the_problem_of_a_path_can_be_solved_again(kernel):
    X, y, _ = arrays(kernel, 2)
    [solution] = path(SoftMargin, X, y, [1], kernel=kernel).solutions
    spoil(X, y)
    assert_allclose(solve(solution.formulation, "cvxpy").objective, solution.objective, rtol=1e-6)


def test_the_grid():
    X, y, _ = arrays(Linear(), 2)
    grid = {"C": np.array([1.0]), "class_weight": [{0: 2}]}
    found = search(SoftMargin, X, y, grid, cv=2)
    grid["C"][0] = grid["class_weight"][0][0] = 9
    assert found.best_params == {"C": 1, "class_weight": {0: 2}}


def test_symbols_and_rows():
    sign, target, upper, index = np.array([-1.0, 1]), np.ones(2), [5, 5], np.array([0, 2])
    rows = Rows(sign, Symbol("tᵢ", target), Penalty(upper=upper), {"b": sign}, index)
    spoil(sign, target, index)
    upper[0] = 0.01
    # The points 0 and 2 with margins of 1 give w = 1, and so ½‖w‖² = ½.
    assert solve(Formulation([[0], [7], [2]], rows), "exact").exact.objective == 0.5
