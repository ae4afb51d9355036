"""Probabilities: against scikit-learn's calibration, and the properties that they must have."""

import numpy as np
import pytest
import scipy.sparse as sp
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import softmax
from sklearn import svm
from sklearn.calibration import CalibratedClassifierCV
from sklearn.datasets import load_digits
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import log_loss
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import StratifiedKFold

from qpsvm.estimators import SVC, NuSVC
from qpsvm.kernels import Clipped, Sigmoid, Spectrum
from qpsvm.model.probability import Sigmoids

rng = np.random.default_rng(0)
Y = np.arange(90) % 3
X, NEW = rng.normal(size=(2, 90, 3)) + 1.5 * np.eye(3)[Y]
WEIGHT = rng.integers(1, 5, 90).astype(float)


def chances(make=SVC, points=X, y=Y, weight=None, new=NEW, **parameters):
    fitted = make(probability=True, random_state=0, **parameters).fit(points, y, weight)
    return fitted.predict_proba(new)


@pytest.mark.parametrize("weight", [None, WEIGHT], ids=["plain", "weighted"])
@pytest.mark.parametrize("class_weight", [None, {True: 3}])
def test_two_classes_get_scikit_learns_sigmoid(weight, class_weight):
    parameters = {"gamma": 0.3, "class_weight": class_weight}
    folds = StratifiedKFold(shuffle=True, random_state=0)
    peer = CalibratedClassifierCV(svm.SVC(tol=1e-9, **parameters), cv=folds, ensemble=False)
    expected = peer.fit(X, Y == 1, weight).predict_proba(NEW)
    assert_allclose(chances(y=Y == 1, weight=weight, **parameters), expected, atol=1e-4)


@pytest.mark.parametrize("make", [SVC, NuSVC])
@pytest.mark.parametrize("seed", range(6))
def test_probabilities_keep_the_order_of_the_decision_values_on_noise(make, seed):
    points, new = np.random.default_rng(seed).standard_t(3, (2, 60, 40))
    fitted = make(probability=True, random_state=0).fit(points, np.arange(60) % 2)
    ordered = fitted.predict_proba(new)[fitted.decision_function(new).argsort(), 1]
    assert (np.diff(ordered) > 0).all()


@pytest.mark.parametrize("seed", range(4))
def test_the_odds_of_many_classes_follow_their_scores_on_noise(seed):
    points, new = np.random.default_rng(seed).normal(size=(2, 80, 40))
    fitted = SVC(probability=True, random_state=0).fit(points, np.arange(80) % 4)
    found, scores = fitted.predict_proba(new), fitted.decision_function(new)
    assert all(np.corrcoef(found[:, c], scores[:, c])[0, 1] > 0 for c in range(4))


def test_the_coupling_is_exact_where_pairs_agree_and_rises_with_each_pair():
    random, (first, second) = np.random.default_rng(1), np.triu_indices(6, 1)
    couple = Sigmoids(np.ones(15), np.zeros(15)).log_probabilities
    scores, values = random.normal(0, 3, (200, 6)), random.normal(0, 2, (200, 15))
    assert_allclose(np.exp(couple(scores[:, second] - scores[:, first], 6)), softmax(scores, 1))
    for pair in range(15):
        change = couple(values + 0.5 * np.eye(15)[pair], 6) - couple(values, 6)
        assert (change[:, second[pair]] > 0).all() and (change[:, first[pair]] < 0).all()


def test_many_classes_are_calibrated_as_well_as_by_scikit_learn():
    points, y = load_digits(n_class=6, return_X_y=True)
    peer = CalibratedClassifierCV(svm.SVC(), ensemble=False).fit(points[:300], y[:300])
    found = chances(points=points[:300], y=y[:300], new=points[300:])
    assert log_loss(y[300:], found) < log_loss(y[300:], peer.predict_proba(points[300:]))


@pytest.mark.parametrize("make", [SVC, NuSVC])
def test_weights_are_kept_under_metadata_routing(make):
    expected = chances(make, weight=WEIGHT)
    assert np.abs(expected - chances(make)).max() > 0.05
    with sklearn.config_context(enable_metadata_routing=True):
        assert_array_equal(chances(make, weight=WEIGHT), expected)


@pytest.mark.parametrize("make", [SVC, NuSVC])
def test_rows_and_classes_without_weight_are_absent(make):
    for kept in (WEIGHT > 1, Y != 1):
        assert_allclose(chances(make, weight=kept), chances(make, X[kept], Y[kept]), atol=1e-6)
    expected = chances(make, X[Y != 1], Y[Y != 1], gamma=0.3)
    assert_allclose(chances(make, gamma=0.3, class_weight={1: 0}), expected, atol=1e-6)


def test_weights_that_sum_to_one_do_not_flatten_the_probabilities():
    assert_allclose(chances(weight=np.full(90, 1 / 90), C=90), chances(), atol=1e-6)


def test_one_far_row_does_not_flatten_the_probabilities():
    y, far = Y == 1, X.copy()
    far[1, 1] = 1e5
    expected = chances(y=y, kernel="linear")
    assert_allclose(chances(points=far, y=y, kernel="linear"), expected, atol=0.1)


@pytest.mark.parametrize("class_weight", [None, "balanced"])
@pytest.mark.parametrize(("rare", "nu"), [(12, 0.5), (12, 24 / 47), (3, 0.125), (2, 0.08)])
def test_any_nu_that_suits_all_rows_suits_the_folds(rare, nu, class_weight):
    y = np.arange(47) < rare
    points = np.random.default_rng(0).normal(size=(47, 3)) + 2.5 * y[:, None]
    found = chances(NuSVC, points, y, new=points, nu=nu, class_weight=class_weight)[:, 1]
    assert found[y].mean() > found[~y].mean()


@pytest.mark.parametrize("make", [SVC, NuSVC])
def test_every_way_to_give_a_kernel_gives_the_same(make):
    weight, grams = WEIGHT - 1, {"points": rbf_kernel(X), "new": rbf_kernel(NEW, X)}
    expected = chances(make, weight=weight, gamma="auto")
    for given in (
        {"kernel": "precomputed", **grams},
        {"kernel": rbf_kernel},
        {"gamma": "auto", "points": sp.csr_array(X), "new": sp.csr_array(NEW)},
    ):
        assert_allclose(chances(make, weight=weight, **given), expected, atol=1e-6)


def test_kernel_objects_and_the_hard_margin():
    words = [letter * size for letter in "abc" for size in range(3, 9)]
    found = chances(SVC, words, [w[0] for w in words], new=["ccccc", "aaab"], kernel=Spectrum(2))
    assert found.argmax(axis=1).tolist() == [2, 0]
    for parameters in ({"kernel": Clipped(Sigmoid("scale"))}, {"C": np.inf, "gamma": 1}):
        assert (chances(**parameters).argmax(axis=1) == Y).mean() > 0.5


@pytest.mark.parametrize("y", [Y, Y == 1], ids=["three", "two"])
def test_logarithms_are_finite_far_away(y):
    fitted = SVC(kernel="linear", probability=True, random_state=0).fit(X, y)
    logarithms = fitted.predict_log_proba(1e6 * NEW)
    assert np.isfinite(logarithms).all() and logarithms.min() < -1000
    assert_allclose(np.exp(logarithms).sum(axis=1), 1)


def test_identical_rows_give_the_shares_of_the_classes():
    found = chances(points=np.ones((90, 3)), y=Y == 1)
    assert_allclose(found[:, 1], 1 / 3, atol=0.01)


def test_a_fold_that_is_cut_short_warns():
    with pytest.warns(ConvergenceWarning) as caught:
        chances(max_iter=2)
    assert any("A fold" in str(warning.message) for warning in caught)


@pytest.mark.parametrize("sizes", [(1, 1), (1, 30), (1, 1, 2, 30)])
@pytest.mark.parametrize("estimator", [SVC(C=10), NuSVC(nu=0.05)], ids=repr)
def test_a_class_may_have_one_row(estimator, sizes):
    y = np.repeat(np.arange(len(sizes)), sizes)
    points = np.random.default_rng(0).normal(size=(len(y), 2)) + 6 * y[:, None]
    fitted = estimator.set_params(probability=True, random_state=0).fit(points, y)
    found = fitted.predict_proba(points)
    assert np.allclose(found.sum(axis=1), 1) and (found > 0).all()
    assert found[:, 0].argmax() == 0  # the lone row is where its class is likeliest
