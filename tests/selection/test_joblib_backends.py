"""A search runs on joblib's backends that cannot yield results one by one."""

import pytest
from programs import output_of


@pytest.mark.parametrize("backend", ["multiprocessing", "sequential"])
def test_a_search_scores_as_scikit_learn_does(backend):
    code = f"""
    import joblib, warnings
    from sklearn.model_selection import GridSearchCV
    from sklearn.svm import SVC
    from qpsvm.selection import search
    warnings.filterwarnings("ignore", "This process", DeprecationWarning)
    X = np.random.default_rng(0).normal(size=(60, 2))
    y, grid = X[:, 0] * X[:, 1] > 0, {{"C": [1, 10]}}
    with joblib.parallel_config({backend!r}):
        found = search(SoftMargin, X, y, grid, kernel=RBF(1), cv=3, n_jobs=2)
    print(abs(found.best_score - GridSearchCV(SVC(gamma=1), grid, cv=3).fit(X, y).best_score_))
    """
    assert float(output_of(code)) < 1e-12
