"""Classes that no hard margin separates, and the weights that prove it."""

import numpy as np
import pytest
import scipy.sparse as sp
from large import (
    sample,
)
from sklearn.preprocessing import PolynomialFeatures

from qpsvm import (
    HardMargin,
    solve,
)
from qpsvm.backends import SMO
from qpsvm.errors import NotSeparableError
from qpsvm.kernels import Linear, Polynomial


@pytest.mark.parametrize(
    ("n", "d", "degree", "density"),
    [(12_000, 5, 1, 1), (5000, 220, 1, 1), (3000, 510, 1, 0.02), (6000, 5, 2, 1), (4100, 10, 3, 1)],
)
def test_overlap_is_proved_by_a_point_in_both_hulls(n, d, degree, density):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(n, d)) * (rng.random((n, d)) < density), rng.choice([-1, 1], n)
    kernel = Linear() if degree == 1 else Polynomial(degree)
    with pytest.raises(NotSeparableError) as caught:
        solve(HardMargin(X if density == 1 else sp.csr_matrix(X), y, kernel=kernel), time_limit=10)
    weights = caught.value.weights
    assert weights.min() >= 0 and weights.sum() == pytest.approx(2)
    assert np.abs((weights * y) @ PolynomialFeatures(degree).fit_transform(X)).max() < 1e-8


def test_smo_leaves_an_endless_ray_that_has_too_many_free_rows_for_a_newton_step():
    X, y, _ = sample(3000, 60)
    with pytest.raises(NotSeparableError):
        solve(HardMargin(X, y), SMO(cache_mb=1))


def test_one_point_between_two_of_the_other_class_is_found_in_wide_sparse_data():
    rng = np.random.default_rng(0)
    X = sp.csr_matrix(rng.random((600, 6000)) * (rng.random((600, 6000)) < 0.003))
    X, y = sp.vstack([X, (X[0] + X[1]) / 2]), np.r_[1, 1, rng.choice([-1, 1], 598), -1]
    with pytest.raises(NotSeparableError) as caught:
        solve(HardMargin(X, y))
    assert caught.value.weights[[0, 1, 600]] == pytest.approx([0.5, 0.5, 1])
