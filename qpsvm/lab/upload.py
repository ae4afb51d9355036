"""A user's own points, from arrays or from the bytes of a file."""

import re
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from numpy.typing import ArrayLike

from qpsvm import datasets
from qpsvm.datasets import workbook
from qpsvm.errors import InputError, TooLargeError
from qpsvm.lab import presets
from qpsvm.lab.state import (
    LARGEST,
    MAX_CLASSES,
    MAX_FILE_BYTES,
    MAX_NAME,
    MAX_POINTS,
    Choice,
    Points,
    State,
)
from qpsvm.plot.view import coordinates
from qpsvm.runtime.validation import Floats, Samples, column, dense, matrix

_OPTIONS = re.compile(r"\. [^.]* --.*")  # advice about the command line's options


def from_file(content: bytes) -> State:
    """The state for a text file of x and y, or of x₁, x₂ and a class."""
    if len(content) > MAX_FILE_BYTES:
        raise TooLargeError(f"the lab opens files of up to {MAX_FILE_BYTES:,} bytes")
    if content.startswith(workbook.SIGNATURES):  # a small one may unpack to any size
        raise InputError("the lab opens text files, so save this one as CSV")
    with TemporaryDirectory() as folder:
        path = Path(folder, "points")  # the name that the page knows never reaches the disk
        path.write_bytes(content)
        try:
            data = datasets.read(path)
        except (InputError, TooLargeError) as error:
            cause = str(error).removeprefix(f"{path}: ")
            raise InputError(_OPTIONS.sub("", cause)) from None
    schema = data.schema
    target = schema.names[schema.target] if schema.names and schema.target is not None else "y"
    return from_arrays(data.X, np.asarray(data.y), data.feature_names, target)


def from_arrays(
    X: Samples, y: ArrayLike, names: Sequence[str] | None = None, target: str = "y"
) -> State:
    """The state for one or two features and a few classes, or for one feature and a real target."""
    features = matrix("X", X)
    count, width = features.shape
    if count > MAX_POINTS:
        raise TooLargeError(f"the lab takes up to {MAX_POINTS:,} points, not {count:,}")
    if width > 2:
        raise InputError(f"the lab draws one or two features, not {width:,}")
    places, y = dense(features), column("y", np.asarray(y), count)
    axes = [name[:MAX_NAME] for name in names or coordinates(width)]
    labels, codes = np.unique(y, return_inverse=True)
    gamma = _rounded(1 / (places.var(axis=0).sum() or 1))

    if len(labels) <= MAX_CLASSES:
        first, second, third = [*(str(label)[:MAX_NAME] for label in labels), "new", "other"][:3]
        points = Points(
            shape="plane" if width == 2 else "line",
            rows=presets.rows(_bounded(np.c_[places, np.zeros(count)][:, :2]), codes),
            axes=(axes[0], [*axes, "f(x)"][1]),
            classes=(first, second, third),
        )
        name = "l1" if len(labels) <= 2 else "weston-watkins"
        choice = Choice(formulation=name, kernel="rbf", gamma=gamma)
    elif width == 1 and y.dtype.kind in "iuf":
        rows = presets.rows(_bounded(np.c_[places, y]), np.zeros(count))
        points = Points(shape="curve", rows=rows, axes=(axes[0], target[:MAX_NAME]))
        size = _rounded(y.std())
        choice = Choice(formulation="svr", kernel="rbf", gamma=gamma, C=size, epsilon=size / 10)
    else:
        raise InputError(
            f"the target has {len(labels):,} values. The lab takes up to {MAX_CLASSES} classes, or "
            "numbers as the target of a single feature"
        )
    return presets.start(points, choice, choice.model_copy(update={"kernel": "linear"}))


def _bounded(places: Floats) -> Floats:
    if not (np.abs(places) <= LARGEST).all():
        raise InputError(f"the lab takes finite coordinates of size up to {LARGEST:g}")
    return places


def _rounded(value: float) -> float:
    """A starting value in the data's own units, short enough to read beside its slider."""
    return min(float(f"{value:.2g}"), LARGEST)
