"""Does the widest margin beat the perceptron, and do the bounds choose a good class?"""

import numpy as np
from course import options, panels, save, table

from qpsvm import HardMargin, SoftMargin, solve, theory
from qpsvm.kernels import Polynomial
from qpsvm.plot.style import series

args, rng = options(__doc__), np.random.default_rng(0)


def sample(n, d, rule):
    """Points of the cube [−1, 1]ᵈ, labelled by the sign of `rule` and kept off its zeros."""
    X = rng.uniform(-1, 1, (4 * n, d))
    X = X[np.abs(rule(X)) > 0.1][:n]
    return X, np.sign(rule(X))


def error(model, X, y):
    return np.mean(model.predict(X) != y)


def plane(X):
    return X[:, 0] + X[:, 1]


def circle(X):
    return X[:, 0] ** 2 + X[:, 1] ** 2 - 0.6


test, trials = sample(5000, 5, plane), {"perceptron": [], "maximum margin": []}
for _ in range(10 if args.quick else 200):
    X, y = sample(50, 5, plane)
    fits = theory.perceptron(X, y), solve(HardMargin(X, y))
    for results, fit in zip(trials.values(), fits, strict=True):
        results.append((fit.margin, error(fit.model, *test)))
means = {name: np.mean(results, axis=0) for name, results in trials.items()}
rows = [{"separator": name, "margin": m, "test error": e} for name, (m, e) in means.items()]
table(
    f"Means over {len(trials['perceptron'])} separable samples of 50 points in 5 dimensions", rows
)

(X, y), test, rows = sample(500 if args.quick else 3000, 2, circle), sample(20000, 2, circle), []
for degree in range(1, 5 if args.quick else 9):
    solution = solve(SoftMargin(X, y, C=1, kernel=Polynomial(degree)))
    found = theory.bounds(solution)
    # These polynomials are a space of (q + 1)(q + 2)/2 dimensions, which bounds h as well.
    dimension = (degree + 1) * (degree + 2) // 2
    h = min(dimension, found.vc_dimension + 1)
    guaranteed = found.empirical_risk + theory.vc_confidence(h, len(y))
    rows.append(
        {
            "degree": degree,
            "dimension": dimension,
            "R²‖w‖²": found.vc_dimension,
            "training error": found.empirical_risk,
            "test error": error(solution.model, *test),
            "n_sv/n": found.leave_one_out,
            "guaranteed risk": guaranteed,
            "by R²‖w‖² alone": "vacuous" if found.vacuous else found.guaranteed_risk,
        }
    )
table(f"Nested classes of polynomials on {len(y):,} points, where the truth is a circle", rows)
best = min(rows, key=lambda row: row["guaranteed risk"])
print(f"Structural risk minimisation chooses degree {best['degree']}.")

if args.figure:
    figure, [ax] = panels(1, 1)
    for k, name in enumerate(["guaranteed risk", "n_sv/n", "test error"]):
        ax.plot(
            [r["degree"] for r in rows],
            [r[name] for r in rows],
            marker="o",
            label=name,
            **series(k),
        )
    ax.set(xlabel="degree", ylabel="error rate", title="Structural risk minimisation")
    save(figure, args.figure)
