"""The picture of a comparison, and the race of backends."""

import numpy as np
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose

from qpsvm import HardMargin, NuSVC, SoftMargin, WestonWatkins, compare, plot, solve
from qpsvm.backends import OSQP, SMO, Options
from qpsvm.checks import race
from qpsvm.errors import InputError
from qpsvm.kernels import RBF

Y = np.arange(40) % 2
X = np.random.default_rng(0).normal(size=(40, 2)) + Y[:, None]
SVM = SoftMargin(X, Y, kernel=RBF(0.5))


def test_each_stage_is_the_certificate_of_a_run_to_that_limit():
    found = race(SVM, points=5)
    labels = ["primal, cvxpy", "dual, cvxpy", "primal, osqp", "dual, osqp", "dual, smo"]
    assert list(found.runs) == labels and "rerun" in repr(found)
    for label, stages in found.runs.items():
        side, backend = label.split(", ")
        assert len(stages) >= 4 and stages[-1].status == "optimal" and stages[0].gap > 1e-2
        for stage in stages[:-1]:
            limits = {"max_iter": stage.iterations, "refine": False, "strict": False}
            kkt = solve(getattr(SVM, side), backend, **limits).kkt
            assert_allclose([stage.gap, stage.residual], [kkt.gap, kkt.residual], rtol=1e-6)


@pytest.mark.parametrize(
    "svm",
    [HardMargin(X + 5 * Y[:, None], Y), NuSVC(X, Y, nu=0.8), WestonWatkins(X, np.arange(40) % 3)],
    ids=repr,
)
@pytest.mark.parametrize("x", ["iterations", "seconds"])
def test_early_iterates_of_other_formulations_are_drawn(svm, x):
    found = race(svm, ["cvxpy", "smo", "ipm", "cd"], points=4)
    ax = plot.race(found, Figure().subplots(), x=x)
    assert len(found.runs) == 5 and "rerun" in ax.get_xlabel()
    assert [text.get_text() for text in ax.get_legend().texts][:5] == list(found.runs)


def test_each_backend_has_its_own_label():
    found = race(SVM.dual, ["smo", SMO(shrinking=False), "smo", "cd"], points=2)
    assert list(found.runs) == ["dual, smo", "dual, smo(shrinking=False)", "dual, smo′"]
    assert "explicit features" in found.notes[0]
    assert list(race(SVM.primal, {"ADMM": "osqp"}, points=2).runs) == ["primal, ADMM"]


def test_a_backend_that_ignores_limits_has_one_point():
    class Stubborn:
        name = "mine"

        def solve(self, qp, options):
            return OSQP().solve(qp, Options())

    found = race(SVM.dual, Stubborn())
    assert len(found.runs["dual, mine"]) == 1 and "one point" in found.notes[0]


def test_the_comparison_puts_one_alpha_against_the_other():
    best, early = solve(SVM), solve(SVM, "smo", max_iter=4, strict=False)
    ax = plot.comparison(compare(best, early), Figure().subplots())
    drawn = np.vstack([marks.get_offsets() for marks in ax.collections])
    assert set(map(tuple, drawn)) == set(zip(best.alpha, early.alpha, strict=True))
    assert ax.get_title().startswith("ERROR")


@pytest.mark.parametrize(
    "call, message",
    [
        (lambda: plot.comparison(SVM), "compare returns"),
        (lambda: plot.race(SVM), "race returns"),
        (lambda: plot.race(race(SVM.primal, "smo")), "dual only"),
        (lambda: race(SVM, []), "empty"),
        (lambda: race(SVM, points=1), "points"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(InputError, match=message):
        call()
