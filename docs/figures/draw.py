"""Redraw the figures in this folder, by running the examples of teaching.md in it."""

import contextlib
import re
from pathlib import Path

FOLDER = Path(__file__).resolve().parent
page = (FOLDER.parent / "teaching.md").read_text("utf-8")
with contextlib.chdir(FOLDER):
    exec("\n".join(re.findall(r"^```python\n(.*?)^```", page, re.M | re.S)), {})
