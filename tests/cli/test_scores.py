"""How `qpsvm predict` scores a ranking, against a count of all pairs."""

import numpy as np
import pytest
from sklearn.datasets import dump_svmlight_file

from qpsvm import Ranking, solve
from qpsvm.cli import main


@pytest.mark.parametrize("levels", [1, 2, 5, 1000])
def test_a_ranking_is_scored_by_its_pairs_and_equal_scores_are_wrong(levels, tmp_path, capsys):
    rng = np.random.default_rng(levels)
    X, y = rng.integers(1, 7, (200, 1)), rng.integers(levels, size=200)
    model = solve(Ranking([[0], [1]], [0, 1])).model  # f(x) = x
    model.save(tmp_path / "model")
    dump_svmlight_file(X, y, str(tmp_path / "test"), zero_based=False)
    assert main(["predict", str(tmp_path / "model"), str(tmp_path / "test")]) == 0
    above = y[:, None] > y
    count = f"({(above & (X > X.T)).sum():,} of {above.sum():,})"
    assert (count if levels > 1 else "Not scored") in capsys.readouterr().err
