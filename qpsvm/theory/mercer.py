"""Mercer's condition and Mercer's expansion, on a sample of points."""

from dataclasses import dataclass

import numpy as np

from qpsvm.errors import KernelNotPSDError
from qpsvm.kernels import psd
from qpsvm.kernels.algebra import KernelLike
from qpsvm.kernels.clipped import positive_spectrum, projected
from qpsvm.runtime.validation import Floats, Samples, integer, require_room
from qpsvm.theory.rkhs import against, fitted, mercer_kernel


@dataclass(frozen=True, eq=False)
class MercerTest:
    """True if the Gram matrix K is positive semidefinite, to the rounding of its entries.

    Otherwise the unit vector v = `witness` has v'Kv = `value` < 0.
    """

    witness: Floats | None = None
    value: float | None = None

    def __bool__(self) -> bool:
        return self.witness is None

    def __repr__(self) -> str:
        if self.witness is None:
            return "positive semidefinite on these points"
        shown = np.array2string(self.witness, precision=3, threshold=8, separator=", ")
        return f"not a Mercer kernel: v'Kv = {self.value:.3g} for v = {shown}"


def mercer_test(kernel: KernelLike, X: Samples) -> MercerTest:
    """Test Σᵢⱼ vᵢvⱼK(xᵢ, xⱼ) ≥ 0 for all v, in O(n³).

    A failure proves that K is not a Mercer kernel. A pass speaks only for these points.
    """
    kernel, X = fitted(kernel, X)
    try:
        psd.checked(kernel.gram(X))
    except KernelNotPSDError as error:
        v = error.witness
        return MercerTest(v * np.sign(v[np.flatnonzero(v)[0]]) + 0.0, error.eigenvalue)
    return MercerTest()


class MercerExpansion:
    """K(x, z) ≈ Σₖ λₖψₖ(x)ψₖ(z), where (1/n) Σᵢ K(x, xᵢ)ψₖ(xᵢ) = λₖψₖ(x).

    The ψₖ are orthonormal in the mean over the sample X, on which the expansion is exact.

    Attributes
    ----------
    eigenvalues : ndarray
        The λₖ that are positive beyond rounding, largest first: those of K/n.
    """

    def __init__(self, kernel: KernelLike, X: Samples) -> None:
        self.kernel, self.X = fitted(kernel, X)
        values, self._projection = positive_spectrum(self.kernel, self.X, None)
        mercer_kernel(self.kernel, self.X)  # second, since its size limit is the higher one
        self.eigenvalues = values / self.X.shape[0]

    def features(self, Z: Samples, rank: int | None = None) -> Floats:
        """The feature map (√λₖ·ψₖ(z)), cut after `rank` terms, for each row of Z."""
        projection = self._projection[:, : None if rank is None else integer("rank", rank)]
        gram = against(self.kernel, Z, self.X)
        require_room("The features", (gram.shape[0], projection.shape[1]), "Lower the rank.")
        return projected(gram, projection)

    def eigenfunctions(self, Z: Samples, rank: int | None = None) -> Floats:
        """ψₖ(z), with a row for each point of Z and a column for each k up to `rank`."""
        features = self.features(Z, rank)
        return features / np.sqrt(self.eigenvalues[: features.shape[1]])

    def __repr__(self) -> str:
        return f"MercerExpansion({self.kernel}, {len(self.eigenvalues)} terms)"
