"""Look inside a composite kernel."""

from collections.abc import Iterator

from qpsvm.kernels import Kernel


def pieces(kernel: Kernel) -> Iterator[Kernel]:
    """The kernel, and all that it is made of."""
    yield kernel
    for part in getattr(kernel, "parts", [getattr(kernel, "kernel", None)]):
        if isinstance(part, Kernel):
            yield from pieces(part)
