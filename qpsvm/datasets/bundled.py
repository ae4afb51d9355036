"""The small real data sets that are installed with scikit-learn."""

from qpsvm.datasets.dataset import Dataset, Schema
from qpsvm.runtime.validation import option

NAMES = ("breast_cancer", "diabetes", "digits", "iris", "wine")


def load(name: str) -> Dataset:
    """One of "breast_cancer", "diabetes" (regression), "digits", "iris" and "wine", unscaled."""
    import sklearn.datasets

    loader = getattr(sklearn.datasets, f"load_{option('name', name, NAMES)}")
    bunch = loader(scaled=False) if name == "diabetes" else loader()
    y = bunch.target_names[bunch.target] if "target_names" in bunch else bunch.target
    d = bunch.data.shape[1]
    schema = Schema(d, [*map(str, bunch.feature_names), "target"], target=d)
    return Dataset(bunch.data, y, name, "column 'target'", schema)
