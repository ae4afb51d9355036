"""A progress line that appears only on a terminal, and only once a job has proved long."""

import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

DELAY = 1.0
_line = threading.Lock()  # the terminal has one line to give: nested and concurrent jobs go without


@contextmanager
def progress(title: str) -> Iterator[Callable[[float, str], None]]:
    """Yield ``report(fraction_done, note)``, which draws a bar on standard error."""
    if not (sys.stderr and sys.stderr.isatty() and _line.acquire(blocking=False)):
        yield lambda fraction, note: None
        return
    due = time.monotonic() + DELAY
    bar = None

    def report(fraction: float, note: str) -> None:
        nonlocal bar
        if bar is None and time.monotonic() >= due:
            from rich.console import Console
            from rich.progress import Progress

            bar = stack.enter_context(Progress(console=Console(stderr=True), transient=True))
            bar.add_task(title, total=1.0)
        if bar is not None:
            bar.update(bar.task_ids[0], completed=fraction, description=f"{title}: {note}")

    with ExitStack() as stack:
        stack.callback(_line.release)
        yield report
