"""Pictures of several outputs, thresholds, scores, β and side constraints."""

import numpy as np
import pytest
from matplotlib.contour import ContourSet
from matplotlib.figure import Figure
from numpy.testing import assert_allclose

from qpsvm import (
    At,
    CrammerSinger,
    Formulation,
    Ordinal,
    Penalty,
    Ranking,
    Rows,
    WestonWatkins,
    plot,
    solve,
)
from qpsvm.errors import InputError
from qpsvm.kernels import RBF

rng = np.random.default_rng(0)
LEVEL = np.arange(30) % 3
X = rng.normal(size=(30, 2)) + 1.5 * LEVEL[:, None] * [1, 0.3] - 1
Y, HINGE = np.where(LEVEL > 0, 1.0, -1.0), Penalty(upper=2)
VARIANTS = [Ranking, Ordinal, WestonWatkins, CrammerSinger]


@pytest.fixture
def ax():
    return Figure().subplots()


def drawn(ax, label):
    [artist] = [a for a in [*ax.lines, *ax.collections] if a.get_label().startswith(label)]
    return np.asarray(artist.get_xydata() if artist in ax.lines else artist.get_offsets())


def contours(ax):
    """The level and the points of each contour line."""
    sets = [c for c in ax.collections if isinstance(c, ContourSet) and not c.filled]
    pairs = [pair for c in sets for pair in zip(c.levels, c.allsegs, strict=True)]
    return [(level, part) for level, parts in pairs for part in parts if len(part)]


@pytest.mark.parametrize("variant", [WestonWatkins, CrammerSinger])
def test_regions_meet_where_the_two_largest_outputs_tie(variant, ax):
    solution = solve(variant(X, np.array(["a", "b", "c"])[LEVEL], kernel=RBF(0.3)))
    plot.solution(solution, ax)
    f = np.sort(solution.model.decision_function(np.vstack([p for _, p in contours(ax)])))
    assert_allclose(f[:, -1], f[:, -2], atol=0.02)
    assert_allclose(drawn(ax, "class c"), X[LEVEL == 2])


def test_level_sets_lie_at_the_thresholds(ax):
    solution = solve(Ordinal(X, LEVEL))
    plot.boundary(solution, ax)
    f = np.vstack([points for _, points in contours(ax)]) @ solution.w
    distances = np.abs(f[:, None] - solution.variables["θ"])
    assert distances.min(axis=1).max() < 1e-6 and distances.min(axis=0).max() < 1e-6


def test_a_ranking_has_contours_of_its_score(ax):
    solution = solve(Ranking(X, LEVEL))
    plot.boundary(solution, ax)
    assert len(contours(ax)) > 3 and len(drawn(ax, "sample")) == len(X)
    for level, points in contours(ax):
        assert_allclose(points @ solution.w, level, atol=1e-6)


@pytest.mark.parametrize("variant", VARIANTS)
def test_on_a_line_a_sample_is_at_the_height_of_its_f(variant, ax):
    solution = solve(variant(X[:, :1], LEVEL, kernel=RBF(0.3)))
    plot.solution(solution, ax)
    x, height = drawn(ax, "sample" if variant is Ranking else "class 1").T
    f = solution.model.decision_function(x[:, None])
    assert_allclose(height, f if f.ndim == 1 else f[:, 1])


@pytest.mark.parametrize("variant", VARIANTS)
def test_rows_lie_on_the_slope_of_their_loss(variant, ax):
    solution = solve(variant(np.c_[X, X[:, 0] ** 2], LEVEL, C=2))
    plot.solution(solution, ax)
    xi, alpha = drawn(ax, "row").T
    assert (xi < -1e-6).any() and (alpha > 0).any()
    assert_allclose(alpha[xi < -1e-6], 0, atol=1e-6)
    assert_allclose(alpha[xi > 1e-6], 2)
    with pytest.raises(InputError, match="only a regression"):
        plot.tube(solution, ax)


@pytest.mark.parametrize("kernel", [None, RBF(1)])
def test_a_tube_includes_beta(kernel, ax):
    target = 3 * X[:, 0] + np.sin(X[:, 1])
    rows = [Rows(s, s * target - 0.2, HINGE) for s in (1, -1)]
    solution = solve(Formulation(X, rows, kernel=kernel, bias=True, columns={"β": [0]}))
    plot.solution(solution, ax)
    assert_allclose(drawn(ax, "sample"), np.c_[solution.model.predict(X), target], atol=1e-9)


def test_slacks_end_on_the_margins_of_a_plane_with_beta(ax):
    svm = Formulation(X, Rows(Y, 1, HINGE), bias=True, columns={"β": [0]}, classes=(-1, 1))
    solution = solve(svm)
    ends = drawn(plot.boundary(solution, ax), "slack")[1::3]
    assert_allclose(np.abs(solution.model.decision_function(ends)), 1)


@pytest.mark.parametrize("at", [At(points=X[:4]) - At(points=X[:4] + [1, 0]), -Y @ At()])
def test_side_constraints_are_not_drawn_as_samples(at, ax):
    rows = [Rows(Y, 1, HINGE), Rows(at=at)]
    solution = solve(Formulation(X, rows, kernel=RBF(0.5), bias=True, classes=(-1, 1)))
    assert solution.alpha[len(X) :].max() > 0.1
    assert_allclose(drawn(plot.boundary(solution, ax), "class 1"), X[Y > 0])
    expected = np.c_[solution.model.decision_function(X), solution.alpha[: len(X)]][Y > 0]
    assert_allclose(drawn(plot.kkt(solution, Figure().subplots()), "class 1"), expected, atol=1e-9)


def test_outputs_without_classes_have_no_boundary(ax):
    rows = [Rows(Y, 1, HINGE, at=At(output=k)) for k in (0, 1)]
    solution = solve(Formulation(X, rows, outputs=2))
    with pytest.raises(InputError, match="use plot.kkt"):
        plot.boundary(solution, ax)
    assert plot.solution(solution, ax).get_xlabel() == "shortfall of a row"
