"""Decide which columns of a table are the features and which is the target."""

import unicodedata
from collections.abc import Sequence
from dataclasses import replace

from qpsvm.datasets.dataset import Schema, counted, listed
from qpsvm.errors import InputError

TARGET_NAMES = ("class", "label", "target")


def folded(text: str) -> str:
    """`text` without what a reader would not count as a difference: case, padding, a final stop."""
    visible = "".join(c for c in text if unicodedata.category(c) != "Cf")
    return " ".join(unicodedata.normalize("NFKC", visible).casefold().split()).rstrip(".")


class Columns:
    """The columns of a table, with their `names` if it has a header."""

    def __init__(self, names: Sequence[str] | None, width: int) -> None:
        self.names, self.width = names, width
        self._named: dict[str, list[int]] = {}
        for k, name in enumerate(names or ()):
            self._named.setdefault(folded(name), []).append(k)

    def title(self, k: int) -> str:
        """What messages call column `k`."""
        return f"column {self.names[k]!r}" if self.names and self.names[k] else f"column {k + 1}"

    def find(self, column: str | int) -> int:
        """The position of a column that is given by its name, or by its number from 1."""
        if isinstance(column, str) and (found := self._named.get(folded(column))):
            exact = [k for k in found if self.names and self.names[k] == column] or found
            if len(exact) > 1:
                raise InputError(f"columns {exact[0] + 1} and {exact[1] + 1} are both {column!r}")
            return exact[0]
        if str(column).removeprefix("-").isdecimal() and 1 <= abs(k := int(column)) <= self.width:
            return k - 1 if k > 0 else self.width + k
        names = f": {listed([repr(name) for name in self.names])}" if self.names else ""
        raise InputError(f"it has no column {column!r}; its columns are 1 to {self.width}{names}")

    def choose(self, target: str | int | None, ignore: Sequence[str | int]) -> Schema:
        """The roles of the columns of a training file."""
        ignored = set(map(self.find, ignore))
        kept = [k for k in range(self.width) if k not in ignored]
        if len(kept) < 2:
            raise InputError(
                f"it has {counted(len(kept), 'column')} to use, but a feature and a "
                "target are needed"
            )
        likely = [k for name in TARGET_NAMES for k in self._named.get(name, ()) if k in kept]
        if not likely and "x" not in self._named:  # beside an x, y may be a coordinate
            likely = [k for k in self._named.get("y", ()) if k in kept]
        default = likely[0] if len(likely) == 1 else kept[-1]
        position = default if target is None else self.find(target)
        if position in ignored:
            raise InputError(f"{self.title(position)} cannot be both the target and ignored")
        for k in kept if self.names else ():
            if not self.names or not self.names[k]:
                raise InputError(
                    f"column {k + 1} has no name. Name it, or if it holds row "
                    "numbers leave it out with the ignore option"
                )
            self.find(self.names[k])  # a repeated name could not be matched in a test file
        return Schema(len(kept) - 1, self.names, position, sorted(ignored))

    def match(
        self, like: Schema, target: str | int | None, ignore: Sequence[str | int]
    ) -> tuple[list[int], int | None]:
        """The positions of the training file's features, and of the target if there is one."""
        position = None if target is None else self.find(target)
        if like.names and self.names:
            if position is None and like.target is not None:
                name = like.names[like.target]
                position = self.find(name) if folded(name) in self._named else None
            return [self.find(like.names[k]) for k in like.features], position

        others = {position, *map(self.find, ignore)}
        kept = [k for k in range(self.width) if k not in others]
        if len(kept) == like.n_features:
            return kept, position
        if like.target is None:  # trained on a LIBSVM file
            like = replace(like, target=like.n_features)
        if position is None and len(kept) == like.n_features + 1 + len(like.ignored):
            return [kept[k] for k in like.features], kept[like.target or 0]
        raise InputError(
            f"it has {counted(len(kept), 'column')} and no names to match, but the "
            f"training file has {counted(like.n_features, 'feature')}"
        )
