"""The printed derivation is read back as mathematics, and held against the numbers."""

import math
import re
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pytest
from reader import Page
from scipy.optimize import linprog, minimize_scalar

import qpsvm
from qpsvm import At, Entry, Formulation, Penalty, Rows, Symbol, solve
from qpsvm.kernels import RBF, Monomial

N = 6
X = np.random.default_rng(3).normal(size=(N, 2))
Z = np.random.default_rng(4).normal(size=(4, 2))
SIGN = np.array([1.0, -1, 1, -1, -1, 1])
APART = np.sign(X[:, 0] - np.median(X[:, 0]))
TARGET = np.array([0.3, -1.2, 2.0, 0.3, 5.0, -0.7])
LEVEL = np.array([0, 1, 2, 1, 0, 2])
WEIGHT = np.array([1.0, 2, 0.5, 1, 3, 1.5])
MEANS = np.array([[1, 1, 1, -1, -1, -1]]) / 3
SQUARES = Monomial(2)
FEATURES = {"Linear": lambda x: x, "Polynomial": lambda x: np.outer(x, x).ravel()}

SAMPLES = np.arange(N)[:, None]
PAIRS = np.argwhere(LEVEL[:, None] > LEVEL)
STEPS = np.arange(3)[:, None]
y, C = Symbol("yᵢ", SIGN), Symbol("C", 2)
MARGINS = Rows(y, 1, Penalty(upper=C))


@dataclass
class Case:
    """A formulation, what the letters in its data mean, and the indices of each block's rows."""

    problem: Formulation
    data: dict
    rows: list = field(default_factory=lambda: [SAMPLES])
    ranges: dict = field(default_factory=dict)


def soft(**options):
    problem = qpsvm.SoftMargin(X, SIGN, C=2, delta=0.7, **options)
    return Case(problem, {"y": SIGN, "s": WEIGHT})


def tube(kind, **options):
    return Case(kind(X, TARGET, C=2, **options), {"y": TARGET, "s": WEIGHT}, [SAMPLES] * 2)


def own(rows, data=None, indices=(SAMPLES,), ranges=None, **options):
    problem = Formulation(X, rows, **{"bias": True} | options)
    return Case(problem, {"y": SIGN} | (data or {}), list(indices), ranges or {})


def ranking():
    problem = qpsvm.Ranking(X, LEVEL, C=2, kernel=SQUARES)
    return Case(problem, {"y": LEVEL}, [problem.pairs])


def classes(kind, rows, count, **options):
    sides = np.where(LEVEL[:, None] > np.arange(2), 1, -1)
    data = {"y": LEVEL, "s": WEIGHT if "sample_weight" in options else sides}
    return Case(
        kind(X, LEVEL, C=2, **options), data, [np.argwhere(rows)], dict.fromkeys("klm", count)
    )


def two_outputs(**options):
    i, k = np.divmod(np.arange(2 * N), 2)
    targets = np.column_stack([TARGET, SIGN])
    at = At(Symbol("i", i), output=Symbol("k", k))
    rows = Rows(1, Symbol("tᵢₖ", targets.ravel()), Penalty(-C, C), at=at)
    indices = [np.column_stack([i, k])]
    return own(rows, {"t": targets}, indices, dict.fromkeys("km", 2), outputs=2, **options)


def halves():
    parts = np.arange(4), np.arange(4, N)
    penalties = Penalty(upper=C), Penalty(ridge=1 / C)
    rows = [
        Rows(Symbol("yᵢ", SIGN[part]), 1, penalty, index=part)
        for part, penalty in zip(parts, penalties, strict=True)
    ]
    sets = {"I₁": set(parts[0]), "I₂": set(parts[1])}
    return own(rows, sets, [part[:, None] for part in parts])


CASES = {
    "hard": lambda: Case(qpsvm.HardMargin(X, APART), {"y": APART}),
    "soft": soft,
    "soft, kernel, no bias": lambda: soft(kernel=SQUARES, bias=False),
    "L2": lambda: soft(slack="l2", sample_weight=WEIGHT),
    "Huber": lambda: soft(slack="huber", sample_weight=WEIGHT),
    "ν-SVC": lambda: Case(qpsvm.NuSVC(X, APART, nu=0.6), {"y": APART}),
    "ε-SVR": lambda: tube(qpsvm.EpsilonSVR, kernel=SQUARES),
    "ε-SVR, L2": lambda: tube(qpsvm.EpsilonSVR, slack="l2"),
    "ε-SVR, Huber": lambda: tube(qpsvm.EpsilonSVR, slack="huber", delta=0.7),
    "ν-SVR": lambda: tube(qpsvm.NuSVR, sample_weight=WEIGHT),
    "least squares": lambda: Case(qpsvm.LeastSquares(X, TARGET, C=2), {"y": TARGET}),
    "quantile": lambda: Case(qpsvm.Quantile(X, TARGET, C=2, tau=0.3), {"y": TARGET}),
    "one-class": lambda: Case(qpsvm.OneClass(X, kernel=SQUARES), {}),
    "SVDD": lambda: Case(qpsvm.SVDD(X, C=0.3, kernel=SQUARES), {}),
    "SVDD, weights": lambda: Case(qpsvm.SVDD(X, C=0.2, sample_weight=WEIGHT), {"s": WEIGHT}),
    "ranking": ranking,
    "ordinal": lambda: classes(qpsvm.Ordinal, np.ones((N, 2)), 2, kernel=SQUARES),
    "Weston–Watkins": lambda: classes(qpsvm.WestonWatkins, LEVEL[:, None] != np.arange(3), 3),
    "Crammer–Singer": lambda: classes(
        qpsvm.CrammerSinger, np.ones((N, 3)), 3, bias=True, sample_weight=WEIGHT
    ),
    "pinball": lambda: own(Rows(y, 1, Penalty(-Symbol("τ", 0.25) * C, C))),
    "two-sided Huber": lambda: own(Rows(1, TARGET, Penalty(-1, C, 0.5)), {"t": TARGET}),
    "half Huber": lambda: own(Rows(1, TARGET, Penalty(-np.inf, C, 0.5)), {"t": TARGET}),
    "arrays": lambda: own(
        Rows(SIGN, TARGET, Penalty(-WEIGHT, 2 * WEIGHT)),
        {"s": SIGN, "t": TARGET, "l": -WEIGHT, "u": 2 * WEIGHT},
    ),
    "scaled": lambda: own(Rows(y, 1, Penalty(upper=C, ridge=0.5)), scale=3),
    "semiparametric": lambda: own(MARGINS, kernel=SQUARES, columns={"β": [1]}),
    "priced columns": lambda: own(
        MARGINS, {"c": [0.1, -0.2]}, columns={"β": [0, 1]}, cost={"β": np.array([0.1, -0.2])}
    ),
    "monotone": lambda: own(
        [MARGINS, Rows(at=At(points=Z[1:]) - At(points=Z[:-1]))],
        {"z": Z[1:], "z′": Z[:-1]},
        [SAMPLES, STEPS],
        {"r": 3},
        kernel=SQUARES,
    ),
    "equal means": lambda: own(
        [MARGINS, Rows(penalty=Penalty(lower=-np.inf), at=MEANS @ At())],
        {"M": MEANS},
        [SAMPLES, STEPS[:1]],
        {"r": 1},
    ),
    "two outputs": two_outputs,
    "two outputs, a column": lambda: two_outputs(columns={"β": [1]}),
    "subsets": halves,
    "cancelled bias": lambda: own(
        Rows(1, 1, Penalty(upper=C), at=At(PAIRS[:, 0]) - At(PAIRS[:, 1])),
        {"I₁": set(map(tuple, PAIRS))},
        [PAIRS],
    ),
    "free vector": lambda: own(
        Rows(y, 1, Penalty(upper=C), {"v": X**2}),
        {"e": X**2},
        ranges={"m": 2},
        offset={"b": 1, "v": 0},
    ),
    "thresholds": lambda: own(
        Rows(y, 1, Penalty(upper=C), {"θ": Entry(LEVEL)}),
        {"I₁": set(enumerate(LEVEL))},
        [np.column_stack([np.arange(N), LEVEL])],
        dict.fromkeys("klm", 3),
        cost={"θ": 0.5},
    ),
}


class Reading:
    """The derivation of a case, with numbers for its letters."""

    def __init__(self, case, tol=1e-7):
        self.case, self.d = case, case.problem
        self.derivation = self.d.derivation
        self.phi = FEATURES[type(self.d.kernel).__name__]
        self.values = {"x": X, **self.d.parameters, **case.data}
        where = dict(self.derivation["primal"].formulas)["where"]
        f = re.split(r", \S+ = ", where)[0].split(" = ")[1]
        lagrangian = self.lines("Lagrangian")[0].removeprefix("L = ")
        ranges = {"i": N, "j": N} | case.ranges
        self.page = Page(self.values, ranges, self.phi, f, lagrangian, tol)
        self.features = np.array([self.phi(x) for x in self.d.layout.points])
        self.hinge = (self.d.lower == 0) & np.isfinite(self.d.upper) & (self.d.ridge == 0)
        self.hard = (self.d.ridge == 0) & np.isinf(self.d.upper)

    def lines(self, step):
        return [text for _, text in self.derivation[step].formulas]

    def set_rows(self, letter, numbers):
        """Give α, α* and so on a value in each row, and none at other indices."""
        parts = np.split(numbers, np.cumsum([len(rows) for rows in self.case.rows])[:-1])
        for stars, (rows, part) in enumerate(zip(self.case.rows, parts, strict=True)):
            array = self.values[letter + "*" * stars] = np.full((N,) * rows.shape[1], np.nan)
            array[tuple(rows.T)] = part

    def set(self, w, u, xi, alpha, mu):
        outputs = self.d.S.outputs
        self.values["w"] = w.reshape(-1, outputs).T.copy() if outputs > 1 else w.copy()
        for letter, numbers in {"ξ": xi, "α": alpha, "μ": mu}.items():
            self.set_rows(letter, numbers)
        for name, place in self.d.layout.variables.items():
            self.values[name] = u[place].copy().squeeze()

    def shortfall(self, w, u):
        outputs = self.features @ (w.reshape(-1, self.d.S.outputs) if self.d.S.outputs > 1 else w)
        return self.d.target - self.d.S @ outputs - self.d.E @ u

    def at_random(self, seed, alpha=None):
        rng, rows = np.random.default_rng(seed), len(self.d.target)
        w = rng.normal(size=self.features.shape[1] * self.d.S.outputs)
        u, xi = rng.normal(size=len(self.d.cost)), rng.normal(size=rows) * ~self.hard
        mu = rng.random(rows) if alpha is None else self.d.upper - alpha
        point = w, u, xi, rng.normal(size=rows) if alpha is None else alpha, mu
        self.set(*point)
        return point


@pytest.fixture(params=CASES)
def reading(request):
    return Reading(CASES[request.param]())


def loss(d, xi):
    """max over a in [lower, upper] of aξ − ½·ridge·a², for rows that have a slack."""
    with np.errstate(divide="ignore", invalid="ignore"):
        # A squared slack is written ξ² and not max(ξ, 0)²: at no optimum is it negative.
        squared = (d.lower == 0) & np.isinf(d.upper)
        a = np.clip(xi / d.ridge, np.where(squared, -np.inf, d.lower), d.upper)
        return np.where(xi == 0, 0, a * xi - d.ridge * a**2 / 2)


@pytest.mark.parametrize("seed", range(2))
def test_the_lagrangian_is_that_of_the_program_that_is_solved(reading, seed):
    d, hinge = reading.d, reading.hinge
    w, u, xi, alpha, mu = reading.at_random(seed)
    losses = loss(d, xi)[~hinge].sum() + d.upper[hinge] @ xi[hinge]
    objective = w @ w / 2 + d.cost @ u + losses
    shortfall = reading.shortfall(w, u)
    if d.sphere:  # the formulation's targets are relative to its own origin
        shortfall += (reading.features**2).sum(axis=1) / 2 - d.target
    expected = objective - alpha @ (xi - shortfall) - mu[hinge] @ xi[hinge]
    assert reading.page.value(reading.lines("primal")[0]) == pytest.approx(d.scale * objective)
    assert reading.page.lagrangian() == pytest.approx(d.scale * expected, rel=1e-12)


def test_each_derivative_is_the_slope_of_the_lagrangian(reading):
    steps = [step for step in reading.derivation if step.name.startswith("∂")]
    hard = [reading.hard[end - 1] for end in np.cumsum(reading.d.layout.sizes)]
    assert len(steps) == 1 + len(reading.d.names) + hard.count(False)
    for seed in range(2):
        reading.at_random(seed)
        for step in steps:
            slopes = [text for _, text in step.formulas if "∂" in text]
            assert slopes
            for text in slopes:
                slope = re.sub(r"(∂\S+ = .*) = 0(?=$| for)", r"\1", text)
                assert reading.page.holds(slope), slope


def feasible_multipliers(d, seed):
    """A mixture of vertices of the dual's feasible set."""
    rng, bounds = np.random.default_rng(seed), np.clip(np.column_stack([d.lower, d.upper]), -4, 4)
    equalities = {"A_eq": d.E.tocsr().T, "b_eq": d.cost} if len(d.cost) else {}
    costs = rng.normal(size=(4, len(d.target)))
    vertices = [linprog(cost, bounds=bounds, **equalities).x for cost in costs]
    return rng.dirichlet(np.ones(4)) @ vertices


def test_the_dual_is_the_minimum_of_the_lagrangian(reading):
    d, page = reading.d, reading.page
    w, u, xi, alpha, mu = reading.at_random(0, feasible_multipliers(d, 0))
    objective, *constraints = reading.lines("dual")
    assert [text for text in constraints if not page.holds(text)] == []

    def along(value, array, entry):
        array[entry] = value
        reading.set(w, u, xi, alpha, mu)
        return page.lagrangian()

    # L is a sum of functions of one variable each, so one sweep finds its minimum.
    for array, entries in (
        (w, range(len(w))),
        (u, range(len(u))),
        (xi, np.flatnonzero(~reading.hard)),
    ):
        for entry in entries:
            best = minimize_scalar(
                along, bounds=(-99, 99), args=(array, entry), options={"xatol": 1e-9}
            )
            least = along(best.x, array, entry)
    assert page.value(objective) == pytest.approx(least, abs=1e-6)
    page.tol, reading.values["L"] = 1e-4, least  # a minimiser has half the digits of its minimum
    assert [text for text in reading.lines("minimum") if not page.holds(text)] == []


def test_every_formula_holds_at_the_solution(reading):
    d, page = reading.d, reading.page
    solution = solve(d, tol=1e-9)
    w = (reading.features.T @ solution.point.coef).ravel()
    xi = solution.point.xi
    xi = np.where(d.lower == 0, np.maximum(xi, 0), xi)
    reading.set(w, solution.point.variables, xi, solution.alpha, d.upper - solution.alpha)
    reading.values["L"] = solution.objective
    if d.sphere:
        reading.values |= {"R": np.sqrt(w @ w - 2 * solution.variables["ρ"]), "ζ": 2 * xi}
    for step in reading.derivation:
        for label, text in step.formulas:
            if label == "where":
                break
            if label in ("minimise", "maximise"):
                assert page.value(text) == pytest.approx(solution.objective, abs=1e-7)
            else:
                # Differences cannot be taken across the joint of a Huber loss. Above, they are.
                assert page.holds(re.sub(r"^∂\S+ = (?=.*(max|min))", "", text)), text


@pytest.mark.parametrize("ridge", [0, 0.5])
@pytest.mark.parametrize("upper", [2, np.inf])
@pytest.mark.parametrize("lower", [0, -1, -np.inf])
def test_the_kkt_conditions_hold_only_where_alpha_is_a_slope_of_the_loss(lower, upper, ridge):
    problem = Formulation(X[:1], Rows(1, Symbol("t", 0), Penalty(lower, upper, ridge)))
    conditions = [text for _, text in problem.derivation["KKT"].formulas[1:]]
    grid = np.arange(-6, 7) / 2
    for shortfall in grid:
        for alpha in grid:
            values = {"x": X, "t": shortfall, "α": [alpha]}
            page = Page(values, {"i": 1}, None, "0", "", 1e-12)
            met = False
            for xi in {shortfall, ridge * alpha, 0}:  # no other slack can meet the conditions
                values["ξ"] = [xi]
                met = met or all(map(page.holds, conditions))
            best = alpha == np.clip(alpha + shortfall - ridge * alpha, lower, upper)
            assert met == best, (shortfall, alpha)


def test_both_sides_print_the_formulas_of_the_derivation(reading):
    derived = {text for step in ("primal", "dual", "KKT") for text in reading.lines(step)}
    for side in reading.d.primal, reading.d.dual:
        printed = {line[14:] for line in str(side).splitlines()[1:]}
        other = "dual" if side.side == "primal" else "primal"
        assert printed == derived - {reading.lines(other)[0]}


def test_the_latex_is_balanced_and_has_one_script_of_each_kind(reading):
    latex = reading.derivation.latex()
    assert latex.isascii() and latex.count("{") == latex.count("}")
    assert latex.count(r"\begin{aligned}") == 1 + len(reading.derivation.steps)
    assert not re.search(r"\^(\{[^{}]*\}|\w)['^]", latex)
    assert reading.derivation._repr_latex_() == f"$${latex}$$"


def test_a_users_names_stay_text_and_keep_their_letters():
    price, spread = Symbol("L", 2) * Symbol("μᵢ", WEIGHT), Symbol("σ²", 3)
    rows = Rows(y, spread * spread, Penalty(upper=price), {r"50% \off {a}_$": y})
    derivation = Formulation(X, rows).derivation
    assert "∂L′/∂ξᵢ = L μᵢ − αᵢ − μᵢ′ = 0" in str(derivation)
    latex = derivation.latex()
    assert r"(\sigma ^2)^2" in latex
    assert r"\text{ is linear in }{50\% \backslash \text{off } \{a\}\_\$}" in latex
    primed = Symbol("a'", WEIGHT)
    assert r"a_i^{\prime 2}" in Formulation(X, Rows(y, primed * primed)).derivation.latex()
    assert r"\off" not in latex and not re.search(r"(?<!\\)[%$]", latex)


def test_a_long_sum_is_carried_over_between_its_terms():
    step = qpsvm.EpsilonSVR(X, TARGET, slack="huber").derivation["Lagrangian"]
    rows = re.findall(r"^ {14}(L = .*|    [+−] .*)$", str(step), re.M)
    assert len(rows) > 1 and " ".join(row.strip() for row in rows) == step.formulas[0][1]
    assert all(len(row) <= 84 and row.count("(") == row.count(")") for row in rows)
    assert len(re.findall(r"&& \\qquad [+-] ", step.latex())) == len(rows) - 1


def test_steps_have_names():
    derivation = qpsvm.NuSVC(X, APART).derivation
    slopes = ["∂L/∂w", "∂L/∂b", "∂L/∂ρ", "∂L/∂ξᵢ"]
    expected = ["primal", "Lagrangian", *slopes, "minimum", "dual", "KKT"]
    assert [step.name for step in derivation] == expected
    assert derivation["∂L/∂ρ"].formulas == [("", "∂L/∂ρ = −ν + Σᵢ αᵢ = 0"), ("so", "Σᵢ αᵢ = ν")]
    with pytest.raises(KeyError, match="the steps are primal, Lagrangian"):
        derivation["lagrange"]


K = {"kernel": RBF(1)}
MANUAL = {
    "Hard margin": [qpsvm.HardMargin(X, SIGN, **K)],
    "Soft margin": [qpsvm.SoftMargin(X, SIGN, slack=s, **K) for s in ("l1", "l2", "huber")],
    "ν-SVC": [qpsvm.NuSVC(X, SIGN, **K)],
    "ε-SVR": [qpsvm.EpsilonSVR(X, TARGET, **K)],
    "ν-SVR": [qpsvm.NuSVR(X, TARGET, **K)],
    "Least squares": [qpsvm.LeastSquares(X, TARGET, **K)],
    "Quantile regression": [qpsvm.Quantile(X, TARGET, **K)],
    "One-class": [qpsvm.OneClass(X, **K)],
    "SVDD": [qpsvm.SVDD(X, **K)],
    "Ranking": [qpsvm.Ranking(X, LEVEL, **K)],
    "Ordinal": [qpsvm.Ordinal(X, LEVEL, **K)],
    "Weston–Watkins": [qpsvm.WestonWatkins(X, LEVEL, **K)],
    "Crammer–Singer": [qpsvm.CrammerSinger(X, LEVEL, **K)],
}


def summary(derivation):
    """What the manual shows of a derivation: each label's formulas."""
    steps = {step.name: [text for _, text in step.formulas] for step in derivation}
    steps["primal"].pop()  # the definitions, which the manual gives in words
    shown = {name: steps[name] for name in ("ball", "primal") if name in steps}
    shown |= {"Lagrangian": [steps["Lagrangian"][0].removeprefix("L = ")], "dual": steps["dual"]}
    constraints = steps["primal"] + steps["dual"]
    return shown | {"KKT": [text for text in steps["KKT"] if text not in constraints]}


def test_the_manual_shows_the_derived_formulas():
    page = (Path(__file__).parents[2] / "docs" / "formulations.md").read_text("utf-8")
    sections = dict(re.findall(r"^## (.*)\n((?:(?!## ).*\n)*)", page, re.M))
    assert len(re.findall(r"^    Lagrangian", page, re.M)) == sum(map(len, MANUAL.values()))
    for heading, problems in MANUAL.items():
        tables = re.findall(r"(?:^    .*\n)+", sections[heading], re.M)
        for table, problem in zip(tables, problems, strict=True):
            shown = {}
            for label, text in re.findall(r"^    (\S+) +(.*\n(?: {5}.*\n)*)", table, re.M):
                text = re.sub(r"\n +(?=[+−] )", " ", text)  # a long sum goes on in the next line
                text = re.sub(r"^(min|max) ", "", text.strip())
                shown[label] = re.split(r"\s+subject to  |,\s\s+", text)
            assert shown == summary(problem.derivation), heading


def test_the_manuals_penalties_are_the_losses_that_it_says():
    page = (Path(__file__).parents[2] / "docs" / "formulations.md").read_text("utf-8")
    table = re.findall(r"^\| ([^|≤]*) \| `(Penalty\(.*\))` \|$", page, re.M)
    assert len(table) == 4
    numbers = {"C": 2.0, "A": 3.0, "B": 0.5}
    for written, code in table:
        penalty = eval(code, {"Penalty": Penalty, "math": math, **numbers})
        problem = Formulation(X[:1], Rows(penalty=penalty))
        objective = problem.derivation["primal"].formulas[0][1]
        for xi in (0.3, 4.0) if penalty.lower == 0 else (-2.0, 0.3, 4.0):
            derived = Page({"w": 0, "ξ": [xi]}, {"i": 1}, None, "", "", 0).value(objective)
            claimed = Page({"ξ": xi, **numbers}, {}, None, "", "", 0).value(
                written.replace("·", " ")
            )
            assert derived == pytest.approx(claimed)
