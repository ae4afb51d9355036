"""Find the columns of a table by name or number, and match them to a training file's."""

import shlex
from collections.abc import Sequence
from dataclasses import dataclass, replace

from qpsvm.datasets.dataset import Schema, counted, listed
from qpsvm.errors import InputError
from qpsvm.model.inputs import folded

TARGET_NAMES = ("class", "label", "target")


@dataclass(frozen=True)
class Choices:
    """What the user said of a table. These are arguments of `read`."""

    target: str | int | None
    ignore: Sequence[str | int]
    keep: Sequence[str | int]
    missing: str | None
    header: bool | None
    group: str | int | bool
    text: str | int | None
    labelled: bool


class Columns:
    """The columns of a table, with their `names` if it has a header."""

    def __init__(self, names: Sequence[str] | None, width: int) -> None:
        self.names, self.width = names, width
        self._named: dict[str, list[int]] = {}
        for k, name in enumerate(names or ()):
            self._named.setdefault(folded(name), []).append(k)

    def name(self, k: int) -> str:
        """The name of column `k`, which may be empty."""
        return self.names[k] if self.names else ""

    def title(self, k: int) -> str:
        """What messages call column `k`."""
        return f"column {self.name(k)!r}" if self.name(k) else f"column {k + 1}"

    def ways_out(self, k: int, use: str) -> str:
        """The two options that settle whether column `k` is used."""
        word = shlex.quote(self.name(k) or str(k + 1))
        return f"leave the column out with --ignore {word}, or use it as {use} with --keep {word}"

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

    def default_target(self, used: Sequence[int], needed: bool) -> int | None:
        """The `used` column that is named like a target; else, if `needed`, the last."""
        likely = [k for name in TARGET_NAMES for k in self._named.get(name, ()) if k in used]
        if not likely and "x" not in self._named:  # beside an x, y may be a coordinate
            likely = [k for k in self._named.get("y", ()) if k in used]
        return likely[0] if len(likely) == 1 else used[-1] if needed else None

    def find_group(self, group: str | int | bool, like: Schema | None) -> int | None:
        """The column of groups: as given, or else the training file's, or one named qid."""
        if not isinstance(group, bool):
            return self.find(group)
        name = "qid"
        if like is not None and like.group is not None:
            if not (like.names and self.names):
                whole = self.width == like.n_features + 1 + len(like.ignored)
                return like.group if group and whole else None
            name = like.names[like.group]
        return self.find(name) if group and folded(name) in self._named else None

    def match(self, like: Schema, given: Choices) -> tuple[list[int], int | None]:
        """The positions of the training file's features, and of the target if there is one."""
        position = None if given.target is None else self.find(given.target)
        if like.names and self.names:
            if position is None and like.target is not None:
                name = like.names[like.target]
                position = self.find(name) if folded(name) in self._named else None
            return [self.find(like.names[k]) for k in like.features], position

        others = {position, *map(self.find, given.ignore)}
        kept = [k for k in range(self.width) if k not in others]
        if len(kept) == like.n_features:
            return kept, position
        if like.target is None and len(kept) == like.n_features + len(like.ignored):
            return [kept[k] for k in like.features], position
        if like.target is None:  # trained on a LIBSVM file, or without a target
            like = replace(like, target=like.n_features + len(like.ignored))
        if position is None and len(kept) == like.n_features + 1 + len(like.ignored):
            return [kept[k] for k in like.features], kept[like.target or 0]
        raise InputError(
            f"it has {counted(len(kept), 'column')} and no names to match, but the "
            f"training file has {counted(like.n_features, 'feature')}. Name any other "
            "column with --target or --ignore"
        )
