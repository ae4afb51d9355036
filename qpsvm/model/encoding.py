"""The fields of a model as JSON values and named arrays, and back.

The format grows without a new version. A field at its default is left out, and a reader refuses
any name that it does not know. So a release reads every file that uses only what it has, and never
predicts without a part of a model. This holds as long as no field changes its meaning or its
default: whatever is new gets a new field, whose default does what was done before.
"""

import json
from collections.abc import Iterable
from dataclasses import fields
from typing import Any

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray

from qpsvm import kernels
from qpsvm.errors import InputError
from qpsvm.model.archive import UnknownName
from qpsvm.model.fields import Fields
from qpsvm.model.libsvm_probability import DensityMarks, LibsvmSigmoids
from qpsvm.model.probability import Sigmoids
from qpsvm.runtime.validation import is_sparse

# The only classes that a file can name. These names and their fields are part of the format.
KERNELS = (
    "Cauchy",
    "Clipped",
    "Columns",
    "Epanechnikov",
    "Histogram",
    "Laplacian",
    "Linear",
    "Polynomial",
    "PolynomialMap",
    "Power",
    "Precomputed",
    "Product",
    "RBF",
    "Scaled",
    "Sigmoid",
    "Spectrum",
    "Sum",
    "Uniform",
)
PROBABILITIES = {
    "sigmoids": Sigmoids,
    "libsvm_sigmoids": LibsvmSigmoids,
    "density_marks": DensityMarks,
}
SCALARS = (type(None), bool, int, float, str)
CSR = ("data", "indices", "indptr")


def encode(model: Fields) -> tuple[dict[str, Any], dict[str, NDArray[np.generic]]]:
    """The model's fields as JSON values, and the arrays that those refer to by name."""
    arrays: dict[str, NDArray[np.generic]] = {}

    def encoded(value: object, name: str) -> object:
        if isinstance(value, np.generic):
            value = value.item()
        if isinstance(value, SCALARS):
            return value
        if isinstance(value, tuple | list):
            return [encoded(item, f"{name}.{at}") for at, item in enumerate(value)]
        if isinstance(value, np.ndarray) and value.dtype.hasobject:
            return {"objects": encoded(value.tolist(), name)}
        if isinstance(value, np.ndarray):
            arrays[f"{name}.npy"] = value
            return {"array": f"{name}.npy"}
        if is_sparse(value) and name == "w":  # by columns, so that its length costs nothing
            return {"csc": attributes(value.tocsc(), (*CSR, "shape"), f"{name}.")}
        if is_sparse(value):
            return {"csr": attributes(value.tocsr(), (*CSR, "shape"), f"{name}.")}
        for key, owner in PROBABILITIES.items():
            if type(value) is owner:
                return {key: attributes(value, _names(owner), f"{name}.")}
        if isinstance(value, kernels.Kernel):
            kind = type(value).__name__
            if kind not in KERNELS or type(value) is not getattr(kernels, kind):
                raise InputError(
                    f"a {kind} kernel cannot be saved, since it is Python code; use "
                    "a built-in kernel, or Precomputed()"
                )
            return {"kernel": kind, "fields": attributes(value, _names(type(value)), f"{name}.")}
        raise InputError(
            f"the model's {name} is a {type(value).__name__}, which cannot be saved; "
            "use text or numbers"
        )

    def attributes(owner: object, names: Iterable[str], prefix: str) -> dict[str, Any]:
        return {name: encoded(getattr(owner, name), prefix + name) for name in names}

    used = [f.name for f in fields(model) if getattr(model, f.name) is not f.default]
    content = attributes(model, [name for name in used if name != "metadata"], "")
    if model.metadata:
        content["metadata"] = _plain(model.metadata)
    return content, arrays


def decode(
    owner: type, content: dict[str, Any], arrays: dict[str, NDArray[np.generic]]
) -> dict[str, Any]:
    """The arguments of the dataclass `owner`, from what `encode` returned."""

    def decoded(value: Any) -> Any:
        match value:
            case list():
                return tuple(map(decoded, value))
            case {"objects": items}:
                return np.array(items, dtype=object)
            case {"array": name}:
                return arrays[name]
            case {"csr": parts} | {"csc": parts}:
                layout = sp.csr_matrix if "csr" in value else sp.csc_matrix
                matrix = layout(tuple(decoded(parts[p]) for p in CSR), tuple(parts["shape"]))
                matrix.check_format()
                return matrix
            case {"kernel": kind, "fields": given} if kind in KERNELS:
                kernel = getattr(kernels, kind)
                return kernel(**decode(kernel, given, arrays))
            case dict() if len(value) == 1 and (key := next(iter(value))) in PROBABILITIES:
                return PROBABILITIES[key](**decode(PROBABILITIES[key], value[key], arrays))
            case dict():
                raise UnknownName(repr(value.get("kernel", [*value])))
        return value

    if unknown := [name for name in content if name not in _names(owner)]:
        raise UnknownName(f"the field {unknown[0]!r} of {owner.__name__}")
    return {
        name: value if name == "metadata" else decoded(value) for name, value in content.items()
    }


def _names(owner: type) -> list[str]:
    return [field.name for field in fields(owner)]


def _plain(metadata: dict[str, Any]) -> dict[str, Any]:
    def from_numpy(value: object) -> object:
        if not isinstance(value, np.ndarray | np.generic):
            raise TypeError(f"it holds a {type(value).__name__}")
        return value.tolist()

    try:
        return json.loads(json.dumps(metadata, default=from_numpy, allow_nan=False))
    except (TypeError, ValueError) as error:
        raise InputError(f"the model's metadata must be JSON: {error}") from None
