"""Models, perceptrons and estimators are drawn where they predict, alone or on shared axes."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from matplotlib.contour import ContourSet
from matplotlib.figure import Figure
from numpy.testing import assert_allclose
from sklearn import svm
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier

import qpsvm
from qpsvm import HardMargin, SoftMargin, estimators, plot, solve, theory
from qpsvm.backends import SMO
from qpsvm.errors import InputError
from qpsvm.kernels import RBF
from qpsvm.solving import Replay

# An older matplotlib reads mathtext through names that pyparsing has since deprecated.
pytestmark = pytest.mark.filterwarnings("error", "ignore:.* deprecated.* use :UserWarning")
rng = np.random.default_rng(1)
Y = np.repeat([-1, 1], 15)
X = rng.normal(0, 0.8, (30, 2)) + np.outer(Y, [1.7, 1])
CODE = np.arange(64) % 8
MANY, LETTER = rng.normal(0, 0.4, (64, 2)) + np.c_[CODE % 3, CODE // 3], np.array([*"abcdefgh"])
PEER = svm.SVC(kernel="linear", C=1e6, tol=1e-9).fit(X, Y)


@pytest.fixture
def ax():
    return Figure().subplots()


def contours(ax, filled=False):
    return [c for c in ax.collections if isinstance(c, ContourSet) and c.filled == filled]


def labelled(ax, label):
    [artist] = [a for a in [*ax.lines, *ax.collections] if a.get_label().startswith(label)]
    return artist


def arrows(ax):
    return [np.array(patch._posA_posB) for patch in ax.patches]


@pytest.mark.parametrize(
    "fit",
    [
        lambda y: estimators.SVC(C=10).fit(MANY, y).model_,
        lambda y: solve(qpsvm.CrammerSinger(MANY, y, kernel=RBF(1))).model,
        lambda y: solve(qpsvm.Ordinal(MANY, y, C=10)).model,
        lambda y: svm.SVC(decision_function_shape="ovo").fit(MANY, y),
        lambda y: LogisticRegression().fit(MANY, y),
        lambda y: DecisionTreeClassifier(random_state=0).fit(MANY, y),
    ],
)
def test_each_of_eight_regions_holds_the_points_of_its_class(fit, ax):
    classifier = fit(LETTER[CODE])
    plot.boundary(classifier, ax, X=MANY, y=LETTER[CODE])
    probes = np.random.default_rng(0).uniform(MANY.min(axis=0), MANY.max(axis=0), (400, 2))
    for letter, region in zip(LETTER, contours(ax, filled=True), strict=True):
        inside = region.get_paths()[0].contains_points(probes)
        assert (inside != (classifier.predict(probes) == letter)).sum() <= 3  # next to an edge
    assert_allclose(labelled(ax, "class h").get_offsets(), MANY[CODE == 7])


def test_later_boundaries_add_only_their_own_lines(ax):
    perceptron, logistic = theory.perceptron(X, Y), LogisticRegression().fit(X, Y)
    plot.boundary(perceptron, ax, label="first")
    limits = ax.axis()
    plot.boundary(logistic, ax)
    plot.boundary(solve(HardMargin(X, Y)), ax)
    for line, source in zip(contours(ax), (perceptron.model, logistic, PEER), strict=True):
        assert_allclose(source.decision_function(line.get_paths()[0].vertices), 0, atol=1e-5)
    entries = [text.get_text() for text in ax.get_legend().texts]
    assert entries == ["first", "class -1", "class 1", str(logistic), "HardMargin, Linear()"]
    lines = [labelled(ax, name) for name in ("first", "Logistic", "Hard")]
    assert len({line.get_color() for line in lines}) == len({a.get_ls() for a in lines}) == 3
    assert ax.axis() == limits and len(contours(ax, filled=True)) == 2


def test_the_line_follows_predict_where_that_is_not_the_sign_of_f(ax):
    cautious = FixedThresholdClassifier(LogisticRegression(), threshold=0.9).fit(X, Y)
    [line] = contours(plot.boundary(cautious, ax, X=X))
    assert_allclose(cautious.predict_proba(line.get_paths()[0].vertices)[:, 1], 0.9, atol=0.005)


@pytest.mark.parametrize("kind", ["solution", "scaled model", "estimator"])
def test_w_and_the_width_are_libsvms(kind, ax):
    solution, w = solve(HardMargin(X, Y)), PEER.coef_[0]
    scaled = replace(solution.model, w=solution.w * [2, 5], scale=np.array([2.0, 5.0]))
    source = {"solution": solution, "scaled model": scaled, "estimator": PEER}[kind]
    plot.boundary(source, ax, X=None if source is solution else X, width=True)
    normal, across = arrows(ax)
    direction, length = normal[1] - normal[0], 2 / np.linalg.norm(w)
    assert_allclose(direction / np.linalg.norm(direction), w * length / 2, atol=1e-5)
    assert_allclose(PEER.decision_function([normal[0], *across]), [0, -1, 1], atol=1e-5)
    assert np.linalg.norm(across[1] - across[0]) == pytest.approx(length, rel=1e-5)
    assert labelled(ax, "width").get_label() == f"width 2/‖w‖ = {length:.3g}"


def test_a_perceptrons_width_reaches_its_nearest_sample(ax):
    perceptron = theory.perceptron(X, Y)
    _, across = arrows(plot.boundary(perceptron, ax, width=True))
    w, b = perceptron.model.w, perceptron.model.b
    nearest = np.abs(X @ w + b).min() / np.linalg.norm(w)
    assert np.linalg.norm(across[1] - across[0]) == pytest.approx(2 * nearest)


def test_a_pipeline_gets_its_columns_by_name(ax):
    frame = pd.DataFrame(X, columns=["a", "b"])
    pipeline = make_pipeline(StandardScaler(), svm.SVC()).fit(frame, Y)
    plot.boundary(pipeline, ax, X=frame[["b", "a"]], y=Y)
    assert ax.get_xlabel() == "a"
    assert_allclose(labelled(ax, "class 1").get_offsets(), X[15:])


def test_without_samples_the_picture_covers_the_support_vectors(ax):
    detector = svm.OneClassSVM(nu=0.2).fit(X)
    [line] = contours(plot.boundary(detector, ax))
    assert_allclose(detector.decision_function(line.get_paths()[0].vertices), 0, atol=1e-3)
    assert ax.get_xlim()[0] < detector.support_vectors_[:, 0].min()


def test_on_a_line_the_cuts_are_where_the_class_changes(ax):
    x = np.c_[[0.0, 1, 3, 4, 8]]
    plot.boundary(DecisionTreeClassifier().fit(x, [*"aabbc"]), ax, X=x, y=[*"aabbc"])
    plot.boundary(solve(HardMargin(x, [0, 0, 0, 1, 1])), ax, label="hard")
    for label, cuts, error in ("boundary", [2, 6], 0.02), ("hard", [3.5], 1e-9):
        assert_allclose([s[0, 0] for s in labelled(ax, label).get_segments()], cuts, atol=error)
    with pytest.raises(InputError, match="cannot share"):
        plot.boundary(PEER, ax)


@pytest.mark.parametrize("svm", [HardMargin(X, Y), qpsvm.NuSVC(X, Y), qpsvm.EpsilonSVR(X, Y)])
def test_the_first_states_of_a_replay_can_be_drawn(svm):
    replay = Replay(solve(svm, SMO(working_set=2, trace=True)))
    for k in (0, 1):
        assert "not certified" in plot.solution(replay[k], Figure().subplots()).get_title()


@pytest.mark.parametrize(
    "call, message",
    [
        (lambda ax: plot.boundary(LinearRegression().fit(X, Y), ax), "fitted classifier"),
        (lambda ax: plot.boundary(HardMargin(X, Y), ax), "a Solution"),
        (lambda ax: plot.boundary(solve(HardMargin(X, Y)).model, ax), "pass X"),
        (lambda ax: plot.boundary(solve(qpsvm.EpsilonSVR(X, Y)).model, ax), "without classes"),
        (lambda ax: plot.boundary(svm.SVC().fit(np.c_[X, X], Y), ax), "one or two features"),
        (lambda ax: plot.boundary(PEER, ax, X=X[:, :1]), "1 columns, not 2"),
        (lambda ax: plot.boundary(PEER, ax, X=X, y=Y + 1), "none of its classes"),
        (lambda ax: plot.boundary(PEER, ax, y=Y), "pass X too"),
        (lambda ax: plot.boundary(solve(SoftMargin(X, Y, kernel=RBF())), ax, width=True), "linear"),
    ],
)
def test_what_cannot_be_drawn_is_named_before_anything_is(call, message, ax):
    with pytest.raises(InputError, match=message):
        call(ax)
    assert not ax.has_data()
