"""The options that the commands share, in groups."""

from collections.abc import Callable
from dataclasses import dataclass, fields, is_dataclass
from functools import partial, wraps
from inspect import signature
from typing import Annotated, Any

import typer

from qpsvm.cli.names import FORMULATIONS, KERNELS, formulations_with, kernels_with

_file = partial(typer.Option, rich_help_panel="Reading the file", show_default=False)
_problem = partial(typer.Option, rich_help_panel="The problem")
_kernel = partial(typer.Option, rich_help_panel="The kernel")
_rows = partial(typer.Option, rich_help_panel="The rows", show_default=False)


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
class FormulationParameters:
    """Arguments of a formulation, by their own names. None leaves one at the library's default."""

    C: Annotated[
        float | None, _problem("-C", "--C", help="The price of slack.", show_default="1")
    ] = None
    nu: Annotated[
        float | None,
        _problem(
            help=f"The largest share of margin errors in {formulations_with('nu')}.",
            show_default="0.5",
        ),
    ] = None
    epsilon: Annotated[
        float | None, _problem(help="The half-width of the tube of ε-SVR.", show_default="0.1")
    ] = None
    tau: Annotated[float | None, _problem(help="Which quantile.", show_default="0.5")] = None
    delta: Annotated[
        float | None, _problem(help="Where Huber's loss turns linear.", show_default="1")
    ] = None
    bias: Annotated[
        bool | None,
        _problem(
            "--bias/--no-bias", help="Whether f has a b.", show_default="yes; crammer-singer: no"
        ),
    ] = None


@dataclass(frozen=True)
class KernelParameters:
    """Arguments of a kernel, by their own names. None leaves one at the library's default."""

    gamma: Annotated[
        str | None,
        _kernel(
            metavar="NUMBER",
            help="A number, 'scale' for 1/(d·Var X), or 'auto' for 1/d.",
            show_default="rbf: scale, laplacian: auto, else 1",
        ),
    ] = None
    sigma: Annotated[float | None, _kernel(help="Of rbf, for γ = 1/(2σ²).")] = None
    degree: Annotated[
        int | None,
        _kernel(help="Of poly, (γ⟨x, z⟩ + coef0)^degree, and monomial.", show_default="poly: 3"),
    ] = None
    coef0: Annotated[
        float | None, _kernel(help="Of poly and sigmoid.", show_default="poly: 1, sigmoid: 0")
    ] = None
    width: Annotated[
        float | None, _kernel(help=f"Of {kernels_with('width')}.", show_default="1")
    ] = None
    k: Annotated[
        int | None, _kernel("-k", help="The length of spectrum's substrings.", show_default="3")
    ] = None
    assume_psd: Annotated[
        bool | None,
        _kernel("--assume-psd", help="Vouch that a precomputed kernel is positive semidefinite."),
    ] = None


@dataclass(frozen=True)
class _Choices:
    formulation: Annotated[str, _problem(metavar="NAME", help=", ".join(FORMULATIONS) + ".")] = "l1"
    kernel: Annotated[
        str | None, _kernel(metavar="NAME", help=", ".join(KERNELS) + ".", show_default="rbf")
    ] = None


@dataclass(frozen=True)
class Settings(KernelParameters, FormulationParameters, _Choices):
    """Which problem to make of the data."""

    clip: Annotated[
        bool, _kernel("--clip", help="Drop the negative spectrum of an indefinite kernel.")
    ] = False
    text: Annotated[
        str | None, _kernel(metavar="COLUMN", help="The strings that spectrum compares.")
    ] = None
    positive: Annotated[
        str | None,
        _rows(metavar="LABEL", help="Set this class against all others, or model it alone."),
    ] = None
    class_weight: Annotated[
        list[str] | None,
        _rows(
            metavar="LABEL=WEIGHT",
            help="Multiply C for a class. May be repeated, or be 'balanced'.",
        ),
    ] = None
    levels: Annotated[
        str | None,
        _rows(metavar="LOW,…,HIGH", help="The order of the labels, for ordinal and ranking."),
    ] = None
    group: Annotated[
        str | None,
        _rows(metavar="COLUMN", help="Rank only within its groups. A LIBSVM file's are its qid."),
    ] = None
    standardize: Annotated[
        bool, _rows("--standardize", help="Give each feature mean 0 and variance 1.")
    ] = False
    sample: Annotated[
        int | None, _rows(metavar="N", min=2, help="Use N random rows, the same on every run.")
    ] = None

    @property
    def kernel_name(self) -> str:
        return "rbf" if self.kernel is None else self.kernel.lower()


def given(options: object, group: type) -> dict[str, Any]:
    """Those of the fields of `group` that the user set in `options`."""
    values = {field.name: getattr(options, field.name) for field in fields(group)}
    return {name: value for name, value in values.items() if value is not None}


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
