"""How does the width ε of the tube trade support vectors against error?"""

import numpy as np
from course import options, panels, save, table

from qpsvm import EpsilonSVR, plot, solve
from qpsvm.kernels import RBF

args, rng = options(__doc__), np.random.default_rng(0)
X, new = rng.uniform(-3, 3, (80, 1)), np.linspace(-3, 3, 500)[:, None]
y = np.sinc(X[:, 0]) + 0.1 * rng.normal(size=80)

shown = [0.02, 0.15, 0.4]
widths = shown if args.quick else [0, 0.02, 0.05, 0.1, 0.15, 0.2, 0.3, 0.4, 0.6, 1]
fits, rows = {}, []
for epsilon in widths:
    fit = fits[epsilon] = solve(EpsilonSVR(X, y, C=3, epsilon=epsilon, kernel=RBF(1)))
    errors = fit.model.predict(new) - np.sinc(new[:, 0])
    rows.append(
        {
            "ε": epsilon,
            "support vectors": len(fit.support),
            "on the edge": len(fit.free),
            "outside": len(fit.bounded),
            "RMS error": np.mean(errors**2) ** 0.5,
        }
    )
table("80 points of sinc(x) with noise of deviation 0.1; the error is against sinc(x)", rows)

if args.figure:
    figure, axes = panels(1, 3)
    for ax, epsilon in zip(axes, shown, strict=True):
        plot.tube(fits[epsilon], ax, legend=False)
        ax.set_title(f"ε = {epsilon}: {len(fits[epsilon].support)} support vectors")
    save(figure, args.figure)
