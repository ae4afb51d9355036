"""Write a problem's QP to a file that other solvers read."""

import os
import shutil
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, BinaryIO, NamedTuple

import numpy as np
import scipy.sparse as sp

from qpsvm.errors import InputError
from qpsvm.qp import QP
from qpsvm.runtime.files import replacing
from qpsvm.runtime.forks import importing
from qpsvm.runtime.memory import memory_for
from qpsvm.runtime.validation import Sparse

if TYPE_CHECKING:
    import highspy

DROPPED = 1e-12  # HiGHS leaves out a matrix entry this small, and allows no lower threshold
NEGLIGIBLE = 1e-9  # of an ordinary entry: far less than the certificate's tolerance
BYTES_AN_ENTRY = 100  # our copies of the matrices, highspy's lists of them, and HiGHS's own
LAST_LINE = b"ENDATA"
# HiGHS does not list a variable that has no cost and is in no constraint, such as the weight of a
# feature that is always 0, and the later ones would move up. This cost is lost in any sum.
TOKEN_COST = 1e-300


class Outline(NamedTuple):
    """What a file needs to know of a QP besides its matrices.

    Attributes
    ----------
    variables, rows : list of str
        Names for x and for the leading rows of A. Each later row bounds one variable.
    curvature, coefficient : float
        The size of an entry that matters, in P and in A.
    """

    variables: list[str]
    rows: list[str]
    curvature: float
    coefficient: float


def format_of(path: str | os.PathLike[str]) -> str:
    """The suffix of `path`, if it is that of a known format."""
    if not isinstance(path, str | os.PathLike):
        raise InputError(f"path must be a file name, not {type(path).__name__}")
    if (suffix := Path(path).suffix.lower()) not in (".mps", ".npz"):
        raise InputError(f"cannot save a problem as {path}: the name must end in .mps or .npz")
    return suffix


def write_npz(path: str | os.PathLike[str], qp: QP, outline: Outline) -> None:
    """q, l, u and the names of x, and the three CSC arrays and the shape of P and of A."""
    arrays = {"q": qp.q, "l": qp.l, "u": qp.u, "variables": np.array(outline.variables)}
    for name, matrix in (("P", qp.P), ("A", qp.A)):
        for part in ("data", "indices", "indptr", "shape"):
            arrays[f"{name}_{part}"] = getattr(matrix, part)
    with replacing(path) as file:
        np.savez(file, **arrays)  # type: ignore[arg-type]


def write_mps(path: str | os.PathLike[str], qp: QP, outline: Outline) -> None:
    """The QP as HiGHS writes it, with the rows that bound one variable as bounds."""
    _require_kept(qp.P, outline.curvature)
    _require_kept(qp.A, outline.coefficient)
    with importing:
        import highspy

    highs = highspy.Highs()
    highs.setOptionValue("output_flag", False)
    highs.setOptionValue("small_matrix_value", DROPPED)
    for limit in ("large_matrix_value", "infinite_bound", "infinite_cost"):
        highs.setOptionValue(limit, highspy.kHighsInf)  # or a huge C would be written as none
    size = BYTES_AN_ENTRY * (qp.P.nnz + qp.A.nnz)
    with memory_for("writing an MPS file", size, "Save it as .npz."), replacing(path) as file:
        if highs.passModel(_model(qp, outline)) == highspy.HighsStatus.kError:
            raise InputError(f"cannot write {path}: HiGHS refuses this QP. Save it as .npz.")
        _copy(highs, file)


def _require_kept(matrix: Sparse, ordinary: float) -> None:
    sizes = np.abs(matrix.data)
    if (lost := sizes[sizes <= DROPPED].max(initial=0.0)) > NEGLIGIBLE * ordinary:
        raise InputError(
            f"HiGHS would leave out entries up to {lost:.1e}, and in the units of this problem "
            "they matter. Scale the features, or save it as .npz."
        )


def _model(qp: QP, outline: Outline) -> "highspy.HighsModel":
    import highspy

    model, columns, rows = highspy.HighsModel(), len(qp.q), len(outline.rows)
    A, bounded = qp.A[:rows], qp.A[rows:].tocsr().indices
    lower, upper = np.full(columns, -np.inf), np.full(columns, np.inf)
    lower[bounded], upper[bounded] = qp.l[rows:], qp.u[rows:]

    unlisted = (qp.q == 0) & ((abs(A) > DROPPED).getnnz(axis=0) == 0)
    cost = np.where(unlisted, TOKEN_COST, qp.q)

    lp = model.lp_
    lp.model_name_, lp.num_col_, lp.num_row_ = "qpsvm", columns, rows
    lp.col_names_, lp.row_names_ = outline.variables, outline.rows
    lp.col_cost_, lp.col_lower_, lp.col_upper_ = cost, lower, upper
    lp.row_lower_, lp.row_upper_ = qp.l[:rows], qp.u[:rows]
    lp.a_matrix_.start_, lp.a_matrix_.index_, lp.a_matrix_.value_ = A.indptr, A.indices, A.data

    P, hessian = sp.tril(qp.P, format="csc"), model.hessian_
    hessian.dim_, hessian.format_ = columns, highspy.HessianFormat.kTriangular
    hessian.start_, hessian.index_, hessian.value_ = P.indptr, P.indices, P.data
    return model


def _copy(highs: "highspy.Highs", file: BinaryIO) -> None:
    """HiGHS writes only to a name that ends in .mps, and does not notice a full disk."""
    with TemporaryDirectory() as folder:
        draft = os.path.join(folder, "problem.mps")
        highs.writeModel(draft)
        with open(draft, "rb") as written:
            shutil.copyfileobj(written, file)
            written.seek(max(written.tell() - 2 * len(LAST_LINE), 0))
            if LAST_LINE not in written.read():
                raise OSError(f"HiGHS could not finish its draft in {os.path.dirname(folder)}")
