"""A trace holds every α that the SMO went through, in the user's rows and units."""

import numpy as np
import pytest
from sklearn.metrics.pairwise import rbf_kernel

import qpsvm
from qpsvm import SoftMargin, solve
from qpsvm.backends import SMO
from qpsvm.errors import InputError
from qpsvm.kernels import RBF
from qpsvm.solving import Replay

rng = np.random.default_rng(0)
DRAWN = rng.integers(30, size=45)  # with repeats, which presolve merges
X = rng.normal(size=(30, 2))[DRAWN]
Z = X[:, 0] + rng.normal(size=30)[DRAWN]
Y, WEIGHT = np.where(Z > 0, 1, -1), rng.choice([0, 1, 1, 1, 2.5], 45)
K, KERNEL = rbf_kernel(X, gamma=0.5), RBF(0.5)
TEXTBOOK = SMO(working_set=2, newton=False, trace=True)
PROBLEMS = {
    "small C": lambda: SoftMargin(X, Y, C=1e-3, kernel=KERNEL, sample_weight=WEIGHT),
    "l2": lambda: SoftMargin(X, Y, slack="l2", kernel=KERNEL),
    "nu": lambda: qpsvm.NuSVC(X, Y, nu=0.6, kernel=KERNEL, sample_weight=WEIGHT),
    "large targets": lambda: qpsvm.EpsilonSVR(X, 1e4 * Z + 1e6, C=1e4, kernel=KERNEL),
    "one class": lambda: qpsvm.OneClass(X, nu=0.3, kernel=KERNEL),
    "ranking": lambda: qpsvm.Ranking(X[:12], Z[:12], kernel=KERNEL),
    "three classes": lambda: qpsvm.WestonWatkins(X, np.digitize(Z, [-1, 1]), kernel=KERNEL),
}


@pytest.mark.parametrize("smo", [SMO(working_set=4, trace=True), SMO(trace=True)])
@pytest.mark.parametrize("name", PROBLEMS)
def test_the_states_end_at_the_answer_and_keep_to_the_box(name, smo):
    problem = PROBLEMS[name]()
    run = solve(problem, smo, refine=False, strict=False, max_iter=2000)
    alphas = np.array(list(Replay(run).alphas()))
    assert ((problem.lower <= alphas) & (alphas <= problem.upper)).all()
    np.testing.assert_allclose(alphas[-1], run.alpha, atol=1e-6 * np.abs(run.alpha).max())
    assert Replay(run)[-1].status == run.status
    assert run.trace[-1].objective == pytest.approx(run.objective)


@pytest.mark.parametrize("start", [None, np.full(45, 50.0)])
def test_each_state_has_the_textbooks_objectives(start):
    C = 30 * WEIGHT
    svm = SoftMargin(X, Y, C=30, kernel=KERNEL, sample_weight=WEIGHT)
    run = solve(svm, TEXTBOOK, start=start, max_iter=60, strict=False)
    for k, state in enumerate(Replay(run)):
        alpha, coef = state.alpha, state.alpha * Y
        np.testing.assert_array_equal(alpha, Replay(run).alpha(k))
        assert coef.sum() == pytest.approx(0, abs=1e-10)
        dual = alpha.sum() - coef @ K @ coef / 2
        primal = coef @ K @ coef / 2 + C @ np.maximum(1 - Y * (K @ coef + state.b), 0)
        assert (state.objective, state.kkt.primal_objective) == pytest.approx((dual, primal))
        assert k == 0 or run.trace[k - 1].objective == pytest.approx(dual)
        assert state.status == "limit"
    assert k == 60


def test_the_start_meets_equalities_that_zero_does_not():
    replay = Replay(solve(PROBLEMS["nu"](), TEXTBOOK))
    for alpha in replay.alphas():
        assert (alpha.sum(), alpha @ Y) == pytest.approx((0.6, 0), abs=1e-12)


def test_a_step_holds_its_own_rows_only():
    points = rng.normal(size=(45, 2))
    run = solve(SoftMargin(points, Y, kernel=KERNEL), TEXTBOOK)
    assert {(len(step.rows), len(step.alpha)) for step in run.trace} == {(2, 2)}


def test_what_cannot_be_replayed_is_named():
    svm = PROBLEMS["l2"]()
    with pytest.raises(InputError, match="trace=True"):
        Replay(solve(svm))
    replay = Replay(solve(svm, TEXTBOOK))
    with pytest.raises(IndexError, match="rounds"):
        replay[len(replay)]
