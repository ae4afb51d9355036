"""``qpsvm fit``: train a certified model, and save it with what `predict` needs."""

import json
from collections.abc import Sequence
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import scipy.sparse as sp
import typer

from qpsvm.cli import paths
from qpsvm.cli.options import Kind, Reading, Settings, Tolerance
from qpsvm.cli.problem import problem
from qpsvm.cli.training import Training, account, prepare, suited
from qpsvm.cli.tuning import tuned
from qpsvm.datasets.dataset import counted
from qpsvm.formulations import Formulation
from qpsvm.model import Model
from qpsvm.multiclass import Pair, one_vs_one
from qpsvm.runtime.validation import Ints
from qpsvm.solving import Solution, solve

MOST_DENSE_WEIGHTS = 2**20  # 8 MiB; past that, the zeros of unused features are not written


def fit(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="A CSV or LIBSVM file.")],
    save: Annotated[Path, typer.Option(metavar="MODEL", help="The model file to write.")],
    tune: Annotated[
        bool,
        typer.Option(
            "--tune", help="Choose C and gamma, unless given, by 5-fold cross-validation."
        ),
    ] = False,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON instead of text.")] = False,
    tol: Tolerance = 1e-6,
    *,
    settings: Settings,
    reading: Reading,
) -> int:
    """Fit a certified model and save it. More than two classes are fitted one against one."""
    paths.require_output("--save", save, file)
    say = partial(typer.echo, err=as_json)

    data = paths.read(file, reading)
    settings = suited(settings, data)
    make = problem(settings)
    training = prepare(data, settings, say)
    report: dict[str, Any] = {"data": account(data, training)}
    if tune:
        make, report["tuning"] = tuned(make, training, settings, tol)
        say(report["tuning"]["summary"])

    model, solutions, support = _solved(make, training, settings.formulation, tol)
    gap = max(solution.kkt.gap for solution in solutions)
    objective = solutions[0].objective if len(solutions) == 1 else None
    what = (
        f"{len(solutions):,} pairs of classes"
        if objective is None
        else f"objective {objective:.10g}"
    )
    say(
        f"Certified optimal: {model.kernel}, {what}, gap {gap:.0e}, "
        f"{counted(support, 'support vector')}"
    )

    if training.columns is not None:
        model = _on_all_columns(model, training.columns, data.X.shape[1])
    rest = training.classes is not None and len(np.unique(data.y)) > 2  # type: ignore[arg-type]
    replace(
        model,
        classes=model.classes if training.classes is None else training.classes,
        feature_names=data.feature_names,
        inputs=data.schema.inputs,
        mean=training.mean,
        scale=training.scale,
        metadata={"schema": asdict(data.schema), "one_against_the_rest": rest},
    ).save(save)
    say(f"Saved {save}")
    if as_json:
        report |= {
            "kernel": str(model.kernel),
            "objective": objective,
            "gap": gap,
            "support": support,
            "model": str(save),
        }
        typer.echo(json.dumps(report, indent=2))
    return 0


def _solved(
    make: partial[Formulation], training: Training, kind: Kind, tol: float
) -> tuple[Model, Sequence[Solution | Pair], int]:
    """The model, the solutions behind it, and the number of support vectors."""
    if kind == Kind.svr:
        solution = solve(make(training.X, training.y), tol=tol)
        return solution.model, [solution], len(solution.support)
    pairs = one_vs_one(make, training.X, training.y, kernel=make.keywords["kernel"], tol=tol)
    return pairs.model, pairs.solutions, len(pairs.support)


def _on_all_columns(model: Model, columns: Ints, width: int) -> Model:
    """A linear model of some `columns`, with a weight of 0 for each of the others."""
    assert model.w is not None
    known = sp.coo_matrix(model.w.reshape(len(columns), -1))
    w = sp.csc_matrix((known.data, (columns[known.row], known.col)), (width, known.shape[1]))
    if width * known.shape[1] <= MOST_DENSE_WEIGHTS:
        w = w.toarray().reshape(width, *model.w.shape[1:])
    return replace(model, w=w, vectors=sp.csr_matrix((0, width)), n_features=width)
