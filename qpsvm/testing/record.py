"""What a baseline holds, and its file: JSON with a line for each sample."""

import json
import math
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np

from qpsvm.checks import agreement
from qpsvm.checks.differences import BOUNDED, FREE, STATES, ZERO, row_states
from qpsvm.errors import InputError
from qpsvm.runtime.files import replacing
from qpsvm.runtime.validation import Floats, Ints
from qpsvm.solving import Solution
from qpsvm.testing import checksums

FORMAT = "qpsvm KKT baseline 1"
ANSWER = ("variables", "w", "alpha")
ON_ONE_LINE = 6  # entries of a list or a mapping


@dataclass(frozen=True)
class Record:
    """A problem and an answer to it, in plain values.

    Attributes
    ----------
    objective_error : float
        How far the certificate lets the objective be from the optimum.
    answer : dict
        The arguments that make `certify` judge this answer again.
    samples : list of dict
        For each sample its `y`, the checksum of its row of `X`, its decision value `f`, how far
        that can be from an optimal one (`f_error`), and the state of its `alpha`.
    """

    problem: str
    kernel: str
    shape: list[int]
    parameters: dict[str, float]
    tol: float
    objective: float
    objective_error: float
    residuals: dict[str, float]
    samples: list[dict[str, Any]]
    answer: dict[str, Any]
    checksums: dict[str, list[float]]

    @classmethod
    def of(cls, solution: Solution) -> Self:
        """The record of a solution."""
        d, plain = solution.formulation, solution.to_dict()
        sums = checksums.of_samples(d)
        columns = {
            "sample": range(d.n),
            "y": sums["y"].sums.tolist(),
            "alpha": [STATES[state] for state in _states(solution)],
            "f": agreement.decision_values(solution).tolist(),
            "f_error": agreement.decision_error(solution).tolist(),
            "X": sums["X"].sums.tolist(),
        }
        rows = zip(*columns.values(), strict=True)
        return cls(
            problem=checksums.described(d),
            kernel=checksums.described(d.kernel),
            shape=list(d.X.shape),
            parameters=d.parameters,
            tol=solution.kkt.tol,
            objective=float(solution.objective),
            objective_error=float(agreement.objective_error(solution)),
            residuals={c.name: float(f"{c.relative:.1e}") for c in solution.kkt.conditions},
            samples=[dict(zip(columns, row, strict=True)) for row in rows],
            answer={name: plain[name] for name in ANSWER},
            checksums={name: part.sums.tolist() for name, part in checksums.of_problem(d).items()},
        )

    @classmethod
    def read(cls, path: Path) -> Self:
        """The record in a file."""
        try:
            fields = json.loads(path.read_bytes())
            if not isinstance(fields, dict) or fields.pop("format", None) != FORMAT:
                raise ValueError(f"its format is not {FORMAT!r}")
            record = cls(**fields)
            record._require_whole()
        except (OSError, ValueError, TypeError, LookupError) as error:
            cause = f"{type(error).__name__}: {error}"
            raise InputError(f"cannot read the KKT baseline {path} ({cause})") from None
        return record

    def write(self, path: Path) -> None:
        """Write the file whole or not at all, since another process may be reading it."""
        path.parent.mkdir(parents=True, exist_ok=True)
        with replacing(path) as file:
            file.write(f"{_laid_out({'format': FORMAT} | asdict(self))}\n".encode())

    def column(self, name: str) -> Floats:
        """One of the samples' numbers, for all of them."""
        return np.array([sample[name] for sample in self.samples], float)

    @property
    def states(self) -> Ints:
        """Each sample's position in `STATES`."""
        return np.array([STATES.index(sample["alpha"]) for sample in self.samples])

    def _require_whole(self) -> None:
        """Raise for what a bad merge or an edit leaves."""
        columns = [self.states, *map(self.column, ("y", "f", "f_error", "X"))]
        if any(len(column) != self.shape[0] for column in columns):
            raise ValueError(f"it lists {len(self.samples)} of {self.shape[0]} samples")
        for value in (self.tol, self.objective, self.objective_error):
            if not (isinstance(value, int | float) and math.isfinite(value)):
                raise ValueError(f"{value!r} is not a finite number")
        for name in ("parameters", "residuals", "checksums", "answer"):
            if not isinstance(getattr(self, name), dict):
                raise ValueError(f"its {name} are not a mapping")
        if set(self.answer) != set(ANSWER):
            raise ValueError(f"its answer does not consist of {', '.join(ANSWER)}")
        lists = [self.parameters.values(), self.residuals.values(), *self.checksums.values()]
        if not all(isinstance(value, int | float) for values in lists for value in values):
            raise ValueError("a parameter, a residual or a checksum is not a number")


def _states(solution: Solution) -> Ints:
    """Each sample's state: free if any of its rows is, or else bounded if any is."""
    d, rows = solution.formulation, row_states(solution)
    free, bounded = (d.S.touches((rows == s) & (d.owner >= 0))[: d.n] for s in (FREE, BOUNDED))
    return np.where(free, FREE, np.where(bounded, BOUNDED, ZERO))


def _laid_out(value: object, indent: str = "") -> str:
    """JSON in which what is short stays on one line, so that a diff shows whole samples."""
    if not isinstance(value, dict | list) or _is_short(value):
        return json.dumps(value, ensure_ascii=False)
    inner = indent + "  "
    if isinstance(value, dict):
        ends = "{}"
        lines = [f"{_laid_out(key)}: {_laid_out(item, inner)}" for key, item in value.items()]
    else:
        ends, lines = "[]", [_laid_out(item, inner) for item in value]
    return f"{ends[0]}\n{inner}" + f",\n{inner}".join(lines) + f"\n{indent}{ends[1]}"


def _is_short(value: dict[str, Any] | list[Any]) -> bool:
    items = value.values() if isinstance(value, dict) else value
    nested = any(isinstance(item, dict | list) for item in items)
    return "sample" in value or len(value) <= ON_ONE_LINE and not nested
