"""Ranking, Ordinal, WestonWatkins and CrammerSinger match their textbook models."""

from collections import Counter
from functools import cache, partial

import numpy as np
import pytest
import scipy.sparse as sp
import textbook
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics.pairwise import laplacian_kernel, polynomial_kernel, rbf_kernel
from sklearn.svm import LinearSVC

from qpsvm import CrammerSinger, Model, Ordinal, Ranking, WestonWatkins, certify, cross_check, solve
from qpsvm.errors import InputError, TooLargeError
from qpsvm.kernels import RBF, Linear, Polynomial, Precomputed, Spectrum

rng = np.random.default_rng(2)
N, C = 15, 1.7
Y, GROUP = rng.permutation(np.arange(N) % 3), np.arange(N) % 2
X = (rng.normal(size=(N, 3)) + 1.2 * np.eye(3)[Y] + [2.5, -2.5, 0]).round(2)
HOLES = X * (rng.random(X.shape) < 0.6)
WORDS = ["".join(rng.choice(list("abc"), 8, p=np.roll([0.6, 0.2, 0.2], k))) for k in Y]
WEIGHTS = {"weighted": rng.uniform(0.5, 2, N).round(2), "zeros": np.arange(N) % 4 * 1.0}


def shared_pairs(a, b):
    """The number of matches between the two-letter substrings of a and b."""
    first, second = (Counter(zip(word, word[1:], strict=False)) for word in (a, b))
    return sum(count * second[pair] for pair, count in first.items())


CAUCHY = 1 / (1 + ((X[:, None] - X) ** 2).sum(axis=2))
KERNELS = {  # ours, its points, and the Gram matrix
    "linear": (Linear(), X, X @ X.T),
    "rbf": (RBF(0.4), X, rbf_kernel(X, gamma=0.4)),
    "poly": (Polynomial(2, 0.25, 1.5), X, polynomial_kernel(X, None, 2, 0.25, 1.5)),
    "callable": (laplacian_kernel, X, laplacian_kernel(X)),
    "precomputed": (Precomputed(), CAUCHY, CAUCHY),
    "strings": (Spectrum(2), WORDS, np.array([[shared_pairs(a, b) for a in WORDS] for b in WORDS])),
    "sparse": (Linear(), sp.csr_matrix(HOLES), HOLES @ HOLES.T),
    "sparse-rbf": (RBF(0.4), sp.csr_array(HOLES), rbf_kernel(HOLES, gamma=0.4)),
}
WITH_CLASSES = {
    Ordinal: textbook.ordinal,
    WestonWatkins: textbook.weston_watkins,
    CrammerSinger: textbook.crammer_singer,
}
VARIANTS = [Ranking, *WITH_CLASSES]
OTHER_BIAS = {WestonWatkins: False, CrammerSinger: True}
PROBLEMS = [(variant, kernel, "plain") for variant in VARIANTS for kernel in KERNELS]
for kernel in ("linear", "rbf"):
    PROBLEMS += [(variant, kernel, case) for variant in WITH_CLASSES for case in WEIGHTS]
    PROBLEMS += [(variant, kernel, "bias") for variant in OTHER_BIAS]
    PROBLEMS += [(Ranking, kernel, "grouped")]
CELLS = [(side, backend) for side in ("primal", "dual") for backend in ("cvxpy", "osqp")]
CELLS += [("dual", "smo"), ("dual", "auto")]


@cache
def declared(variant, kernel, case="plain"):
    """The formulation, its points, and the textbook's optimum."""
    kernel, points, K = KERNELS[kernel]
    if variant is Ranking:
        group = GROUP if case == "grouped" else None
        optimum = textbook.ranking(K, Y, np.zeros(N) if group is None else group, C)
        return Ranking(points, Y, C=C, group=group, kernel=kernel), points, optimum
    bias = {"bias": OTHER_BIAS[variant]} if case == "bias" else {}
    optimum = WITH_CLASSES[variant](K, Y, WEIGHTS.get(case, np.ones(N)), C, **bias)
    svm = variant(points, Y, C=C, kernel=kernel, sample_weight=WEIGHTS.get(case), **bias)
    return svm, points, optimum


def loss(variant, model, points, case):
    """The stated loss of a model's predictions, which tests its biases and thresholds."""
    f, weights = model.decision_function(points), WEIGHTS.get(case, np.ones(N))
    if variant is Ranking:
        pairs = (Y[:, None] > Y) & ((GROUP[:, None] == GROUP) | (case != "grouped"))
        return C * (1 - f[:, None] + f).clip(0)[pairs].sum()
    if variant is Ordinal:
        sides = np.where(Y[:, None] > np.arange(2), 1, -1)
        return C * weights @ (1 - sides * (f[:, None] - model.thresholds)).clip(0).sum(axis=1)
    hinges = (1 - np.eye(3)[Y] + f - f[np.arange(N), Y, None]).clip(0)
    return C * weights @ (hinges.sum(axis=1) if variant is WestonWatkins else hinges.max(axis=1))


@pytest.mark.parametrize(
    ("variant", "kernel", "case", "side", "backend"),
    [(*problem, *cell) for problem in PROBLEMS for cell in CELLS]
    + [(v, "linear", "plain", "dual", "ipm") for v in VARIANTS]
    + [(v, "linear", "plain", "dual", "exact") for v in VARIANTS if v is not WestonWatkins]
    + [(Ranking, "linear", "plain", "dual", "cd")],
)
def test_matches_the_textbook(variant, kernel, case, side, backend):
    svm, points, optimum = declared(variant, kernel, case)
    solution = solve(getattr(svm, side), backend)
    assert (solution.status, solution.side) == ("optimal", side)
    assert solution.objective == pytest.approx(optimum.objective, rel=1e-6)
    errors = solution.model.decision_function(points) - optimum.decision
    # A bias need not be unique, so the outputs are compared up to it, and then by their loss.
    assert np.ptp(errors, axis=0).max() <= 2e-5 * np.ptp(optimum.decision, axis=0).max()
    half_norm = np.vdot(solution.coef, KERNELS[kernel][2] @ solution.coef) / 2
    total = half_norm + loss(variant, solution.model, points, case)
    assert total == pytest.approx(optimum.objective, rel=1e-5)
    assert backend != "exact" or solution.exact.gap == 0


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
@pytest.mark.parametrize("variant", VARIANTS)
def test_cross_checks(variant, kernel):
    svm, _, optimum = declared(variant, kernel)
    check = cross_check(svm)
    assert check.agree, check
    assert check.objective == pytest.approx(optimum.objective, rel=1e-6)


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
@pytest.mark.parametrize("variant", VARIANTS)
def test_the_multipliers_certify_and_nudged_ones_do_not(variant, kernel):
    svm = declared(variant, kernel)[0]
    alpha = solve(svm, tol=1e-9).alpha
    assert certify(svm, alpha=alpha).ok
    assert not certify(svm, alpha=0.999 * alpha).ok


@pytest.mark.parametrize("kernel", [name for name in KERNELS if name != "callable"])
@pytest.mark.parametrize("variant", VARIANTS)
def test_a_saved_model_predicts_the_same(variant, kernel, tmp_path):
    svm, points, _ = declared(variant, kernel)
    model = solve(svm).model
    model.save(tmp_path / "model")
    loaded = Model.load(tmp_path / "model")
    assert_array_equal(loaded.decision_function(points), model.decision_function(points))
    assert_array_equal(loaded.predict(points), model.predict(points))


@pytest.mark.parametrize("count", [2, 3])
@pytest.mark.parametrize("variant", WITH_CLASSES)
def test_text_labels_come_back(variant, count):
    labels = np.array(["ant", "bee", "cat"])[Y % count]
    model = solve(variant(X, labels.tolist(), C=1e3, kernel=RBF(2))).model
    assert_array_equal(model.predict(X), labels)


def test_ranking_takes_text_groups_and_scores_in_order():
    svm = Ranking(X, Y / 2, C=1e3, group=np.array(["q1", "q2"])[GROUP], kernel=RBF(2))
    expected = np.argwhere((Y[:, None] > Y) & (GROUP[:, None] == GROUP))
    assert sorted(svm.pairs.tolist()) == expected.tolist()
    scores = solve(svm).model.predict(X)
    assert (scores[expected[:, 0]] - scores[expected[:, 1]]).min() >= 1 - 1e-6


@pytest.mark.parametrize("seed", range(3))
def test_linear_crammer_singer_is_liblinears(seed):
    rng = np.random.default_rng(seed)
    y = np.arange(80) % 5
    points = rng.standard_t(3, (80, 6)).round(1) + 2 * np.eye(6)[y]
    peer = LinearSVC(multi_class="crammer_singer", fit_intercept=False, C=0.5, tol=1e-9)
    peer.set_params(max_iter=10**6, random_state=0).fit(points, y)
    assert_allclose(solve(CrammerSinger(points, y, C=0.5)).w, peer.coef_.T, atol=1e-5)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"y": np.zeros(N)}, "only one class|nothing to rank"),
        ({"y": Y[1:]}, "y "),
        ({"y": np.where(Y == 1, np.nan, Y)}, "y .*(NaN|finite)"),
        ({"X": np.where(X > 3, np.inf, X)}, "X .*(inf|finite)"),
        ({"C": 0}, "C must"),
    ],
)
@pytest.mark.parametrize("variant", VARIANTS)
def test_bad_input_is_named(variant, change, message):
    with pytest.raises(InputError, match=message):
        variant(**{"X": X, "y": Y} | change)


@pytest.mark.parametrize("variant", WITH_CLASSES)
def test_bad_weights_are_named(variant):
    for weights, message in [(Y - 1, "negative in row"), (Y, "zero on all of class 0")]:
        with pytest.raises(InputError, match=message):
            variant(X, Y, sample_weight=weights)


def test_groups_that_leave_nothing_to_rank():
    for group, message in [(Y, "nothing to rank"), (GROUP[1:], "group")]:
        with pytest.raises(InputError, match=message):
            Ranking(X, Y, group=group)


@pytest.mark.parametrize("variant", VARIANTS)
def test_too_many_rows_are_refused_before_they_are_made(variant):
    with pytest.raises(TooLargeError, match="the limit is 5,000,000"):
        variant(np.zeros((100_000, 1)), np.arange(100_000))


@pytest.mark.parametrize("variant", [Ordinal, WestonWatkins, CrammerSinger])
def test_most_weights_may_be_zero(variant):
    kept = np.isin(np.arange(N), [np.flatnonzero(k == Y)[:2] for k in range(3)])
    weighted = solve(variant(X, Y, sample_weight=1.0 * kept))
    assert weighted.objective == pytest.approx(solve(variant(X[kept], Y[kept])).objective)


@pytest.mark.parametrize("bias_of", [WestonWatkins, partial(CrammerSinger, bias=True)])
@pytest.mark.parametrize("y", [Y, Y > 0])
def test_the_biases_sum_to_zero(bias_of, y):
    b = solve(bias_of(X, y, kernel=RBF(0.5))).b
    assert np.abs(b).max() > 1e-3 and abs(b.sum()) < 1e-12
