"""An engine that gives up leaves α = 0, and such a model must still be usable."""

import numpy as np
import pytest

from qpsvm import Model
from qpsvm.kernels import RBF


def test_a_ball_without_support_vectors_is_centred_on_the_origin():
    ball = Model(RBF(1.0), np.empty((0, 2)), np.empty(0), 0.75, n_features=2, sphere=True)
    # R² = 2b, and every point of an RBF space is at distance 1 from the origin.
    assert ball.decision_function([[0, 0], [3, 4]]) == pytest.approx([0.5, 0.5])
