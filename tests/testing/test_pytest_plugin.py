"""The fixture, in a project of somebody else's."""

import os
import subprocess
import sys
import tomllib
from pathlib import Path

ROOT = Path(__file__).parents[2]
PLUGIN = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]["entry-points"]
SUITE = """
import pytest
from qpsvm import SoftMargin

def answer(C):
    return dict(formulation=SoftMargin([[-1], [1]], [-1, 1], C=C), alpha=[C, C])

@pytest.mark.parametrize("C", [0.1, 0.2, 0.3, 0.4], ids=["a/b", "a:b", "A:b", "x" * 300])
def test_ids(kkt_baseline, C):
    kkt_baseline(**answer(C))

@pytest.mark.parametrize("b", [-0.5, 0.5])
def test_shared(kkt_baseline, b):
    kkt_baseline(**answer(0.1), b=b, name="shared")

class TestClass:
    def test_twice(self, kkt_baseline):
        kkt_baseline(**answer(0.1))
        kkt_baseline(**answer(0.25))
"""


def run(folder, *arguments):
    plugins = ["-p", PLUGIN["pytest11"]["qpsvm"], "-p", "xdist.plugin"]
    outer = {key: value for key, value in os.environ.items() if not key.startswith("PYTEST_")}
    env = outer | {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "PYTHONPATH": str(ROOT)}
    command = [sys.executable, "-B", "-m", "pytest", *plugins, *arguments]
    return subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True).stdout


def test_record_check_and_update(tmp_path):
    (tmp_path / "test_svm.py").write_text(SUITE)
    assert "7 failed" in run(tmp_path)
    assert not (tmp_path / "kkt_baselines").exists()

    output = run(tmp_path, "--kkt-update", "-n", "2")
    assert "7 passed" in output and "KKT baselines written: 7" in output
    names = {path.name.lower() for path in (tmp_path / "kkt_baselines/test_svm").iterdir()}
    assert len(names) == 7 and {"shared.json", "testclass.test_twice@2.json"} < names

    (tmp_path / "test_svm.py").write_text(SUITE.replace("0.25", "0.35"))
    output = run(tmp_path)
    assert "1 failed, 6 passed" in output and "data: C was 0.25, and is 0.35" in output

    clash = "def test_clash(kkt_baseline):\n    kkt_baseline(**answer(0.2), name='shared')\n"
    (tmp_path / "test_svm.py").write_text(SUITE.replace("0.25", "0.35") + clash)
    output = run(tmp_path, "--kkt-update")
    assert "1 failed, 7 passed" in output and "give it another name" in output
    assert "KKT baselines written: 1" in output and "data: C was 0.25, and is 0.35" in output


def test_other_tests_load_neither_qpsvm_nor_numpy(tmp_path):
    (tmp_path / "test_other.py").write_text(
        "import sys\n"
        "def test_modules():\n"
        "    assert {'pytest_qpsvm', 'qpsvm', 'numpy'} & set(sys.modules) == {'pytest_qpsvm'}\n"
    )
    assert "1 passed" in run(tmp_path)
