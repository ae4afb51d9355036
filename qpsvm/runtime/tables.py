"""A result as a table: text in a terminal, HTML in a notebook, and a DataFrame."""

import html
import io
from collections.abc import Iterable
from typing import TYPE_CHECKING, NamedTuple

from qpsvm.runtime.forks import importing

if TYPE_CHECKING:
    import pandas as pd

WIDTH = 10_000  # characters: so many that no cell is ever wrapped or cut


class Column(NamedTuple):
    """Numbers in the format `style`, or without one words. None is a missing value."""

    heading: str
    values: Iterable[object]
    style: str = ""

    def cells(self) -> list[str]:
        return ["-" if value is None else format(value, self.style) for value in self.values]


class Tabular:
    """A result that is shown as its `_columns`, between the lines of its `_captions`."""

    def _columns(self) -> list[Column]:
        raise NotImplementedError

    def _captions(self) -> tuple[list[str], list[str]]:
        """The lines above the table, and those below it."""
        return [], []

    def _appendices(self) -> list["Tabular"]:
        """Further tables that are shown after this one, and are no part of its DataFrame."""
        return []

    def to_frame(self) -> "pd.DataFrame":
        """The table as a pandas DataFrame, with its numbers unrounded."""
        with importing:
            import pandas as pd
        return pd.DataFrame({column.heading: column.values for column in self._columns()})

    def __repr__(self) -> str:
        with importing:
            from rich.console import Console
            from rich.table import Table
            from rich.text import Text  # of which no part is read as markup
        columns, table, text = self._columns(), Table(box=None, pad_edge=False), io.StringIO()
        for column in columns:
            table.add_column(Text(column.heading), justify="right" if column.style else "left")
        for row in zip(*(column.cells() for column in columns), strict=True):
            table.add_row(*map(Text, row))
        Console(file=text, width=WIDTH, force_terminal=False, force_jupyter=False).print(table)
        above, below = self._captions()
        own = "\n".join([*above, *text.getvalue().splitlines(), *below])
        return "\n\n".join([own, *map(repr, self._appendices())])

    def _repr_html_(self) -> str:
        table = self.to_frame().assign(**{each.heading: each.cells() for each in self._columns()})
        above, below = (
            "".join(f"<p>{html.escape(line)}</p>" for line in lines) for lines in self._captions()
        )
        further = "".join(each._repr_html_() for each in self._appendices())
        return above + table.to_html(index=False) + below + further
