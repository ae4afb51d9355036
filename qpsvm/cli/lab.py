"""``qpsvm lab``: the interactive page."""

import webbrowser
from typing import Annotated

import typer

from qpsvm.errors import InputError


def lab(
    port: Annotated[
        int,
        typer.Option(metavar="N", min=0, max=65535, help="The port.", show_default="a free one"),
    ] = 0,
    browser: Annotated[bool, typer.Option(help="Whether to open the page in a browser.")] = True,
) -> int:
    """Open a page on which to drag points and watch the optimisation follow."""
    try:
        from qpsvm.lab import server
    except ModuleNotFoundError as error:
        raise InputError(str(error)) from None

    with server.listen(port) as listener:
        address = server.address(listener)
        typer.echo(f"The lab is at {address}  (Ctrl+C stops it)")
        server.serve(listener, lambda: browser and webbrowser.open(address))
    return 0
