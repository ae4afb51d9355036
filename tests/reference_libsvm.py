"""The real LIBSVM, and data like users': heavy tails, zeros, repeats, odd labels."""

import ctypes
import math

import numpy as np
import scipy.sparse as sp
from libsvm import svm, svmutil

rng = np.random.default_rng(0)
N = 90
CODES = np.arange(N) % 4
X = (rng.standard_t(5, (N, 5)) + 1.2 * np.eye(5)[CODES] + 0.3) * (rng.random((N, 5)) < 0.8)
X[70:] = X[[*range(10), *range(5), *range(5)]]  # some with the same label, and some with another
NEW = rng.normal(size=(200, 5))
TARGET = np.sin(X[:, 0]) + X[:, 1] + 0.5 * rng.normal(size=N)
LABELS = {
    "rising": np.where(CODES < 2, 3, 7),
    "falling": np.where(CODES < 2, 7, 3),
    "signs": np.where(CODES < 2, -1, 1),
    "four": np.array([5, -2, 9, 0])[CODES],
}
KERNELS = {
    "linear": "-t 0",
    "polynomial": "-t 1 -d 2 -g 0.3 -r 0.7",
    "rbf": "-t 2 -g 0.4",
    "sigmoid": "-t 3 -g 0.05 -r -0.2",
    "precomputed": "-t 4",
}


def points(kernel, Z):
    """What a model with this kernel takes for the points Z."""
    return (1 + Z @ X.T / 5) ** 2 if kernel == "precomputed" else Z


def rows(Z, precomputed=False, first=1):
    if precomputed:
        return [{0: k} | dict(enumerate(row, 1)) for k, row in enumerate(Z.tolist(), 1)]
    Z = Z.toarray() if sp.issparse(Z) else Z
    return [{k: v for k, v in enumerate(row, first) if v} for row in Z.tolist()]


def train(path, Z, y, options, first=1):
    y = np.ones(len(Z)) if y is None else y
    model = svmutil.svm_train(y.tolist(), rows(Z, "-t 4" in options, first), f"{options} -q")
    svmutil.svm_save_model(str(path), model)
    return path


def predict(path, Z, options="", first=1):
    """LIBSVM's predictions from the file, its decision values or probabilities, and its labels.

    `svmutil.svm_predict` overruns its buffer on a multiclass ν-SVC, so this calls the C library.
    """
    model = svmutil.svm_load_model(str(path))
    count, precomputed = model.get_nr_class(), "precomputed" in path.read_text()
    call, size = svm.libsvm.svm_predict_values, math.comb(count, 2)
    if options == "-b 1":
        call, size = svm.libsvm.svm_predict_probability, count
    predicted, values, buffer = [], [], (ctypes.c_double * size)()
    for row in rows(Z, precomputed, first):
        predicted.append(call(model, svm.gen_svm_nodearray(row, isKernel=precomputed)[0], buffer))
        values.append(buffer[:])
    return np.array(predicted), np.array(values), model.get_labels()


def write(path, Z, y, precomputed=False, first=1):
    lines = (" ".join(f"{k}:{v!r}" for k, v in row.items()) for row in rows(Z, precomputed, first))
    path.write_text("".join(f"{t!r} {line}\n" for t, line in zip(y.tolist(), lines, strict=True)))
    return path
