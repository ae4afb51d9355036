"""Decomposition as the textbooks have it: small working sets, and an objective that only rises."""

import numpy as np
import pytest
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.svm import SVC

from qpsvm import SoftMargin, solve
from qpsvm.backends import SMO
from qpsvm.errors import InputError
from qpsvm.kernels import RBF

rng = np.random.default_rng(0)
X = rng.normal(size=(50, 2))
Y = np.where(X[:, 0] ** 2 + X[:, 1] + 0.5 * rng.normal(size=50) > 1, 1, -1)
K, C = rbf_kernel(X, gamma=0.5), 3.0
SVM = SoftMargin(X, Y, C=C, kernel=RBF(0.5))


def trace(size):
    return solve(SVM, SMO(working_set=size, newton=False, trace=True), refine=False).trace


def test_each_step_on_two_variables_is_platts_update_of_the_most_violating_pair():
    coef, low, high = np.zeros(50), np.minimum(C * Y, 0), np.maximum(C * Y, 0)
    steps = trace(2)
    assert len(steps) > 50
    for step in steps:
        gradient = Y - K @ coef
        up, down = coef < high - 1e-12, coef > low + 1e-12
        j, i = sorted(step.rows, key=gradient.__getitem__)
        violation = gradient[i] - gradient[j]
        worst = gradient[up].max() - gradient[down].min()
        assert (step.violation, violation) == pytest.approx((worst, worst), abs=1e-10)
        move = min(violation / (2 - 2 * K[i, j]), high[i] - coef[i], coef[j] - low[j])
        coef[[i, j]] += move, -move
        assert step.objective == pytest.approx(Y @ coef - coef @ K @ coef / 2, rel=1e-10)


@pytest.mark.parametrize("size", [2, 3, 4, 10, 50, 1000])
def test_every_size_climbs_to_libsvms_optimum(size):
    peer = SVC(C=C, gamma=0.5, tol=1e-9).fit(X, Y)
    coef, rows = peer.dual_coef_[0], peer.support_
    steps = trace(size)
    assert max(len(step.rows) for step in steps) == min(size, 50)
    assert np.diff([0, *(step.objective for step in steps)]).min() > -1e-12
    optimum = np.abs(coef).sum() - coef @ K[np.ix_(rows, rows)] @ coef / 2
    assert steps[-1].objective == pytest.approx(optimum, rel=1e-6)


def test_larger_sets_take_fewer_rounds():
    assert len(trace(2)) > len(trace(10)) > len(trace(50))


def test_one_variable_cannot_keep_the_equality():
    with pytest.raises(InputError, match="working_set"):
        SMO(working_set=1)
