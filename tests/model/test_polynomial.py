"""A polynomial model, multiplied out."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp

from qpsvm import SVDD, EpsilonSVR, HardMargin, SoftMargin, solve
from qpsvm.errors import InputError, TooLargeError
from qpsvm.kernels import RBF, Linear, Monomial, Polynomial, PolynomialMap

SQUARE = np.array([[1, 1], [-1, -1], [1, -1], [-1, 1]])


def test_the_textbook_examples_print_as_in_the_textbook():
    six = SoftMargin(np.c_[[1, 2, 4, 5, 7, 8]], [1, -1, -1, -1, 1, 1], C=100, kernel=Polynomial(2))
    assert str(solve(six).model.polynomial()) == "0.4·x² − 3.2·x + 3.8"
    xor = HardMargin(SQUARE, [-1, -1, 1, 1], kernel=Polynomial(2))
    assert str(solve(xor).model.polynomial()) == "−x₁·x₂"
    named = HardMargin(pd.DataFrame(SQUARE / 2, columns=["age", "dose"]), [1, 0, 0, 1])
    assert str(solve(named).model.polynomial()) == "2·dose"


@pytest.mark.parametrize(
    "kernel", [Linear(), Polynomial(0), Polynomial(3, "scale", 2), Monomial(4), PolynomialMap(2)]
)
@pytest.mark.parametrize("form", [np.asarray, sp.csr_matrix])
def test_the_polynomial_has_the_models_values(kernel, form):
    X, new = np.random.default_rng(0).normal(size=(2, 25, 3))
    plain = solve(EpsilonSVR(form(X), np.sin(X).sum(axis=1), kernel=kernel)).model
    for model in plain, replace(plain, mean=X[0], scale=1 + X[1] ** 2):
        terms = model.polynomial().terms.items()
        values = sum(value * new[:, list(monomial)].prod(axis=1) for monomial, value in terms)
        np.testing.assert_allclose(values, model.decision_function(new), atol=1e-10)


def test_other_models_are_refused():
    for svm in SoftMargin(SQUARE, [0, 0, 1, 1], kernel=RBF()), SVDD(SQUARE):
        with pytest.raises(InputError, match="polynomial"):
            solve(svm).model.polynomial()
    with pytest.raises(TooLargeError, match="monomials"):
        solve(SoftMargin(np.eye(2, 500), [0, 1], kernel=Polynomial(4))).model.polynomial()
