"""Slices of a batch, against LIBSVM on the same rows and against the proof."""

import numpy as np
import pytest
from sklearn import svm

from qpsvm import EpsilonSVR, SoftMargin, certify, threads
from qpsvm.kernels import RBF, Linear
from qpsvm.solving.batch import Batch

ROWS = 120
RNG = np.random.default_rng(0)
X = RNG.standard_t(3, (ROWS, 3)).round(1)  # heavy tails and ties
TARGET = np.sin(X[:, 0]) + 0.3 * RNG.normal(size=ROWS)
Y = np.where(TARGET > 0, 1, -1)
SUBSETS = [np.sort(RNG.permutation(ROWS)[:size]) for size in RNG.integers(20, ROWS, 60)]


def solved(d, subsets, blocks=1):
    rows = [np.concatenate([subset + ROWS * k for k in range(blocks)]) for subset in subsets]
    batch = Batch(d.gram, [(d, np.arange(ROWS))])
    return batch.solve(np.concatenate(rows), np.cumsum([0, *map(len, rows)]))


@pytest.mark.parametrize(("kernel", "name"), [(RBF(0.5), "rbf"), (Linear(), "linear")])
def test_each_slice_is_the_problem_on_its_samples(kernel, name):
    answers = solved(EpsilonSVR(X, TARGET, C=2, kernel=kernel), SUBSETS[:8], blocks=2)
    assert answers.certified.all()
    for p, subset in enumerate(SUBSETS[:8]):
        peer = svm.SVR(C=2, kernel=name, gamma=0.5, tol=1e-9).fit(X[subset], TARGET[subset])
        alone = EpsilonSVR(X[subset], TARGET[subset], C=2, kernel=kernel)
        assert certify(alone, alpha=answers.alpha[slice(*answers.starts[p : p + 2])]).ok
        if name == "rbf":  # a linear Gram matrix is that of centred points, with another b
            f = answers.decide(np.arange(ROWS), np.array([p]))[:, 0]
            np.testing.assert_allclose(f, peer.predict(X), atol=1e-4)  # LIBSVM caches in float32


def test_the_answers_do_not_depend_on_the_threads():
    d, found = SoftMargin(X, Y, C=10, kernel=RBF(0.5)), []
    for count in (1, 3):
        with threads(count):
            found.append(solved(d, SUBSETS))
    assert found[0].certified.all() and found[0].iterations.all()
    np.testing.assert_array_equal(found[0].alpha, found[1].alpha)


def test_a_problem_beyond_float64_is_not_certified():
    twice = np.r_[X[:60], X[:60] + 1e-9]
    d = SoftMargin(twice, np.r_[Y[:60], -Y[:60]], C=1e18, kernel=RBF(0.5))
    assert solved(d, [np.arange(ROWS)]).certified.tolist() == [False]
