"""Redraw the figures in this folder, by running the examples that save them."""

import contextlib
import re
from pathlib import Path

FOLDER = Path(__file__).resolve().parent
with contextlib.chdir(FOLDER):
    for name in ("../teaching.md", "../../README.md"):
        page = Path(name).read_text("utf-8")
        exec("\n".join(re.findall(r"^```python\n(.*?)^```", page, re.M | re.S)), {})
