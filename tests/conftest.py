import os
import runpy
import sys
from pathlib import Path

import pytest
from matplotlib.image import imread


@pytest.fixture(scope="session")
def data():
    """The folder of public data sets that QPSVM_DATA names; tests that need it skip without it."""
    if "QPSVM_DATA" not in os.environ:
        pytest.skip("set QPSVM_DATA to a folder of public data sets")
    return Path(os.environ["QPSVM_DATA"])


EXPERIMENTS = Path(__file__).parent.parent / "experiments"


@pytest.fixture
def run(monkeypatch, capsys, tmp_path):
    """Run an experiment in its quick form, and return its tables: lists of rows by name."""

    def run(name, *arguments):
        figure = tmp_path / "figure.png"
        monkeypatch.syspath_prepend(EXPERIMENTS)
        monkeypatch.setattr(sys, "argv", [name, "--quick", "--figure", str(figure), *arguments])
        runpy.run_path(str(EXPERIMENTS / f"{name}.py"), run_name="__main__")
        assert imread(figure).std() > 0.05
        tables = []
        for block in capsys.readouterr().out.split("\n\n"):
            lines = [line[1:-1].split(" |") for line in block.splitlines() if line[:2] == "| "]
            cells = [[value(cell.strip()) for cell in line] for line in lines]
            tables += [[dict(zip(cells[0], row, strict=True)) for row in cells[1:]]] * bool(cells)
        return tables

    return run


def value(text):
    try:
        return float(text)
    except ValueError:
        return text
