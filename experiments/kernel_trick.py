"""Is the kernel SVM the linear SVM on explicit features, and what does the kernel save?"""

import numpy as np
from course import options, panels, save, table

from qpsvm import SoftMargin, plot, solve
from qpsvm.kernels import Polynomial, PolynomialMap

args, rng = options(__doc__), np.random.default_rng(0)

x, labels = np.c_[[1, 2, 4, 5, 7, 8]], [1, -1, -1, -1, 1, 1]
six = solve(SoftMargin(x, labels, C=100, kernel=Polynomial(2)), "exact")
values = six.model.decision_function(x)
table(
    "Six points with K = (1 + xz)² and C = 100, in rational arithmetic",
    [{"x": x[i, 0], "y": labels[i], "α": six.exact.alpha[i], "f(x)": values[i]} for i in range(6)],
)
print(f"b = {six.exact.b}, the gap is {six.exact.gap}, and f(x) = {six.model.polynomial()}")

X, new = rng.normal(size=(2, 100 if args.quick else 400, 10))
y, rows = np.sign(X[:, 0] * X[:, 1] + 0.3 * X[:, 2]), []
solve(SoftMargin(X, y, kernel=Polynomial(2)))  # so that no row pays for loading the solver
for degree in range(1, 4 if args.quick else 8):
    phi = PolynomialMap(degree, gamma=0.1).features
    explicit = solve(SoftMargin(phi(X), y), "smo")
    implicit = solve(SoftMargin(X, y, kernel=Polynomial(degree, gamma=0.1)), "smo")
    difference = explicit.model.decision_function(phi(new)) - implicit.model.decision_function(new)
    rows.append(
        {
            "degree": degree,
            "features": len(explicit.w),
            "objective": implicit.objective,
            "largest Δf": np.abs(difference).max(),
            "explicit s": explicit.seconds,
            "kernel s": implicit.seconds,
        }
    )
table(f"{len(y)} points in 10 dimensions; Δf is on new points", rows)

if args.figure:
    figure, axes = panels(1, 2)
    plot.boundary(six, axes[0], legend=False).set_title("A parabola on the line")
    # The constant feature changes only b, so the other two show the whole picture.
    lifted = solve(SoftMargin(PolynomialMap(2).features(x)[:, 1:], labels, C=100))
    plot.boundary(lifted, axes[1], legend=False)
    axes[1].set(xlabel="√2·x", ylabel="x²", title="A line among the features")
    save(figure, args.figure)
