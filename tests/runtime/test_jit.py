"""Compiled code is never stale, and its cache and messages never get in the program's way."""

import json
import shutil
from pathlib import Path

import pytest
from programs import output_of

import qpsvm

CALL = """
from qpsvm.caller import answer
print(answer(), sum(answer.dispatcher.stats.cache_hits.values()))
"""


@pytest.fixture
def package(tmp_path):
    """A copy of the package, with a compiled function that reads a constant from another file."""
    copy = tmp_path / "qpsvm"
    shutil.copytree(Path(qpsvm.__file__).parent, copy, ignore=shutil.ignore_patterns("__pycache__"))
    (copy / "kernels" / "constant.py").write_text("VALUE = 1")
    (copy / "caller.py").write_text(
        "from qpsvm.kernels.constant import VALUE\n"
        "from qpsvm.runtime.jit import compiled\n"
        "@compiled\n"
        "def answer(): return VALUE\n"
    )
    return copy


def call(package, before="", **variables):
    variables = {"NUMBA_CACHE_DIR": "", "PYTHONPATH": str(package.parent)} | variables
    return output_of(before + CALL, prelude="", cwd=package.parent, **variables)


def test_a_change_in_another_file_recompiles(package):
    assert [call(package), call(package)] == ["1 0", "1 1"]
    (data,) = package.rglob("*.nbc")
    old = data.read_bytes()
    (package / "kernels" / "constant.py").write_text("VALUE = 22")
    assert call(package) == "22 0"
    data.write_bytes(old)  # as if that process had died between the index and the data
    assert call(package) == "22 0"


def test_an_upgrade_under_a_running_program_leaves_no_stale_code(package):
    upgrade = "import qpsvm.kernels.constant as c, pathlib\n"
    upgrade += "pathlib.Path(c.__file__).write_text('VALUE = 22')"
    assert [call(package, upgrade), call(package)] == ["1 0", "22 0"]


def test_damaged_files_are_replaced(package):
    def flipped(data):
        at = data.index(b"answer", len(data) // 8)
        return data[:at] + b"A" + data[at + 1 :]

    call(package)
    for pattern, damage in [
        ("*.nbi", lambda b: b""),
        ("*.nbc", lambda b: b[:99]),
        ("*.nbc", flipped),
    ]:
        (file,) = package.rglob(pattern)
        file.write_bytes(damage(file.read_bytes()))
        assert call(package) == "1 0"
    assert call(package) == "1 1"


def test_a_cache_that_cannot_be_written(package):
    call(package)
    (index,) = package.rglob("*.nbi")
    index.unlink()
    index.mkdir()
    assert call(package) == "1 0"
    shutil.rmtree(index.parent)
    index.parent.touch()  # a file where each folder should be stops even the superuser
    assert call(package, HOME=str(index.parent), XDG_CACHE_HOME=str(index.parent)) == "1 0"


@pytest.mark.parametrize("stderr", ["None", "object()", "open(os.devnull); sys.stderr.close()"])
def test_any_standard_error_will_do(package, stderr):
    before = f"import os, sys, atexit; sys.stderr = {stderr}\n"
    before += "atexit.register(setattr, sys, 'stderr', sys.__stderr__)"
    assert call(package, before) == "1 0"


def test_the_program_compiles_its_own_functions():
    code = """
    solve(noise(10))
    import numba
    names = {}
    exec("def f(): return 7", names)
    print(numba.njit(names["f"])())
    """
    assert output_of(code) == "7"


EVERY_LOOP = """
import json, scipy.sparse as sp
from qpsvm import kernels
from qpsvm.backends.smo.cache import _compact
from qpsvm.kernels.tiles import add_rows
from qpsvm.kernels.form import Form, Profile, Term
from qpsvm.kernels.tiled import tiled_gram

rng = np.random.default_rng(0)
X, y, every = rng.random((9, 5)), np.arange(9) % 2, np.arange(9)
wide = sp.random(9, 40_000, 1e-3, "csr", rng=rng)
values = []
for form in [Form(term, Profile.EXP2, -900.0 if term == 1 else -1.0) for term in Term] + [
    Form(Term.PRODUCT, profile, 0.5, 0.1, degree) for profile in Profile for degree in (3, 17)
    if profile != Profile.EXP2
]:
    for points in X, sp.csr_matrix(X):
        values += tiled_gram(form, points, None).block(every, every).ravel().tolist()
for points in wide, sp.random(9, 100, 0.1, "csr", rng=rng):
    values += RBF(0.1)(points, points).ravel().tolist()
for bias in True, False:
    for points, kernel, backend in [(X, RBF(), "smo"), (X @ X.T, kernels.Precomputed(), "smo"),
                                    (sp.csr_matrix(X), None, "cd")]:
        values.append(solve(SoftMargin(points, y, kernel=kernel, bias=bias), backend).objective)
table, out = X.copy(), np.zeros((1, 5))
add_rows(table, every[:2], X[:1], 1, 4, out)
_compact(table.ravel(), 5, every[1:3], every[2:4])
print(json.dumps([*values, *out[0], *table.ravel()]))
"""


def test_without_the_compiler_the_values_are_the_same():
    interpreted = json.loads(output_of(EVERY_LOOP, NUMBA_DISABLE_JIT="1"))
    assert interpreted == pytest.approx(json.loads(output_of(EVERY_LOOP)), rel=1e-9)


def test_ctrl_c_inside_a_function_that_returns_a_named_tuple_is_a_keyboard_interrupt():
    program = """
import signal
import numpy as np
from qpsvm.backends.smo.selection import violations
signal.signal(signal.SIGALRM, signal.default_int_handler)
a, group, seen = np.ones(100_000), np.zeros(100_000, np.int64), 0
violations(a, a, a, a, a, a, 0.0, group, 1)
while seen < 10:
    try:
        signal.setitimer(signal.ITIMER_REAL, 0.01)
        while True:
            violations(a, a, a, a, a, a, 0.0, group, 1)
    except KeyboardInterrupt:
        seen += 1
print(seen)
"""
    assert output_of(program, prelude="") == "10"
