"""Cases for the formulations whose rows join several points or outputs."""

from functools import partial

import numpy as np
from sklearn import svm
from timings.measure import OURS, Case

from qpsvm import CrammerSinger, Ranking, Solution, WestonWatkins, certify, solve
from qpsvm.kernels import RBF

QUERY = 81  # samples a group: 5,000 of them make 199,351 pairs


def ours(formulation, X, y, **settings):
    return solve(formulation(X, y, **settings))


def judge_linear(X, y, fit):
    if isinstance(fit, Solution):
        return fit.kkt
    return certify(CrammerSinger(X, y), w=fit.coef_.T)


def joint(data):
    """Multiclass SVMs in one program, and ranking"""
    found = [s for s in data.sets() if s.name == "pendigits"]
    s = found[0] if found else data.blobs(10_000, 16, classes=10, noise=0, apart=3)
    r = data.friedman(5000, 10)
    groups = {"group": np.arange(len(r.y)) // QUERY}
    fits = {
        f"{s.name}, CrammerSinger": partial(ours, CrammerSinger, s.X, s.labels, C=10),
        f"{s.name}, WestonWatkins": partial(ours, WestonWatkins, s.X, s.labels, C=10),
        f"{r.name}, Ranking": partial(ours, Ranking, r.X, r.y, C=1, **groups),
    }
    for name, fit in fits.items():
        yield Case(name, {OURS: partial(fit, kernel=RBF())}, lambda fit: fit.kkt, memory=True)

    peer = svm.LinearSVC(multi_class="crammer_singer", fit_intercept=False, random_state=0)
    contenders = {
        OURS: partial(ours, CrammerSinger, s.X, s.labels),
        "LinearSVC": partial(peer.fit, s.X, s.labels),
    }
    yield Case(f"{s.name}, linear CrammerSinger", contenders, partial(judge_linear, s.X, s.labels))


GROUPS = {"joint": joint}
