"""What a cross-check returns, and how it is shown."""

from dataclasses import dataclass, field
from typing import Any

from qpsvm.runtime.plain import plain
from qpsvm.runtime.tables import Column, Tabular
from qpsvm.solving import Solution

# Each numeric column's attribute, heading and format.
NUMBERS = (
    ("objective", "objective", ".10g"),
    ("gap", "gap", ".0e"),
    ("residual", "KKT", ".0e"),
    ("distance", "max Δf", ".0e"),
    ("support", "SVs", "d"),
    ("seconds", "seconds", ".2f"),
)
WORDS = ("side", "backend", "engine", "status")


@dataclass(frozen=True)
class Cell:
    """One side on one backend. The numbers are None if it did not run.

    Attributes
    ----------
    status : str
        The certificate's verdict, or "skipped" if it could not run, or "failed" if it crashed.
    gap, residual : float
        The relative duality gap and the worst scale-free KKT residual.
    distance : float
        The largest difference in decision values from the certified cell with the least gap.
    support : int
        The number of support vectors.
    reason : str
        Why the status is not "optimal", and what else was done to the answer.
    held : int
        The rows that were held where another engine left them; 0 if it solved the whole QP.
    too_large : bool
        Whether it was skipped for the problem's size.
    """

    side: str
    backend: str
    status: str
    engine: str = ""
    objective: float | None = None
    gap: float | None = None
    residual: float | None = None
    distance: float | None = None
    support: int | None = None
    seconds: float | None = None
    reason: str = ""
    held: int = 0
    too_large: bool = False
    solution: Solution | None = field(default=None, repr=False, compare=False)

    @property
    def name(self) -> str:
        """Its side and backend, such as "dual on smo"."""
        return f"{self.side} on {self.backend}"

    @property
    def certified(self) -> bool:
        """Whether the certificate calls its answer optimal."""
        return self.status == "optimal"

    def to_dict(self) -> dict[str, Any]:
        """The cell as values that JSON can hold; a number that is not finite is None."""
        numbers = {name: getattr(self, name) for name, _, _ in NUMBERS}
        words = {name: getattr(self, name) for name in WORDS}
        return words | plain(numbers) | {"reason": self.reason, "held": self.held}


@dataclass(frozen=True, repr=False)
class CrossCheck(Tabular):
    """One row per side and backend. It is true if they `agree`.

    Attributes
    ----------
    problem : str
    rows : tuple of Cell
    differences : tuple of str
        One line for each pair of certified cells that differ by more than their gaps allow.
    solution : Solution or None
        The certified solution with the least gap.
    """

    problem: str
    tol: float
    rows: tuple[Cell, ...]
    differences: tuple[str, ...] = ()
    solution: Solution | None = None

    @property
    def engines(self) -> list[str]:
        """The different engines that are certified."""
        return list(dict.fromkeys(row.engine for row in self.rows if row.certified))

    @property
    def agree(self) -> bool:
        """Whether at least two engines are certified, and no two certified cells differ."""
        return len(self.engines) >= 2 and not self.differences

    @property
    def objective(self) -> float | None:
        """The optimal objective, if any cell is certified."""
        return None if self.solution is None else self.solution.objective

    @property
    def verdict(self) -> str:
        """`agree` in a sentence."""
        ran = sum(row.status != "skipped" for row in self.rows)
        count = f"{sum(row.certified for row in self.rows)} of {ran} answers certified"
        count += f" at tol={self.tol:g}" + f", by {', '.join(self.engines)}" * bool(self.engines)
        whole = {row.engine for row in self.rows if row.certified and not row.held}
        if partial := [engine for engine in self.engines if engine not in whole]:
            count += f" ({', '.join(partial)} on the rows near the margin only)"
        if self.differences:
            return f"DISAGREE: {count}, but they differ."
        return f"AGREE: {count}." if self.agree else f"UNCONFIRMED: {count}; it takes two engines."

    @property
    def notes(self) -> list[str]:
        """Why cells are not certified, and how certified ones differ."""
        reasons = [f"{row.name}: {row.reason}" for row in self.rows if row.reason]
        return [*reasons, *self.differences]

    def to_dict(self) -> dict[str, Any]:
        """The table as values that JSON can hold."""
        return {
            "problem": self.problem,
            "agree": self.agree,
            "objective": self.objective,
            "tol": self.tol,
            "verdict": self.verdict,
            "differences": list(self.differences),
            "rows": [row.to_dict() for row in self.rows],
        }

    def __bool__(self) -> bool:
        return self.agree

    def _columns(self) -> list[Column]:
        words = [Column(name, [getattr(row, name) or None for row in self.rows]) for name in WORDS]
        return words + [
            Column(heading, [getattr(row, name) for row in self.rows], style)
            for name, heading, style in NUMBERS
        ]

    def _captions(self) -> tuple[list[str], list[str]]:
        return [self.problem], [*self.notes, self.verdict]
