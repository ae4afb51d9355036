"""The benchmark runs in its quick form, and judges every contender by the same certificate."""

import pytest
from sklearn.datasets import dump_svmlight_file, load_iris


def test_every_group_in_this_process_runs(run):
    groups = "settings small predict linear sparse wrappers variants kernels checks tuning files"
    tables = run("benchmark", *groups.split(), "multiclass", "--repeats", "0")
    assert len(tables) == 12
    ours = [row for table in tables for row in table if row["contender"] == "qpsvm"]
    assert max(row.get("gap", 0) for row in ours) <= 1e-6


def test_a_peer_is_judged_by_its_true_gap(run):
    [[ours, libsvm, *_]] = run("benchmark", "--only", "friedman", "--repeats", "1")
    assert ours["KKT"] < 1e-6 < libsvm["KKT"] < 1e-2 and ours["peak MB"] >= 0
    assert libsvm["÷ qpsvm"] == pytest.approx(libsvm["seconds"] / ours["seconds"], rel=1e-2)


def test_a_folder_of_libsvm_files_is_used(run, tmp_path):
    (folder := tmp_path / "data").mkdir()
    dump_svmlight_file(*load_iris(return_X_y=True), str(folder / "flowers"))
    [rows] = run("benchmark", "small", "--data", str(folder), "--only", "flowers", "--repeats", "0")
    assert {row["case"] for row in rows} == {"flowers, rbf, C=1", "flowers, linear, C=1"}
