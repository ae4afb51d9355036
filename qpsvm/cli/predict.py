"""``qpsvm predict``: apply a saved model to a file."""

import csv
import io
import math
import re
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import numpy as np
import scipy.sparse as sp
import typer

from qpsvm.cli import foreign, paths
from qpsvm.cli.options import Reading
from qpsvm.datasets import Schema
from qpsvm.datasets.dataset import listed
from qpsvm.errors import InputError
from qpsvm.kernels import Polynomial
from qpsvm.kernels.features import expansion
from qpsvm.model import Model
from qpsvm.runtime.files import writing
from qpsvm.runtime.validation import Floats, Labels, Sparse

# Text that a spreadsheet would run. A label such as -1 it only reads as a number.
FORMULA = re.compile(r"(?![+-]\d+(\.\d+)?\Z)[=+\-@].")


def predict(
    model_file: Annotated[
        Path, typer.Argument(metavar="MODEL", help="A file that fit or svm-train saved.")
    ],
    file: Annotated[Path, typer.Argument(metavar="FILE", help="A CSV or LIBSVM file.")],
    output: Annotated[
        Path | None,
        typer.Option(
            "--output", "-o", metavar="FILE", help="Write to this file, not standard output."
        ),
    ] = None,
    *,
    reading: Reading,
) -> int:
    """Print a prediction for each row. If the file has targets, score them on standard error."""
    if output is not None:
        paths.require_output("--output", output, model_file, file)
    model = Model.load(model_file)
    if model.any_width:
        data, _ = foreign.read(model, file, reading)
    else:
        data = paths.read(file, reading, like=_schema(model, model_file))
    typer.echo(f"Read {data}", err=True)
    model, X = _widened(model, data.X)
    predicted = model.predict(X)
    _write(predicted, output)
    if data.y is not None:
        typer.echo(_score(model, data.y, predicted), err=True)
    return 0


def _schema(model: Model, path: Path) -> Schema:
    """How the training file was read, or for a model saved from Python, what its fields imply."""
    if model.n_features is None:
        raise InputError(f"{path} predicts on strings, which only Python can pass to it")
    if "schema" not in model.metadata:
        text = model.classes is not None and model.classes.dtype.kind == "U"
        classes = model.classes.tolist() if text else ()  # type: ignore[union-attr]
        return Schema(model.n_features, model.feature_names, classes=classes)
    try:
        return Schema(**model.metadata["schema"])
    except TypeError:
        raise InputError(f"{path} has a 'schema' in its metadata that fit did not write") from None


def _widened(model: Model, X: Sparse) -> tuple[Model, Sparse]:
    """The model and X on the same features, where a LIBSVM test file has some that are new.

    They were zero in every training row, so they still add to distances, as they do in LIBSVM.
    """
    known = model.n_features or 0
    if X.shape[1] == known or model.any_width:
        return model, X
    if model.w is not None and not model.sphere:  # no distance is taken, and they have no weight
        return model, X[:, :known]
    indices, new = X.indices.copy(), X.indices >= known
    used, position = np.unique(indices[new], return_inverse=True)
    indices[new] = known + position  # no room is spent on the indices in between
    width = known + len(used)
    vectors = sp.csr_matrix(model.vectors, copy=True)
    vectors.resize(vectors.shape[0], width)

    def padded(values: Floats | None, fill: float) -> Floats | None:
        if values is None:
            return None
        return np.concatenate([values, np.full((len(used), *values.shape[1:]), fill)])

    def on_new_features(values: Floats | None) -> Floats | None:
        if values is None or not isinstance(model.kernel, Polynomial):
            return padded(values, 0)
        factors, _ = expansion(model.kernel, width)
        widened = np.zeros(len(factors))
        widened[(factors <= known).all(axis=1)] = values  # the old monomials keep their order
        return widened

    model = replace(
        model,
        vectors=vectors,
        w=on_new_features(model.w),
        origin=on_new_features(model.origin),
        mean=padded(model.mean, 0),
        scale=padded(model.scale, 1),
        n_features=width,
    )
    return model, sp.csr_matrix((X.data, indices, X.indptr), (X.shape[0], width))


def _write(predicted: Labels, path: Path | None) -> None:
    """A line for each row, with a cell for each output."""
    rows, text = predicted.reshape(len(predicted), -1).tolist(), io.StringIO()
    if path is not None and path.suffix.lower() == ".csv":
        csv.writer(text, lineterminator="\n").writerows(map(_inert, row) for row in rows)
    else:
        text.writelines(" ".join(map(str, row)) + "\n" for row in rows)
    if path is None:
        typer.echo(text.getvalue(), nl=False)
        return
    with writing(path) as file:
        file.write(text.getvalue().encode("utf-8"))


def _inert(cell: object) -> object:
    return f"'{cell}" if isinstance(cell, str) and FORMULA.match(cell) else cell


def _score(model: Model, y: Labels, predicted: Labels) -> str:
    if predicted.ndim > 1:
        return f"Not scored: the file has one target, and the model {predicted.shape[1]} outputs"
    if model.classes is None:
        if y.dtype.kind == "U":
            return "Not scored: the file's targets are text, and the model predicts numbers"
        if model.metadata.get("ranking"):
            return _order_score(y, predicted)
        # Importing sklearn.metrics for these formulas would nearly double the time on a CSV file.
        error = np.mean(np.subtract(y, predicted) ** 2)
        return f"Mean squared error {error:.6g}" + (
            f", R² {1 - error / y.var():.4f}" if y.var() else ""
        )
    classes = model.classes
    if "U" in (y.dtype.kind, classes.dtype.kind):
        y, predicted, classes = y.astype(str), predicted.astype(str), classes.astype(str)
    if model.metadata.get("one_against_the_rest"):
        y = np.where(y == classes[1], classes[1], classes[0])
    right = int((y == predicted).sum())
    line = f"Accuracy {100 * right / len(y):.6g}% ({right:,} of {len(y):,})"
    if len(unknown := np.setdiff1d(y, classes)):
        line += (
            f"; labels that the model does not know count as wrong: {listed([*map(str, unknown)])}"
        )
    return line


def _order_score(y: Labels, scores: Labels) -> str:
    """The share of the pairs with yᵢ > yⱼ that have f(xᵢ) > f(xⱼ), without listing the pairs."""
    from scipy.stats import kendalltau

    _, levels, sizes = np.unique(y, return_inverse=True, return_counts=True)
    pairs = int(len(y) ** 2 - sizes @ sizes) // 2
    if pairs == 0:
        return "Not scored: all targets are equal, so they have no order"
    # Equal scores are put in the wrong order, as `search` counts them. With ties left only in y,
    # Kendall's τ is (right − wrong)/√(pairs · all pairs).
    tau = kendalltau(np.arange(len(y)), levels[np.lexsort((-levels, scores))]).statistic
    right = round((pairs + tau * math.sqrt(pairs * math.comb(len(y), 2))) / 2)
    return f"Pairs in the right order {100 * right / pairs:.6g}% ({right:,} of {pairs:,})"
