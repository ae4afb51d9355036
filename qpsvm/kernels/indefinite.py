"""The way to ask for a stationary point where a kernel does not give a convex problem."""

from dataclasses import dataclass

from qpsvm.errors import KernelNotPSDError, TooLargeError
from qpsvm.kernels import psd
from qpsvm.kernels.algebra import Derived, Kernel
from qpsvm.kernels.gram import Gram, StoredGram
from qpsvm.kernels.tiled import TiledGram
from qpsvm.runtime.validation import Floats, Matrix


@dataclass(frozen=True)
class Indefinite(Derived):
    """`kernel` as it is, accepted even if its Gram matrix is indefinite or too large to check.

    The dual may then not be concave, and its KKT conditions mark only a stationary point, such as
    LIBSVM finds. `solve` gives that the status "stationary", and its ``kkt.ok`` is False. A matrix
    that passes the check is solved and certified as usual.
    """

    def fit(self, X: Matrix, weights: Floats | None = None) -> Kernel:
        return self.kernel.fit(X, weights) if self.psd else super().fit(X, weights)

    def gram(self, X: Matrix, Z: Matrix | None = None) -> Gram:
        return self.kernel.gram(X, Z)


def unwrapped(kernel: Kernel) -> Kernel:
    """The kernel that gives the values. Only training needs the permission of `Indefinite`."""
    return unwrapped(kernel.kernel) if isinstance(kernel, Indefinite) else kernel


def checked_or_doubted(gram: Gram) -> Gram:
    """What `psd.checked` returns or, where that refuses, the matrix with its `doubt` set."""
    try:
        return psd.checked(gram)
    except KernelNotPSDError as error:
        doubt = f"the kernel matrix is indefinite (a unit vector has v'Kv = {error.eigenvalue:.3g})"
        if not isinstance(gram, StoredGram | TiledGram):  # the user's code is slow to call again
            gram = StoredGram(gram.full())
    except TooLargeError:
        doubt = (
            f"the kernel matrix of {gram.shape[0]:,} rows is too large to check that it is "
            "positive semidefinite"
        )
    if isinstance(gram, StoredGram):
        gram = StoredGram(psd.symmetrised(gram.K), symmetric=True)
    gram.doubt = doubt
    return gram
