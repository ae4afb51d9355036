"""Limits, printing, threads and the command."""

import json
import math
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from flint import ctx

from qpsvm import HardMargin, Proof, SoftMargin, prove, solve
from qpsvm.cli import main
from qpsvm.errors import InputError, TooLargeError
from qpsvm.kernels import RBF


def test_printed_digits_are_rounded_outward():
    text = repr(Proof(2 / 3, 2 / 3, 0.101, ("this",)))
    assert "0.666666666666666 ≤ optimum ≤ 0.666666666666667" in text
    assert "‖w − w*‖ ≤ 0.11\nAssumed: this" in text


def test_infinite_bounds_print_and_are_valid_json():
    assert "-∞ ≤ optimum ≤ ∞" in repr(Proof())
    assert Proof(1.0).relative_width == math.inf
    assert json.loads(json.dumps(Proof(1.0).to_dict(), allow_nan=False))["upper"] is None


def test_refusals():
    problem = SoftMargin(np.arange(5001.0)[:, None], np.arange(5001) > 2000)
    with pytest.raises(InputError, match="Solution"):
        prove(problem)
    with pytest.raises(TooLargeError, match="5,000 samples, not 5,001"):
        prove(solve(problem))


def test_threads_agree_and_leave_the_precision_alone():
    X = np.random.default_rng(0).normal(size=(40, 3))
    solution = solve(HardMargin(X, X[:, 0] > 0, kernel=RBF()))
    with ctx.workprec(20), ThreadPoolExecutor(3) as pool:
        proofs = set(pool.map(prove, [solution] * 6))
        assert ctx.prec == 20
    assert proofs == {prove(solution)}


def test_the_command_proves_a_file(tmp_path, capsys):
    (file := tmp_path / "two.csv").write_text("x,y\n0,no\n2,yes\n")
    line = ["check", str(file), "--kernel", "linear", "-C", "0.25", "--prove"]
    assert main(line) == 0
    assert "≤ optimum ≤ 0.375" in capsys.readouterr().out
    assert main([*line, "--json"]) == 0
    proof = json.loads(capsys.readouterr().out)["proof"]
    assert 0.375 - 1e-9 < proof["lower"] <= 0.375 <= proof["upper"] < 0.375 + 1e-9


def test_the_command_proves_its_examples(capsys):
    assert main(["check", "--prove", "--json"]) == 0
    problems = json.loads(capsys.readouterr().out)["problems"]
    assert [problem["proof"]["relative_width"] < 1e-6 for problem in problems] == [True] * 4


def test_the_command_refuses_a_large_file_before_solving(tmp_path, capsys, monkeypatch):
    monkeypatch.delattr(sys.modules["qpsvm.cli.check"], "cross_check")
    (file := tmp_path / "big.csv").write_text("x,y\n" + "0,no\n2,yes\n" * 2501)
    assert main(["check", str(file), "--prove"]) == 2
    assert "--sample" in capsys.readouterr().err
