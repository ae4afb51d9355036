"""The pytest plugin of qpsvm: the fixture ``kkt_baseline`` and the flag ``--kkt-update``.

pytest loads this module at the start of every project's tests. So it lives outside the package,
and imports qpsvm and NumPy only once a test checks a baseline.
"""

from __future__ import annotations

import itertools
import re
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from qpsvm import Formulation, KKTReport, Solution
    from qpsvm.problems import Problem

FOLDER = "kkt_baselines"
LONGEST_NAME = 100  # characters; Windows limits a whole path to 260
WRITTEN = "kkt_baseline_written"  # a property of a test's report, which xdist hands on
CHECKED = pytest.StashKey[set[Path]]()


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.getgroup("qpsvm").addoption(
        "--kkt-update",
        action="store_true",
        help="Record the KKT baselines that are missing or have moved, from certified answers.",
    )


@pytest.fixture
def kkt_baseline(request: pytest.FixtureRequest) -> Callable[..., KKTReport]:
    """Fail, saying what moved, unless an answer is an optimum of the recorded problem.

    Call it with a qpsvm Solution, or with a formulation and your solver's alpha, coef, b or w.
    `tol` is the certificate's. Tests of one module that give the same `name` share a baseline.
    Run pytest with --kkt-update to record it.
    """
    checked = request.config.stash.setdefault(CHECKED, set())
    calls = itertools.count(1)

    def check(
        formulation: Solution | Formulation | Problem,
        *,
        name: str | None = None,
        tol: float = 1e-6,
        **answer: Any,
    ) -> KKTReport:
        __tracebackhide__ = True
        from qpsvm.testing import baseline

        stem = _test_stem(request.node, next(calls)) if name is None else _safe(name)
        path = request.path.parent / FOLDER / request.path.stem / f"{stem}.json"
        update, remedy = request.config.getoption("kkt_update"), "run pytest with --kkt-update"
        if path in checked:  # or tests that share a baseline would overwrite each other's
            update, remedy = False, "give it another name: an earlier check agrees with this file"
        report, reasons = baseline.check(path, formulation, tol, answer, update, remedy)
        checked.add(path)
        if reasons:
            request.node.user_properties.append((WRITTEN, "\n  ".join([str(path), *reasons])))
        return report

    return check


def pytest_terminal_summary(terminalreporter: Any, config: pytest.Config) -> None:
    if not config.getoption("kkt_update"):
        return
    written = {
        text
        for report in itertools.chain.from_iterable(terminalreporter.stats.values())
        for key, text in getattr(report, "user_properties", ())
        if key == WRITTEN
    }
    terminalreporter.section(f"KKT baselines written: {len(written)}")
    for text in sorted(written):
        terminalreporter.line(text)


def _test_stem(test: pytest.Item, call: int) -> str:
    """Such as ``TestFit.test_iris-rbf``, with ``@2`` for the test's second baseline."""
    classes = [node.name for node in test.listchain() if isinstance(node, pytest.Class)]
    function, bracket, parameters = test.name.partition("[")
    stem = ".".join([*classes, function])
    if bracket:
        stem += f"-{_safe(parameters.removesuffix(']'))}"
    return stem if call == 1 else f"{stem}@{call}"


def _safe(text: str) -> str:
    """`text` as part of a file name. Different texts stay apart, even where case is ignored."""
    safe = re.sub(r"[^a-z0-9_.=+-]+", "_", text.lower())[:LONGEST_NAME]
    return text if safe == text else f"{safe}-{zlib.crc32(ascii(text).encode()):08x}"
