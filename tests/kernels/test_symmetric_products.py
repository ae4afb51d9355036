"""A product that uses each value of a symmetric matrix twice is the plain product."""

import numpy as np
import pytest
import scipy.sparse as sp
from sklearn.metrics import pairwise

from qpsvm import threads
from qpsvm.kernels import RBF, Laplacian


@pytest.mark.parametrize("outputs", [(), (3,)])
@pytest.mark.parametrize("width, density", [(200, 1.0), (900, 0.1), (3000, 0.03)])
@pytest.mark.parametrize(
    "kernel, formula",
    [(RBF(0.002), pairwise.rbf_kernel), (Laplacian(0.002), pairwise.laplacian_kernel)],
)
def test_rows_and_columns_that_overlap(kernel, formula, width, density, outputs):
    rng = np.random.default_rng(width)
    X = rng.exponential(size=(700, width)) * (rng.random((700, width)) < density)
    X = X if density == 1 else sp.csr_matrix(X)
    rows, columns = rng.permutation(700)[:680], np.append(rng.permutation(700)[:590], [0, 0, 1])
    coef = rng.normal(size=(len(columns), *outputs))
    gram = kernel.gram(kernel.check(X))
    with threads(1):
        alone = gram.dot(rows, columns, coef)
    with threads(2):
        assert np.array_equal(gram.dot(rows, columns, coef), alone)
    expected = formula(X[rows], X[columns], gamma=0.002) @ coef
    assert alone == pytest.approx(expected, abs=1e-11)


def test_one_deep_row_has_the_values_that_it_has_among_others():
    rng = np.random.default_rng(0)
    X, Z = rng.normal(size=(5, 70)), rng.normal(size=(600, 70))
    assert RBF(0.01)(X[:1], Z) == pytest.approx(pairwise.rbf_kernel(X, Z, 0.01)[:1], rel=1e-12)
