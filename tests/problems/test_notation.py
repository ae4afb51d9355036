"""A declaration prints the mathematics that is solved."""

import numpy as np
import pytest

from qpsvm import (
    At,
    CrammerSinger,
    Entry,
    EpsilonSVR,
    Formulation,
    NuSVC,
    OneClass,
    Ordinal,
    Penalty,
    Ranking,
    Rows,
    SoftMargin,
    Symbol,
    WestonWatkins,
)
from qpsvm.kernels import RBF
from qpsvm.problems import notation

X, Y = np.arange(10.0)[:, None], np.tile([-1.0, 1], 5)
LEVEL = np.arange(10) % 3
HINGE = Penalty(upper=Symbol("C", 2))


def assert_prints(problem, *expected):
    text = " ".join(f"{problem.primal} {problem.dual}".split())
    for line in expected:
        assert line in text


def test_unnamed_arrays_get_names_of_their_own():
    other = -Y
    blocks = [Rows(Y, 1, HINGE, {"b": Y}), Rows(other, -3, HINGE, {"b": other})]
    assert_prints(Formulation(X, blocks), "Σᵢ αᵢ sᵢ + Σᵢ αᵢ* sᵢ′ = 0", "sᵢ′ f(xᵢ) ≥ −3 − ξᵢ*")
    rows = Rows(Y, 1, HINGE, {"b": Y, "u": X[:, 0], "v": X[:, 0] ** 2})
    assert_prints(Formulation(X, rows), "sᵢ f(xᵢ) ≥ 1 − eᵢ u − eᵢ′ v − ξᵢ", "Σᵢ αᵢ eᵢ′ = 0")


def test_one_name_for_two_numbers_and_an_array_without_an_index():
    y = Symbol("y", Y)
    blocks = [Rows(y, 1, Penalty(upper=Symbol("C", C))) for C in (1, 5)]
    assert_prints(Formulation(X, blocks), "C Σᵢ ξᵢ + C′ Σᵢ ξᵢ*", "C = 1, C′ = 5", "yᵢ f(xᵢ)")


def test_blocks_over_different_samples():
    blocks = []
    for index in np.arange(7), np.arange(7, 10):
        y = Symbol("yᵢ", Y[index])
        blocks.append(Rows(y, 1, HINGE, {"b": y}, index))
    problem = Formulation(X, blocks)
    w = "Σ[i ∈ I₁] αᵢ yᵢ xᵢ + Σ[i ∈ I₂] αᵢ* yᵢ xᵢ"
    assert_prints(
        problem,
        "½‖w‖² + C Σ[i ∈ I₁] ξᵢ + C Σ[i ∈ I₂] ξᵢ*",
        f"Σ[i ∈ I₁] αᵢ + Σ[i ∈ I₂] αᵢ* − ½ ‖{w}‖²",
        f"w = {w}",
        "yᵢ f(xᵢ) ≥ 1 − ξᵢ* for i ∈ I₂",
        "f(x) = ⟨w, x⟩ + b, C = 2 I₁ = {0, 1, 2, …, 6} I₂ = {7, 8, 9}",
    )
    assert_prints(Formulation(X, blocks[0]), "½ Σ[i ∈ I₁] Σ[j ∈ I₁] αᵢ yᵢ αⱼ yⱼ ⟨xᵢ, xⱼ⟩")
    latex = problem.dual.latex()
    assert r"\sum_{i \in I_{2}}" in latex and latex.isascii()


def test_f_is_the_models_decision_function():
    y = Symbol("yᵢ", Y)
    assert_prints(OneClass(X), "f(x) = ⟨w, x⟩ − ρ", "f(xᵢ) ≥ −ξᵢ")
    priced = Formulation(X, Rows(y, 1, HINGE, {"b": y}), cost={"b": 1})
    assert_prints(priced, "f(x) = ⟨w, x⟩ + b", "yᵢ f(xᵢ) ≥ 1 − ξᵢ")
    partly = Formulation(X, [Rows(y, 1, HINGE, {"b": y}), Rows(1, 2, HINGE)])
    assert_prints(partly, "f(x) = ⟨w, x⟩ + b", "f(xᵢ) ≥ 2 + b − ξᵢ*")
    assert_prints(Formulation(X, Rows(y, 1, HINGE, {"u": y})), "f(x) = ⟨w, x⟩ + u,")
    outside = Formulation(X, Rows(y, 1, HINGE, {"u": y}), offset={})
    assert_prints(outside, "f(x) = ⟨w, x⟩,", "yᵢ f(xᵢ) ≥ 1 − yᵢ u − ξᵢ")


@pytest.mark.parametrize(
    "problem, k, text",
    [
        (SoftMargin(X, Y), 0, "Σαy"),
        (NuSVC(X, Y), 1, "Σα"),
        (EpsilonSVR(X, Y), 0, "Σα − Σα*"),
        (Formulation(X, Rows(1, 0, HINGE, {"u": -X[:, 0]})), 0, "−Σαe"),
        (CrammerSinger(np.zeros((10_000, 1)), np.arange(10_000) % 3), 9876, "Σₖ α₉₈₇₆ₖ"),
        (CrammerSinger(X, LEVEL, bias=True), 3 + 7, "Σₖ α₇ₖ"),
        (Ordinal(X, LEVEL), 1, "−Σᵢ αᵢ₁ sᵢ₁"),
        (WestonWatkins(X, LEVEL), 2, "Σᵢ Σ[k ≠ yᵢ] αᵢₖ ([yᵢ = 2] − [k = 2])"),
        (Formulation(X * [1, 2, 3], Rows(Y), bias=True, columns={"β": [0, 2]}), 2, "Σαsx[2]"),
    ],
)
def test_the_compact_equality(problem, k, text):
    assert notation.equality(problem, k) == text


def test_ranking():
    assert_prints(
        Ranking(X, LEVEL),
        "½‖w‖² + C Σ[i, j : yᵢ > yⱼ] ξᵢⱼ",
        "f(xᵢ) − f(xⱼ) ≥ 1 − ξᵢⱼ for yᵢ > yⱼ",
        "w = Σ[i, j : yᵢ > yⱼ] αᵢⱼ (xᵢ − xⱼ)",
        "αᵢⱼ (f(xᵢ) − f(xⱼ) − 1 + ξᵢⱼ) = 0",
    )
    assert_prints(Ranking(X, LEVEL, group=Y), "0 ≤ αᵢⱼ ≤ C for yᵢ > yⱼ in one group")


def test_ordinal():
    assert_prints(
        Ordinal(X, LEVEL, kernel=RBF(1)),
        "sᵢₖ (f(xᵢ) − θₖ) ≥ 1 − ξᵢₖ",
        "Σᵢ Σₖ αᵢₖ − ½ Σᵢ Σₖ Σⱼ Σₗ αᵢₖ sᵢₖ αⱼₗ sⱼₗ K(xᵢ, xⱼ)",
        "Σᵢ αᵢₖ sᵢₖ = 0 for each k",
    )


def test_several_outputs():
    assert_prints(
        WestonWatkins(X, LEVEL),
        "½ Σₖ ‖wₖ‖² + C Σᵢ Σ[k ≠ yᵢ] ξᵢₖ",
        "f_yᵢ(xᵢ) − fₖ(xᵢ) ≥ 1 − ξᵢₖ for k ≠ yᵢ",
        "wₘ = Σᵢ Σ[k ≠ yᵢ] αᵢₖ ([yᵢ = m] − [k = m]) xᵢ for each m",
        "fₖ(x) = ⟨wₖ, x⟩ + bₖ",
    )
    weighted = CrammerSinger(X, LEVEL, sample_weight=X[:, 0] + 1)
    assert_prints(weighted, "+ C Σᵢ sᵢ ξᵢ", "≥ [k ≠ yᵢ] − ξᵢ", "Σₖ αᵢₖ = C sᵢ for each i")
    latex = weighted.dual.latex()
    assert r"f_{y_i}(x_i) - f_k(x_i)" in latex and r"\sum_k \alpha _{ik}" in latex
    assert latex.isascii()


def test_columns_are_part_of_f_however_they_were_declared():
    y = Symbol("yᵢ", Y)
    declared = Formulation(X, Rows(y, 1, HINGE), bias=True, columns={"β": [0]})
    by_hand = Formulation(X, Rows(y, 1, HINGE, {"b": y, "β": Y * X[:, 0]}))
    for problem in declared, by_hand:
        assert_prints(problem, "⟨w, x⟩ + b + β x[0]", "yᵢ f(xᵢ) ≥ 1 − ξᵢ", "Σᵢ αᵢ yᵢ xᵢ[0] = 0")


def test_side_constraints():
    slopes = Rows(at=At(points=X[1:4]) - At(points=X[:3]))
    assert_prints(
        Formulation(X, [Rows(Y, 1, HINGE), slopes], bias=True),
        "f(zᵣ) − f(z′ᵣ) ≥ 0",
        "w = Σᵢ αᵢ sᵢ xᵢ + Σᵣ αᵣ* (zᵣ − z′ᵣ)",
        "Σᵢ αᵢ sᵢ = 0",
    )
    means = Rows(penalty=Penalty(lower=-np.inf), at=Y @ At())
    assert_prints(
        Formulation(X, [Rows(Y, 1, HINGE), slopes, means]),
        "Σⱼ Mᵣⱼ f(xⱼ) = 0 for r ∈ I₁",
        "αᵣ** ∈ ℝ",
        "I₁ = {0}",
    )


def test_an_array_shows_every_index_that_it_depends_on():
    i, j = np.array([0, 0, 1]), np.array([2, 3, 3])
    rows = Rows(1, np.array([1.0, 2, 3]), Penalty(upper=i + 1.0), at=At(i) - At(j))
    assert_prints(
        Formulation(X, rows),
        "f(xᵢ) − f(xⱼ) ≥ tᵢⱼ − ξᵢⱼ for (i, j) ∈ I₁",
        "0 ≤ αᵢⱼ ≤ uᵢ",
        "I₁ = {(0, 2), (0, 3), (1, 3)}",
    )


def test_vector_variables_and_costs():
    rows = Rows(Y, 1, HINGE, {"v": X ** [2, 3], "θ": Entry(LEVEL)})
    assert_prints(
        Formulation(X, rows, cost={"v": np.array([0.1, 0.2]), "θ": 1}),
        "½‖w‖² + Σₘ cₘ vₘ + Σₘ θₘ",
        "sᵢ f(xᵢ) ≥ 1 − Σₘ eᵢₘ vₘ − θₖ − ξᵢₖ",
        "αᵢₖ eᵢₘ = cₘ for each m",
        "αᵢₖ [k = m] = 1 for each m",
    )


def test_a_users_text_stays_text_in_latex():
    penalty = Penalty(upper=Symbol("unit_price", 2))
    problem = Formulation(X, Rows(Y, 1, penalty, over=r"odd rows] & 5% {of} \them ^ ~"))
    latex = problem.primal.latex()
    assert r"\text{ unit}\_\text{price }" in latex
    assert (
        r"\text{ for odd rows}] \& 5\% \{\text{of}\} \backslash \text{them } \hat{} \sim" in latex
    )
