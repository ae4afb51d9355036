"""The Python end of the page: one JSON request in, one JSON reply out."""

import base64
import logging

import numpy as np
from pydantic import ValidationError
from pydantic_core import to_json

from qpsvm.errors import InputError, QPSVMError, TooLargeError
from qpsvm.lab import controls, export, fits, mathematics, upload
from qpsvm.lab.frame import frame
from qpsvm.lab.presets import PRESETS
from qpsvm.lab.state import (
    MAX_FILE_BYTES,
    MAX_MESSAGE,
    MAX_POINTS,
    REQUEST,
    Begin,
    Show,
    State,
    Upload,
)
from qpsvm.plot import style


class Session:
    """Answers a page. `state` and `fits` are those of the last frame that it asked for."""

    def __init__(self, own: State | None = None) -> None:
        self.presets = PRESETS if own is None else {"Your data": own} | PRESETS
        self.state: State | None = None
        self.fits: list[fits.Fit] = []

    def answer(self, message: str) -> str:
        """The reply to a message. Whatever goes wrong, it is a reply: ``{"error": words}``."""
        try:
            if len(message) > MAX_MESSAGE:
                raise TooLargeError(f"a message may have up to {MAX_MESSAGE:,} characters")
            with np.errstate(all="ignore"):  # what overflows is not drawn
                reply = self._reply(REQUEST.validate_json(message))
        except ValidationError as error:
            first = error.errors()[0]
            names = [part for part in first["loc"] if isinstance(part, str)] or ["the message"]
            reply = {"error": f"{names[-1]}: {first['msg']}"}
        except QPSVMError as error:
            reply = {"error": str(error)}
        except Exception as error:  # the page waits for a reply, and a lecture must go on
            logging.getLogger(__name__).debug("no answer", exc_info=True)
            reply = {"error": f"unexpected {type(error).__name__}: {error}"}
        return to_json(reply, inf_nan_mode="null", fallback=lambda array: array.tolist()).decode()

    def _reply(self, request: Begin | Show | Upload) -> dict[str, object]:
        if isinstance(request, Upload):
            try:
                content = base64.b64decode(request.content, validate=True)
            except ValueError:
                raise InputError("the file did not arrive in base 64") from None
            return {"state": upload.from_file(content)}
        if isinstance(request, Show):
            return self._show(request.ask, request.state)
        if request.ask == "warm-up":
            fits.warm_up()
            return {}
        limits = {"points": MAX_POINTS, "bytes": MAX_FILE_BYTES}
        # Green is the colour of slack.
        colours = [colour for colour in style.COLOURS if colour != style.GREEN]
        return controls.menus() | {"presets": self.presets, "limits": limits, "colours": colours}

    def _show(self, what: str, state: State) -> dict[str, object]:
        found = [fits.fit(state, choice) for choice in state.choices]
        if what == "figure":
            return {"png": base64.b64encode(export.figure(found)).decode()}
        if what == "python":
            return {"python": export.python(state, found)}
        if what == "derivation":
            return {"steps": mathematics.derivation(fits.unchecked(state.points, state.choices[0]))}
        self.state, self.fits = state, found
        return {"panels": [frame(fit, state.window) for fit in found]}
