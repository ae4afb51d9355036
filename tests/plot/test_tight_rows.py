"""Where every constraint is tight, the KKT picture must not zoom in on rounding error."""

import numpy as np
import pytest
from matplotlib.figure import Figure

from qpsvm import EpsilonSVR, Ranking, plot, solve
from qpsvm.kernels import RBF

X, y = [[0.0], [1.0], [2.5]], [0.1, 0.7, 0.3]


@pytest.mark.parametrize(
    "problem",
    [
        EpsilonSVR(X, y, C=1e3, epsilon=0, kernel=RBF(1)),
        Ranking(X[:2], y[:2], C=1e3, kernel=RBF(1)),
    ],
    ids=["by sample", "by row"],
)
def test_the_axis_is_far_wider_than_the_residuals(problem):
    solution = solve(problem)
    assert np.abs(solution.point.xi).max() < 1e-12
    assert np.ptp(plot.kkt(solution, Figure().subplots()).get_xlim()) > 1e-5
