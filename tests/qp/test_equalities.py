"""Groups and overlapping equalities, against E itself."""

import numpy as np
import pytest
import scipy.sparse as sp

from qpsvm.qp import RowMap
from qpsvm.qp.equalities import Equalities

ROWS = 24
Y = np.resize([1.0, -1.0, -1.0], ROWS)
X = np.random.default_rng(0).normal(size=(ROWS, 2))
EACH_SAMPLE = np.repeat(np.eye(ROWS // 4), 4, axis=0)
# E, and how many of its equalities are groups.
KINDS = {
    "a bias": (Y[:, None], 1),
    "two that mix into groups": (np.c_[Y, -np.ones(ROWS)], 2),
    "one for each sample": (EACH_SAMPLE, ROWS // 4),
    "a bias and columns": (np.c_[Y, Y[:, None] * X], 1),
    "one for each sample, and columns": (np.c_[EACH_SAMPLE, X], ROWS // 4),
}


def equalities_at(E, alpha):
    return Equalities(RowMap.of(sp.csr_matrix(E)), alpha @ E)


@pytest.mark.parametrize(("E", "groups"), KINDS.values(), ids=KINDS)
def test_a_point_nearby_is_brought_onto_them(E, groups):
    rng = np.random.default_rng(1)
    alpha, box = rng.uniform(0.3, 0.7, ROWS), (np.zeros(ROWS), np.ones(ROWS))
    equalities = equalities_at(E, alpha)
    restored = equalities.restore(alpha + rng.normal(0, 0.01, ROWS), *box, np.ones(ROWS))
    assert equalities.count == groups
    np.testing.assert_allclose(restored @ E, alpha @ E, atol=1e-13)
    assert np.abs(restored - alpha).max() < 0.2


@pytest.mark.parametrize(("E", "groups"), KINDS.values(), ids=KINDS)
def test_the_multipliers_are_read_off_the_free_rows(E, groups):
    rng = np.random.default_rng(2)
    u, at_zero = rng.normal(size=E.shape[1]), np.arange(ROWS) % 4 == 3
    gradient = E @ u - at_zero * rng.exponential(size=ROWS)
    found = equalities_at(E, np.ones(ROWS)).multipliers(gradient, np.ones(ROWS, bool), ~at_zero)
    np.testing.assert_allclose(found, u, atol=1e-12)
