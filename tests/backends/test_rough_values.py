"""SMO steers large RBF problems by float32 values, and still ends at the float64 optimum."""

import numpy as np
import pytest
import scipy.sparse as sp
from sklearn.metrics.pairwise import rbf_kernel

from qpsvm import SoftMargin, solve
from qpsvm.backends.smo.gradient import LiveRows
from qpsvm.kernels import RBF
from qpsvm.qp import tuning

RNG = np.random.default_rng(0)
X = RNG.standard_t(5, (2200, 9)).round(1)
Y = np.where(np.sin(X[:, 0]) + 0.3 * RNG.normal(size=len(X)) > 0, 1, -1)
HOLES = sp.csr_matrix(X * (RNG.random(X.shape) < 0.15))


@pytest.mark.parametrize("unit", [1e-30, 1.0, 1e30])
@pytest.mark.parametrize("points", [X, HOLES], ids=["dense", "sparse"])
def test_rough_values_are_as_good_as_they_say(points, unit):
    rough, rows = RBF(0.1 / unit**2).gram(points * unit).rough(), np.arange(300)
    errors = np.abs(rough.block(rows, rows) - rbf_kernel(points[:300], gamma=0.1))
    assert 0 < errors.mean() < rough.roughness < 1e-6
    assert errors.max() < 1e-4


def test_a_far_point_keeps_the_values_in_float64():
    assert RBF(0.1).gram(np.vstack([X, np.full(9, 30.0)])).rough().roughness == 0


@pytest.mark.parametrize("passes", [0, tuning.MOST_PASSES])
@pytest.mark.parametrize("points", [X, HOLES], ids=["dense", "sparse"])
def test_the_answer_meets_the_conditions_in_float64(points, passes, monkeypatch):
    monkeypatch.setattr(tuning, "MOST_PASSES", passes)
    runs, refresh = [], LiveRows.refresh
    monkeypatch.setattr(LiveRows, "refresh", lambda live: (runs.append(live), refresh(live)))
    # Each row with a weight of its own, so that the repeated sparse rows are not merged.
    svm = SoftMargin(points, Y, kernel=RBF(0.3), sample_weight=np.linspace(5, 10, len(Y)))
    solution = solve(svm, "smo", tol=1e-9, refine=False)
    shortfall = 1 - Y * (rbf_kernel(points, gamma=0.3) @ solution.coef + solution.b)

    assert [live.Q.gram.dtype for live in runs] == [np.float32, np.float64][: 1 if passes else 2]
    assert shortfall[solution.alpha < svm.upper].max() < 1e-9
    assert shortfall[solution.alpha > 0].min() > -1e-9
