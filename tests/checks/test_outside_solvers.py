"""Any installed CVXPY solver joins a cross-check, under a label of its own."""

import pytest
from sklearn.datasets import make_moons

from qpsvm import EpsilonSVR, SoftMargin, cross_check, solve
from qpsvm.backends import CVXPY, SMO
from qpsvm.errors import InputError
from qpsvm.kernels import RBF, Linear

X, Y = make_moons(60, noise=0.2, random_state=0)
SVM = SoftMargin(X, Y, C=10, kernel=RBF(1))


@pytest.mark.parametrize("kernel", [Linear(), RBF(1)], ids=["linear", "rbf"])
@pytest.mark.parametrize("make", [SoftMargin, EpsilonSVR])
def test_piqp_and_highs_agree_with_smo(make, kernel, capfd):
    check = cross_check(make(X, Y, C=10, kernel=kernel), ["piqp", CVXPY("HIGHS"), "smo"])
    assert check.agree and set(check.engines) == {"piqp", "highs", "smo"}, check
    assert [row.backend for row in check.rows] == ["cvxpy:piqp", "cvxpy:highs", "smo"] * 2
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize(
    ("name", "label", "engine"),
    [
        ("PIQP", "cvxpy:piqp", "piqp"),
        ("cvxpy:osqp", "cvxpy:osqp", "osqp"),
        ("osqp", "osqp", "osqp"),
        ("clarabel", "cvxpy", "clarabel"),
    ],
)
def test_names(name, label, engine):
    solution = solve(SVM, name)
    assert (solution.backend, solution.engine) == (label, engine)


@pytest.mark.parametrize("name", ["simplex", "scipy", "cvxpy:smo"])
def test_a_name_that_solves_no_qp_is_refused_with_the_choices(name):
    with pytest.raises(InputError, match="'smo'.*'piqp'"):
        cross_check(SVM, ["smo", name])


def test_two_backends_of_one_name_are_told_apart():
    check = cross_check(SVM, [SMO(), SMO(cache_mb=10)], sides="dual")
    assert [row.backend for row in check.rows] == ["smo", "smo #2"] and not check.agree
