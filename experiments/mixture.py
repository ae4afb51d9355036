"""How near do seven classifiers come to the Bayes rule on a mixture of Gaussians?"""

import numpy as np
from course import options, panels, save, table
from scipy.spatial.distance import cdist
from sklearn.linear_model import LinearRegression
from sklearn.neighbors import KNeighborsClassifier

from qpsvm import SoftMargin, solve
from qpsvm.kernels import RBF, Linear, Polynomial
from qpsvm.plot.style import BLUE, INK, RED

args, rng = options(__doc__, data=True), np.random.default_rng(2)

# The recipe of Hastie, Tibshirani and Friedman: ten Gaussians a class, around random means.
means, VARIANCE = rng.normal(size=(2, 10, 2)) + np.eye(2)[:, None], 0.2


def sample(n):
    y = np.arange(n) % 2
    return means[y, rng.integers(10, size=n)] + VARIANCE**0.5 * rng.normal(size=(n, 2)), y


def bayes(X):
    density = [np.exp(-cdist(X, own, "sqeuclidean") / (2 * VARIANCE)).sum(axis=1) for own in means]
    return np.argmax(density, axis=0)


def svm(kernel, C):
    return solve(SoftMargin(X, y, C=C, kernel=kernel)).model.predict


if args.data:  # its means are not known, so it has no Bayes rule and no test set
    columns = np.genfromtxt(args.data, delimiter=",", skip_header=1, ndmin=2)
    X, y = columns[:, :2], columns[:, -1]
    if columns.shape[1] != 3 or set(y) != {0, 1} or np.isnan(X).any() or len(y) < 15:
        raise SystemExit("--data needs a header and 15 or more rows of x1,x2,y, with y 0 or 1")
    rules, sets = {}, {"training": (X, y)}
else:
    X, y = sample(200)
    rules, sets = (
        {"Bayes": bayes},
        {"training": (X, y), "test": sample(5000 if args.quick else 100_000)},
    )
line = LinearRegression().fit(X, y)
rules |= {
    "least squares (Fisher)": lambda X: line.predict(X) > 0.5,
    "1-NN": KNeighborsClassifier(1).fit(X, y).predict,
    "15-NN": KNeighborsClassifier(15).fit(X, y).predict,
    "linear SVM, C = 10000": svm(Linear(), 10_000),
    "linear SVM, C = 0.01": svm(Linear(), 0.01),
    "degree-4 SVM, C = 1": svm(Polynomial(4), 1),
    "Gaussian SVM, γ = 1, C = 1": svm(RBF(1), 1),
}
table(
    f"Error rates, trained on {len(y)} points",
    [
        {"rule": name} | {part: f"{np.mean(rule(A) != b):.3f}" for part, (A, b) in sets.items()}
        for name, rule in rules.items()
    ],
)

if args.figure:
    figure, axes = panels(2, 4)
    grid = np.linspace(X.min(axis=0) - 0.3, X.max(axis=0) + 0.3, 30 if args.quick else 300).T
    mesh = np.stack(np.meshgrid(*grid), axis=-1)
    for ax, (name, rule) in zip(axes, rules.items(), strict=False):
        side = rule(mesh.reshape(-1, 2)).reshape(mesh.shape[:2]).astype(float)
        ax.contourf(*grid, side, [-1, 0.5, 2], colors=[BLUE, RED], alpha=0.1)
        ax.contour(*grid, side, [0.5], colors=INK, linewidths=1.2)
        for label, colour, marker in (0, BLUE, "o"), (1, RED, "^"):
            ax.scatter(*X[y == label].T, 12, colour, marker=marker, label=f"class {label}")
        ax.set_title(name)
    for ax in axes[len(rules) :]:
        ax.remove()
    save(figure, args.figure)
