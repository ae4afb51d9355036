"""What `compare` returns, and how it is shown."""

from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np

from qpsvm.checks.differences import (
    ERROR,
    NOT_UNIQUE,
    SAME,
    STATES,
    WITHIN_TOL,
    Differences,
    Quantity,
)
from qpsvm.checks.sizing import Sizes, sizes
from qpsvm.runtime.cached import cached_property
from qpsvm.runtime.plain import plain
from qpsvm.runtime.tables import Column, Tabular
from qpsvm.runtime.validation import Ints
from qpsvm.solving import Solution

SHOWN = 10  # the changed rows that are printed with the comparison
WORDS = {"alpha": "α"}


@dataclass(frozen=True, eq=False, repr=False)
class ChangedRows(Tabular):
    """The constraint rows whose α is zero, free or bounded in one answer and not in the other.

    `rows` index α, and have the largest change in α first.
    """

    rows: Ints
    differences: Differences
    names: tuple[str, str]
    heading: str = ""

    def __len__(self) -> int:
        return len(self.rows)

    def _columns(self) -> list[Column]:
        rows, found = self.rows, self.differences
        samples = [None if sample < 0 else sample for sample in found.d.owner[rows].tolist()]
        columns = [Column("row", rows.tolist(), "d"), Column("sample", samples, "d")]
        for name, solution, states in zip(self.names, found.pair, found.states, strict=True):
            columns += [
                Column(name, [STATES[state] for state in states[rows]]),
                Column(f"α {name}", solution.alpha[rows].tolist(), ".6g"),
                Column(f"ξ {name}", solution.point.xi[rows].tolist(), ".2g"),
            ]
        return columns

    def _captions(self) -> tuple[list[str], list[str]]:
        return [self.heading] * bool(self.heading), []


class SideBySide(Tabular):
    """Two solutions of one problem. It is true if they `agree`.

    Attributes
    ----------
    first, second : Solution
        With their certificates at the comparison's tolerance.
    names : (str, str)
        Their sides or, if those are the same, their engines, or else "first" and "second".
    quantities : dict of Quantity
        The lines of the table: "objective", "w", each free variable, "f", "alpha" and "slack".
        ``comparison["alpha"]`` is short for one.
    changed : ChangedRows
    """

    def __init__(self, first: Solution, second: Solution) -> None:
        self.first, self.second = first, second
        choices = [(first.side, second.side), (first.engine, second.engine), ("first", "second")]
        self.names = next(names for names in choices if names[0] != names[1])
        self.differences = found = Differences(first, second)
        self.quantities = found.quantities()
        rows = np.flatnonzero(found.states[0] != found.states[1])
        order = np.argsort(-np.abs(first.alpha - second.alpha)[rows], kind="stable")
        self.changed = ChangedRows(rows[order], found, self.names)

    @cached_property
    def sizes(self) -> Sizes:
        """The size, density and conditioning of the primal and the dual QP."""
        return sizes(self.first.formulation)

    @property
    def agree(self) -> bool:
        """Whether both are certified, and no difference is an error."""
        return self.differences.sound

    @property
    def verdict(self) -> str:
        """The comparison in a sentence."""
        tol = f"tol={self.first.kkt.tol:g}"
        failed = [name for name, solution in self._named() if not solution.kkt.ok]
        if failed:
            who = "neither answer is" if len(failed) == 2 else f"the {failed[0]} answer is not"
            return f"ERROR: {who} certified at {tol}."
        if not self.agree:
            return f"ERROR: both are certified at {tol}, yet {self._with(ERROR)} cannot differ so."
        if loose := self._with(NOT_UNIQUE):
            return f"NOT UNIQUE: both are optimal at {tol}, and the optimum leaves {loose} open."
        if rough := self._with(WITHIN_TOL):
            return f"SAME OPTIMUM: both are optimal at {tol}, which does not pin down {rough}."
        return f"SAME: both are optimal at {tol}, and they differ by no more than that allows."

    @property
    def notes(self) -> list[str]:
        """The argument for each verdict other than "same"."""
        notes = [
            f"{name} fails " + "; ".join(map(str, solution.kkt.failures))
            for name, solution in self._named()
            if not solution.kkt.ok
        ]
        alpha = self.quantities["alpha"].verdict
        if alpha == NOT_UNIQUE:
            notes.append(
                "α: rows on the margin are linearly dependent, and α moves among them without "
                "changing w, the equalities or the objective."
            )
        elif alpha == WITHIN_TOL:
            notes.append(
                "α: the difference leaves w within the gaps, but was not shown to leave it "
                "unchanged. α may be unique and ill-conditioned."
            )
        elif alpha == SAME and self.changed:
            notes.append("The rows that differ have an α within about tol of its bound.")
        for name in self.first.formulation.names:
            if self.quantities[name].verdict == NOT_UNIQUE:
                notes.append(f"{name}: no free row fixes it, so every value between is optimal.")
        return notes

    def to_dict(self) -> dict[str, Any]:
        """The comparison as values that JSON can hold; a number that is not finite is None."""
        return {
            "names": list(self.names),
            "agree": self.agree,
            "verdict": self.verdict,
            "notes": self.notes,
            "quantities": {key: plain(asdict(line)) for key, line in self.quantities.items()},
            "changed_rows": self.changed.rows.tolist(),
            "sizes": [plain(asdict(size)) for size in (self.sizes.primal, self.sizes.dual)],
        }

    def __getitem__(self, key: str) -> Quantity:
        return self.quantities[key]

    def __bool__(self) -> bool:
        return self.agree

    def _named(self) -> list[tuple[str, Solution]]:
        return list(zip(self.names, (self.first, self.second), strict=True))

    def _with(self, verdict: str) -> str:
        keys = (key for key, line in self.quantities.items() if line.verdict == verdict)
        return ", ".join(WORDS.get(key, key) for key in keys)

    def _columns(self) -> list[Column]:
        lines = self.quantities.values()
        return [
            Column("quantity", [line.name for line in lines]),
            Column(self.names[0], [line.first for line in lines], ".10g"),
            Column(self.names[1], [line.second for line in lines], ".10g"),
            Column("difference", [line.difference for line in lines], ".0e"),
            Column("allowed", [line.allowed for line in lines], ".0e"),
            Column("verdict", [line.verdict for line in lines]),
        ]

    def _captions(self) -> tuple[list[str], list[str]]:
        runs = [
            f"{name}: {s.status}, the {s.side} by {s.engine}{' and Newton steps' * s.refined}, "
            f"gap {s.kkt.gap:.0e}, KKT {s.kkt.residual:.0e}"
            for name, s in self._named()
        ]
        return [repr(self.first.formulation), *runs], [*self.notes, self.verdict]

    def _appendices(self) -> list[Tabular]:
        if not (count := len(self.changed)):
            return [self.sizes]
        heading = f"Rows that differ in being zero, free or bounded: {count:,}"
        heading += f", of which the {SHOWN} that moved most" * (count > SHOWN)
        return [replace(self.changed, rows=self.changed.rows[:SHOWN], heading=heading), self.sizes]
