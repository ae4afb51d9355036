"""``qpsvm audit``: certify a saved model against the data that it was trained on."""

import json
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from inspect import signature
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import typer

from qpsvm import checks
from qpsvm.checks.saved import formulation_for
from qpsvm.cli import foreign, paths
from qpsvm.cli.names import FORMULATIONS, Target
from qpsvm.cli.options import Reading, Tolerance
from qpsvm.cli.predict import schema_of
from qpsvm.cli.problem import require_arguments
from qpsvm.cli.training import class_factors
from qpsvm.datasets import Dataset
from qpsvm.errors import InputError, KernelNotPSDError, NotCertifiedError
from qpsvm.formulations import Formulation
from qpsvm.model import Model
from qpsvm.runtime.plain import plain
from qpsvm.runtime.validation import Labels, option

# A model of these has its multipliers as coefficients.
AUDITED = [
    name
    for name, variant in FORMULATIONS.items()
    if variant.target in (Target.PAIRS, Target.VALUES, Target.UNUSED)
]
SHOWN = {"C": "C", "nu": "ν", "epsilon": "ε", "tau": "τ"}  # stated even at their defaults
SVM_TRAIN_TOL = 1e-3  # its default -e

_problem = partial(typer.Option, rich_help_panel="The problem, where fit has not recorded it")


def audit(
    model_file: Annotated[
        Path, typer.Argument(metavar="MODEL", help="A file that svm-train or fit saved.")
    ],
    file: Annotated[Path, typer.Argument(metavar="FILE", help="The data that it was trained on.")],
    formulation: Annotated[
        str | None,
        _problem(metavar="NAME", help=", ".join(AUDITED) + ".", show_default="the model's"),
    ] = None,
    C: Annotated[
        float | None, _problem("-C", "--C", "-c", help="The price of slack.", show_default="1")
    ] = None,
    nu: Annotated[float | None, _problem("--nu", "-n", help="ν.", show_default="0.5")] = None,
    epsilon: Annotated[
        float | None,
        _problem("--epsilon", "-p", help="The half-width of ε-SVR's tube.", show_default="0.1"),
    ] = None,
    tau: Annotated[float | None, _problem(help="Which quantile.", show_default="0.5")] = None,
    delta: Annotated[
        float | None, _problem(help="Where Huber's loss turns linear.", show_default="1")
    ] = None,
    bias: Annotated[
        bool | None, _problem("--bias/--no-bias", help="Whether f has a b.", show_default="yes")
    ] = None,
    class_weight: Annotated[
        list[str] | None,
        _problem(
            metavar="LABEL=WEIGHT",
            help="Multiply C for a class. May be repeated, or be 'balanced'.",
        ),
    ] = None,
    tol: Tolerance = 1e-6,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON instead of text.")] = False,
    *,
    reading: Reading,
) -> int:
    """Certify a saved model, LIBSVM's or ours, against its training data.

    The exit status is 0 if it is optimal, 1 if that is not proved, and 2 for bad input.
    """
    say = partial(typer.echo, err=as_json)
    model = Model.load(model_file)
    data = _training_data(model, model_file, file, reading)
    say(f"Read {data}")
    if model.metadata.get("one_class"):
        data = _of_one_class(model, data)

    given = {"C": C, "nu": nu, "epsilon": epsilon, "tau": tau, "delta": delta, "bias": bias}
    given |= {"class_weight": class_weight or None}  # type: ignore[dict-item]
    declare, parameters = _claimed(model, formulation, given)
    problem = _stated(declare or formulation_for(model, data.y is not None), parameters, model)

    try:
        report = checks.audit(
            model, data.X, _labels(model, data), tol=tol, formulation=declare, **parameters
        )
    except KernelNotPSDError as error:  # the files are sound, but there is no optimum to prove
        raise NotCertifiedError(f"not certified: {error}") from error
    if as_json:
        typer.echo(json.dumps(plain(report.to_dict()) | {"problem": problem}, indent=2))
    else:
        say(str(report))
    say(f"{'Certified optimal' if report.ok else 'NOT certified'}: {problem}")
    if not report.ok:
        say(_advice(model, tol))
    return 0 if report.ok else 1


def _training_data(model: Model, model_file: Path, file: Path, reading: Reading) -> Dataset:
    if not model.any_width:
        return paths.read(file, reading, like=schema_of(model, model_file))
    data, serials = foreign.read(model, file, reading)
    if serials is None:
        return data
    order = np.argsort(serials)  # row k of the matrix is the sample with the serial number k
    if not np.array_equal(serials[order], np.arange(1, len(order) + 1)):
        raise InputError(f"{file}: its rows need the serial numbers 0:1 to 0:{len(order)}")
    return replace(data, X=data.X[order], y=None if data.y is None else data.y[order])


def _of_one_class(model: Model, data: Dataset) -> Dataset:
    """The rows that `fit` used, without their labels."""
    label = model.metadata.get("positive")
    if label is None or data.y is None:
        return replace(data, y=None)
    return replace(data, X=data.X[np.flatnonzero(data.y.astype(str) == label)], y=None)


def _labels(model: Model, data: Dataset) -> Labels | None:
    """The targets, in the model's terms if `fit` set one class against the rest."""
    if data.y is None or model.classes is None or not model.metadata.get("one_against_the_rest"):
        return data.y
    return model.classes[(data.y.astype(str) == model.classes[1]).astype(np.intp)]


def _claimed(
    model: Model, name: str | None, given: dict[str, Any]
) -> tuple[Callable[..., Formulation] | None, dict[str, Any]]:
    """The formulation, if known, and its arguments: as given, or else as fit recorded them."""
    recorded = model.metadata.get("problem")
    parameters = dict(recorded) if isinstance(recorded, dict) else {}
    own = parameters.pop("formulation", None)
    if name is None:
        name = own if own in AUDITED else None
    elif (name := option("--formulation", name.lower(), AUDITED)) != own:
        parameters = {}
    parameters |= {key: value for key, value in given.items() if value is not None}
    if name is not None:
        require_arguments(name, parameters)
        parameters |= FORMULATIONS[name].fixed
    if "class_weight" in parameters and model.classes is not None:
        factors = class_factors(parameters["class_weight"], model.classes)
        if not isinstance(factors, str):
            factors = {model.classes[k].item(): weight for k, weight in factors.items()}
        parameters["class_weight"] = factors
    return None if name is None else FORMULATIONS[name].declare, parameters


def _stated(declare: Callable[..., Formulation], parameters: dict[str, Any], model: Model) -> str:
    """The problem in words, so that a default which was not meant shows."""
    takes = signature(declare).parameters
    values = {name: takes[name].default for name in SHOWN if name in takes} | parameters
    settings = [f"{SHOWN.get(name, name)} = {value}" for name, value in values.items()]
    return ", ".join([declare.__name__, *settings, str(model.kernel)])


def _advice(model: Model, tol: float) -> str:
    """The usual causes: other parameters than those of training, or svm-train's loose tolerance."""
    if "problem" in model.metadata:
        return "Audit it with the rows and parameters of its fit. It has no record of --sample."
    advice = "This model file does not store C, ν, ε or class weights: give those of its training."
    kind = model.metadata.get("svm_type")
    sizes, counts = np.unique(np.abs(model.coef[model.coef != 0]), return_counts=True)
    if kind in ("c_svc", "epsilon_svr", "nu_svr") and len(sizes) > 1 and counts.max() > 1:
        common = sizes[counts.argmax()]
        advice += f" {counts.max():,} coefficients are ±{common:g}, as at a bound of that C."
    if kind is not None and tol < SVM_TRAIN_TOL:
        advice += (
            f" svm-train stops at -e {SVM_TRAIN_TOL:g} by default; train with a smaller one, or "
            "pass the --tol that you need."
        )
    return advice
