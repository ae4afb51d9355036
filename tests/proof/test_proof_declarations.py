"""`prove` on rows that combine points and outputs, against CVXPY models of the same problems."""

from fractions import Fraction
from types import SimpleNamespace

import cvxpy as cp
import numpy as np
import pytest
import scipy.sparse as sp
import textbook
from scipy.optimize import linprog

import qpsvm
from qpsvm import Formulation, Penalty, Rows, prove, solve
from qpsvm.declaration import At
from qpsvm.errors import TooLargeError
from qpsvm.kernels import RBF, Linear, Polynomial
from qpsvm.proof import newton, require_provable
from qpsvm.proof.balls import fractions
from qpsvm.proof.equalities import feasible
from qpsvm.proof.program import Program

KERNELS = {"linear": Linear(), "rbf": RBF(0.4), "poly": Polynomial(2, 0.3)}
N, CLASSES, C = 24, 4, 2.0
RNG = np.random.default_rng(0)
LABEL = np.arange(N) % CLASSES
X = (RNG.standard_t(4, (N, 3)) + 1.5 * np.eye(CLASSES)[LABEL, :3]).round(2)
X[-1], X[-2] = X[3], X[0]  # a twin of the same class, and one of another
Y, TARGET = np.where(LABEL > 1, 1.0, -1.0), X[:, 0] + np.sin(2 * X[:, 1])
WEIGHT = RNG.uniform(0.5, 2, N) * (np.arange(N) != 5)
OWN = np.eye(CLASSES)[LABEL]
GRID = np.c_[np.linspace(-2, 2, 9), np.zeros((9, 2))]
AHEAD = GRID + [0.3, 0, 0]
GROUP = np.arange(N) % 3
MEANS = np.array([(g == GROUP) / 8 for g in range(3)])
HINGE, EQUAL = Rows(Y, 1, Penalty(upper=C)), Penalty(lower=-np.inf)


def hinge(f):
    return C * cp.sum(cp.pos(1 - cp.multiply(Y, f[:N] + cp.Variable())))


def shortfalls(f, bias):
    f = f + np.ones((N, 1)) @ cp.Variable((1, CLASSES)) if bias else f
    own = cp.sum(cp.multiply(OWN, f), axis=1, keepdims=True)
    return cp.pos(1 - OWN + f - own @ np.ones((1, CLASSES)))


# Each takes the kernel, and gives the declaration and the model's (loss, constraints) at ⟨w, Φ⟩.
def weston_watkins(kernel, bias=True):
    problem = qpsvm.WestonWatkins(X, LABEL, C=C, kernel=kernel, bias=bias, sample_weight=WEIGHT)
    return problem, lambda f: (C * WEIGHT @ cp.sum(shortfalls(f, bias), axis=1), [])


def crammer_singer(kernel, bias=False):
    problem = qpsvm.CrammerSinger(X, LABEL, C=C, kernel=kernel, bias=bias, sample_weight=WEIGHT)
    return problem, lambda f: (C * WEIGHT @ cp.max(shortfalls(f, bias), axis=1), [])


def crammer_singer_with_bias(kernel):
    return crammer_singer(kernel, bias=True)


def ranking(kernel):
    i, j = np.nonzero((LABEL[:, None] > LABEL) & (GROUP[:, None] == GROUP))
    problem = qpsvm.Ranking(X, LABEL, C=C, group=GROUP, kernel=kernel)
    return problem, lambda f: (C * cp.sum(cp.pos(1 - f[i] + f[j])), [])


def ordinal(kernel):
    def model(f):
        sides = [np.where(k < LABEL, 1, -1) for k in range(CLASSES - 1)]
        return C * sum(WEIGHT @ cp.pos(1 - cp.multiply(s, f - cp.Variable())) for s in sides), []

    return qpsvm.Ordinal(X, LABEL, C=C, kernel=kernel, sample_weight=WEIGHT), model


def semiparametric(kernel):
    def model(f):
        errors = TARGET - f - X[:, [0, 2]] @ cp.Variable(2) - cp.Variable()
        return C * cp.sum(cp.pos(cp.abs(errors) - 0.1)), []

    rows = [Rows(s, s * TARGET - 0.1, Penalty(upper=C)) for s in (1, -1)]
    return Formulation(X, rows, kernel=kernel, bias=True, columns={"β": [0, 2]}), model


def dependent_variables(kernel):
    B = np.c_[np.eye(3)[GROUP], np.ones(N)]
    rows = Rows(1, TARGET, Penalty(-np.inf, np.inf, 0.5), {"γ": B})
    problem = Formulation(X, rows, kernel=kernel, offset={"γ": 0})
    return problem, lambda f: (cp.sum_squares(TARGET - f - B @ cp.Variable(4)), [])


def monotone(kernel):
    rows = [HINGE, Rows(at=At(points=AHEAD) - At(points=GRID))]
    problem = Formulation(X, rows, kernel=kernel, bias=True)
    return problem, lambda f: (hinge(f), [f[N : N + 9] >= f[N + 9 :]])


def equal_means(kernel):
    """The third equality follows from the other two."""
    rows = [HINGE, Rows(penalty=EQUAL, at=(MEANS - np.roll(MEANS, 1, axis=0)) @ At())]
    problem = Formulation(X, rows, kernel=kernel, bias=True)
    return problem, lambda f: (hinge(f), [cp.diff(MEANS @ f) == 0])


def monotone_with_equal_means(kernel):
    """The weights of the two means differ by a rounding error, which must not free b."""
    contrast = (np.arange(N) < 7) / 7 - (np.arange(N) >= 7) / 17
    slopes = Rows(at=At(points=AHEAD) - At(points=GRID))
    rows = [HINGE, slopes, Rows(penalty=EQUAL, at=contrast @ At())]
    problem = Formulation(X, rows, kernel=kernel, bias=True)
    return problem, lambda f: (hinge(f), [f[N : N + 9] >= f[N + 9 :], contrast @ f[:N] == 0])


KINDS = [
    weston_watkins,
    crammer_singer,
    crammer_singer_with_bias,
    ranking,
    ordinal,
    semiparametric,
    dependent_variables,
    monotone,
    equal_means,
    monotone_with_equal_means,
]


class Reference:
    """A problem with its optimum from CVXPY."""

    def __init__(self, kind, kernel):
        self.problem, model = kind(kernel)
        points = np.vstack([X, AHEAD, GRID]) if "monotone" in kind.__name__ else X
        self.features = points if kernel == Linear() else textbook.features(kernel(points))
        width, outputs = self.features.shape[1], self.problem.S.outputs
        w = cp.Variable(width if outputs == 1 else (width, outputs))
        loss, constraints = model(self.features @ w)
        self.objective, self.w = textbook.minimum(cp.sum_squares(w) / 2 + loss, constraints, w)

    def check(self, answer):
        """The proof, which must be true to CVXPY's accuracy, and the true distance."""
        proof = prove(answer)
        w = self.features.T @ answer.coef if answer.w is None else answer.w
        distance = np.linalg.norm(w - self.w)
        assert proof.lower <= self.objective * (1 + 1e-9)
        assert proof.upper >= self.objective * (1 - 1e-9)
        assert proof.distance >= distance - 1e-5
        return proof, distance


def spoilt(solution):
    rng, problem = np.random.default_rng(1), solution.formulation
    for size in (1e-6, 1e-2, 3.0):
        alpha = solution.alpha + size * rng.normal(size=len(solution.alpha))
        coef = problem.S.adjoint(alpha)
        w = None if solution.w is None else problem.layout.points.T @ coef
        variables = {name: u - size for name, u in solution.variables.items()}
        yield SimpleNamespace(formulation=problem, alpha=alpha, coef=coef, w=w, variables=variables)


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("kind", KINDS)
def test_certified_answers_are_sharp_and_spoilt_ones_are_enclosed(kind, kernel):
    reference = Reference(kind, KERNELS[kernel])
    for side in (reference.problem.primal, reference.problem.dual):
        solution = solve(side)
        proof, distance = reference.check(solution)
        assert proof.relative_width < 1e-9
        assert proof.distance <= distance + 1e-5
        assert proof.assumptions == ()
    for answer in spoilt(solution):
        proof, distance = reference.check(answer)
        assert proof.lower > -np.inf
        assert proof.upper - proof.lower >= distance**2 / 8 - 1e-9


@pytest.mark.parametrize("kind", KINDS)
def test_bounds_hold_with_no_corrections(kind, monkeypatch):
    monkeypatch.setattr(newton, "BUDGET", 0)
    reference = Reference(kind, KERNELS["rbf"])
    solution = solve(reference.problem)
    assert reference.check(solution)[0].relative_width < 1e-4
    for answer in spoilt(solution):
        reference.check(answer)


def test_several_outputs_on_sparse_data():
    wide = sp.hstack([sp.csr_matrix((N, 5)), X], format="csr")
    proof = prove(solve(qpsvm.CrammerSinger(wide, LABEL, C=C, sample_weight=WEIGHT)))
    assert proof.lower == pytest.approx(Reference(crammer_singer, Linear()).objective, rel=1e-9)
    assert proof.relative_width < 1e-9


@pytest.mark.parametrize("kernel", [Linear(), Polynomial(3, 0.5)], ids=str)
def test_hard_rows_that_leave_only_constants(kernel):
    """A rising f with equal means left and right is flat, so no point is strictly feasible."""
    x, grid = X[:, :1], np.linspace(-8, 8, 33)[:, None]
    right = x[:, 0] > 0
    slopes = Rows(at=At(points=grid + 0.1) - At(points=grid))
    means = Rows(penalty=EQUAL, at=(right / right.sum() - ~right / (~right).sum()) @ At())
    proof = prove(solve(Formulation(x, [HINGE, slopes, means], kernel=kernel, bias=True)))
    assert proof.lower <= C * N <= proof.upper  # the classes are balanced
    assert proof.relative_width < 1e-6


def test_hard_rows_that_contradict_each_other_have_no_upper_bound():
    rows = [Rows(1, 1, at=At([0]) - At([1])), Rows(1, 1, at=At([1]) - At([0]))]
    problem = Formulation(X, rows, kernel=RBF(1.0))
    answer = SimpleNamespace(formulation=problem, alpha=np.ones(2), coef=np.zeros(N))
    assert prove(answer).upper == np.inf


@pytest.mark.parametrize("seed", range(40))
def test_overlapping_equalities_are_met_exactly_whenever_they_can_be(seed):
    rng = np.random.default_rng(seed)
    E = rng.integers(-1, 2, (8, 3)) @ rng.integers(-1, 2, (3, 4)) * 1.0
    cost = rng.integers(-1, 4, 8) / 2 @ E + (seed % 5 == 0)
    rows = Rows(1, 0, Penalty(upper=1), {"u": E})
    program = Program(Formulation(X[:8], rows, cost={"u": cost}, offset={"u": 0}))
    alpha = feasible(program, fractions(rng.integers(0, 3, 8) / 2), np.zeros(8))
    assert (alpha is not None) == linprog(np.zeros(8), A_eq=E.T, b_eq=cost, bounds=(0, 1)).success
    if alpha is not None:
        alpha = np.array([Fraction(str(value)) for value in alpha])
        assert all(0 <= value <= 1 for value in alpha)
        assert list(alpha @ E.astype(int)) == list(cost)


@pytest.mark.parametrize(
    ("rows", "options", "message"),
    [
        (lambda: Rows(at=At(points=np.ones((4977, 3)))), {}, "5,000 samples and other points"),
        (lambda: Rows(index=np.zeros(50_001, int)), {}, "50,000 constraint rows"),
        (lambda: Rows(at=At(output=0)), {"outputs": 4200}, "100,000 samples × outputs"),
        (lambda: Rows(at=np.ones((42_000, N)) @ At()), {}, "1,000,000 coefficients"),
    ],
)
def test_limits(rows, options, message):
    with pytest.raises(TooLargeError, match=message):
        require_provable(Formulation(X, rows(), **options))
