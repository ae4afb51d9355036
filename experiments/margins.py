"""What does one outlier do to the hard, L1 and L2 margins, and what does C do?"""

import numpy as np
from course import options, panels, save, table

from qpsvm import HardMargin, SoftMargin, plot, solve

args, rng = options(__doc__), np.random.default_rng(0)
y = np.append(np.repeat([-1, 1], 20), 1)
X = 0.6 * rng.normal(size=(41, 2)) + np.outer(y, [2, 0])
X[-1] = -2.5, 2.8  # the outlier, which leaves the classes only just separable


def describe(formulation, **settings):
    """The solution with the outlier, and a row that compares it with the one without."""
    full, clean = (solve(formulation(X[:n], y[:n], **settings)) for n in (41, 40))
    turn = np.angle(complex(*full.w) / complex(*clean.w), deg=True)
    return full, {
        "margin": full.margin,
        "without outlier": clean.margin,
        "turned by °": abs(turn),
        "support vectors": len(full.support),
        "outlier's α": full.alpha[-1],
        "errors": np.count_nonzero(full.model.predict(X) != y),
    }


fits = {"hard margin": describe(HardMargin)}
for slack in "l1", "l2":
    for C in [0.1, 100] if args.quick else [0.01, 0.1, 1, 10, 100]:
        fits[f"{slack.upper()}, C = {C}"] = describe(SoftMargin, C=C, slack=slack)
table("41 points, one of them an outlier", [{"fit": name} | row for name, (_, row) in fits.items()])
print("L1 caps the outlier's α at C. L2 lets it grow as 2Cξ. A large C gives the hard margin.")

if args.figure:
    figure, axes = panels(1, 3)
    for ax, name in zip(axes, ["hard margin", "L1, C = 0.1", "L2, C = 0.1"], strict=True):
        plot.boundary(fits[name][0], ax, legend=False).set_title(name)
    save(figure, args.figure)
