"""A progress line that appears only on a terminal, and only once a job has proved long."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

from qpsvm.runtime.forks import importing
from qpsvm.runtime.streams import on_terminal

DELAY = 1.0
# The terminal has one line to give. Nested and concurrent jobs go without it and never wait, as do
# those of a child that was forked while its parent held the line.
_line = threading.Lock()


@contextmanager
def progress(title: str) -> Iterator[Callable[[float, str], None]]:
    """Yield ``report(fraction_done, note)``, which draws a bar on standard error."""
    if not (on_terminal() and _line.acquire(blocking=False)):
        yield lambda fraction, note: None
        return
    due = time.monotonic() + DELAY
    bar = None

    def report(fraction: float, note: str) -> None:
        nonlocal bar
        if bar is None and time.monotonic() >= due:
            with importing:
                from rich.console import Console
                from rich.progress import Progress

            # By default Rich would send all that the program prints meanwhile to standard error.
            console = Console(stderr=True)
            bar = stack.enter_context(
                Progress(
                    console=console, transient=True, redirect_stdout=False, redirect_stderr=False
                )
            )
            bar.add_task(title, total=1.0)
        if bar is not None:
            bar.update(bar.task_ids[0], completed=fraction, description=f"{title}: {note}")

    with ExitStack() as stack:
        stack.callback(_line.release)
        yield report
