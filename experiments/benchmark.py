"""How long does qpsvm take beside its peers, and how near the optimum is each of them?"""

import argparse
import sys
from pathlib import Path

import course
import numpy as np
from timings import features, fits, growth, joint, paths
from timings.data import Data
from timings.measure import OURS, measure

GROUPS = fits.GROUPS | features.GROUPS | joint.GROUPS | growth.GROUPS | paths.GROUPS


def geometric_means(rows):
    """For each peer, its time over qpsvm's."""
    peers = dict.fromkeys(row["contender"] for row in rows if row["contender"] != OURS)
    for peer in peers:
        ratios = [row["÷ qpsvm"] for row in rows if row["contender"] == peer]
        print(
            f"{peer} ÷ {OURS}: geometric mean {np.exp(np.log(ratios).mean()):.2f}, "
            f"from {min(ratios):.2f} to {max(ratios):.2f}",
            flush=True,
        )


def draw(rows, path):
    """Seconds, and the true duality gap, for each case and contender."""
    cases = list(dict.fromkeys(row["case"] for row in rows))
    figure, axes = course.panels(1, 2)
    figure.set_size_inches(10, 1.5 + 0.3 * len(cases))
    for k, name in enumerate(dict.fromkeys(row["contender"] for row in rows)):
        for ax, column in zip(axes, ("seconds", "gap"), strict=True):
            own = [row for row in rows if row["contender"] == name and column in row]
            ax.plot(
                [max(row[column], 1e-16) for row in own],
                [cases.index(r["case"]) for r in own],
                "os^Dv<>Ph*"[k % 10],
                label=name,
            )
    for ax, label in zip(axes, ("seconds", "true relative duality gap"), strict=True):
        ax.set(xscale="log", xlabel=label, ylim=(len(cases) - 0.5, -0.5))
        ax.set_yticks(range(len(cases)), cases if ax is axes[0] else [""] * len(cases))
        ax.grid(axis="y", alpha=0.3)
        ax.tick_params(which="minor", labelbottom=False)
    course.save(figure, path)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("groups", nargs="*", default=["fit"], help=f"all, or {', '.join(GROUPS)}")
    parser.add_argument("--data", type=Path, metavar="FOLDER", help="LIBSVM files to use")
    parser.add_argument(
        "--only", default="", metavar="TEXT", help="the cases with this in the name"
    )
    parser.add_argument("--repeats", type=int, default=3, help="timed runs of each contender")
    parser.add_argument("--quick", action="store_true", help="use much smaller generated problems")
    parser.add_argument("--figure", type=Path, metavar="FILE", help="also save a figure")
    options = parser.parse_args()
    if unknown := set(options.groups) - {"all", *GROUPS}:
        parser.error(f"there is no group {unknown.pop()!r}")
    if options.data and not options.data.is_dir():
        parser.error(f"--data: there is no folder {options.data}")
    if fits.intel is None:
        print('Intel\'s extension is left out: pip install ".[benchmark]"', file=sys.stderr)

    data, everything = Data(options.data, options.quick), []
    for name in GROUPS if "all" in options.groups else options.groups:
        cases = (case for case in GROUPS[name](data) if options.only in case.name)
        if rows := [row for case in cases for row in measure(case, options.repeats, options.quick)]:
            course.table(GROUPS[name].__doc__, rows)
            geometric_means(rows)
            everything += rows
    if options.figure and everything:
        draw(everything, options.figure)


if __name__ == "__main__":
    main()
