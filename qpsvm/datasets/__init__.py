"""Data files as people save them, and a few small real data sets."""

from qpsvm.datasets.bundled import load
from qpsvm.datasets.dataset import Dataset, Schema
from qpsvm.datasets.files import read
from qpsvm.datasets.libsvm import MAX_FEATURE_INDEX

__all__ = ["MAX_FEATURE_INDEX", "Dataset", "Schema", "load", "read"]
