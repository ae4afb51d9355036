"""Signals, streams, forks, threads and memory: the program around a solve comes to no harm."""

import io
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import pytest
from programs import output_of
from threadpoolctl import threadpool_info, threadpool_limits

from qpsvm.errors import TooLargeError
from qpsvm.runtime import progress
from qpsvm.runtime.cached import cached_property
from qpsvm.runtime.memory import memory_for
from qpsvm.runtime.streams import captured
from qpsvm.runtime.threads import serial_blas

linux = pytest.mark.skipif(sys.platform != "linux", reason="signals, forks and limits of Linux")

# `running` waits until an engine has put its own SIGINT handler in the place of Python's.
ENGINES = """
import ctypes
ctypes.pythonapi.PyOS_getsig.restype = ctypes.c_void_p
own = ctypes.pythonapi.PyOS_getsig(signal.SIGINT)
def running():
    seen = 0
    while seen < 20:
        seen = seen + 1 if ctypes.pythonapi.PyOS_getsig(signal.SIGINT) != own else 0
        time.sleep(0.01)
def interrupt():
    running()
    os.kill(os.getpid(), signal.SIGINT)
never = {"max_iter": 10**9, "check_termination": 0}
endless = [OSQP(never), CVXPY("OSQP", never),
           CVXPY("SCS", {"max_iters": 10**9, "eps_abs": 0, "eps_rel": 0})]
"""


@linux
def test_ctrl_c_stops_each_engine_and_reaches_the_main_thread():
    code = """
def in_background(backend):
    try:
        solve(noise(50), backend)
    except KeyboardInterrupt:
        pass
for backend in endless:
    threading.Thread(target=interrupt).start()
    try:
        solve(noise(50), backend)
    except KeyboardInterrupt:
        print("here")
    worker = threading.Thread(target=in_background, args=[backend])
    try:
        worker.start()
        interrupt()
        time.sleep(100)
    except KeyboardInterrupt:
        print("there")
    worker.join()
"""
    assert output_of(ENGINES + code).split() == ["here", "there"] * 3


@linux
def test_the_programs_own_handler_decides():
    code = """
def handler(*_):
    print("handled")
signal.signal(signal.SIGINT, handler)
for backend in endless[:2]:
    threading.Thread(target=interrupt).start()
    print(solve(noise(50), backend, time_limit=2, strict=False).iterations > 0)
"""
    assert output_of(ENGINES + code).split() == ["handled", "True"] * 2


@linux
def test_concurrent_engines_leave_python_its_handler():
    code = """
from concurrent.futures import ThreadPoolExecutor
with ThreadPoolExecutor(4) as pool:
    list(pool.map(lambda b: solve(noise(50), b, time_limit=0.1, strict=False), endless * 3))
print(ctypes.pythonapi.PyOS_getsig(signal.SIGINT) == own)
"""
    assert output_of(ENGINES + code) == "True"


@linux
def test_other_threads_print_and_fork_during_a_solve():
    code = """
import warnings
from threadpoolctl import threadpool_info, threadpool_limits
warnings.filterwarnings("ignore", "This process", DeprecationWarning)
solve(noise(20), "osqp")
threadpool_limits(2)
before = threadpool_info(), sys.stdout, own
threading.Thread(target=solve, args=[noise(50), endless[0]], daemon=True).start()
running()
print("heard", flush=True)
if os.fork() == 0:
    signal.alarm(100)
    now = threadpool_info(), sys.stdout, ctypes.pythonapi.PyOS_getsig(signal.SIGINT)
    print(now == before, solve(noise(20), "osqp").status, flush=True)
else:
    os.wait()
os._exit(0)
"""
    assert output_of(ENGINES + code).split() == ["heard", "True", "optimal"]


@linux
@pytest.mark.parametrize(
    "lock", ["forks.importing", "threads._lock", "compiler.global_compiler_lock"]
)
def test_a_fork_waits_for_the_locks_that_a_solve_needs(lock):
    code = f"""
    import warnings
    from qpsvm.runtime import compiler, forks, threads
    warnings.filterwarnings("ignore", "This process", DeprecationWarning)
    held = threading.Event()
    def hold():
        with {lock}:
            held.set()
            time.sleep(0.3)
    threading.Thread(target=hold).start()
    held.wait()
    if os.fork() == 0:
        signal.alarm(200)
        print(solve(noise(20), "osqp").status, flush=True)
        os._exit(0)
    os.wait()
    """
    assert output_of(code) == "optimal"


def test_work_is_split_after_the_main_thread_has_ended():
    code = """
    from qpsvm.runtime.threads import for_slices, threads
    def late():
        threading.main_thread().join()
        done = []
        with threads(3):
            for_slices(done.append, 10, 2)
        print(len(done))
    threading.Thread(target=late).start()
    """
    assert output_of(code) == "5"


@linux
def test_a_qp_that_the_address_space_cannot_hold_is_refused():
    code = """
    import resource
    from qpsvm.errors import TooLargeError
    resource.setrlimit(resource.RLIMIT_AS, (2**31, 2**31))
    for backend in "cvxpy", "osqp":
        try:
            solve(noise(4999), backend)
        except TooLargeError as error:
            print("GiB of memory" in str(error), solve(noise(50), backend).status)
    """
    one = dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "RAYON_NUM_THREADS"], "1")
    assert output_of(code, **one).split() == ["True", "optimal"] * 2


def test_an_allocation_that_fails_later_gives_the_same_error():
    with pytest.raises(TooLargeError, match="it needs about 3 MiB.*Less"):  # noqa: SIM117
        with memory_for("it", 3 * 2**20, "Less."):
            bytearray(2**62)


def test_only_the_capturing_thread_is_captured(capsys):
    stdout = sys.stdout
    with captured() as outer, ThreadPoolExecutor(1) as pool:
        with captured() as inner:
            print("inner")
        print("outer", file=sys.stderr)
        pool.submit(print, "other").result()
    assert (inner.getvalue(), outer.getvalue()) == ("inner\n", "outer\n")
    assert capsys.readouterr() == ("other\n", "") and sys.stdout is stdout


def test_a_progress_bar_leaves_standard_output_alone(monkeypatch, capsys):
    class Terminal(io.StringIO):
        def isatty(self):
            return True

    with monkeypatch.context() as patch:
        patch.setattr(progress, "DELAY", 0)
        patch.setattr(sys, "stderr", terminal := Terminal())
        patch.setenv("TERM", "xterm")
        with progress.progress("job") as report:
            report(0.5, "half")
            print("result")
    assert "job" in terminal.getvalue() and capsys.readouterr().out == "result\n"


def test_a_blas_limit_that_the_program_sets_during_a_solve_stays():
    with threadpool_limits(2):
        with serial_blas():
            threadpool_limits(3)
            chosen = threadpool_info()
        assert threadpool_info() == chosen


def test_cached_properties_are_computed_side_by_side_and_kept():
    both = threading.Barrier(2, timeout=60)

    @dataclass(frozen=True)
    class Holder:
        @cached_property
        def value(self):
            both.wait()
            return object()

    holder = Holder()
    with ThreadPoolExecutor(2) as pool:
        first, second = pool.map(lambda _: holder.value, range(2))
    assert first is second is holder.value
