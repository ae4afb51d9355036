"""From a choice to the library's answer: the optimum, a round of the SMO or a point of the path."""

import warnings
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import Any

import numpy as np

from qpsvm import kernels, selection
from qpsvm.backends import SMO
from qpsvm.errors import InputError, NotCertifiedError, QPSVMError, TooLargeError
from qpsvm.formulations import Formulation
from qpsvm.formulations.names import FORMULATIONS, Target
from qpsvm.kernels import Kernel
from qpsvm.lab import controls
from qpsvm.lab.presets import PRESETS
from qpsvm.lab.state import Choice, Points, State
from qpsvm.runtime.validation import Floats
from qpsvm.selection.exact import ExactPath
from qpsvm.solving import Replay, Solution, solve

TIME_LIMIT = 3.0  # seconds for one solve
MAX_ROUNDS = 10_000  # of the textbook SMO
MAX_PIECES = 3000  # of a path, which has no time limit
# Each piece of a path factorises the dual's equalities, and Crammer–Singer has one for each sample.
MAX_EQUALITIES = 250
MAX_ROWS = 3000  # constraints: a ranking has one for each pair of samples
# Forming a dense QP, and arithmetic in fractions, cannot be stopped by the time limit.
MAX_ROWS_OF = {"exact": 60, "cvxpy": 1000, "osqp": 1000}
KEPT = 4  # runs and paths: those of both choices, and of the two before
TEXTBOOK = SMO(working_set=2, trace=True)


@dataclass
class Fit:
    """What came of one choice. An answer that is not certified has a `solution` and an `error`.

    `note` says why the mode does not apply, or applies only in part.
    """

    points: Points
    choice: Choice
    formulation: Formulation | None = None
    solution: Solution | None = None
    error: QPSVMError | None = None
    replay: Replay | None = None
    path: ExactPath | None = None
    note: str = ""


def samples(points: Points, choice: Choice) -> tuple[Floats, ...]:
    """X, and y if the formulation takes one. Two classes are −1 and +1, and three are 1, 2, 3."""
    table, target = points.table, FORMULATIONS[choice.formulation].target
    if target is Target.VALUES:
        return table[:, :1], table[:, 1]
    X, codes = table[:, : 1 if points.shape == "line" else 2], table[:, 2].astype(int)
    if target is Target.UNUSED:
        return (X,)
    return X, 2 * codes - 1 if codes.max(initial=0) < 2 else codes + 1


def kernel_arguments(choice: Choice) -> dict[str, float]:
    """The arguments of the kernel."""
    return {name: getattr(choice, name) for name in controls.of_kernel(choice.kernel)}


def arguments(choice: Choice) -> dict[str, Any]:
    """The arguments of the formulation, but for the samples and the kernel."""
    variant, names = FORMULATIONS[choice.formulation], controls.of_formulation(choice.formulation)
    names += ["bias"] if variant.takes("bias") else []
    return {name: getattr(choice, name) for name in names} | variant.fixed


def path_range(choice: Choice) -> tuple[float, float]:
    """The slider's range of C, widened to hold a value that was typed."""
    slider = controls.SLIDERS["C"]
    return min(slider.low, choice.C), max(slider.high, choice.C)


def fit(state: State, choice: Choice) -> Fit:
    """The answer to show for one of the state's choices, or the reason why there is none."""
    if state.mode != "optimum":  # these modes have solvers of their own
        choice = choice.model_copy(update={"backend": "auto", "side": "dual"})
    found = Fit(state.points, choice)
    try:
        found.formulation = _declared(state.points, choice)
        if state.mode == "smo":
            rounds = min(state.step, MAX_ROUNDS) if state.dragging else MAX_ROUNDS
            found.replay = replay = _replay(state.points, choice, rounds)
            found.solution = replay[min(state.step, len(replay) - 1)]
            only_as_shown = state.dragging and len(replay) > state.step
            if replay.solution.status == "limit" and not only_as_shown:
                found.note = f"This slow run was stopped after {len(replay) - 1:,} rounds."
        elif state.mode == "path" and (path := _path_through(found, found.formulation)):
            found.path, found.solution = path, path.at(choice.C)
        else:
            found.solution = _optimum(found.formulation, choice.side, choice.backend)
    except NotCertifiedError as error:
        # A backend that gave up without moving any α left nothing to draw.
        found.solution, found.error = error.solution if len(error.solution.support) else None, error
    except QPSVMError as error:
        found.error = error
    try:
        _ = found.solution and found.solution.model
    except InputError as error:  # a one-class optimum with w = 0 has no boundary to show
        found.solution, found.error = None, error
    return found


@cache
def warm_up() -> None:
    """Compile or load the solvers now, so that no pause comes in the middle of a lecture."""
    for state in (PRESETS["Two moons"], PRESETS["Three classes"]):
        for mode in ("optimum", "smo", "path"):
            for choice in state.choices:
                solution = fit(state.model_copy(update={"mode": mode}), choice).solution
                if solution:
                    solution.model.decision_function(solution.formulation.X)


def unchecked(points: Points, choice: Choice) -> Formulation:
    """The formulation even if its kernel is indefinite, for the sake of its formulas."""
    return _declare(points, choice, kernels.Indefinite(_kernel(choice)))


def _kernel(choice: Choice) -> Kernel:
    return controls.KERNELS[choice.kernel](**kernel_arguments(choice))


def _declare(points: Points, choice: Choice, kernel: Kernel) -> Formulation:
    declare = FORMULATIONS[choice.formulation].declare
    return declare(*samples(points, choice), kernel=kernel, **arguments(choice))


def _declared(points: Points, choice: Choice) -> Formulation:
    target = FORMULATIONS[choice.formulation].target
    sizes = np.unique(points.table[:, 2], return_counts=True)[1]
    if not points.rows:
        raise InputError("click in the picture to add points")
    if len(sizes) == 1 and target not in (Target.VALUES, Target.UNUSED):
        raise InputError("add a point of another class: choose it at the top, then click")
    if len(sizes) > 2 and target is Target.PAIRS:
        raise InputError(
            "this formulation takes two classes. For three, choose WestonWatkins, CrammerSinger "
            "or Ordinal"
        )
    if target is Target.ORDER:
        _require_few((sizes.sum() ** 2 - sizes @ sizes) // 2, MAX_ROWS, "a ranking")
    return _declare(points, choice, _kernel(choice))


def _require_few(rows: int, most: int, what: str) -> None:
    if rows > most:
        raise TooLargeError(
            f"in the lab, {what} takes up to {most:,} constraints, and these points make {rows:,}"
        )


def _optimum(svm: Formulation, side: str, backend: str) -> Solution:
    _require_few(len(svm.target), MAX_ROWS_OF.get(backend, MAX_ROWS), f"the backend {backend}")
    problem = svm.primal if side == "primal" else svm.dual
    try:
        return solve(problem, backend, time_limit=TIME_LIMIT)
    except NotCertifiedError as error:
        if error.solution.status != "limit":
            raise
    # A backend's first use may have spent its time on compiling or importing.
    return solve(problem, backend, time_limit=TIME_LIMIT)


@lru_cache(KEPT)
def _replay(points: Points, choice: Choice, rounds: int) -> Replay:
    svm = _declared(points, choice)
    with suppress(NotCertifiedError):
        _optimum(svm, "dual", "auto")  # where there is none, a witness says more than endless steps
    return Replay(
        solve(
            svm,
            TEXTBOOK,
            max_iter=max(rounds, 1),
            time_limit=TIME_LIMIT,
            strict=False,
            refine=False,
        )
    )


def _path_through(found: Fit, svm: Formulation) -> ExactPath | None:
    """The path that holds the choice's C. If there is none, the fit's note says why."""
    choice = found.choice
    if "C" not in controls.of_formulation(choice.formulation):
        found.note = "This formulation has no C, so this is its one optimum."
        return None
    if len(svm.cost) > MAX_EQUALITIES:
        found.note = "Each C is solved afresh here, since the path of so many points is slow."
        return None
    path = _path(found.points, choice.model_copy(update={"C": 1.0}), path_range(choice))
    if isinstance(path, ExactPath) and path.range[0] <= choice.C <= path.range[1]:
        return path
    reason = path.stopped if isinstance(path, ExactPath) else path
    found.note = f"Each C is solved afresh here, since {reason}"
    return None


@lru_cache(KEPT)
def _path(points: Points, choice: Choice, span: tuple[float, float]) -> ExactPath | str:
    """The path in C, or the reason why it has none."""
    declare, settings = FORMULATIONS[choice.formulation].declare, arguments(choice)
    settings["C"] = span
    try:
        with warnings.catch_warnings(action="ignore"):  # a path says itself why it `stopped`
            return selection.exact_path(
                declare,
                *samples(points, choice),
                kernel=_kernel(choice),
                max_pieces=MAX_PIECES,
                **settings,
            )
    except QPSVMError as error:
        return str(error)
