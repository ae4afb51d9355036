"""Coordinate ascent."""

import numpy as np
import scipy.sparse as sp
from large import (
    assert_linear_optimal,
)

from qpsvm import (
    SoftMargin,
    solve,
)


def test_coordinate_ascent_solves_wide_sparse_data():
    rng = np.random.default_rng(0)
    X = sp.csr_matrix(rng.random((3000, 2000)) * (rng.random((3000, 2000)) < 0.01))
    solution = solve(SoftMargin(X, X @ rng.normal(size=2000) > 0))
    assert solution.backend == "cd"
    assert_linear_optimal(solution, X)
