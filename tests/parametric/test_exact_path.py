"""Exact paths against svmpath's breakpoints, and against fresh solves."""

import pickle

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from sklearn.datasets import load_svmlight_file

import qpsvm as q
from qpsvm.errors import InputError, TooLargeError
from qpsvm.kernels import RBF, Linear, Polynomial, Precomputed
from qpsvm.parametric import pieces, walk
from qpsvm.selection import exact_path


def blobs(seed, n=40, classes=2):
    rng = np.random.default_rng(seed)
    y = np.arange(n) % classes
    return rng.normal(size=(n, 2)) + 0.8 * y[:, None], y


def agrees(path, declare, values):
    """The path's own α is certified, and has the objective and the w of a fresh solve."""
    assert path.stopped is None
    assert (np.diff(path.breakpoints) > 0).all()
    for value in values:
        d = declare(value)
        fresh, ours = q.solve(d), path.at(value)
        assert ours.status == "optimal" and ours.backend == "exact path"
        assert ours.objective == pytest.approx(fresh.objective, rel=2e-6, abs=1e-10)
        change = path.alpha(value) - fresh.alpha
        assert change @ (d.Q @ change) <= 1e-5 * fresh.kkt.yardsticks.squared_norm


@pytest.mark.parametrize("gamma", [None, 0.1, 0.5, 1, 5])
def test_breakpoints_are_those_of_svmpath(data, gamma):
    table = np.loadtxt(data / "esl_mixture.csv", delimiter=",", skiprows=1)
    name, kernel = (f"rbf{gamma}", RBF(gamma)) if gamma else ("linear", Linear())
    known = pd.read_csv(data / "svmpath" / f"{name}.csv")
    path = exact_path(q.SoftMargin, table[:, :2], table[:, 2], C=(1e-3, 1e4), kernel=kernel)
    np.testing.assert_allclose(path.breakpoints, 1 / known["lambda"], rtol=1e-7)
    for k in range(0, len(known), 50):
        assert path.at(path.breakpoints[k]).slack.sum() == pytest.approx(known["hinge"][k], 1e-6)


def test_binary_features(data):
    X, y = load_svmlight_file(data / "a9a")
    X, y = X[:300], y[:300]
    path = exact_path(q.SoftMargin, X, y, C=(1e-3, 100))
    agrees(path, lambda C: q.SoftMargin(X, y, C=C), [1e-3, 0.02, 0.7, 100])


def test_two_points_by_hand():
    # α = C on both until the margins reach them: w = 2C meets 1 at C = ½.
    path = exact_path(q.SoftMargin, [[-1.0], [1.0]], [0, 1], C=(0.1, 3))
    np.testing.assert_allclose(path.breakpoints, [0.5])
    np.testing.assert_allclose(path.alpha([0.2, 2]), [[0.2, 0.2], [0.5, 0.5]])
    assert path.at(0.2).b_interval == pytest.approx((-0.6, 0.6))


def degenerate(seed):
    """A formulation, its data and arguments, and the range of one more."""
    rng = np.random.default_rng(seed)
    n, width = rng.integers(8, 45), rng.integers(1, 5)
    X = [
        lambda: rng.normal(size=(n // 3, width))[rng.integers(n // 3, size=n)],
        lambda: rng.integers(-2, 3, size=(n, width)).astype(float),
        lambda: (rng.random((n, 3 * width)) < 0.3).astype(float),
        lambda: rng.normal(size=(n, 1)) * rng.normal(size=width),
        lambda: rng.standard_t(2, size=(n, width)).round(1),
    ][rng.integers(5)]()
    score = X[:, 0] + rng.normal(size=n) * rng.choice([0.01, 1])
    y = (score.argsort().argsort() >= rng.choice([2, n // 4, n // 2])).astype(int)
    levels, target = score.argsort().argsort() * 3 // n, score.round(rng.integers(2))
    given = {"kernel": [Linear(), Linear(), RBF(0.5), Polynomial(2, 0.2, 1.0)][rng.integers(4)]}
    if rng.random() < 0.4:
        given["sample_weight"] = rng.choice([0.3, 1, 2], size=n)
    wide, kernel = (1e-3, 100), {"kernel": given["kernel"]}
    return [
        (q.SoftMargin, (X, y), given, "C", wide),
        (q.SoftMargin, (X, y), given | {"class_weight": "balanced"}, "C", wide),
        (q.SoftMargin, (X, y), given | {"bias": False}, "C", wide),
        (q.SoftMargin, (X, y), given, "C", wide),
        (q.EpsilonSVR, (X, target), given, "epsilon", (0, 3)),
        (q.EpsilonSVR, (X, target), given | {"epsilon": 0.5}, "C", wide),
        (q.Quantile, (X, target), given, "tau", (0.05, 0.95)),
        (q.NuSVR, (X, target), given | {"C": 10}, "nu", (0.05, 1)),
        (q.OneClass, (X,), given | {"kernel": RBF(0.5)}, "nu", (0.02, 1)),
        (q.SVDD, (X,), kernel, "C", (1 / n, 1)),
        (q.Ordinal, (X, levels), given, "C", wide),
        (q.WestonWatkins, (X, levels), given, "C", wide),
        (q.CrammerSinger, (X, levels), given, "C", wide),
        (q.Ranking, (X[:12], np.arange(n)[:12] % 3), kernel, "C", wide),
    ][seed % 14]


def check_degenerate(seed):
    make, samples, given, name, (low, high) = degenerate(seed)
    path = exact_path(make, *samples, **given, **{name: (low, high)})
    edges, rng = np.array([low, *path.breakpoints, high]), np.random.default_rng(seed)
    k = rng.integers(len(edges) - 1)
    values = [rng.choice(edges), edges[k] + rng.random() * (edges[k + 1] - edges[k])]
    agrees(path, lambda value: make(*samples, **given, **{name: value}), values)


@pytest.mark.parametrize("first", range(0, 336, 42))
def test_degenerate_problems_agree_with_fresh_solves(first):
    for seed in range(first, first + 42):
        check_degenerate(seed)


def test_a_weight_adds_a_sample():
    X, y = blobs(0)
    y[7] = 1 - y[7]
    path = exact_path(q.SoftMargin, X, y, C=5, sample_weight={7: (0, 1), 3: 2})
    weight = np.where(np.arange(40) == 3, 2.0, 1.0)
    without = q.solve(
        q.SoftMargin(*(np.delete(v, 7, 0) for v in (X, y)), C=5, sample_weight=np.delete(weight, 7))
    )
    np.testing.assert_allclose(path.at(0).w, without.w, atol=1e-7)
    np.testing.assert_allclose(
        path.at(1).w, q.solve(q.SoftMargin(X, y, C=5, sample_weight=weight)).w, atol=1e-7
    )
    assert path.parameter == "sample_weight[7]"


def test_a_class_weight_nu_and_epsilon_under_a_squared_loss():
    X, y = blobs(1)
    rbf, labels = {"kernel": RBF(1)}, np.array(["no", "yes"])[y]
    path = exact_path(q.SoftMargin, X, labels, class_weight={"yes": (0.1, 9)}, **rbf)
    agrees(path, lambda v: q.SoftMargin(X, labels, class_weight={"yes": v}, **rbf), [0.1, 1, 4])
    path = exact_path(q.NuSVC, X, y, nu=(0.3, 1), **rbf)
    agrees(path, lambda nu: q.NuSVC(X, y, nu=nu, **rbf), [0.3, 0.5, 0.77, 1])
    path = exact_path(q.EpsilonSVR, X, X[:, 0] ** 2, epsilon=(0, 2), slack="l2", **rbf)
    agrees(path, lambda v: q.EpsilonSVR(X, X[:, 0] ** 2, epsilon=v, slack="l2", **rbf), [0, 0.3, 2])


def own(X, y, *, margin=1.0, power=1, kernel=None):
    rows = q.Rows(y, np.where(y > 0, margin**power, 1.0), q.Penalty(upper=2), {"b": y})
    return q.Formulation(X, rows, kernel=kernel, classes=(-1, 1))


def test_a_users_formulation_is_judged_by_its_declaration():
    X, y = blobs(2)
    path = exact_path(own, X, y, margin=(-0.5, 4))
    agrees(path, lambda margin: own(X, 2.0 * y - 1, margin=margin), [-0.5, 0, 1, 3.3])
    with pytest.raises(InputError, match="targets are linear in neither margin nor 1/margin"):
        exact_path(own, X, y, margin=(1, 4), power=2)


def test_other_kinds_of_input_and_later_edits():
    X, y = blobs(3)
    frame = pd.DataFrame(X, columns=["a", "b"])
    plain = exact_path(q.SoftMargin, X, y, C=(0.01, 10))
    named = exact_path(q.SoftMargin, frame, y, C=(0.01, 10))
    sparse = exact_path(q.SoftMargin, sp.csr_matrix(X), y, C=(0.01, 10))
    stored = exact_path(q.SoftMargin, X @ X.T, y, C=(0.01, 10), kernel=Precomputed())
    objective = q.solve(q.SoftMargin(X, y)).objective
    X[:], y[:] = 0, 0
    for path in (plain, named, sparse, stored, pickle.loads(pickle.dumps(plain))):
        np.testing.assert_allclose(path.breakpoints, plain.breakpoints, rtol=1e-8)
        assert path.at(1).objective == pytest.approx(objective)
    assert named.at(1).model.feature_names == ("a", "b")


def test_a_fill_value_among_the_targets():
    X, _ = blobs(4)
    target = np.where(np.arange(40) == 5, 1e20, X[:, 0] ** 2)
    path = exact_path(q.EpsilonSVR, X, target, C=(0.01, 50), kernel=RBF(1))
    agrees(path, lambda C: q.EpsilonSVR(X, target, C=C, kernel=RBF(1)), [0.01, 1, 50])


def test_a_long_path_stops_and_says_so():
    X, y = blobs(5)
    whole = exact_path(q.SoftMargin, X, y, C=(0.01, 100), kernel=RBF(1))
    with pytest.warns(UserWarning, match="more than max_pieces=10 pieces"):
        part = exact_path(q.SoftMargin, X, y, C=(0.01, 100), kernel=RBF(1), max_pieces=10)
    np.testing.assert_array_equal(part.breakpoints, whole.breakpoints[:9])
    assert part.range == pytest.approx((0.01, whole.breakpoints[9])) and "stopped" in repr(part)
    assert part.at(part.range[1]).status == "optimal"
    with pytest.raises(InputError, match="off the path.*max_pieces"):
        part.at(100)


def test_a_path_goes_as_far_as_float64_does():
    X, y = blobs(5)
    with pytest.warns(UserWarning, match="could not be certified in float64"):
        path = exact_path(q.SoftMargin, X, y, C=(0.01, 1e18))
    assert 1e5 < path.range[1] < 1e18
    np.testing.assert_allclose(path.at(1e5).w, q.solve(q.SoftMargin(X, y, C=1e5)).w, rtol=1e-6)


def test_two_optimal_ends_do_not_certify_a_piece():
    X, y = blobs(6)
    route = exact_path(q.SoftMargin, X, y, C=(0.01, 100), kernel=RBF(1))._route

    def certified(knots):
        t, u = np.array([k.t for k in knots]), np.array([k.u for k in knots])
        return pieces.certified(route.family, t, route.alpha(knots), u, 1e-6)

    assert certified(route.knots) == len(route.knots)
    assert certified([route.knots[10], route.knots[-1]]) == 1


@pytest.mark.parametrize("faults", [1, 1000])
def test_a_faulty_walk_is_repaired_or_stopped(monkeypatch, faults):
    X, y = blobs(7)
    sound = exact_path(q.SoftMargin, X, y, C=(0.01, 100), kernel=RBF(1))
    real, left = walk.walk, [faults]

    def faulty(basis, line, state, end, trail):
        steps, outcome = real(basis, line, state, end, trail)
        if end > 1 and left[0]:
            left[0] -= 1
            trail.u[trail.t > 1] += 0.01
        return steps, outcome

    monkeypatch.setattr(walk, "walk", faulty)
    if faults == 1:
        path = exact_path(q.SoftMargin, X, y, C=(0.01, 100), kernel=RBF(1))
        np.testing.assert_allclose(path.breakpoints, sound.breakpoints, rtol=1e-8)
    else:
        with pytest.warns(UserWarning, match="could not be certified"):
            path = exact_path(q.SoftMargin, X, y, C=(0.01, 100), kernel=RBF(1))
        assert 0.5 < path.range[1] <= 1.01


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"C": (1, 9), "slack": "l2"}, "curvature of the loss.*selection.path"),
        ({"gamma": (1, 9), "kernel": RBF(1)}, "kernel changes"),
        ({"sample_weight": {0: (0, 1)}, "kernel": RBF()}, "kernel changes"),
        ({"sample_weight": {40: (0, 1)}}, "no sample from 0 to 39"),
        ({"C": 1}, "exactly one argument must be a range"),
        ({"C": (1, 2), "delta": (1, 2)}, "not C and delta"),
        ({"C": (2, 1)}, "must rise"),
        ({"C": (1, np.inf)}, "finite"),
        ({"C": (0, 1)}, "C must be a finite number > 0"),
        ({"c": (1, 2)}, "do not suit SoftMargin"),
    ],
)
def test_bad_arguments_are_named(given, message):
    with pytest.raises(InputError, match=message):
        exact_path(q.SoftMargin, *blobs(0), **given)


def test_too_many_rows_are_refused():
    with pytest.raises(TooLargeError, match="10,000"):
        exact_path(q.SoftMargin, *blobs(0, 10_001), C=(1, 2))


def test_a_training_fold_of_one_class_is_named_by_the_users_label():
    X, y = blobs(0)
    labels, rows = np.array(["ham", "spam"])[y], np.arange(40)
    with pytest.raises(InputError, match="fold 0: y has only one class, 'ham'"):
        exact_path(q.SoftMargin, X, labels, C=(0.1, 1), cv=[(rows[::2], rows[1::2])])
    weight, folds = 1.0 * ((y == 1) | (rows >= 20)), [(rows[:20], rows[20:])]
    with pytest.raises(InputError, match=r"fold 0: .* all of class 'ham'"):
        exact_path(q.SoftMargin, X, labels, C=(0.1, 1), cv=folds, sample_weight=weight)
