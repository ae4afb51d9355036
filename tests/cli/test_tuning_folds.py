"""``fit --standardize --tune`` against scikit-learn's search over a pipeline."""

import json

import numpy as np
import pytest
from sklearn.datasets import dump_svmlight_file
from sklearn.model_selection import GridSearchCV, KFold, StratifiedKFold
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, SVR

from qpsvm import Model
from qpsvm.cli import main, training

rng = np.random.default_rng(0)
X = rng.standard_t(2, (60, 4)) * [1, 30, 0.1, 0]
X[7, 3] = 0.5  # constant in the fold that holds this row out
TARGET = np.tanh(X[:, 0]) + np.tanh(X[:, 1] / 30) + rng.normal(0, 0.3, 60)
LABELS = np.digitize(TARGET, [-0.4, 0.4])


def fit(folder, points, y, options, status=0):
    dump_svmlight_file(points, y, str(folder / "train"), zero_based=False)
    line = ["fit", str(folder / "train"), "--save", str(folder / "model"), *options.split()]
    assert main([*line, "--standardize", "--tune", "--json"]) == status


@pytest.mark.parametrize("sparse", [False, True])
@pytest.mark.parametrize("kind", ["l1", "svr"])
def test_the_scaler_is_fitted_inside_each_fold(kind, sparse, tmp_path, monkeypatch, capsys):
    if sparse:
        monkeypatch.setattr(training, "MAX_CENTRED_ENTRIES", 0)
    y, peer, folds, score, unit = {
        "l1": (LABELS, SVC, StratifiedKFold, "accuracy", 1),
        "svr": (TARGET, SVR, KFold, "r2", TARGET.std()),
    }[kind]
    fit(tmp_path, X, y, f"--formulation {kind}")
    tuning = json.loads(capsys.readouterr().out)["tuning"]

    scaler = StandardScaler(with_mean=not sparse)
    usual = 1 / (4 * scaler.fit_transform(X).var())
    grid = {"m__C": unit * 4.0 ** np.arange(-2, 5), "m__gamma": usual * 4.0 ** np.arange(-3, 3)}
    pipeline = Pipeline([("scaler", scaler), ("m", peer(tol=1e-9))])
    expected = GridSearchCV(pipeline, grid, cv=folds(shuffle=True, random_state=0)).fit(X, y)
    assert tuning[score] == pytest.approx(expected.best_score_, abs=1e-4)
    assert [*tuning["best"].values()] == pytest.approx([*expected.best_params_.values()])
    found = Model.load(tmp_path / "model").predict(X)
    assert found == pytest.approx(expected.predict(X), abs=1e-3)


def test_unused_features_do_not_change_the_tuning(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(training, "MAX_CENTRED_ENTRIES", 0)
    scores = []
    for points in (X, np.c_[np.zeros((60, 2000)), X]):
        fit(tmp_path, points, TARGET, "--formulation svr --kernel linear")
        scores.append(json.loads(capsys.readouterr().out)["tuning"]["r2"])
    assert scores[0] == pytest.approx(scores[1], abs=1e-6)


def test_a_search_in_which_nothing_is_certified_exits_with_1(tmp_path, capsys):
    fit(tmp_path, X[:20], TARGET[:20], "--formulation svr -C 9 --tol 1e-30", status=1)
    assert "scored on every fold" in capsys.readouterr().err
