"""The hulls and the saddle point agree with geometry and with the textbook's Lagrangian."""

import numpy as np
import pytest
from matplotlib.contour import ContourSet
from matplotlib.figure import Figure
from numpy.testing import assert_allclose
from sklearn.svm import SVC

import qpsvm
from qpsvm import HardMargin, SoftMargin, plot, solve
from qpsvm.errors import InputError
from qpsvm.kernels import RBF

pytestmark = pytest.mark.filterwarnings("error")
Y = np.repeat([-1, 1], 15)
X = np.random.default_rng(1).normal(0, 0.8, (30, 2)) + np.outer(Y, [1.7, 1]) + 5
SQUARE = [[0, 0], [1, 0], [1, 1], [0, 1]]


@pytest.fixture
def ax():
    return Figure().subplots()


def line(ax, label):
    [artist] = [a for a in ax.lines if a.get_label().startswith(label)]
    return artist.get_xydata()


def contours(ax):
    [lines] = [c for c in ax.collections if isinstance(c, ContourSet) and not c.filled]
    pairs = zip(lines.levels, lines.allsegs, strict=True)
    return [(level, part) for level, parts in pairs for part in parts if len(part)]


def test_a_corner_of_one_hull_is_nearest_to_a_side_of_the_other(ax):
    triangle = [[3, 0.25], [5, -2], [5, 2]]
    points = [*SQUARE, [0.5, 0.5], *triangle, [4, 0]]
    plot.hulls(solve(HardMargin(points, [0] * 5 + [1] * 4)), ax)
    assert_allclose(line(ax, "nearest points, 2 apart"), [[1, 0.25], [3, 0.25]], atol=1e-6)
    for patch, corners in zip(ax.patches, (SQUARE, triangle), strict=True):
        assert sorted(patch.get_xy()[:-1].tolist()) == sorted(corners)


def test_a_hull_may_be_a_segment_or_a_point(ax):
    points = [[0, 0], [1, 1], [2, 2], [3, 3], [4, 4], [4, 0], [4, 0]]
    plot.hulls(solve(HardMargin(points, [0] * 5 + [1] * 2)), ax)
    assert_allclose(line(ax, "nearest"), [[2, 2], [4, 0]], atol=1e-6)


@pytest.mark.parametrize("C", [None, 0.05])
def test_the_contours_are_the_textbooks_lagrangian_at_libsvms_answer(C, ax):
    peer = SVC(kernel="linear", C=C or 1e6, tol=1e-10).fit(X, Y)
    rows, alpha, w = peer.support_, np.abs(peer.dual_coef_[0]), peer.coef_[0]
    plot.saddle(solve(SoftMargin(X, Y, C=C) if C else HardMargin(X, Y)), ax)
    assert len(contours(ax)) > 8
    for level, points in contours(ax):
        s, t = points.T
        margins = Y[rows] * (np.outer(s, X[rows] @ w) + peer.intercept_)
        assert_allclose(s**2 * (w @ w) / 2 - t * ((margins - 1) @ alpha), level, atol=1e-3)
        assert t.max() <= (1 if C else 2) + 1e-9


@pytest.mark.parametrize(
    "problem",
    [
        SoftMargin(X, Y, slack="l2", C=0.1),
        SoftMargin(X, Y, slack="huber", C=0.1, kernel=RBF(1)),
        qpsvm.NuSVC(X, Y),
        qpsvm.NuSVR(X, X[:, 0] ** 2),
        qpsvm.LeastSquares(X, X[:, 0] ** 2),
        qpsvm.SVDD(X, C=0.2),
        qpsvm.CrammerSinger(X, np.arange(30) // 10),
    ],
)
def test_the_two_curves_cross_at_the_optimum(problem, ax):
    optimum = solve(problem.primal, "cvxpy").objective
    plot.saddle(solve(problem), ax)
    corners = line(ax, "greatest") - 1
    assert any(
        abs(a[0] * b[1] - a[1] * b[0]) < 1e-6 and a @ b <= 1e-9
        for a, b in zip(corners, corners[1:], strict=False)
    )
    # L is quadratic, so the contours determine it.
    s, t = np.vstack([points for _, points in contours(ax)]).T
    heights = np.concatenate([np.full(len(points), level) for level, points in contours(ax)])
    terms = np.linalg.lstsq(np.c_[s**2, s * t, t**2, s, t, s**0], heights)[0]
    assert terms.sum() == pytest.approx(optimum, rel=1e-3)


@pytest.mark.parametrize(
    "call, message",
    [
        (lambda ax: plot.hulls(solve(SoftMargin(X, Y)), ax), "HardMargin"),
        (lambda ax: plot.hulls(solve(HardMargin(X, Y, kernel=RBF())), ax), "linear kernel"),
        (lambda ax: plot.hulls(solve(HardMargin(np.c_[X, X], Y)), ax), "two features"),
        (lambda ax: plot.saddle(solve(SoftMargin(0 * X, Y)), ax), r"w\* = 0"),
        (
            lambda ax: plot.saddle(solve(SoftMargin(X, Y), "smo", max_iter=1, strict=False), ax),
            "only an optimum",
        ),
    ],
)
def test_the_wrong_solution_is_named(call, message, ax):
    with pytest.raises(InputError, match=message):
        call(ax)
