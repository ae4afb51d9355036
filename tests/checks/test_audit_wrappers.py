"""`audit` finds the SVMs inside scikit-learn's wrappers, and the rows that each one saw."""

import json

import numpy as np
import pandas as pd
import pytest
from sklearn.calibration import CalibratedClassifierCV
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import KFold
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, LinearSVC

from qpsvm import KKTReport, audit
from qpsvm.errors import InputError

rng = np.random.default_rng(0)
CODES = np.arange(60) % 3
X = rng.normal(size=(60, 4)) + np.eye(4)[CODES]
THREE, TWO = np.array(["pear", "apple", "fig"])[CODES], np.where(CODES == 0, 7, 3)
WEIGHT = rng.uniform(0.5, 3, 60)
TOL = 1e-4  # LIBSVM keeps kernel values in float32


def svc():
    return SVC(tol=1e-10)


@pytest.mark.parametrize("inner", [svc(), LinearSVC(tol=1e-10)], ids=["SVC", "LinearSVC"])
def test_each_class_against_the_rest(inner):
    model = OneVsRestClassifier(inner).fit(X, THREE)
    assert audit(model, X, THREE, tol=TOL).ok
    model.estimators_[1].intercept_ += 0.5
    verdicts = {key: part.ok for key, part in audit(model, X, THREE, tol=TOL).items()}
    assert verdicts == {"apple": True, "fig": False, "pear": True}
    report = audit(OneVsRestClassifier(inner).fit(X, TWO), X, TWO, tol=TOL)
    assert isinstance(report, KKTReport) and report.ok


@pytest.mark.filterwarnings("ignore:Label")
def test_several_labels_a_row():
    Y = np.c_[CODES == 0, np.ones(60), X[:, 3] > 0].astype(int)
    report = audit(OneVsRestClassifier(svc()).fit(X, Y), X, Y, tol=TOL)
    assert report.ok and list(report) == [0, 2]


@pytest.mark.parametrize("cv", [3, KFold(3, shuffle=True, random_state=0)], ids=["3", "shuffled"])
@pytest.mark.parametrize("ensemble", [True, False])
@pytest.mark.parametrize("y", [TWO, THREE], ids=["two", "three"])
def test_each_fold_of_a_calibration(y, ensemble, cv):
    model = CalibratedClassifierCV(svc(), cv=cv, ensemble=ensemble).fit(X, y, sample_weight=WEIGHT)
    assert audit(model, X, y, WEIGHT, tol=TOL).ok
    assert not audit(model, X, y, tol=TOL)
    model.calibrated_classifiers_[-1].estimator.intercept_[-1] += 0.5
    assert not audit(model, X, y, WEIGHT, tol=TOL)


def test_a_failing_fold_names_rows_of_the_whole_data():
    model = CalibratedClassifierCV(svc(), cv=KFold(2)).fit(X, TWO)
    model.calibrated_classifiers_[0].estimator.intercept_ += 0.5
    report = audit(model, X, TWO, tol=TOL)
    assert report[1].ok and min(report[0].complementarity.rows) >= 30


def test_wrappers_within_wrappers():
    frame, y = pd.DataFrame(X, columns=list("abcd")), pd.Series(THREE)
    inner = OneVsRestClassifier(make_pipeline(StandardScaler(), svc()))
    report = audit(CalibratedClassifierCV(inner, cv=2).fit(frame, y), frame, y, tol=TOL)
    assert report.ok and (1, "fig") in report
    assert len(json.loads(json.dumps(report.to_dict()))["problems"]) == 6


def test_a_frozen_model_is_audited_on_its_own_training_rows():
    model = CalibratedClassifierCV(FrozenEstimator(svc().fit(X[:30], TWO[:30])))
    assert audit(model.fit(X[30:], TWO[30:]), X[:30], TWO[:30], tol=TOL).ok


def test_what_cannot_be_rebuilt_is_an_error():
    unseeded = CalibratedClassifierCV(svc(), cv=KFold(2, shuffle=True)).fit(X, TWO)
    for model, y, message in [
        (unseeded, TWO, "cannot be drawn again"),
        (unseeded, THREE, "classes"),
        (unseeded, None, "needs the y"),
        (OneVsRestClassifier(svc()), TWO, "not fitted"),
    ]:
        with pytest.raises(InputError, match=message):
            audit(model, X, y)
