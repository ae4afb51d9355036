"""The ``qpsvm`` command. Whatever is slow to import is imported where it is used."""

import io
import sys
import warnings
from collections.abc import Sequence
from typing import Annotated, Any

import typer

from qpsvm.cli.audit import audit
from qpsvm.cli.check import check
from qpsvm.cli.fit import fit
from qpsvm.cli.lab import lab
from qpsvm.cli.options import flattened
from qpsvm.cli.predict import predict
from qpsvm.errors import KernelNotPSDError, NotCertifiedError, NotSeparableError, QPSVMError

__all__ = ["main"]

# Click's UsageError. Newer versions of Typer carry their own copy of Click, and do not export it.
UsageError: Any = typer.BadParameter.__base__

app = typer.Typer(add_completion=False, context_settings={"help_option_names": ["-h", "--help"]})
for command in (check, fit, predict, audit, lab):
    app.command()(flattened(command))


@app.callback(invoke_without_command=True)
def _root(
    context: typer.Context,
    version: Annotated[bool, typer.Option("--version", help="Show the version.")] = False,
) -> None:
    """Support vector machines as quadratic programs, with every answer proved optimal."""
    if version:
        from importlib import metadata

        typer.echo(f"qpsvm {metadata.version('qpsvm')}")
        raise typer.Exit
    if context.invoked_subcommand is None:
        typer.echo(context.get_help())


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the command, and return its exit status: 0, 1 for an unproved answer, 2 for bad input."""
    if isinstance(sys.stdout, io.TextIOWrapper):  # a pipe on Windows has no Δ, nor every label
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: _complain("warning", message)
            return typer.main.get_command(app).main(arguments, "qpsvm", standalone_mode=False) or 0
    except UsageError as error:
        _complain("error", error.format_message())
    except NotCertifiedError as error:
        _complain("error", error)
        return 1
    except NotSeparableError as error:
        _complain("error", f"{error} The soft margin is --formulation l1.")
    except KernelNotPSDError:  # its own message is about Python's names
        _complain(
            "error",
            "the kernel is not positive semidefinite on these rows, so no answer could be proved "
            "optimal. Choose another kernel, or add --clip to drop its negative spectrum",
        )
    except (QPSVMError, OSError) as error:
        _complain("error", error)
    except MemoryError:
        _complain("error", "out of memory; use fewer rows or features")
    return 2


def _complain(kind: str, message: object) -> None:
    typer.echo(f"qpsvm: {kind}: " + " ".join(str(message).splitlines()), err=True)
