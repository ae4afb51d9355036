"""Constraint rows and their penalties."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from math import inf
from typing import Any

from qpsvm.runtime.ownership import snapshot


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

    def __post_init__(self) -> None:
        for name in ("lower", "upper", "ridge"):
            object.__setattr__(self, name, snapshot(getattr(self, name)))


@dataclass(frozen=True)
class Rows:
    """One row for each sample, with the shortfall ξ = target − sign·⟨w, Φ(x)⟩ − Σ free[u]·u.

    Arrays are copied, here and in the `Penalty`.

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

    def __post_init__(self) -> None:
        given = self.sign
        for name in ("sign", "target", "index"):
            object.__setattr__(self, name, snapshot(getattr(self, name)))
        # A coefficient that is the sign itself stays so, and prints under the same name.
        free = {name: self.sign if v is given else snapshot(v) for name, v in self.free.items()}
        object.__setattr__(self, "free", free)
