"""``qpsvm predict``: apply a saved model to a file."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

import numpy as np
import scipy.sparse as sp
import typer

from qpsvm.cli import foreign, paths, scores
from qpsvm.cli.options import Reading
from qpsvm.cli.output import decision_names, write
from qpsvm.datasets import Schema
from qpsvm.datasets.dataset import listed
from qpsvm.errors import InputError
from qpsvm.kernels import Polynomial
from qpsvm.kernels.features import expansion
from qpsvm.model import Model
from qpsvm.runtime.validation import Floats, Labels, Matrix, Sparse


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
    decision_values: Annotated[
        bool, typer.Option("--decision-values", help="Add the values of f, as CSV with a header.")
    ] = False,
    probabilities: Annotated[
        bool,
        typer.Option("--probabilities", help="Add each class's probability, in the same way."),
    ] = False,
    *,
    reading: Reading,
) -> int:
    """Print a prediction for each row. If the file has targets, score them on standard error."""
    if output is not None:
        paths.require_output("--output", output, model_file, file)
    model = Model.load(model_file)
    if decision_values and model.classes is None:
        raise InputError(f"--decision-values does not apply: {model_file} predicts f itself")
    if probabilities and not model.has_probabilities:
        raise InputError(
            f"{model_file} has no probabilities; they come from fit --probability or svm-train -b 1"
        )
    if model.any_width:
        data, _ = foreign.read(model, file, reading)
    else:
        like = schema_of(model, model_file)
        data = paths.read(file, reading, like=like, group="ranking" in model.metadata)
    typer.echo(f"Read {data}", err=True)
    model, X = _widened(model, data.X)
    if decision_values or probabilities:
        predicted, header, numbers = _with_columns(model, X, decision_values, probabilities)
        rows = zip(predicted.tolist(), numbers.tolist(), strict=True)
        write([[label, *row] for label, row in rows], header, output)
    else:
        predicted = model.predict(X)
        write(predicted.reshape(len(predicted), -1).tolist(), None, output)
    if data.y is not None:
        typer.echo(_score(model, data.y, predicted, data.group), err=True)
    return 0


def schema_of(model: Model, path: Path) -> Schema:
    """How the training file was read, or for a model saved from Python, what its fields imply."""
    if "schema" not in model.metadata:
        if model.n_features is None:
            raise InputError(
                f"{path} predicts on strings, and only fit --text records their column"
            )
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
    if X.shape[1] == known or model.any_width or model.n_features is None:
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


def _with_columns(
    model: Model, X: Matrix, decision_values: bool, probabilities: bool
) -> tuple[Labels, list[str], Floats]:
    """The labels, a header, and the numbers that go beside the labels."""
    assert model.classes is not None
    values = model.decision_function(X) if decision_values else None
    header, columns = ["prediction"], []
    if values is not None:
        header += decision_names(model)
        columns.append(values)
    if probabilities:
        header += [f"p({label})" for label in model.classes.tolist()]
        columns.append(model.predict_proba(X))
    predicted = model.predict(X) if values is None else model.classes[model.choose(values)]
    return predicted, header, np.column_stack(columns)


def _score(model: Model, y: Labels, predicted: Labels, group: Labels | None) -> str:
    if predicted.ndim > 1:
        return f"Not scored: the file has one target, and the model {predicted.shape[1]} outputs"
    if model.classes is None:
        if levels := model.metadata.get("levels"):
            if not np.isin(y, levels).all():
                return "Not scored: the file has labels that are not among the model's --levels"
            y = np.array([levels.index(label) for label in y.tolist()])
        if y.dtype.kind == "U":
            return "Not scored: the file's targets are text, and the model predicts numbers"
        if model.metadata.get("ranking"):
            score = scores.ordered_pairs(y, predicted, group)
            if score.value is None:
                return "Not scored: no two targets of a group differ, so they have no order"
        elif "tau" in model.metadata:
            score = scores.pinball_loss(y, predicted, model.metadata["tau"])
        else:
            score = scores.squared_error(y, predicted)
        return _sentence(score)
    classes = model.classes
    if "U" in (y.dtype.kind, classes.dtype.kind):
        y, predicted, classes = y.astype(str), predicted.astype(str), classes.astype(str)
    if model.metadata.get("one_against_the_rest"):
        y = np.where(y == classes[1], classes[1], classes[0])
    elif model.metadata.get("one_class") and not np.isin(y, classes).all():
        return _sentence(scores.inside(predicted == classes[1]))  # its labels do not say which are
    line = _sentence(scores.accuracy(y, predicted))
    if len(unknown := np.setdiff1d(y, classes)):
        line += (
            f"; labels that the model does not know count as wrong: {listed([*map(str, unknown)])}"
        )
    return line


def _sentence(score: scores.Score) -> str:
    return str(score)[0].upper() + str(score)[1:]
