"""Run a program in a fresh interpreter, for tests of what happens to a whole process."""

import os
import subprocess
import sys
from textwrap import dedent

PRELUDE = """
import os, signal, sys, threading, time
import numpy as np
from qpsvm import *
from qpsvm.backends import CVXPY, OSQP
from qpsvm.kernels import RBF

signal.signal(signal.SIGINT, signal.default_int_handler)

def noise(n, C=1.0):
    X = np.random.default_rng(0).normal(size=(n, 3))
    return SoftMargin(X, np.arange(n) % 2, C=C, kernel=RBF())
"""


def output_of(code, prelude=PRELUDE, cwd=None, **variables):
    """What `code` prints. It must end well, and write nothing to standard error."""
    done = subprocess.run(
        [sys.executable, "-c", prelude + dedent(code)],
        env=os.environ | variables,
        cwd=cwd,
        capture_output=True,
        text=True,
        timeout=300,  # against a hang
    )
    assert (done.returncode, done.stderr) == (0, ""), done.stderr
    return done.stdout.strip()
