"""A pytest plugin that runs the installed scikit-learn's SVM tests, unchanged, on our estimators.

    PYTHONPATH=tests/estimators python -m pytest -p scikit_suite --noconftest -c /dev/null \\
        --pyargs sklearn.svm.tests.test_svm sklearn.svm.tests.test_sparse

It replaces the classes in `sklearn.svm`, so it needs a process of its own.
"""

import inspect
import re

import pytest
from sklearn import svm

from qpsvm import estimators

NAMES_AN_ESTIMATOR = re.compile(rf"\b({'|'.join(estimators.__all__)})\b")

W_IS_ZERO = "The optimum is w = 0. LIBSVM returns its rounding error as a model; we say so."
# The test, a part of the message that it fails with, and why the difference stays.
DIFFERENCES = {
    "test_sparse_oneclasssvm": ("w = 0, to rounding", W_IS_ZERO),
    "test_n_iter_libsvm": ("w = 0, to rounding", W_IS_ZERO),
    "test_bad_input": (
        "DID NOT RAISE",
        "scikit-learn cannot predict sparse rows after a dense fit. We can.",
    ),
    "test_svr_errors": (
        "must return the 2 × 2 Gram block",
        "scikit-learn fits two samples to a 1 × 1 kernel matrix. We refuse at once.",
    ),
    "test_svc_nonfinite_params": (
        "beyond the range of float64",
        "Both raise ValueError. Ours comes before the fit, so it names no coefficients.",
    ),
    "test_custom_kernel_not_array_input": (
        "= score(",
        "It wants two scores equal to the last bit, and our linear kernel predicts from w.",
    ),
    "test_probability_raises_futurewarning": (
        "DID NOT WARN",
        "scikit-learn is removing probability=True. It stays here, so the warning would be false.",
    ),
    "test_tweak_params": ("Arrays are not equal", "It edits the private _dual_coef_."),
    "test_svc_raises_error_internal_representation": (
        "_n_support",
        "It edits the private _n_support.",
    ),
}


def pytest_configure():
    for name in estimators.__all__:
        setattr(svm, name, getattr(estimators, name))


@pytest.fixture
def global_random_seed():
    return 42  # the default of scikit-learn's conftest.py, which is not loaded


def pytest_collection_modifyitems(items):
    """The others test LinearSVC and LinearSVR."""
    items[:] = [i for i in items if NAMES_AN_ESTIMATOR.search(code_of(i.function))]


def code_of(function):
    """Its source with the decorators, but without comments and docstrings."""
    return re.sub(r'(?s:""".*?""")|#.*', "", inspect.getsource(function))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item):
    try:
        return (yield)
    except (Exception, pytest.fail.Exception) as error:
        message, reason = DIFFERENCES.get(item.originalname, (None, None))
        if message and message in str(error):
            pytest.xfail(reason)
        raise
