"""What the seven course experiments share: their options, tables and figures."""

import argparse
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure
from rich import box
from rich.console import Console
from rich.table import Table


def options(question: str | None, data: bool = False) -> argparse.Namespace:
    """Read the command line, and print the experiment's question."""
    parser = argparse.ArgumentParser(description=question)
    parser.add_argument("--quick", action="store_true", help="use smaller problems")
    parser.add_argument("--figure", type=Path, metavar="FILE", help="also save a figure")
    if data:
        parser.add_argument("--data", type=Path, metavar="CSV", help="x1,x2,y, with y 0 or 1")
    parsed = parser.parse_args()
    if parsed.figure:
        formats = Figure().canvas.get_supported_filetypes()
        if not parsed.figure.parent.is_dir() or parsed.figure.suffix[1:].lower() not in formats:
            parser.error(
                "--figure needs a name such as out.png or out.pdf, in a folder that exists"
            )
    if data and parsed.data and not parsed.data.is_file():
        parser.error(f"--data: there is no file {parsed.data}")
    print(question)
    return parsed


def table(title: str, rows: Sequence[dict[str, Any]]) -> None:
    """Print rows that have the same keys, with four digits to a number."""
    grid = Table(*rows[0], box=box.MARKDOWN)
    for row in rows:
        grid.add_row(*(f"{v:.4g}" if isinstance(v, float) else str(v) for v in row.values()))
    print(f"\n{title}")
    Console(width=140, markup=False).print(grid)


def panels(rows: int, columns: int) -> tuple[Figure, Any]:
    """A figure, and its axes in reading order."""
    figure = Figure((4.6 * columns, 3.8 * rows), layout="constrained")
    return figure, figure.subplots(rows, columns, squeeze=False).ravel()


def save(figure: Figure, path: Path) -> None:
    """Save a figure, with one legend under the panels that have none of their own."""
    entries = {
        label.split(" (")[0].split(", ε")[0]: handle  # counts and ε differ by panel
        for ax in figure.axes
        if ax.get_legend() is None
        for handle, label in zip(*ax.get_legend_handles_labels(), strict=True)
    }
    if entries:
        figure.legend(entries.values(), entries, loc="outside lower center", ncols=7, frameon=False)
    figure.savefig(path, dpi=100)
