"""The Newton step, against the KKT system written out."""

import numpy as np
import pytest

from qpsvm.backends import face

ROWS, GROUPS = 14, 2


def stepped(seed, shared, width):
    """A random step from α = 0 with α ≥ −width: H, the gradient, all normals, and the new α."""
    rng = np.random.default_rng(seed)
    A, gradient = rng.normal(size=(ROWS, 2 * ROWS)), 10 * rng.normal(size=ROWS)
    group, orientation = np.arange(ROWS) % (GROUPS + 1), rng.choice([-1.0, 1.0], ROWS)
    normals, box = rng.normal(size=(shared, ROWS)), np.full(ROWS, width)
    rows = np.zeros(ROWS), gradient, -box, np.inf * box, np.ones(ROWS), orientation, group
    alpha, _ = face.step(A @ A.T, *rows, GROUPS, normals, np.zeros(shared))
    sums = [orientation * (group == g) for g in range(GROUPS)]
    return A @ A.T, gradient, np.vstack([sums, normals]), alpha


@pytest.mark.parametrize("shared", [0, 2])
@pytest.mark.parametrize("width", [np.inf, 0.3])
@pytest.mark.parametrize("seed", range(5))
def test_it_ends_at_the_optimum_of_the_face_that_it_reaches(seed, shared, width):
    H, gradient, normals, alpha = stepped(seed, shared, width)
    pinned = alpha == -width
    N = np.vstack([normals, np.eye(ROWS)[pinned]])
    system = np.block([[H, N.T], [N, np.zeros((len(N), len(N)))]])
    right = np.r_[gradient, np.zeros(len(normals)), alpha[pinned]]

    np.testing.assert_allclose(alpha, np.linalg.lstsq(system, right)[0][:ROWS], atol=1e-10)
    assert alpha.min() >= -width
    assert pinned.any() == (width < np.inf)
    assert gradient @ alpha - alpha @ H @ alpha / 2 > 0
