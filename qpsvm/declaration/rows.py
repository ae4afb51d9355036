"""Constraint rows and their penalties."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from math import inf
from typing import Any


@dataclass(frozen=True)
class Penalty:
    """The loss φ(ξ) = max over a in [lower, upper] of aξ − ½·ridge·a².

    The default forbids ξ > 0. ``Penalty(upper=C)`` is the hinge C·max(ξ, 0), and
    ``Penalty(ridge=1/(2*C))`` is C·max(ξ, 0)². Each field is a number, a per-row array or a
    `Symbol`. An empty box at 0, or an infinite ridge, switches a row off.
    """

    lower: Any = 0
    upper: Any = inf
    ridge: Any = 0


@dataclass(frozen=True)
class Rows:
    """One row for each sample, with the shortfall ξ = target − sign·⟨w, Φ(x)⟩ − Σ free[u]·u.

    Parameters
    ----------
    sign, target : number, array or Symbol
    penalty : Penalty
        What a shortfall costs.
    free : mapping
        The coefficient of each named free variable, such as ``{"b": y}``.
    index : array of int, optional
        The samples that the rows look at; by default each sample once.
    """

    sign: Any
    target: Any
    penalty: Penalty = Penalty()
    free: Mapping[str, Any] = field(default_factory=dict)
    index: Any = None
