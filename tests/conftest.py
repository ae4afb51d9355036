import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def data():
    """The folder of public data sets that QPSVM_DATA names; tests that need it skip without it."""
    if "QPSVM_DATA" not in os.environ:
        pytest.skip("set QPSVM_DATA to a folder of public data sets")
    return Path(os.environ["QPSVM_DATA"])
