"""Compile with Numba: cached on disk, free of the GIL, and announced on a terminal."""

import sys
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numba
from numba.core import event


def compiled(function: Callable[..., Any], reorder: bool = False) -> Any:
    """Compile `function` on its first call, in IEEE arithmetic with fused multiply-adds."""
    flags = {"contract", "reassoc"} if reorder else {"contract"}
    dispatcher: Any = numba.njit(function, nogil=True, error_model="numpy", fastmath=flags)
    with suppress(RuntimeError):  # neither the installation nor the home folder is writable
        dispatcher.enable_caching()
    return dispatcher


def compiled_sum(function: Callable[..., Any]) -> Any:
    """Like `compiled`, but sums may be reordered, which lets them vectorise."""
    return compiled(function, reorder=True)


class _Announcer(event.Listener):
    said = False

    def on_start(self, started: Any) -> None:
        ours = started.data["dispatcher"].py_func.__module__.startswith("qpsvm.")
        if ours and not self.said and sys.stderr.isatty():
            self.said = True
            print("qpsvm: compiling for this machine, once; a few seconds", file=sys.stderr)

    def on_end(self, ended: Any) -> None:
        """Numba requires the method; the end needs no message."""


event.register("numba:compile", _Announcer())
