"""What each picture draws is where the mathematics puts it."""

import io

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from matplotlib.contour import ContourSet
from matplotlib.figure import Figure
from sklearn.svm import SVC, SVR

import qpsvm
from qpsvm import EpsilonSVR, SoftMargin, plot, selection, solve
from qpsvm.backends import SMO
from qpsvm.errors import InputError, TooLargeError
from qpsvm.kernels import RBF, Histogram, Linear, Polynomial, Precomputed, Sigmoid, Spectrum

rng = np.random.default_rng(0)
Y = np.repeat([-1, 1], 20)
X = rng.normal(size=(40, 2)) + np.outer(Y, [1, 0.7])
LINE, TARGET = X[:, :1], np.sinc(X[:, 0]) + 0.1 * rng.normal(size=40)
close = np.testing.assert_allclose


@pytest.fixture
def ax():
    return Figure().subplots()


def drawn(ax, label):
    """The points of the one artist whose label starts with `label`."""
    [artist] = [a for a in [*ax.lines, *ax.collections] if a.get_label().startswith(label)]
    return np.asarray(artist.get_xydata() if artist in ax.lines else artist.get_offsets())


def slacks(ax):
    segments = drawn(ax, "slack").reshape(-1, 3, 2)
    return segments[:, 0], segments[:, 1]


@pytest.mark.parametrize("name, kernel", [("linear", Linear()), ("rbf", RBF(0.5))])
def test_the_boundary_margins_and_support_vectors_are_libsvms(ax, name, kernel):
    peer = SVC(kernel=name, gamma=0.5, C=2, tol=1e-9).fit(X, Y)
    assert plot.boundary(solve(SoftMargin(X, Y, C=2, kernel=kernel)), ax) is ax
    contours = [c for c in ax.collections if isinstance(c, ContourSet) and not c.filled]
    for contour, level in zip(contours, (0, -1, 1), strict=True):
        close(peer.decision_function(contour.get_paths()[0].vertices), level, atol=2e-3)
    bounded = np.sort(peer.support_[np.abs(peer.dual_coef_[0]) == 2])
    close(drawn(ax, "bounded"), X[bounded])
    close(drawn(ax, "free"), X[np.setdiff1d(peer.support_, bounded)])
    close(drawn(ax, "class -1"), X[:20])
    starts, ends = slacks(ax)
    close(starts, X[bounded])
    close(peer.decision_function(ends), Y[bounded], atol=2e-3)


def test_on_a_line_the_height_is_the_decision_function(ax):
    svm = SoftMargin(np.c_[[1, 2, 4, 5, 7, 8]], [1, -1, -1, -1, 1, 1], C=100, kernel=Polynomial(2))
    x, f = drawn(plot.boundary(solve(svm), ax), "f(x)").T
    close(f, 0.4 * x**2 - 3.2 * x + 3.8, atol=1e-6)
    close(drawn(ax, "free"), [[1, 1], [2, -1], [7, 1]])


def test_the_tube_is_libsvms_and_slacks_end_on_it(ax):
    peer = SVR(gamma=1, epsilon=0.12, tol=1e-9).fit(LINE, TARGET)
    plot.tube(solve(EpsilonSVR(LINE, TARGET, epsilon=0.12, kernel=RBF(1))), ax)
    [band] = [c for c in ax.collections if c.get_label() == "tube, ε = 0.12"]
    for points in band.get_paths()[0].vertices, slacks(ax)[1]:
        close(np.abs(points[:, 1] - peer.predict(points[:, :1])), 0.12, atol=1e-4)
    close(slacks(ax)[0][:, 1].sum(), TARGET[np.abs(TARGET - peer.predict(LINE)) > 0.1201].sum())


VARIANTS = {
    "hard": lambda: qpsvm.HardMargin(X, Y, kernel=RBF(2)),
    "l1": lambda: SoftMargin(X, Y, class_weight={1: 2}),
    "l2": lambda: SoftMargin(X, Y, slack="l2", bias=False),
    "huber": lambda: SoftMargin(LINE, Y, slack="huber"),
    "nu": lambda: qpsvm.NuSVC(sp.csr_matrix(X), Y),
    "histogram": lambda: SoftMargin(np.abs(X), Y, kernel=Histogram()),
    "svr": lambda: EpsilonSVR(X, TARGET, slack="l2"),
    "nu svr": lambda: qpsvm.NuSVR(LINE, TARGET, kernel=RBF(1)),
    "least squares": lambda: qpsvm.LeastSquares(LINE, TARGET),
    "quantile": lambda: qpsvm.Quantile(LINE, TARGET, tau=0.8),
    "one class": lambda: qpsvm.OneClass(X, nu=0.2, kernel=RBF(0.3)),
    "svdd": lambda: qpsvm.SVDD(X, C=0.15),
}


def distance_from_the_kkt_curves(ax):
    """The largest distance of a sample from the grey curves, in units of the picture's size."""
    size = np.ptp([ax.get_xlim(), ax.get_ylim()], axis=1)
    points = np.vstack([c.get_offsets() for c in ax.collections]).data[:, None] / size
    starts = np.vstack([line.get_xydata()[:-1] for line in ax.lines]) / size
    steps = np.vstack([np.diff(line.get_xydata(), axis=0) for line in ax.lines]) / size
    along = (((points - starts) * steps).sum(2) / ((steps**2).sum(1) + 1e-300)).clip(0, 1)
    return np.linalg.norm(starts + along[..., None] * steps - points, axis=2).min(axis=1).max()


@pytest.mark.parametrize("name", VARIANTS)
def test_every_optimal_sample_lies_on_the_kkt_curve(ax, name):
    solution = solve(VARIANTS[name]())
    assert distance_from_the_kkt_curves(plot.kkt(solution, ax)) < 2e-3
    assert plot.solution(solution, Figure().subplots()).get_ylabel() in ("x₂", "f(x)", "y")


def test_an_unfinished_answer_is_off_the_curve_and_says_so(ax):
    plot.kkt(solve(SoftMargin(X, Y), "smo", max_iter=2, strict=False), ax)
    assert distance_from_the_kkt_curves(ax) > 0.05 and "not certified" in ax.get_title()


@pytest.mark.parametrize(
    "svm",
    [
        SoftMargin(np.c_[X, X], Y),
        SoftMargin(np.eye(2), [0, 1], kernel=2 * Precomputed()),
        SoftMargin(["abab", "bbbb"], [0, 1], kernel=Spectrum(2)),
    ],
)
def test_points_that_cannot_be_drawn_get_the_kkt_picture(ax, svm):
    assert plot.solution(solve(svm), ax).get_ylabel() == "αᵢ"
    with pytest.raises(InputError, match="one or two features"):
        plot.boundary(solve(svm), ax)


@pytest.mark.parametrize(
    "svm",
    [
        SoftMargin(np.zeros((4, 2)), [0, 1, 0, 1]),
        SoftMargin(np.c_[X[:, 0], np.ones(40)] + 1e8, Y),
        SoftMargin(X, Y, C=1e-9, sample_weight=np.arange(40) % 3),
        EpsilonSVR(LINE, np.ones(40)),
        EpsilonSVR(X, TARGET, epsilon=10, kernel=RBF()),
    ],
)
@pytest.mark.filterwarnings("error")
def test_degenerate_solutions_draw_without_a_warning(svm):
    for picture in plot.solution, plot.kkt:
        ax = picture(solve(svm), Figure().subplots())
        assert np.ptp([ax.get_xlim(), ax.get_ylim()], axis=1).min() > 0


def test_labels_and_column_names_stay_text(ax):
    frame = pd.DataFrame(X, columns=["$\\broken{$", "_b"])
    plot.solution(solve(SoftMargin(frame, np.where(Y > 0, "$5 to $10", "_low"))), ax)
    ax.figure.savefig(io.BytesIO(), format="png", dpi=30)  # mathtext would raise here
    entries = [text.get_text() for text in ax.get_legend().texts]
    assert entries[:2] == [r"class \$5 to \$10", "class _low"] and ax.get_ylabel() == "_b"


def test_a_picture_makes_its_own_figure(monkeypatch):
    monkeypatch.setenv("MPLBACKEND", "agg")
    import matplotlib.pyplot as plt

    ax = plot.losses()
    assert plt.fignum_exists(ax.figure.number)
    plt.close(ax.figure)


@pytest.mark.parametrize(
    "task, label, loss",
    [
        ("classification", "L1", lambda m: np.maximum(1 - m, 0)),
        ("classification", "L2", lambda m: np.maximum(1 - m, 0) ** 2),
        ("classification", "Huber", lambda m: np.where(m < 0, 0.5 - m, (1 - m).clip(0) ** 2 / 2)),
        ("classification", "least", lambda m: (1 - m) ** 2 / 2),
        ("regression", "L1", lambda r: np.maximum(np.abs(r) - 0.5, 0)),
        ("regression", "quantile", lambda r: np.maximum(0.8 * r, -0.2 * r)),
    ],
)
def test_the_losses_follow_their_formulas(ax, task, label, loss):
    x, height = drawn(plot.losses(task, ax), label).T
    close(height, loss(x), atol=1e-12)


def test_the_spectrum_ends_at_the_rank_and_marks_negative_eigenvalues(ax):
    plot.spectrum({"line": Linear(), "tanh": Sigmoid()}, X[:6], ax)
    close(drawn(ax, "line")[:, 1], np.linalg.svd(X[:6])[1] ** 2 / 6)
    values = np.linalg.eigvalsh(np.tanh(X[:6] @ X[:6].T)) / 6
    close(drawn(ax, "    ")[:, 1], -values[values < 0])
    with pytest.raises(TooLargeError):
        plot.spectrum(RBF(1), np.c_[:100_000], ax)


def test_convergence_shows_the_objective_closing_on_the_optimum(ax):
    svm = SoftMargin(X, Y, kernel=RBF(0.5))
    plot.convergence(solve(svm, SMO(working_set=2, newton=False, trace=True)), ax)
    shortfall, violation = drawn(ax, "dual")[:, 1], drawn(ax, "largest")[:, 1]
    assert np.diff(shortfall).max() < 1e-12 and shortfall[-1] < 1e-4 * shortfall[0]
    assert violation[0] == pytest.approx(2)  # at α = 0, the margins of the two classes are 2 apart


def test_the_path_shows_libsvms_margin_support_and_error(ax):
    values = [0.03, 0.3, 3]
    plot.path(selection.path(SoftMargin, X, Y, values, validation=(X + 0.5, Y)), ax)
    peers = [SVC(kernel="linear", C=C, tol=1e-9).fit(X, Y) for C in values]
    close(drawn(ax, "support"), np.c_[values, [len(p.support_) / 40 for p in peers]])
    close(drawn(ax, "validation")[:, 1], [1 - p.score(X + 0.5, Y) for p in peers])
    [margin] = ax.figure.axes[1].lines
    close(margin.get_ydata(), [2 / np.linalg.norm(p.coef_) for p in peers], rtol=1e-4)


def test_the_heat_map_slices_the_grid_at_its_best_cell(ax):
    scores = np.arange(24.0).reshape(2, 3, 4, 1)
    scores[0, 1, 2], scores[1, 1, 0] = 99, np.nan
    grid = {"C": [1, 10], "degree": [1, 2, 3], "gamma": [0.1, 1.0, "auto", "$x$"]}
    search = selection.Search(grid, scores, scores, "accuracy", [])
    plot.heatmap(search, ax, x="gamma", y="C")
    close(ax.images[0].get_array().filled(np.nan), [[4, 5, 99, 7], [np.nan, 17, 18, 19]])
    close(ax.lines[0].get_xydata()[:4].mean(axis=0), [2, 0])
    assert [t.get_text() for t in ax.get_xticklabels()] == ["0.1", "1", "auto", r"\$x\$"]
    assert ax.texts[4].get_text() == "failed"
    assert plot.heatmap(search, Figure().subplots()).images[0].get_array().shape == (3, 2)
    with pytest.raises(InputError, match="two of the parameters"):
        plot.heatmap(search, ax, x="nu")


@pytest.mark.parametrize(
    "call, message",
    [
        (lambda ax: plot.solution(SoftMargin(X, Y), ax), "Solution"),
        (lambda ax: plot.tube(solve(SoftMargin(X, Y)), ax), "regression"),
        (lambda ax: plot.boundary(solve(EpsilonSVR(X, Y)), ax), "tube"),
        (lambda ax: plot.convergence(solve(SoftMargin(X, Y)), ax), "trace=True"),
        (lambda ax: plot.kkt(solve(SoftMargin(X, Y)), [ax]), "one matplotlib Axes"),
        (lambda ax: plot.losses("ranking", ax), "task"),
        (lambda ax: plot.path(None, ax), "selection.path"),
        (lambda ax: plot.heatmap(None, ax), "selection.search"),
    ],
)
def test_the_wrong_picture_is_named(ax, call, message):
    with pytest.raises(InputError, match=message):
        call(ax)


@pytest.mark.parametrize(
    ("svm", "title"),
    [
        (SoftMargin(X, Y, C=3), "SoftMargin, L1 slack, C = 3, Linear()"),
        (SoftMargin(X, Y, C=0.5, slack="l2"), "SoftMargin, L2 slack, C = 0.5, Linear()"),
        (SoftMargin(X, Y, slack="huber"), "SoftMargin, Huber slack, C = 1, δ = 1, Linear()"),
        (qpsvm.HardMargin([[0], [1]], [0, 1]), "HardMargin, Linear()"),
        (
            EpsilonSVR(LINE, TARGET, kernel=RBF(0.25)),
            "EpsilonSVR, L1 slack, C = 1, ε = 0.1\nRBF(gamma=0.25)",
        ),
    ],
)
def test_the_title_tells_losses_and_parameters_apart(svm, title, ax):
    assert plot.solution(solve(svm), ax).get_title() == title
