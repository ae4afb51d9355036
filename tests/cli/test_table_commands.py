"""Text, gaps and kernels from a file to a prediction, against scikit-learn's pipelines."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.model_selection import KFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import SVC, SVR

from qpsvm import Model
from qpsvm.cli import main
from qpsvm.errors import InputError

rng = np.random.default_rng(0)
SIZE, SITE = rng.lognormal(size=50), rng.choice(["east", "north", "south"], 50)
PRICE = np.log(SIZE) + (SITE == "east") + rng.normal(0, 0.2, 50)
TRAIN = pd.DataFrame({"Id": range(50), "site": SITE, "size": SIZE, "price": PRICE})
TRAIN.loc[::4, "size"] = np.nan
TEST = pd.DataFrame({"size": [np.nan, 2, 1], "site": ["north", "west", "east"], "Id": [7, 8, 9]})
FIT = "fit train.csv --formulation svr --gamma 0.5 --save m"


def peer(standardize=False, C=1):
    columns = make_column_transformer(
        (OneHotEncoder(handle_unknown="ignore", sparse_output=False), ["site"]),
        (SimpleImputer(strategy="median"), ["size"]),
    )
    scaler = StandardScaler() if standardize else None
    return make_pipeline(columns, scaler, SVR(C=C, gamma=0.5, tol=1e-9))


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    TRAIN.to_csv("train.csv", index=False)
    TEST.to_csv("test.csv", index=False)

    def run(line, status=0):
        found, captured = main(line.split()), capsys.readouterr()
        assert found == status, captured
        return captured

    return run


@pytest.mark.parametrize("standardize", [False, True])
def test_the_model_remembers_categories_and_medians(run, standardize):
    said = run(f"{FIT} --missing median" + " --standardize" * standardize).out
    assert "left out column 'Id' (ids)" in said
    expected = pytest.approx(peer(standardize).fit(TRAIN, PRICE).predict(TEST), abs=1e-4)
    out, err = run("predict m test.csv")
    assert [*map(float, out.split())] == expected and "'west'" in err
    for table in (TEST, TEST[["site", "size"]].to_numpy()):
        with pytest.warns(UserWarning, match="'west'"):
            assert Model.load("m").predict(table) == expected


def test_a_model_fills_nothing_unasked(run):
    run(f"{FIT} --missing drop")
    assert "--missing median" in run("predict m test.csv", status=2).err
    complete = TRAIN.dropna()
    expected = peer().fit(complete, complete.price).predict(TEST)
    found = run("predict m test.csv --missing median").out.split()
    assert [*map(float, found)] == pytest.approx(expected, abs=1e-4)
    model = Model.load("m")
    with pytest.raises(InputError, match="no value in row 0, column 'size'"):
        model.predict(TEST[:1])
    with pytest.raises(InputError, match="lacks the column 'site'"):
        model.predict(TEST[["size"]])
    with pytest.raises(InputError, match="inputs do not describe"):
        replace(model, inputs=model.inputs[:1]).save("other")


@pytest.mark.parametrize("standardize", [False, True])
def test_each_fold_has_its_own_medians(run, standardize):
    line = f"{FIT} --missing median --tune --json" + " --standardize" * standardize
    tuning = json.loads(run(line).out)["tuning"]
    folds = KFold(shuffle=True, random_state=0)
    scores = cross_val_score(peer(standardize, **tuning["best"]), TRAIN, PRICE, cv=folds)
    assert tuning["r2"] == pytest.approx(scores.mean(), abs=1e-5)


def test_check_takes_such_a_table(run):
    assert "\nAGREE" in run("check train.csv --formulation svr --missing median --sample 30").out


@pytest.mark.parametrize("classes", [2, 3])
def test_a_precomputed_file_is_a_kernel(run, classes):
    points = np.c_[np.log(SIZE), PRICE]
    K, y = (points @ points[:40].T + 1) ** 2, np.digitize(PRICE, [0, 1][: classes - 1])
    lines = [
        f"{y[i]} " + " ".join(f"{j}:{value}" for j, value in enumerate([i + 1, *K[i]]))
        for i in range(50)
    ]
    Path("train").write_text("\n".join(lines[:40]))
    Path("test").write_text("\n".join(lines[40:]))
    C = json.loads(run("fit train --tune --json --save m").out)["tuning"]["best"]["C"]
    expected = SVC(C=C, kernel="precomputed", tol=1e-9).fit(K[:40], y[:40]).predict(K[40:])
    assert run("predict m test").out.split() == [*map(str, expected)]
    assert "\nAGREE" in run("check train --positive 0").out
    assert "precomputed" in run("fit train --standardize --save m", status=2).err
