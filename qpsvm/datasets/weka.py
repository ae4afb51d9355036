"""Weka's ARFF files, parsed by liac-arff."""

import arff
import numpy as np
import pandas as pd

from qpsvm.datasets.table import Table
from qpsvm.errors import InputError
from qpsvm.runtime.validation import require_room


class _Decoder(arff.ArffDecoder):
    def _decode_attribute(self, line: str) -> tuple[str, str | list[str]]:
        name, kind = super()._decode_attribute(line.expandtabs(1))
        return name, "REAL" if kind == "INTEGER" else kind  # as in Weka; liac-arff would truncate


def parse(text: str) -> Table:
    """The samples of `text`. A nominal attribute is text, even if its values are digits."""
    try:
        content = _Decoder().decode(text.split("\n"), return_type=arff.DENSE_GEN)
        names, kinds = zip(*content["attributes"], strict=True)
        require_room("Its table", (text.count("\n"), len(names)), "Save it in LIBSVM's format.")
        frame = pd.DataFrame(content["data"], columns=range(len(names)))
    except (arff.ArffException, ValueError) as error:
        reason = str(error).replace(" at line -1", "").replace(" in line -1", "")
        raise InputError(
            f"it is not ARFF with numeric, nominal and string data: {reason}"
        ) from None
    if frame.empty:
        raise InputError("it has a header but no data")
    nominal = [k for k, kind in enumerate(kinds) if isinstance(kind, list)]
    return Table(frame, list(names), np.arange(len(frame)) + 1, nominal=nominal, unit="data row")
