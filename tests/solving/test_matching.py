"""A solution starts a problem whose samples were added, removed or reordered."""

import numpy as np
import pytest
import scipy.sparse as sp
from sklearn.metrics.pairwise import rbf_kernel

import qpsvm
from qpsvm import Formulation, Penalty, Rows, SoftMargin, solve
from qpsvm.backends import SMO
from qpsvm.errors import InputError
from qpsvm.kernels import RBF, Precomputed, Spectrum
from qpsvm.solving.matching import matching_rows, matching_samples

rng = np.random.default_rng(0)
N, KERNEL = 120, RBF(0.5)
X = rng.standard_t(3, size=(N, 3))
Z = np.tanh(X[:, 0]) + 0.5 * rng.normal(size=N)
Y, LEVEL = np.where(Z > 0, 1, -1), np.digitize(Z, [-0.5, 0.5])
WORDS = np.array(["".join(rng.choice(list("abcd"), 12)) for _ in range(N)])
PROBLEMS = {
    "soft": lambda i: SoftMargin(X[i], Y[i], C=3, kernel=KERNEL),
    "sparse": lambda i: SoftMargin(sp.csr_matrix(X[i] * (X[i] > [-99, 0, 0])), Y[i], kernel=KERNEL),
    "strings": lambda i: SoftMargin(WORDS[i], Y[i], C=0.1, kernel=Spectrum(3)),
    "matrix": lambda i: SoftMargin(rbf_kernel(X[i], gamma=0.5), Y[i], C=3, kernel=Precomputed()),
    "nu": lambda i: qpsvm.NuSVC(X[i], Y[i], kernel=KERNEL),
    "svr": lambda i: qpsvm.EpsilonSVR(X[i], Z[i], kernel=KERNEL),
    "ball": lambda i: qpsvm.SVDD(X[i], C=0.05, kernel=KERNEL),
    "ranking": lambda i: qpsvm.Ranking(X[i], LEVEL[i], group=i % 8, kernel=KERNEL),
    "ordinal": lambda i: qpsvm.Ordinal(X[i], LEVEL[i], kernel=KERNEL),
    "weston": lambda i: qpsvm.WestonWatkins(X[i], LEVEL[i], kernel=KERNEL, bias=False),
    "crammer": lambda i: qpsvm.CrammerSinger(X[i], LEVEL[i], kernel=KERNEL),
    "own": lambda i: Formulation(X[i], Rows(Y[i], 1, Penalty(upper=1)), kernel=KERNEL, bias=True),
}
BEFORE = np.arange(N - 2)
CHANGES = {
    "added": np.arange(N),
    "removed": np.delete(BEFORE, [3, 50]),
    "all at once": rng.permutation(np.arange(2, N)),
}


@pytest.mark.parametrize("name", PROBLEMS)
def test_a_reordered_problem_starts_at_its_optimum(name):
    old = solve(PROBLEMS[name](BEFORE), "smo", tol=1e-9)
    warm = solve(PROBLEMS[name](rng.permutation(BEFORE)), SMO(newton=False), start=old)
    assert warm.iterations == 0 and warm.objective == pytest.approx(old.objective)


@pytest.mark.parametrize("name", PROBLEMS)
def test_a_start_on_other_samples_saves_iterations(name):
    old, cold_steps, warm_steps = solve(PROBLEMS[name](BEFORE), "smo"), 0, 0
    for samples in CHANGES.values():
        problem = PROBLEMS[name](samples)
        cold, warm = solve(problem, "smo"), solve(problem, "smo", start=old)
        assert warm.objective == pytest.approx(cold.objective, rel=1e-6)
        cold_steps, warm_steps = cold_steps + cold.iterations, warm_steps + warm.iterations
    assert warm_steps < cold_steps


@pytest.mark.parametrize("name", ["soft", "sparse", "strings", "matrix"])
def test_samples_are_found_where_they_were(name):
    samples = CHANGES["all at once"][:-1]
    found = matching_samples(PROBLEMS[name](BEFORE), PROBLEMS[name](samples))
    np.testing.assert_array_equal(found, np.where(samples < N - 2, samples, -1))


def test_repeated_points_are_told_apart_by_label_and_used_once():
    old = SoftMargin([[0, 1e37], [0, 1e37], [1, 1e37], [2, 0]], [1, -1, 1, -1])
    new = SoftMargin([[2, -0.0], [0, 1e37], [1, 1e37], [0, 1e37], [1, 1e37]], [1, -1, 1, 1, 1])
    assert matching_samples(old, new).tolist() == [3, 1, 2, 0, -1]


def test_a_new_class_shifts_no_row():
    old = qpsvm.WestonWatkins([[1], [2]], ["b", "c"])
    new = qpsvm.WestonWatkins([[0], [1], [2]], ["a", "b", "c"])
    assert matching_rows(old, new).tolist() == [-1, -1, -1, 0, -1, 1]


def test_as_many_samples_that_were_all_moved_keep_their_places():
    old = solve(SoftMargin(X, Y, kernel=KERNEL), tol=1e-9)
    assert solve(SoftMargin(X + 1, Y, kernel=KERNEL), SMO(newton=False), start=old).iterations == 0


def test_the_primal_takes_such_a_start_too():
    old, new = solve(SoftMargin(X[5:], Y[5:])), SoftMargin(X, Y)
    assert solve(new.primal, "osqp", start=old).objective == pytest.approx(solve(new).objective)


def test_a_start_with_nothing_in_common_is_refused():
    with pytest.raises(InputError, match="none of them is among these 70"):
        solve(SoftMargin(X[50:], Y[50:]), start=solve(SoftMargin(X[:50], Y[:50])))
