"""The lab: a page that shows an SVM together with the optimisation behind it.

The page holds a `State` and sends it whole. A `Session` answers with all that is to be drawn, so
the JavaScript in static/ knows nothing of SVMs. `Lab` carries these messages in a notebook, and
`server` for ``qpsvm lab``.
"""

from importlib.util import find_spec

_EXTRA = ("anywidget", "latex2mathml", "pydantic", "starlette", "uvicorn", "websockets")
if _missing := [name for name in _EXTRA if find_spec(name) is None]:
    raise ModuleNotFoundError(
        f"the lab needs {', '.join(_missing)}. Install its extra: in qpsvm's folder, run "
        'pip install ".[lab]"'
    )

from qpsvm.lab.widget import Lab  # noqa: E402

__all__ = ["Lab"]
