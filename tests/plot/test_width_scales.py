"""Drawing w gives both axes one scale only where that leaves a picture."""

import numpy as np
import pytest
from matplotlib.figure import Figure

from qpsvm import SoftMargin, plot, solve


@pytest.mark.parametrize(("far", "equal"), [(-20, True), (-9999, False)])
def test_a_fill_value_does_not_flatten_the_picture(far, equal):
    X = np.random.default_rng(0).normal(size=(30, 2))
    y = X[:, 1] > 0
    X[3, 0] = far
    ax = plot.boundary(solve(SoftMargin(X, y)), Figure().subplots(), width=True)
    ax.apply_aspect()
    assert ax.get_position().height > 0.1
    assert (ax.get_aspect() == 1) == equal
