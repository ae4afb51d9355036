"""Each remedy that an error names applies to that formulation, and works."""

import numpy as np
import pytest
from sklearn.preprocessing import scale

from qpsvm import SVDD, HardMargin, NuSVC, OneClass, SoftMargin, solve
from qpsvm.backends import OSQP
from qpsvm.errors import QPSVMError
from qpsvm.kernels import RBF, Polynomial

rng = np.random.default_rng(0)
Y = np.resize([1, -1], 200)
X = rng.normal(size=(200, 2)) + 0.3 * Y[:, None]
WIDE = np.repeat(X, 40, axis=1)  # too many monomials to write out
NO_STEPS = OSQP({"eps_abs": 0.3, "eps_rel": 0.3, "polishing": False})


def model(problem, *backend, **options):
    return solve(problem, *backend, **options).model


# What fails, and for each remedy that its error must name, what following it comes to.
CASES = {
    "huge C": (
        lambda: model(SoftMargin(X, Y, C=1e13, kernel=RBF(0.1))),
        {"ower C": lambda: model(SoftMargin(X, Y, C=1e3, kernel=RBF(0.1)))},
    ),
    "unscaled": (
        lambda: model(SoftMargin(100 * WIDE, Y, C=1e-3, kernel=Polynomial(3))),
        {
            "tandardise": lambda: model(SoftMargin(scale(WIDE), Y, C=1e-3, kernel=Polynomial(3))),
            "lower the degree": lambda: model(
                SoftMargin(100 * WIDE, Y, C=1e-3, kernel=Polynomial(1))
            ),
            "ower C": lambda: model(SoftMargin(100 * WIDE, Y, C=1e-18, kernel=Polynomial(3))),
        },
    ),
    "small nu": (
        lambda: model(NuSVC(X, Y, nu=0.1, kernel=RBF(0.5))),
        {
            "aise nu": lambda: model(NuSVC(X, Y, nu=0.9, kernel=RBF(0.5))),
            "richer kernel": lambda: model(NuSVC(X, Y, nu=0.1, kernel=RBF(500))),
        },
    ),
    "origin inside": (
        lambda: model(OneClass(X)),
        {"RBF kernel": lambda: model(OneClass(X, kernel=RBF())), "SVDD": lambda: model(SVDD(X))},
    ),
    "overlap": (
        lambda: model(HardMargin(X, Y)),
        {
            "SoftMargin": lambda: model(SoftMargin(X, Y)),
            "richer kernel": lambda: model(HardMargin(X, Y, kernel=RBF(500))),
        },
    ),
    "barely separable": (
        lambda: model(HardMargin(X, Y, kernel=RBF(0.1))),
        {"SoftMargin": lambda: model(SoftMargin(X, Y, kernel=RBF(0.1)))},
    ),
    "one point twice": (
        lambda: model(HardMargin(X[[0, 0]], [0, 1], kernel=RBF())),
        {"SoftMargin": lambda: model(SoftMargin(X[[0, 0]], [0, 1], kernel=RBF()))},
    ),
    "weak backend": (
        lambda: model(SVDD(X, C=0.1), NO_STEPS, refine=False),
        {'backend="auto"': lambda: model(SVDD(X, C=0.1), refine=False)},
    ),
    "limit": (
        lambda: model(SoftMargin(X, Y), max_iter=1),
        {"larger max_iter": lambda: model(SoftMargin(X, Y), max_iter=10**6)},
    ),
}
REMEDIES = {remedy for _, remedies in CASES.values() for remedy in remedies}


@pytest.mark.parametrize("case", CASES)
def test_an_error_names_just_the_remedies_that_work(case):
    fails, remedies = CASES[case]
    with pytest.raises(QPSVMError) as caught:
        fails()
    assert {remedy for remedy in REMEDIES if remedy in str(caught.value)} == set(remedies)
    for follow in remedies.values():
        assert np.isfinite(follow().b)
