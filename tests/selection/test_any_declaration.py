"""Whatever can be declared is searched, followed and left out as separate fits would be."""

from functools import partial
from itertools import permutations

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.metrics import r2_score, roc_auc_score
from sklearn.model_selection import GroupKFold

from qpsvm import (
    At,
    CrammerSinger,
    Formulation,
    Ordinal,
    Penalty,
    Quantile,
    Ranking,
    Rows,
    SoftMargin,
    WestonWatkins,
    solve,
)
from qpsvm.errors import InputError
from qpsvm.kernels import RBF, Linear
from qpsvm.multiclass import one_vs_one
from qpsvm.selection import leave_one_out, path, search

N, KERNEL = 24, RBF(0.3)
RNG = np.random.default_rng(0)
CODES, GROUP = np.arange(N) % 3, np.arange(N) // 6
X = RNG.standard_t(4, (N, 2)) + 2 * CODES[:, None]
LABELS, SIGNS = np.array(["a", "b", "c"])[CODES], np.where(CODES > 0, 1, -1)
TARGET = 2 * X[:, 0] + np.sin(X[:, 1]) + RNG.normal(0, 0.2, N)
GRID = np.c_[np.linspace(-1, 5, 7), np.full(7, 2.0)]
SPLITS = [
    (np.arange(15), np.arange(15, N)),
    (np.flatnonzero(CODES != 1)[2:], np.arange(9)),  # it lacks the middle class
]


def semiparametric(X, y, C=1.0, kernel=None):
    rows = [Rows(s, s * y - 0.3, Penalty(upper=C)) for s in (1, -1)]
    return Formulation(X, rows, kernel=kernel, bias=True, columns={"β": [0]})


def monotone(X, y, C=1.0, kernel=None):
    rows = [Rows(y, 1, Penalty(upper=C)), Rows(at=At(points=GRID + [0.3, 0]) - At(points=GRID))]
    return Formulation(X, rows, kernel=kernel, bias=True, classes=(-1, 1))


def hinge(X, y, C=1.0, kernel=None, price=1.0):
    rows = Rows(y, 1, Penalty(upper=C * price))
    return Formulation(X, rows, kernel=kernel, bias=True, classes=(-1, 1))


def mean_hinge(X, y, C=1.0, kernel=None):
    return hinge(X, y, 20 * C / len(y), kernel)


class MeanMargin(SoftMargin):
    def __init__(self, X, y, C=1.0, kernel=None):
        super().__init__(X, y, C=20 * C / len(y), kernel=kernel)


CASES = [
    (WestonWatkins, LABELS),
    (CrammerSinger, LABELS),
    (Ordinal, LABELS),
    (semiparametric, TARGET),
    (monotone, SIGNS),
    (hinge, SIGNS),
    (mean_hinge, SIGNS),
    (MeanMargin, SIGNS),
]
cases = pytest.mark.parametrize(("make", "y"), CASES, ids=[make.__name__ for make, _ in CASES])


def fitted(make, y, rows, kernel=KERNEL, **settings):
    return solve(make(X[rows], y[rows], kernel=kernel, **settings)).model


def in_order(y, f, group):
    pairs = permutations(range(len(y)), 2)
    return np.mean([f[i] > f[j] for i, j in pairs if group[i] == group[j] and y[i] > y[j]])


@cases
@pytest.mark.parametrize("kernel", [KERNEL, RBF(), Linear()], ids=repr)
def test_a_search_scores_as_separate_fits(make, y, kernel):
    found = search(make, X, y, {"C": [0.7, 5]}, kernel=kernel, cv=SPLITS)
    score = r2_score if y is TARGET else lambda truth, predicted: np.mean(truth == predicted)
    expected = [
        [score(y[b], fitted(make, y, a, kernel, C=C).predict(X[b])) for a, b in SPLITS]
        for C in (0.7, 5)
    ]
    assert_allclose(found.scores, expected, atol=1e-6)
    best = fitted(make, y, np.arange(N), kernel, **found.best_params)
    assert_allclose(found.model.decision_function(X), best.decision_function(X), atol=1e-6)


@cases
def test_leave_one_out_is_separate_fits(make, y):
    found = leave_one_out(make, X, y, C=5, kernel=KERNEL)
    for i in range(N):
        model = fitted(make, y, np.arange(N) != i, C=5)
        assert_allclose(found.decision_values[i], model.decision_function(X[[i]])[0], atol=1e-5)
        assert y is TARGET or found.predictions[i] == model.predict(X[[i]])[0]
    if make is hinge:
        support = solve(hinge(X, y, 5, KERNEL)).support
        assert found.refitted.tolist() == support.tolist() and len(support) < N
    if make in (mean_hinge, MeanMargin):
        assert len(found.refitted) == N


@cases
def test_a_path_is_separate_fits(make, y):
    found = path(make, X[:18], y[:18], [0.7, 5], kernel=KERNEL, validation=(X[18:], y[18:]))
    for k, C in enumerate(found.C):
        predicted = fitted(make, y, np.arange(18), C=C).predict(X)
        losses = (predicted - y) ** 2 if y is TARGET else predicted != y
        errors = [found.train_error[k], found.validation_error[k]]
        assert_allclose(errors, [losses[:18].mean(), losses[18:].mean()], atol=1e-5)


@pytest.mark.parametrize("make", [WestonWatkins, CrammerSinger, Ordinal])
def test_one_problem_for_all_classes_lacks_a_lone_member(make):
    y = np.where(np.arange(N) == 4, "ab", LABELS)
    found = leave_one_out(make, X, y, kernel=KERNEL)
    assert found.predictions[4] == fitted(make, y, np.arange(N) != 4).predict(X[[4]])[0]
    assert make is Ordinal or found.decision_values[4, 1] == -np.inf


def test_two_outputs_are_scored_by_their_difference():
    [(train, test)] = cv = SPLITS[:1]
    found = search(WestonWatkins, X, SIGNS, {}, kernel=KERNEL, cv=cv, scoring="roc_auc")
    values = fitted(WestonWatkins, SIGNS, train).decision_function(X[test])
    assert found.best_score == roc_auc_score(SIGNS[test], values[:, 1] - values[:, 0])


@pytest.mark.parametrize("bound", [False, True])
def test_a_ranking_keeps_its_groups(bound):
    y = np.random.default_rng(1).integers(0, 2, N) + CODES
    make, given = (partial(Ranking, group=GROUP), {}) if bound else (Ranking, {"group": GROUP})
    found = search(make, X, y, {"C": [2]}, kernel=KERNEL, cv=2, **given)
    expected = [
        in_order(y[b], fitted(Ranking, y, a, C=2, group=GROUP[a]).predict(X[b]), GROUP[b])
        for a, b in GroupKFold(2).split(X, y, GROUP)
    ]
    assert_allclose(found.scores[0], expected)
    whole = fitted(Ranking, y, np.arange(N), C=2, group=GROUP).predict(X)
    assert_allclose(found.model.predict(X), whole, atol=1e-6)

    rests = [np.arange(N) != i for i in range(N)]
    alone = [fitted(Ranking, y, r, C=2, group=GROUP[r]).predict(X[~r])[0] for r in rests]
    left_out = leave_one_out(make, X, y, C=2, kernel=KERNEL, **given)
    assert_allclose(left_out.predictions, alone, atol=1e-5)
    assert left_out.error == pytest.approx(1 - in_order(y, alone, GROUP))

    along = path(make, X, y, [2], kernel=KERNEL, validation=(X, y, GROUP), **given)
    assert along.validation_error[0] == pytest.approx(1 - in_order(y, whole, GROUP))
    with pytest.raises(InputError, match="X, y, group"):
        path(make, X, y, [2], validation=(X, y), **given)


def test_an_argument_for_each_sample_is_cut_for_folds_and_pairs():
    price = np.random.default_rng(2).uniform(0.01, 3, N)
    found = search(hinge, X, LABELS, {"C": [1]}, kernel=KERNEL, price=price)
    expected = one_vs_one(SoftMargin, X, LABELS, kernel=KERNEL, sample_weight=price).model
    assert_allclose(found.model.decision_function(X), expected.decision_function(X), atol=1e-6)


@pytest.mark.parametrize("make", [monotone, semiparametric, WestonWatkins, Ordinal])
def test_pairs_refuse_what_their_model_cannot_hold(make):
    with pytest.raises(InputError, match="further points, columns"):
        one_vs_one(make, X, LABELS, kernel=KERNEL)


def test_a_free_row_at_zero_is_refitted():
    rng = np.random.default_rng(1)
    points, y = rng.normal(size=(13, 2)), rng.normal(size=13)
    assert (solve(Quantile(points, y, C=0.01)).alpha == 0).any()
    fits = (solve(Quantile(np.delete(points, i, 0), np.delete(y, i), C=0.01)) for i in range(13))
    separate = [fit.model.predict(points)[i] for i, fit in enumerate(fits)]
    assert_allclose(leave_one_out(Quantile, points, y, C=0.01).predictions, separate, atol=1e-9)
