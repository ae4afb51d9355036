"""Do the primal and the dual give the same answer, and which is cheaper as n and d vary?"""

import numpy as np
import scipy.sparse as sp
from course import options, panels, save, table

from qpsvm import SoftMargin, solve
from qpsvm.plot.style import series

args, rng = options(__doc__), np.random.default_rng(0)
sizes = [10, 40] if args.quick else [20, 80, 320, 1280]
fixed = sizes[0] if args.quick else 80


def compare(n, d):
    y = np.resize([-1, 1], n)
    svm = SoftMargin(rng.normal(size=(n, d)) + y[:, None] / d**0.5, y)
    row, solutions = {"n": n, "d": d}, []
    for side in svm.primal, svm.dual:
        # OSQP gets each QP as the textbook writes it, so the two sides meet the same method.
        solutions.append(solve(side, "osqp"))
        qp = side.to_qp()
        row[f"{side.side} variables"] = len(qp.q)
        row[f"{side.side} non-zeros"] = sp.triu(qp.P).nnz + qp.A.nnz
        row[f"{side.side} s"] = solutions[-1].seconds
    primal, dual = solutions
    return row | {"objective": dual.objective, "‖Δw‖": np.linalg.norm(primal.w - dual.w)}


compare(4, 2)  # so that no row pays for the imports
studies = {"n": [compare(n, fixed) for n in sizes], "d": [compare(fixed, d) for d in sizes]}
for name, rows in studies.items():
    table(f"Linear L1 soft margin, as {name} grows", rows)
print("The primal holds X, which is n × d. The dual holds the Gram matrix, which is n × n.")

if args.figure:
    figure, axes = panels(1, 2)
    for ax, (name, rows) in zip(axes, studies.items(), strict=True):
        for k, side in enumerate(["primal", "dual"]):
            ax.loglog(
                sizes, [row[f"{side} s"] for row in rows], marker="o", label=side, **series(k)
            )
        ax.set(xlabel=name, ylabel="seconds", title=f"{'d' if name == 'n' else 'n'} = {fixed}")
    save(figure, args.figure)
