"""The lab as a widget for notebooks."""

from pathlib import Path

import anywidget
from numpy.typing import ArrayLike

from qpsvm.errors import InputError
from qpsvm.lab import upload
from qpsvm.lab.session import Session
from qpsvm.model import column_names
from qpsvm.runtime.validation import Samples
from qpsvm.solving import Solution

STATIC = Path(__file__).parent / "static"
# A widget is one module, which cannot import its neighbours, so these are joined in this order.
SCRIPTS = (
    "elements.js",
    "chart.js",
    "pictures.js",
    "controls.js",
    "panel.js",
    "link.js",
    "page.js",
)
MODULE = "\n".join((STATIC / name).read_text("utf-8") for name in SCRIPTS)


class Lab(anywidget.AnyWidget):
    """The page of ``qpsvm lab``, in a notebook: make it the last line of a cell.

    Parameters
    ----------
    X, y : array_like, optional
        Points to start from: one or two features with up to three classes, or one feature with a
        real target.
    """

    _esm = MODULE
    _css = (STATIC / "lab.css").read_text("utf-8")

    def __init__(self, X: Samples | None = None, y: ArrayLike | None = None) -> None:
        if (X is None) != (y is None):
            raise InputError("give the lab both X and y, or neither")
        own = None if X is None or y is None else upload.from_arrays(X, y, column_names(X))
        super().__init__()
        self._session = Session(own)
        self.on_msg(self._received)

    @property
    def solutions(self) -> list[Solution | None]:
        """The answer that each panel now shows, or None where it has none."""
        return [fit.solution for fit in self._session.fits]

    def _received(self, _widget: object, message: object, _buffers: object) -> None:
        match message:
            case {"id": str(number), "text": str(text)}:
                self.send({"id": number, "text": self._session.answer(text)})
