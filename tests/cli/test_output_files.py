"""What the command writes arrives whole or not at all, and streams stay streams."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from qpsvm.cli import main

pytestmark = pytest.mark.skipif(os.name != "posix", reason="needs pipes and resource limits")
PREDICT = ["predict", "model", "rows.csv", "-o"]
LABELS = "no\nyes\n" * 100


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("rows.csv").write_text("x,y\n" + "0,no\n2,yes\n" * 100)
    assert main(["fit", "rows.csv", "--kernel", "linear", "--save", "model"]) == 0


@pytest.mark.parametrize("existed", [True, False])
@pytest.mark.parametrize(
    "line",
    [
        [*PREDICT, "out.txt"],
        [*PREDICT, "out.csv"],
        ["fit", "rows.csv", "--kernel", "linear", "--save", "out"],
    ],
    ids=lambda line: line[-1],
)
def test_a_write_that_fails_half_way_changes_nothing(line, existed, capsys):
    import resource

    if existed:
        Path(line[-1]).write_text("old")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (100, limits[1]))
    try:
        status = main(line)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert status == 2 and f"cannot write {line[-1]}" in capsys.readouterr().err
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_a_link_and_a_mode_are_kept():
    Path("out").touch(0o600)
    Path("link").symlink_to("out")
    assert main([*PREDICT, "link"]) == 0
    assert Path("link").is_symlink() and Path("out").read_text() == LABELS
    assert Path("out").stat().st_mode & 0o777 == 0o600


def test_a_named_pipe_is_written_and_not_replaced():
    os.mkfifo("pipe")
    with open(os.open("pipe", os.O_RDONLY | os.O_NONBLOCK)) as pipe:
        assert main([*PREDICT, "pipe"]) == 0
        assert pipe.read() == LABELS and Path("pipe").is_fifo()


def test_standard_output_may_be_a_pipe_or_a_file_that_is_appended_to():
    command = [sys.executable, "-m", "qpsvm", *PREDICT, "/dev/stdout"]
    assert subprocess.run(command, capture_output=True, text=True, check=True).stdout == LABELS
    with open("log", "a", buffering=1) as log:
        log.write("before\n")
        subprocess.run(command, stdout=log, check=True)
        log.write("after\n")
    assert Path("log").read_text() == f"before\n{LABELS}after\n"
