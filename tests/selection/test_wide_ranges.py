"""An exact path must not depend on how far its range reaches."""

from itertools import pairwise

import numpy as np
import pytest
from sklearn.model_selection import KFold
from sklearn.svm import SVC

from qpsvm import EpsilonSVR, NuSVC, SoftMargin, plot
from qpsvm.errors import InputError
from qpsvm.kernels import RBF
from qpsvm.selection import exact_path

rng = np.random.default_rng(0)
X = rng.normal(size=(60, 3))
LABELS = (X[:, 0] + rng.normal(size=60) > 0).astype(int)
TARGETS = X[:, 0] + rng.normal(size=60)
KERNEL = RBF(0.5)


@pytest.mark.parametrize(("high", "first"), [(1e6, TARGETS[0]), (1e12, TARGETS[0]), (1e6, 1e6)])
def test_a_wide_range_from_zero_keeps_every_breakpoint(high, first):
    y = np.append(first, TARGETS[1:])
    narrow = exact_path(EpsilonSVR, X, y, epsilon=(0, 10), kernel=KERNEL)
    wide = exact_path(EpsilonSVR, X, y, epsilon=(0, high), kernel=KERNEL)
    assert wide.stopped is None
    np.testing.assert_allclose(
        wide.breakpoints[wide.breakpoints < 10], narrow.breakpoints, rtol=1e-8
    )


@pytest.mark.parametrize("high", [50, 1e4])
def test_the_folds_score_a_varying_sample_with_weight_one(high):
    folds = list(KFold(3).split(X))
    found = exact_path(SoftMargin, X, LABELS, sample_weight={7: (0, high)}, kernel=KERNEL, cv=folds)
    for value in (0.01, 1, 20):
        weight, errors = np.where(np.arange(60) == 7, value, 1.0), []
        for train, test in folds:
            peer = SVC(gamma=0.5, tol=1e-9).fit(X[train], LABELS[train], weight[train])
            errors.append(1 - peer.score(X[test], LABELS[test]))
        assert found.cv_error(value) == pytest.approx(np.mean(errors))


def test_groups_without_folds_are_refused():
    with pytest.raises(InputError, match="give cv"):
        exact_path(SoftMargin, X, LABELS, C=(0.1, 1), groups=LABELS)


def test_the_labels_of_a_short_logarithmic_axis_stay_apart():
    figure = pytest.importorskip("matplotlib.figure").Figure(figsize=(5, 4))
    found = exact_path(NuSVC, X, LABELS, nu=(0.05, 0.55), kernel=KERNEL)
    ax = plot.alphas(found, figure.subplots())
    figure.draw_without_rendering()
    labels = [label for label in ax.get_xticklabels(which="both") if label.get_text()]
    spans = sorted(tuple(label.get_window_extent().intervalx) for label in labels)
    assert len(spans) > 1
    assert all(left[1] < right[0] for left, right in pairwise(spans))
