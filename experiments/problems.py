"""Seeded problems with the troubles of real data, for the robustness study."""

from typing import Any, NamedTuple

import numpy as np

import qpsvm
from qpsvm.kernels import RBF, Linear, Polynomial

# Each kind's class, its fixed arguments, and the settings that are drawn.
KINDS = {
    "hard": (qpsvm.HardMargin, {}, ()),
    "l1": (qpsvm.SoftMargin, {}, ("C",)),
    "l2": (qpsvm.SoftMargin, {"slack": "l2"}, ("C",)),
    "huber": (qpsvm.SoftMargin, {"slack": "huber"}, ("C", "delta")),
    "nu-svc": (qpsvm.NuSVC, {}, ("nu",)),
    "svr": (qpsvm.EpsilonSVR, {}, ("C", "epsilon")),
    "svr-l2": (qpsvm.EpsilonSVR, {"slack": "l2"}, ("C", "epsilon")),
    "nu-svr": (qpsvm.NuSVR, {}, ("C", "nu")),
    "least-squares": (qpsvm.LeastSquares, {}, ("C",)),
    "quantile": (qpsvm.Quantile, {}, ("C", "tau")),
    "one-class": (qpsvm.OneClass, {}, ("nu",)),
    "svdd": (qpsvm.SVDD, {}, ("C",)),
}
CLASSIFIERS, UNLABELLED = ("hard", "l1", "l2", "huber", "nu-svc"), ("one-class", "svdd")
TROUBLES = ("none", "heavy tails", "fill values", "far rows", "weights", "balanced")
FILLS = (-999.0, 999_999_999.0, 1e20, -1e30, 9.97e36)
SMALL = 40  # rows; most problems have no more, so that the oracle can judge them
LARGE_SHARE = 0.15


class Problem(NamedTuple):
    kind: str
    X: np.ndarray
    y: np.ndarray
    weight: np.ndarray
    kernel: dict[str, Any]
    settings: dict[str, float]
    trouble: str = "none"
    extreme: tuple[int, ...] = ()  # the rows with a fill value, or far from the rest

    @property
    def ordinary(self):
        return np.delete(np.arange(len(self.X)), list(self.extreme))

    def declared(self):
        make, fixed, _ = KINDS[self.kind]
        arguments = {name: value for name, value in self.kernel.items() if name != "kernel"}
        kind = {"linear": Linear, "rbf": RBF, "poly": Polynomial}[self.kernel["kernel"]]
        weights = {} if self.kind == "hard" else {"sample_weight": self.weight}
        data = [self.X] if self.kind in UNLABELLED else [self.X, self.y]
        return make(*data, kernel=kind(**arguments), **self.settings, **fixed, **weights)

    def __str__(self):
        numbers = ", ".join(f"{name}={value:.3g}" for name, value in self.settings.items())
        X = self.X[self.ordinary]
        return (
            f"{self.kind}({numbers}), {self.kernel['kernel']}, {self.trouble}, X of shape "
            f"{self.X.shape}, spread {X.std(axis=0).max():.0e}, size {abs(self.X).max():.0e}"
        )


def draw(seed, rows=2000):
    """A problem of up to `rows` samples."""
    rng = np.random.default_rng(seed)
    kind, trouble = list(KINDS)[seed % len(KINDS)], str(rng.choice(TROUBLES))
    name = str(rng.choice(["linear", "rbf", "poly"]))
    n = int(rng.integers(8, min(rows, SMALL) + 1))
    if rows > SMALL and rng.random() < LARGE_SHARE:
        n = round(SMALL * (rows / SMALL) ** rng.random())
    X, y = samples(rng, kind, n, trouble)
    weight = weights(rng, kind, y, trouble)

    count = rng.integers(1, n // 10 + 2) * (trouble in ("fill values", "far rows"))
    extreme = rng.choice(np.arange(2, n), count, replace=False)
    usual = np.delete(X, extreme, axis=0)
    in_features = kind in (*CLASSIFIERS, *UNLABELLED) or name == "rbf" and rng.random() < 0.3
    if trouble == "fill values" and not in_features:
        y[extreme] = rng.choice(FILLS)
    elif trouble == "fill values" and name == "rbf":
        X[extreme, rng.integers(X.shape[1])] = rng.choice(FILLS)
        y[extreme] = y[extreme[0]] if kind == "hard" else y[extreme]
    elif count:
        # Along their own direction, which keeps a hard margin. A cubic kernel cubes the factor.
        X[extreme] *= 10 ** rng.uniform(1, 3 if name == "poly" else 9, (count, 1))
    if trouble == "heavy tails":
        extreme = np.argsort(-np.linalg.norm(X, axis=1))[: n // 10]

    scale = 10 ** rng.uniform(-4, 4)
    offset = rng.normal(size=X.shape[1]) * 10 ** rng.uniform(0, 4) * (rng.random() < 0.4)
    X, usual = scale * (X + offset), scale * (usual + offset)
    # Like a user's, gamma follows the usual rows: their spread for RBF, and their size for "poly".
    factor, deviations = 10 ** rng.uniform(-1, 1), usual - np.median(usual, axis=0)
    kernel = {
        "linear": {},
        "rbf": {"gamma": factor / np.quantile((deviations**2).sum(axis=1), 0.7)},
        "poly": {
            "gamma": factor / np.quantile((usual**2).sum(axis=1), 0.7),
            "degree": int(rng.integers(2, 4)),
        },
    }[name] | {"kernel": name}
    chosen = settings(rng, kind, y, weight, trouble)
    return Problem(kind, X, y, weight, kernel, chosen, trouble, tuple(extreme.tolist()))


def samples(rng, kind, n, trouble):
    """Points of size about 1, some of them repeated, and their labels or targets."""
    d, heavy = rng.integers(1, 7), trouble == "heavy tails"
    X, y = rng.normal(size=(n, d)), np.resize([1.0, -1.0], n)
    if heavy:
        X = rng.standard_t(1.5, (n, d)) if rng.random() < 0.5 else rng.lognormal(0, 2, (n, d))
    if trouble == "balanced":
        y[2:] = np.where(rng.random(n - 2) < rng.uniform(0.15, 0.5), 1.0, -1.0)
    if kind == "hard":
        X[:, 0] = y * (abs(X[:, 0]) + 10 ** rng.uniform(-3, 0))
    elif kind in CLASSIFIERS:
        X[:, 0] += y * rng.uniform(0.3, 2)
    else:
        noise = rng.standard_cauchy(n) if heavy else rng.normal(size=n)
        y = np.sin(2 * X[:, 0]) + X[:, -1] + noise * 10 ** rng.uniform(-2, 0)
    X = X @ np.linalg.qr(rng.normal(size=(d, d)))[0]
    if rng.random() < 0.4:  # but for a hard margin, repeated rows may disagree on y
        copies = rng.integers(0, n // 2, n // 4)
        X[-len(copies) :] = X[copies]
        if kind == "hard" or rng.random() < 0.5:
            y[-len(copies) :] = y[copies]
    return X, y


def weights(rng, kind, y, trouble):
    n = len(y)
    weight = np.ones(n)
    if kind == "hard":
        return weight
    if trouble == "weights":  # twelve orders; `settings` keeps the largest C·weight within 1e8
        return 10 ** rng.uniform(-6, 6, n)
    if trouble == "balanced" and kind in CLASSIFIERS:
        return n / 2 / np.where(y > 0, (y > 0).sum(), (y < 0).sum())
    if rng.random() < 0.4:
        weight[2:] = 10 ** rng.uniform(-1, 1, n - 2) * (rng.random(n - 2) > 0.15)
    return weight


def settings(rng, kind, y, weight, trouble):
    smaller = min(weight[y > 0].sum(), weight[y < 0].sum()) / weight.sum()
    exponents = {"balanced": (-8, -2), "weights": (-4, 2)}.get(trouble, (-4, 8))
    drawn = {
        "C": 10 ** rng.uniform(*exponents),
        "nu": rng.uniform(0.3, 0.95) * 2 * smaller if kind == "nu-svc" else rng.uniform(0.05, 0.95),
        "epsilon": 10 ** rng.uniform(-3, 0),
        "delta": 10 ** rng.uniform(-1, 0.5),
        "tau": rng.uniform(0.05, 0.95),
    }
    if kind == "svdd":
        drawn["C"] = 10 ** rng.uniform(0.1, 2) / weight.sum()
    return {name: drawn[name] for name in KINDS[kind][2]}
