"""What ``qpsvm predict`` writes: a line for each row."""

import csv
import io
import re
from collections.abc import Sequence
from itertools import combinations
from pathlib import Path

import numpy as np
import typer

from qpsvm.model import Model
from qpsvm.runtime.files import writing

# Text that a spreadsheet would run. A label such as -1 it only reads as a number.
FORMULA = re.compile(r"(?![+-]\d+(\.\d+)?\Z)[=+\-@].", re.DOTALL)


def decision_names(model: Model) -> list[str]:
    """A name for each column of decision values. f(b vs a) is positive where b wins."""
    assert model.classes is not None
    if model.thresholds is not None:
        return ["f"]
    labels = model.classes.tolist()
    if model.counts is None and np.ndim(model.b):
        return [f"f({label})" for label in labels]
    return [f"f({second} vs {first})" for first, second in combinations(labels, 2)]


def write(
    rows: Sequence[Sequence[object]], header: Sequence[str] | None, path: Path | None
) -> None:
    """CSV if there is a header or the name asks for it, and else cells between blanks."""
    text = io.StringIO()
    if header or (path is not None and path.suffix.lower() == ".csv"):
        table = [header, *rows] if header else rows
        csv.writer(text, lineterminator="\n").writerows(map(_inert, row) for row in table)
    else:
        text.writelines(" ".join(map(str, row)) + "\n" for row in rows)
    if path is None:
        typer.echo(text.getvalue(), nl=False)
        return
    with writing(path) as file:
        file.write(text.getvalue().encode("utf-8"))


def _inert(cell: object) -> object:
    return f"'{cell}" if isinstance(cell, str) and FORMULA.match(cell) else cell
