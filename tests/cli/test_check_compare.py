"""``qpsvm check --compare``."""

import json

import pytest

from qpsvm.cli import main


@pytest.fixture
def command(tmp_path):
    (tmp_path / "two.csv").write_text("x,y\n0,no\n2,yes\n")
    return ["check", str(tmp_path / "two.csv"), "--kernel", "linear", "--compare"]


def test_it_compares_a_primal_and_a_dual_answer(command, capsys):
    assert main([*command, "--json"]) == 0
    found = json.loads(capsys.readouterr().out)["comparison"]
    assert found["names"] == ["primal", "dual"] and found["agree"]
    assert found["quantities"]["b"]["first"] == pytest.approx(-1)  # f(x) = x − 1


def test_without_a_primal_it_compares_two_engines_and_with_one_answer_it_says_so(command, capsys):
    assert main([*command, "--backends", "smo,ipm"]) == 0
    assert "ipm: optimal, the dual by ipm" in capsys.readouterr().out
    assert main([*command, "--backends", "smo"]) == 1
    assert "No comparison" in capsys.readouterr().out
