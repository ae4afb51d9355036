"""Each tutorial runs in a Jupyter kernel, and gives the outputs that are stored in it."""

import re
import runpy
from pathlib import Path

import nbformat
import pytest

FOLDER = Path(__file__).parents[2] / "docs" / "tutorials"
# Residuals and allowances, such as 3.1e-15 or a plain 0, follow the machine's rounding.
RESIDUAL = re.compile(r"\d(\.\d)?e[-+]\d+|(?<=absolute )0(?=\))")
each_tutorial = pytest.mark.parametrize(
    "path", sorted(FOLDER.glob("*.ipynb")), ids=lambda path: path.stem
)


def shown(cell):
    """The words that a cell prints, and how many figures it draws."""
    outputs = cell.get("outputs", [])
    text = "".join(each.text for each in outputs if each.get("name") == "stdout")
    figures = sum("image/png" in each.get("data", {}) for each in outputs)
    return RESIDUAL.sub("…", text).split(), figures


@each_tutorial
def test_a_tutorial_gives_its_stored_outputs(path):
    fresh = runpy.run_path(str(FOLDER / "run.py"))["executed"](path)
    for stored, cell in zip(nbformat.read(path, as_version=4).cells, fresh.cells, strict=True):
        assert shown(cell) == shown(stored), f"run python docs/tutorials/run.py\n{cell.source}"


@each_tutorial
def test_a_tutorial_stores_no_warning_and_its_links_lead_to_files(path):
    cells = nbformat.read(path, as_version=4).cells
    assert "stderr" not in [each.get("name") for cell in cells for each in cell.get("outputs", [])]
    text = "\n".join(cell.source for cell in cells if cell.cell_type == "markdown")
    links = re.findall(r"\]\(([^)#]+)", text)
    assert links
    assert [link for link in links if not (FOLDER / link).exists()] == []
