"""Cases for the exact path, beside separate fits at a few of its values."""

from functools import partial

import numpy as np
from sklearn import svm
from timings.measure import OURS, Case

from qpsvm import SoftMargin
from qpsvm.kernels import RBF
from qpsvm.selection import exact_path

RANGE, GRID = (0.01, 1000), 20


def on_a_grid(X, y, gamma):
    return [svm.SVC(C=C, gamma=gamma).fit(X, y) for C in np.geomspace(*RANGE, GRID)]


def paths(data):
    """The exact path in C, beside LIBSVM at 20 values"""
    for n, d in ((200, 5), (1000, 10), (3000, 10)):
        s = data.blobs(n, d)
        contenders = {
            OURS: partial(exact_path, SoftMargin, s.X, s.y, C=RANGE, kernel=RBF(1 / d)),
            "scikit-learn": partial(on_a_grid, s.X, s.y, 1 / d),
        }
        yield Case(s.name, contenders)


GROUPS = {"paths": paths}
