"""The row map against dense matrices."""

import numpy as np
import pytest
import scipy.sparse as sp

from qpsvm.qp import RowMap


@pytest.mark.parametrize("outputs", [1, 3])
@pytest.mark.parametrize("density", [0.0, 0.1, 0.6])
def test_it_acts_as_its_dense_matrix(outputs, density):
    rng = np.random.default_rng(outputs)
    M = rng.standard_t(2, (12, 7 * outputs)) * (rng.random((12, 7 * outputs)) < density)
    S = RowMap.of(sp.csr_matrix(M), outputs)
    f, alpha, X = rng.normal(size=(7, outputs)), rng.normal(size=12), rng.normal(size=(7, 4))
    rows, K = rng.integers(0, 12, 9), X @ X.T

    np.testing.assert_allclose(S @ f, M @ f.ravel())
    np.testing.assert_allclose(S.adjoint(alpha).ravel(), alpha @ M)
    np.testing.assert_allclose(S.sandwich(K), M @ np.kron(K, np.eye(outputs)) @ M.T)
    np.testing.assert_array_equal(S.take(rows).toarray(), M[rows])
    np.testing.assert_array_equal(S.scaled(alpha).tocsr().toarray(), M * alpha[:, None])

    points, coef = S.terms(rows, alpha[:9])
    everywhere = np.zeros((7, outputs))
    everywhere[points] = coef.reshape(len(points), outputs)
    np.testing.assert_allclose(everywhere.ravel(), alpha[:9] @ M[rows])


def test_an_empty_row_beside_a_double_one_is_not_single():
    S = RowMap.of(sp.csr_matrix([[1.0, -1.0], [0.0, 0.0]]))
    assert (S @ np.array([5.0, 2.0])).tolist() == [3.0, 0.0]
