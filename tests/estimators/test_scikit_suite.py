"""scikit-learn's own tests of its SVMs. `scikit_suite.py` lists the differences that stay."""

import os
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path
from xml.etree import ElementTree

import pytest
import sklearn

import qpsvm

MODULES = ["sklearn.svm.tests.test_svm", "sklearn.svm.tests.test_sparse"]
LISTED_FOR = "1.9."  # the release whose failures are all listed
LEAST_PASSED = 225
LEAST_SHARE = 0.8  # another release has other tests and other messages


def test_scikit_learns_tests_pass_or_differ_for_a_listed_reason(tmp_path):
    if not find_spec("sklearn.svm.tests"):
        pytest.skip("this scikit-learn was installed without its tests")
    (tmp_path / "pytest.ini").write_text("[pytest]\nmarkers = thread_unsafe\n")
    paths = [Path(__file__).parent, Path(qpsvm.__file__).parents[1]]
    options = ["-p", "scikit_suite", "-c", "pytest.ini", "--noconftest", "--junitxml=report.xml"]
    run = subprocess.run(
        [sys.executable, "-m", "pytest", *options, "-q", "--tb=short", "--pyargs", *MODULES],
        cwd=tmp_path,
        env=os.environ | {"PYTHONPATH": os.pathsep.join(map(str, paths)), "PYTEST_ADDOPTS": ""},
        capture_output=True,
        text=True,
    )
    log = run.stdout + run.stderr
    assert run.returncode in (pytest.ExitCode.OK, pytest.ExitCode.TESTS_FAILED), log
    cases = list(ElementTree.parse(tmp_path / "report.xml").iter("testcase"))
    passed = sum(len(case) == 0 for case in cases)  # any other outcome is a child element
    assert passed >= LEAST_SHARE * len(cases) > 0, log
    if sklearn.__version__.startswith(LISTED_FOR):
        assert run.returncode == pytest.ExitCode.OK and passed >= LEAST_PASSED, log
