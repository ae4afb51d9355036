"""Refuse work that needs more memory than the process can get."""

import mmap
from collections.abc import Iterator
from contextlib import contextmanager

from qpsvm.errors import TooLargeError


@contextmanager
def memory_for(what: str, size: int, remedy: str) -> Iterator[None]:
    """Run a block that allocates about `size` bytes, or raise `TooLargeError` with that figure.

    The system is asked first, because an engine written in Rust or C aborts the process when an
    allocation fails. A `MemoryError` from the block becomes the same error.
    """
    amount = f"{size / 2**30:,.1f} GiB" if size >= 2**30 else f"{size / 2**20:,.0f} MiB"
    message = f"{what} needs about {amount} of memory, more than this process can get. {remedy}"
    try:
        # Pages that are never written cost nothing, but count against the limits of the process.
        mmap.mmap(-1, max(size, 1), access=mmap.ACCESS_COPY).close()
    except (OSError, OverflowError):
        raise TooLargeError(message) from None
    try:
        yield
    except MemoryError:
        raise TooLargeError(message) from None
