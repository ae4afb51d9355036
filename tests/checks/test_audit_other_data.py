"""`audit` does not certify a scikit-learn model on data that it does not fit."""

import numpy as np
import pytest
from reference_libsvm import LABELS, X
from sklearn.multiclass import OneVsRestClassifier
from sklearn.svm import SVC

from qpsvm import audit
from qpsvm.errors import InputError

y = LABELS["four"]


def test_a_large_column_does_not_excuse_a_shift_of_the_others():
    # α is optimal for the shifted rows too, but the model keeps the old ones.
    old, new = (np.column_stack([X + shift, np.full(len(X), 1e4)]) for shift in (0, 0.009))
    model = SVC(gamma=0.4, tol=1e-9).fit(old, y)
    assert audit(model, old, y, tol=1e-4)
    for report in audit(model, new, y, tol=1e-4).values():
        assert report.failures == [report.stationarity]


@pytest.mark.filterwarnings("ignore:Label")
def test_a_label_without_an_svm_must_be_constant():
    Y = np.column_stack([y == 5, y > 0, 0 * y])
    model = OneVsRestClassifier(SVC(tol=1e-9)).fit(X, Y)
    assert audit(model, X, Y, tol=1e-3)
    with pytest.raises(InputError, match="not what this model was fitted on"):
        audit(model, X, Y[:, :2])
    Y[:40, 2] = 1
    with pytest.raises(InputError, match="label 2 was 0 in every row"):
        audit(model, X, Y, tol=1e-3)
