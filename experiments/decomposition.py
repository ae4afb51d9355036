"""How do the steps and the time of decomposition depend on the size of the working set?"""

import numpy as np
from course import options, panels, save, table

from qpsvm import SoftMargin, plot, solve
from qpsvm.backends import SMO
from qpsvm.kernels import RBF

args, rng = options(__doc__), np.random.default_rng(0)
n = 150 if args.quick else 2000
X = rng.normal(size=(n, 5))
y = np.sign(X[:, 0] * X[:, 1] + X[:, 2] + 0.5 * rng.normal(size=n))
svm = SoftMargin(X, y, kernel=RBF(0.5))
solve(svm, "smo")  # so that no row pays for loading the solver

fits = {}
for size in [2, 16, 128] if args.quick else [2, 4, 8, 16, 32, 64, 128, 256, 512, 1024, n]:
    textbook = SMO(working_set=size, newton=False, shrinking=False, trace=True)
    fits[size] = solve(svm, textbook, refine=False)
table(
    f"{n:,} points, Gaussian kernel. A round optimises one working set, by steps on pairs.",
    [
        {
            "working set": size,
            "rounds": len(fit.trace),
            "pair steps": fit.iterations,
            "seconds": fit.seconds,
            "objective": f"{fit.objective:.7g}",
        }
        for size, fit in fits.items()
    ],
)

if args.figure:
    figure, axes = panels(1, 3)
    for ax, size in zip(axes, [2, 16, 128], strict=True):
        plot.convergence(fits[size], ax, legend=False).set_title(f"working set of {size}")
    save(figure, args.figure)
