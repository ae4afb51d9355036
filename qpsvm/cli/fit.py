"""``qpsvm fit``: train a certified model, and save it with what `predict` needs."""

import json
from dataclasses import asdict, replace
from enum import StrEnum
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import scipy.sparse as sp
import typer

from qpsvm.cli import paths
from qpsvm.cli.advice import advice
from qpsvm.cli.assessment import cross_validated, folds, on_training_rows
from qpsvm.cli.fitted import fitted, sigmoids
from qpsvm.cli.names import FORMULATIONS, Target
from qpsvm.cli.options import Reading, Settings, Tolerance
from qpsvm.cli.problem import Problem, posed, problem_of
from qpsvm.cli.training import Training, account, prepare
from qpsvm.cli.tuning import tuned
from qpsvm.datasets import Dataset
from qpsvm.errors import InputError
from qpsvm.model import Model, libsvm_writer
from qpsvm.runtime.validation import Ints

MOST_DENSE_WEIGHTS = 2**20  # 8 MiB; past that, the zeros of unused features are not written


class Format(StrEnum):
    qpsvm = "qpsvm"
    libsvm = "libsvm"


def fit(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="A CSV or LIBSVM file.")],
    save: Annotated[
        Path | None, typer.Option(metavar="MODEL", help="The model file to write.")
    ] = None,
    format: Annotated[
        Format, typer.Option(help="With libsvm, a file for LIBSVM's svm-predict.")
    ] = Format.qpsvm,
    cv: Annotated[
        int | None,
        typer.Option(
            metavar="K", min=2, help="Cross-validate in K folds. --save is then optional."
        ),
    ] = None,
    probability: Annotated[
        bool, typer.Option("--probability", help="Also fit what predict --probabilities needs.")
    ] = False,
    tune: Annotated[
        bool,
        typer.Option("--tune", help="Choose C and gamma, unless given, by cross-validation."),
    ] = False,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON instead of text.")] = False,
    tol: Tolerance = 1e-6,
    *,
    settings: Settings,
    reading: Reading,
) -> int:
    """Fit a certified model and save it, or cross-validate it."""
    if save is not None:
        paths.require_output("--save", save, file)
    elif cv is None or probability or format is Format.libsvm:
        raise InputError("fit needs --save MODEL, unless it is only to cross-validate with --cv K")
    if probability and problem_of(settings).target is not Target.PAIRS:
        able = ", ".join(name for name, each in FORMULATIONS.items() if each.target is Target.PAIRS)
        raise InputError(
            f"--probability does not apply to --formulation {settings.formulation}, only to {able}"
        )
    say = partial(typer.echo, err=as_json)

    asked, data = posed(file, reading, settings)
    problem = asked
    if problem.name == "svdd" and problem.is_precomputed:
        raise InputError(
            "svdd needs K(x, x) to predict, which a precomputed kernel lacks for a new row. "
            "Use --formulation one-class"
        )
    training = prepare(data, problem, settings, say)
    if save is not None and format is Format.libsvm:
        libsvm_writer.require_writable(save, _outline(problem, training, data, settings))
    report: dict[str, Any] = {"formulation": problem.name, "data": account(data, training)}
    found = None
    if tune:
        problem, report["tuning"] = tuned(problem, training, settings, cv, tol)
        say(report["tuning"]["summary"])
    elif cv is not None:
        found = cross_validated(problem, training, folds(problem.target, training, cv), tol)
        report["cross_validation"] = {"folds": cv} | found.to_dict()
        say(found)

    if save is not None:
        result = fitted(problem, training, tol)
        say(result)
        model = result.model
        say(found := on_training_rows(problem, training, model))
        if probability and result.pairs is not None:
            model = replace(model, probability=sigmoids(problem, result.pairs, tol))
        _for_files(model, problem, training, data, settings).save(save, format)
        say(f"Saved {save}")
        report |= {
            "kernel": str(model.kernel),
            "objective": result.objective,
            "gap": result.gap,
            "support": result.support,
            "training": found.to_dict(),
            "model": str(save),
        }
    report["advice"] = advice(asked, problem, training, found)
    for line in report["advice"]:
        say(line)
    if as_json:
        typer.echo(json.dumps(report, indent=2))
    return 0


def _outline(problem: Problem, training: Training, data: Dataset, settings: Settings) -> Model:
    """A model without coefficients, which shows before any solve what its file must hold."""
    classes = np.unique(training.y) if problem.target.has_classes else None
    model = Model(problem.kernel, training.X[:0], np.zeros(0), 0.0, classes=classes)
    return _for_files(model, problem, replace(training, columns=None), data, settings)


def _for_files(
    model: Model, problem: Problem, training: Training, data: Dataset, settings: Settings
) -> Model:
    """`model` with all that `predict` needs to read, prepare and score a file like `data`."""
    if training.columns is not None:
        model = _on_all_columns(model, training.columns, data.X.shape[1])
    relabelled = training.classes is not None and model.classes is not None
    rest = relabelled and problem.target is not Target.LEVELS and len(np.unique(data.y)) > 2  # type: ignore[arg-type]
    metadata = {**model.metadata, "schema": asdict(data.schema), "one_against_the_rest": rest}
    metadata["problem"] = {"formulation": problem.name, **problem.arguments}  # for audit
    if settings.class_weight:
        metadata["problem"]["class_weight"] = settings.class_weight
    if problem.variant.takes("tau"):
        metadata["tau"] = problem.value("tau")
    if problem.target is Target.UNUSED:
        metadata["one_class"] = True
        if training.classes is not None:
            metadata["positive"] = str(training.classes[1])
    if problem.target is Target.ORDER and training.classes is not None:
        metadata["levels"] = training.classes.tolist()
    return replace(
        model,
        classes=training.classes if relabelled else model.classes,
        feature_names=None if data.schema.strings else data.feature_names,
        inputs=data.schema.inputs,
        mean=training.mean,
        scale=training.scale,
        metadata=metadata,
    )


def _on_all_columns(model: Model, columns: Ints, width: int) -> Model:
    """A linear model of some `columns`, with a weight of 0 for each of the others."""
    assert model.w is not None
    known = sp.coo_matrix(model.w.reshape(len(columns), -1))
    w = sp.csc_matrix((known.data, (columns[known.row], known.col)), (width, known.shape[1]))
    if width * known.shape[1] <= MOST_DENSE_WEIGHTS:
        w = w.toarray().reshape(width, *model.w.shape[1:])
    return replace(model, w=w, vectors=sp.csr_matrix((0, width)), n_features=width)
