"""Run the tutorials and store their outputs: ``python docs/tutorials/run.py``."""

import base64
import io
import os
import tempfile
from pathlib import Path

import nbformat
from jupyter_client.kernelspec import KernelSpecManager
from jupyter_client.manager import AsyncKernelManager
from nbclient import NotebookClient
from PIL import Image

FOLDER = Path(__file__).resolve().parent
COLOURS = 128  # a palette makes a figure about a third of the size, and looks the same


def executed(path: Path) -> nbformat.NotebookNode:
    """The notebook with fresh outputs, from this Python and this checkout of qpsvm."""
    notebook = nbformat.read(path, as_version=4)
    # With no folders to search, no kernel of the user's can stand in for this interpreter.
    manager = AsyncKernelManager(kernel_spec_manager=KernelSpecManager(kernel_dirs=[]))
    client = NotebookClient(notebook, km=manager, record_timing=False, coalesce_streams=True)
    environment = os.environ | {"PYTHONPATH": str(FOLDER.parent.parent), "MPLBACKEND": ""}
    with tempfile.TemporaryDirectory() as folder:
        return client.execute(cwd=folder, env=environment, cleanup_kc=True)


def smaller(png: str) -> str:
    """A PNG in base 64, with fewer colours."""
    image, file = Image.open(io.BytesIO(base64.b64decode(png))), io.BytesIO()
    image.convert("RGB").quantize(COLOURS, Image.Quantize.FASTOCTREE).save(file, "png")
    return base64.b64encode(file.getvalue()).decode()


if __name__ == "__main__":
    for path in sorted(FOLDER.glob("*.ipynb")):
        notebook = executed(path)
        notebook.metadata.language_info = {"name": "python"}
        for cell in notebook.cells:
            for output in cell.get("outputs", []):
                if "image/png" in output.get("data", {}):
                    output.data["image/png"] = smaller(output.data["image/png"])
        nbformat.write(notebook, path)
