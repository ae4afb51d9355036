"""``qpsvm check``: solve both sides on several backends, and compare."""

import json
from collections.abc import Sequence
from functools import partial
from itertools import combinations
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import typer

from qpsvm import datasets
from qpsvm.checks import CrossCheck, SideBySide, compare, cross_check
from qpsvm.cli import paths
from qpsvm.cli.fitted import declared
from qpsvm.cli.names import Target
from qpsvm.cli.options import Reading, Settings, Tolerance
from qpsvm.cli.problem import Problem, posed, problem_of
from qpsvm.cli.training import Training, account, prepare
from qpsvm.errors import InputError, TooLargeError
from qpsvm.formulations import Formulation
from qpsvm.proof import prove, require_provable
from qpsvm.runtime.files import writing
from qpsvm.solving import Solution

PICTURES = (".png", ".pdf", ".svg", ".eps", ".jpg", ".jpeg")
EXAMPLES = (
    ("iris", Settings("hard", "linear", positive="setosa")),
    ("breast_cancer", Settings("l1", "rbf", standardize=True)),
    ("wine", Settings("l2", "poly", degree=2, positive="class_1", standardize=True)),
    ("diabetes", Settings("svr", "rbf", C=100, epsilon=10, standardize=True, sample=200)),
)


def check(
    file: Annotated[
        Path | None,
        typer.Argument(
            metavar="FILE", help="A CSV or LIBSVM file. Without it, four built-in problems."
        ),
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON instead of a table.")] = False,
    proved: Annotated[
        bool,
        typer.Option("--prove", help="Also enclose the optimum rigorously, in ball arithmetic."),
    ] = False,
    compared: Annotated[
        bool,
        typer.Option("--compare", help="Also put a primal and a dual answer side by side."),
    ] = False,
    plot: Annotated[
        Path | None,
        typer.Option(metavar="PICTURE", help="Draw the solution into a .png, .pdf or .svg file."),
    ] = None,
    backends: Annotated[
        str | None,
        typer.Option(
            metavar="NAMES",
            help="From cvxpy, osqp, smo, ipm, cd, exact and CVXPY's solvers, with commas.",
            show_default="cvxpy,osqp,smo",
        ),
    ] = None,
    tol: Tolerance = 1e-6,
    time_limit: Annotated[float, typer.Option(help="The seconds for each cell.")] = 30.0,
    *,
    settings: Settings,
    reading: Reading,
) -> int:
    """Solve the primal and the dual on several backends, certify each answer, and compare them.

    The exit status is 0 if they agree, 1 if they do not, and 2 for bad input.
    """
    if file is None and (settings, reading) != (Settings(), Reading()):
        raise InputError("the options for the problem and for reading need a FILE")
    if plot is not None:
        paths.require_output("--plot", plot, file)
        if plot.suffix.lower() not in PICTURES:
            raise InputError(f"--plot {plot} must end in one of {', '.join(PICTURES)}")
    names = None if backends is None else backends.replace(",", " ").split()
    say = partial(typer.echo, err=as_json)

    checks, reports, agreed = [], [], []
    for name, chosen in EXAMPLES if file is None else [("", settings)]:
        problem, data = (
            posed(file, reading, chosen) if file else (problem_of(chosen), datasets.load(name))
        )
        training = prepare(data, problem, chosen, say)
        svm = _declared(problem, training, data)
        if proved:
            _require_provable(svm)
        checks.append(result := cross_check(svm, names, tol=tol, time_limit=time_limit))
        proof = prove(result.solution) if proved and result.solution is not None else None
        pair = _side_by_side(result) if compared else None
        agreed.append(result.agree and (pair is None or pair.agree))
        if not as_json:
            shown = f"\n{proof or 'No proof: no answer is certified.'}" if proved else ""
            if compared:
                shown += "\nNo comparison: it takes two answers." if pair is None else f"\n\n{pair}"
            say(f"{result}{shown}" + "\n" * (file is None))
        if not result.agree and any(
            row.status == "limit" or "slow" in row.reason for row in result.rows
        ):
            say("A smaller problem lets more engines finish: try --sample 1000 or --standardize.")
        about: dict[str, Any] = {"formulation": problem.name, "data": account(data, training)}
        if proved:
            about["proof"] = None if proof is None else proof.to_dict()
        if compared:
            about |= {"agree": agreed[-1], "comparison": None if pair is None else pair.to_dict()}
        reports.append(result.to_dict() | about)

    agree = all(agreed)
    if as_json:
        whole = reports[0] if file else {"agree": agree, "problems": reports}
        typer.echo(json.dumps(whole, indent=2))
    elif file is None:
        say(f"{sum(agreed)} of {len(checks)} problems agree.")
    if plot is not None:
        say(_draw(checks, plot))
    return 0 if agree else 1


def _declared(problem: Problem, training: Training, data: datasets.Dataset) -> Formulation:
    if problem.target is Target.PAIRS and len(labels := np.unique(training.y)) > 2:
        raise InputError(
            f"the target, {data.target}, has {len(labels)} classes, but check takes two for "
            f"{problem.name}. Set one against the rest, as in --positive {labels[0]}, or use "
            "--formulation weston-watkins for all classes, or svr for regression"
        )
    svm = declared(problem, training)
    svm.feature_names = data.feature_names  # these names are for the picture
    if training.columns is not None and len(training.columns) <= 2:
        first = 0 if data.schema.zero_based else 1
        svm.feature_names = tuple(f"feature {j + first}" for j in training.columns)
    if training.classes is not None and svm.classes is not None:
        svm.classes = training.classes
    return svm


def _side_by_side(result: CrossCheck) -> SideBySide | None:
    """Two of the answers: certified, of different sides and by different engines, where it can."""
    answers = [row.solution for row in result.rows if row.solution is not None]

    def merit(pair: tuple[Solution, Solution]) -> tuple[int, bool, bool, float]:
        one, other = pair
        worst = max(one.kkt.shortfall, other.kkt.shortfall)
        return one.kkt.ok + other.kkt.ok, one.side != other.side, one.engine != other.engine, -worst

    best = max(combinations(answers, 2), key=merit, default=None)
    return None if best is None else compare(*best, tol=result.tol)


def _require_provable(svm: Formulation) -> None:
    try:
        require_provable(svm)
    except TooLargeError as error:
        raise TooLargeError(f"{error}. Use --sample, or leave out --prove") from None


def _draw(checks: Sequence[CrossCheck], path: Path) -> str:
    """Save a panel for each certified solution, and say what was done."""
    solutions = [result.solution for result in checks if result.solution is not None]
    if not solutions:
        return f"Did not draw {path}: no answer is certified."
    from matplotlib.figure import Figure  # not pyplot, which would look for a display

    from qpsvm import plot

    side = 1 if len(solutions) == 1 else 2
    figure = Figure(figsize=(7.5 * side, 4.5 * side), layout="constrained")
    for panel, solution in enumerate(solutions, 1):
        plot.solution(solution, figure.add_subplot(side, side, panel))
    with writing(path) as file:
        figure.savefig(file, format=path.suffix[1:].lower(), dpi=150)
    return f"Saved {path}"
