"""The options that the commands share, in groups."""

from collections.abc import Callable
from dataclasses import dataclass, fields, is_dataclass
from enum import StrEnum
from functools import partial, wraps
from inspect import signature
from typing import Annotated, Any

import typer

_file = partial(typer.Option, rich_help_panel="Reading the file", show_default=False)
_problem = partial(typer.Option, rich_help_panel="The problem")


class Kind(StrEnum):
    hard = "hard"
    l1 = "l1"
    l2 = "l2"
    svr = "svr"


@dataclass(frozen=True)
class Reading:
    """The arguments of `qpsvm.datasets.read`."""

    target: Annotated[
        str | None,
        _file(
            metavar="COLUMN",
            help="A name, or a number from 1. By default the column named class, "
            "label or target; else y, unless there is an x; else the last.",
        ),
    ] = None
    ignore: Annotated[
        list[str] | None, _file(metavar="COLUMN", help="Leave a column out. May be repeated.")
    ] = None
    keep: Annotated[
        list[str] | None,
        _file(metavar="COLUMN", help="Use a column that looks like an id. May be repeated."),
    ] = None
    missing: Annotated[
        str | None,
        _file(metavar="drop|median", help="Drop the rows with a missing cell, or fill it."),
    ] = None
    sheet: Annotated[str | None, _file(metavar="NAME", help="The sheet of a workbook.")] = None
    header: Annotated[
        bool | None, _file("--header/--no-header", help="Whether the first row holds names.")
    ] = None
    decimal: Annotated[str | None, _file(metavar="MARK", help="The decimal mark, '.' or ','.")] = (
        None
    )
    zero_based: Annotated[bool, _file("--zero-based", help="Count LIBSVM indices from 0.")] = False
    encoding: Annotated[str, _file(metavar="NAME", help="If not UTF-8: cp1252, utf-16, ….")] = (
        "utf-8"
    )


@dataclass(frozen=True)
class Settings:
    """Which problem to make of the data. None leaves a parameter at the library's default."""

    formulation: Annotated[
        Kind, _problem(help="Hard margin, soft margin with L1 or L2 slack, or ε-SVR.")
    ] = Kind.l1
    kernel: Annotated[str, _problem(metavar="NAME", help="linear, poly, rbf or laplacian.")] = "rbf"
    C: Annotated[
        float | None, _problem("-C", "--C", help="The price of slack.", show_default="1")
    ] = None
    gamma: Annotated[
        str | None,
        _problem(
            metavar="NUMBER",
            help="A number, 'scale' for 1/(d·Var X), or 'auto' for 1/d.",
            show_default="rbf: scale, poly: 1, laplacian: auto",
        ),
    ] = None
    degree: Annotated[
        int | None, _problem(help="Of poly, (γ⟨x, z⟩ + coef0)^degree.", show_default="3")
    ] = None
    coef0: Annotated[float | None, _problem(help="Of poly.", show_default="1")] = None
    epsilon: Annotated[
        float | None, _problem(help="The half-width of svr's tube.", show_default="0.1")
    ] = None
    positive: Annotated[
        str | None, _problem(metavar="LABEL", help="Set this class against all others.")
    ] = None
    standardize: Annotated[
        bool, _problem("--standardize", help="Give each feature mean 0 and variance 1.")
    ] = False
    sample: Annotated[
        int | None, _problem(metavar="N", min=2, help="Use N random rows, the same on every run.")
    ] = None


Tolerance = Annotated[float, typer.Option(help="The largest relative gap and KKT residual.")]


def flattened(command: Callable[..., int]) -> Callable[..., int]:
    """`command` as Typer needs it: each dataclass parameter is replaced by its fields."""
    own = signature(command).parameters
    groups = {name: p.annotation for name, p in own.items() if is_dataclass(p.annotation)}

    @wraps(command)
    def run(**values: Any) -> int:
        for name, group in groups.items():
            values[name] = group(**{field.name: values.pop(field.name) for field in fields(group)})  # type: ignore[operator]
        return command(**values)

    flat = [p for name, p in own.items() if name not in groups]
    flat += [p for group in groups.values() for p in signature(group).parameters.values()]  # type: ignore[arg-type]
    flat = [p.replace(kind=p.KEYWORD_ONLY) for p in flat]
    run.__signature__ = signature(command).replace(parameters=flat)  # type: ignore[attr-defined]
    run.__annotations__ = {p.name: p.annotation for p in flat}
    return run
