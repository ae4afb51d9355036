"""The shortfall that `plot.convergence` draws is the distance to the optimum."""

import numpy as np
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose

from qpsvm import EpsilonSVR, SoftMargin, plot, solve
from qpsvm.backends import SMO
from qpsvm.errors import NotCertifiedError
from qpsvm.kernels import RBF

Y = np.arange(40) % 2
X = np.random.default_rng(0).normal(size=(40, 2)) + Y[:, None]
TEXTBOOK = SMO(working_set=2, newton=False, trace=True)


def shortfall(run):
    line = plot.convergence(run, Figure().subplots()).lines[1]
    return line.get_label(), line.get_ydata()


@pytest.mark.parametrize("formulation", [SoftMargin, EpsilonSVR])
@pytest.mark.parametrize("tol", [1e-3, 1e-6])
def test_it_does_not_flatten_at_the_final_gap(formulation, tol):
    problem = formulation(X, Y, kernel=RBF(0.5))
    run = solve(problem, TEXTBOOK, tol=tol)
    true = solve(problem, "cvxpy").objective - np.array([step.objective for step in run.trace])
    rounds = np.flatnonzero(true > 1e-10)
    assert_allclose(shortfall(run)[1][rounds], true[rounds], rtol=1e-2)


def test_a_run_that_was_cut_short_is_labelled_as_a_bound():
    with pytest.raises(NotCertifiedError) as caught:
        solve(SoftMargin(X, Y, kernel=RBF(0.5)), TEXTBOOK, max_iter=5)
    assert shortfall(caught.value.solution)[0].endswith("at most")
