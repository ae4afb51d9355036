"""A declaration prints the mathematics that is solved."""

import numpy as np
import pytest

from qpsvm import EpsilonSVR, Formulation, NuSVC, OneClass, Penalty, Rows, SoftMargin, Symbol
from qpsvm.problems import notation

X, Y = np.arange(10.0)[:, None], np.tile([-1.0, 1], 5)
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
    outside = Formulation(X, Rows(y, 1, HINGE, {"u": y}))
    assert_prints(outside, "f(x) = ⟨w, x⟩,", "yᵢ f(xᵢ) ≥ 1 − yᵢ u − ξᵢ")


@pytest.mark.parametrize(
    "problem, k, text",
    [
        (SoftMargin(X, Y), 0, "Σαy"),
        (NuSVC(X, Y), 1, "Σα"),
        (EpsilonSVR(X, Y), 0, "Σα − Σα*"),
        (Formulation(X, Rows(1, 0, HINGE, {"u": -X[:, 0]})), 0, "−Σαe"),
    ],
)
def test_the_compact_equality(problem, k, text):
    assert notation.equality(problem, k) == text
