"""Derivatives against differences of fresh solves."""

import numpy as np
import pytest

import qpsvm as q
from qpsvm.errors import InputError
from qpsvm.kernels import RBF, Linear
from qpsvm.selection import exact_path

rng = np.random.default_rng(0)
LEVELS = np.arange(31) % 3
X, Z = rng.normal(size=(31, 2)) + LEVELS[:, None] + 3, rng.normal(size=(5, 2)) + 4
LABELS, TARGET = LEVELS > 0, np.sin(X[:, 0]) + 0.3 * rng.normal(size=31)
WEIGHT, DIRECTION = rng.uniform(0.5, 2, 31), rng.normal(size=31)
STEP = 1e-6


def numbers(of):
    solution, f = (of.solution, of) if isinstance(of, q.Sensitivity) else (of, of.model)
    coef = solution.formulation.S.adjoint(of.alpha).ravel()  # Ordinal's α is not unique
    return np.hstack([of.objective, coef, of.b, f.decision_function(Z).ravel()])


def matches(found, declare, behind=-STEP, ahead=STEP):
    low, high = (numbers(q.solve(declare(h), tol=1e-9)) for h in (behind, ahead))
    np.testing.assert_allclose(numbers(found), (high - low) / (ahead - behind), 2e-4, 2e-5)


def check(declare, name, **given):
    found = q.sensitivity(q.solve(declare(0.0), tol=1e-9), name, **given)
    assert found.kink is False
    matches(found, declare)


@pytest.mark.parametrize("kernel", [Linear(), RBF(0.8)], ids=str)
@pytest.mark.parametrize(
    ("make", "y", "name", "value", "given"),
    [
        (q.SoftMargin, LABELS, "C", 2.0, {}),
        (q.SoftMargin, LABELS, "C", 2.0, {"slack": "l2", "sample_weight": WEIGHT}),
        (q.SoftMargin, LABELS, "delta", 0.5, {"slack": "huber"}),
        (q.NuSVC, LABELS, "nu", 0.55, {}),
        (q.EpsilonSVR, TARGET, "epsilon", 0.2, {}),
        (q.NuSVR, TARGET, "C", 20.0, {"nu": 0.4}),
        (q.Quantile, TARGET, "tau", 0.3, {}),
        (q.LeastSquares, TARGET, "C", 3.0, {"bias": False}),
        (q.SVDD, None, "C", 0.13, {}),
        (q.Ordinal, LEVELS, "C", 2.0, {"sample_weight": WEIGHT}),
        (q.CrammerSinger, LEVELS, "C", 0.7, {}),
    ],
)
def test_named_numbers(make, y, name, value, given, kernel):
    samples = (X,) if y is None else (X, y)
    check(lambda h: make(*samples, kernel=kernel, **given, **{name: value + h}), name)


@pytest.mark.parametrize("weight", [None, WEIGHT], ids=["unweighted", "weighted"])
@pytest.mark.parametrize(
    ("make", "samples"),
    [
        (q.SoftMargin, (X, LABELS)),
        (q.LeastSquares, (X, TARGET)),
        (q.NuSVR, (X, TARGET)),
        (q.OneClass, (X,)),
        (q.WestonWatkins, (X, LEVELS)),
        (q.CrammerSinger, (X, LEVELS)),
    ],
)
def test_weights(make, samples, weight):
    def declare(h):
        moved = (1 if weight is None else weight) + h * DIRECTION if h else weight
        return make(*samples, kernel=RBF(0.8), sample_weight=moved)

    check(declare, "sample_weight", along=DIRECTION)


def test_targets_one_at_a_time_and_all_at_once():
    def declare(h):
        return q.EpsilonSVR(X, TARGET + h * DIRECTION, kernel=RBF(0.8))

    check(declare, "y", along=DIRECTION)
    solution = q.solve(declare(0))
    each, one = q.sensitivity(solution, "y"), q.sensitivity(solution, "y", along=4)
    along = q.sensitivity(solution, "y", along=DIRECTION)
    np.testing.assert_allclose(each.alpha[:, 4], one.alpha)
    np.testing.assert_allclose(each.decision_function(Z) @ DIRECTION, along.decision_function(Z))
    np.testing.assert_allclose(each.objective, solution.coef, atol=1e-12)
    assert not each.kink.any()


@pytest.mark.parametrize(("make", "samples"), [(q.SoftMargin, (X, LABELS)), (q.SVDD, (X,))])
def test_gamma(make, samples):
    check(lambda h: make(*samples, kernel=RBF(0.8 + h)), "gamma")


def test_an_empty_margin_follows_the_middle_of_b():
    check(lambda h: q.SoftMargin(X[:30], np.arange(30) % 2, C=1e-3 + h), "C")


def test_each_breakpoint_is_a_kink_with_two_sides():
    def at(C):
        return q.SoftMargin(X, LABELS, C=C, kernel=RBF(0.8))

    path = exact_path(q.SoftMargin, X, LABELS, C=(0.3, 30), kernel=RBF(0.8))
    for C in path.breakpoints[::4]:
        found = q.sensitivity(path.at(C), "C")
        assert found.kink and "kink" in repr(found)
        matches(found, lambda h, C=C: at(C + h), 0, 10 * STEP)
        matches(found.left, lambda h, C=C: at(C + h), -10 * STEP, 0)


def test_a_jump_is_a_kink_without_a_derivative():
    # At τ = ½ of 30 samples, b is anywhere between two of them; beside ½ it is at one.
    found = q.sensitivity(q.solve(q.Quantile(X[:30], TARGET[:30], C=1e-4)), "tau")
    assert found.kink and np.isnan(found.b) and "jumps" in repr(found)
    # Two copies of a free sample share its α, until one's target moves.
    alone = q.solve(q.Quantile(X, TARGET, C=100, kernel=RBF(5)))
    twice = np.append(np.arange(31), alone.free[0])
    solution = q.solve(q.Quantile(X[twice], TARGET[twice], C=100, kernel=RBF(5)))
    assert q.sensitivity(solution, "y", along=31).kink


def test_bad_requests_are_named():
    solution = q.solve(q.SoftMargin(X, LABELS))
    for name, given, message in [
        ("nu", {}, "no parameter 'nu'; it has C"),
        ("y", {}, "a label"),
        ("C", {"along": 1}, "one number"),
        ("sample_weight", {"along": 31}, "from 0 to 30"),
    ]:
        with pytest.raises(InputError, match=message):
            q.sensitivity(solution, name, **given)
    short = q.solve(q.SoftMargin(X, LABELS, kernel=RBF(1)), "smo", max_iter=1, strict=False)
    with pytest.raises(InputError, match="certified"):
        q.sensitivity(short, "C")


@pytest.mark.parametrize("weight", [np.ones(31), WEIGHT], ids=["ones", "uneven"])
@pytest.mark.parametrize("class_weight", [{False: 3.0, True: 0.7}, "balanced"], ids=str)
@pytest.mark.parametrize(
    ("make", "given"), [(q.SoftMargin, {}), (q.SoftMargin, {"slack": "l2"}), (q.NuSVC, {})]
)
def test_weights_under_class_weights(make, given, class_weight, weight):
    def declare(h):
        weights = {"sample_weight": weight + h * DIRECTION, "class_weight": class_weight}
        return make(X, LABELS, kernel=RBF(0.8), **given, **weights)

    check(declare, "sample_weight", along=DIRECTION)
