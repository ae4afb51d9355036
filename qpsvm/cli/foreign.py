"""Read a data file for one of LIBSVM's models, which knows its features only by their indices."""

from dataclasses import replace
from pathlib import Path

import scipy.sparse as sp

from qpsvm.cli import paths
from qpsvm.cli.options import Reading
from qpsvm.datasets import Dataset, Schema
from qpsvm.errors import InputError
from qpsvm.kernels import Precomputed
from qpsvm.model import Model
from qpsvm.model.widths import at_width
from qpsvm.runtime.validation import Floats, is_sparse


def read(model: Model, file: Path, reading: Reading) -> tuple[Dataset, Floats | None]:
    """The data on the model's features, and the serial numbers of a precomputed kernel's rows.

    An index means what it does to ``svm-predict``, whether the file counts from 0 or from 1.
    """
    width = model.n_features or 0
    data = paths.read(file, reading, like=Schema(width, zero_based=True))
    if not is_sparse(data.X):
        return data, None
    X, serials = data.X, None
    if isinstance(model.kernel, Precomputed):
        X, serials = X[:, 1:], X[:, 0].toarray().ravel()
        if X.shape[1] < width:
            raise InputError(
                f"{file} lacks the kernel values of training sample {width:,}, which the model uses"
            )
    elif not model.metadata.get("schema", {}).get("zero_based"):
        # No support vector has the index 0, so that is one more feature that the model lacks.
        first, X = X[:, 0], at_width(X[:, 1:], max(width, X.shape[1] - 1))[0]
        X = sp.hstack([X, first], format="csr") if first.nnz else X
    # The reader's notes would be about a training file that was never seen.
    notes = [note for note in data.notes if "blank" in note or "qid" in note]
    return replace(data, X=X, notes=notes), serials
