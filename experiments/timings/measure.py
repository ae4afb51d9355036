"""Time the contenders of one case in turn, and judge their answers."""

import math
import threading
import time
import warnings
from collections.abc import Callable
from dataclasses import dataclass

import psutil
from joblib.externals.loky import ProcessPoolExecutor

OURS = "qpsvm"
LONG = 8.0  # seconds: a contender that takes longer runs only once
SHORT = 0.3  # seconds: a contender that takes less runs again until they are used


@dataclass
class Case:
    """Calls that do the same job. `judge` turns a call's result into a `KKTReport`."""

    name: str
    contenders: dict[str, Callable]
    judge: Callable | None = None
    memory: bool = False


def measure(case, repeats, quick):
    """A row for each contender, with its best time over `repeats` more interleaved turns."""
    best, results = {}, {}
    with warnings.catch_warnings(action="ignore"):  # the gap tells how far a peer stopped short
        for name, call in case.contenders.items():
            began = time.perf_counter()
            results[name] = call()
            best[name] = time.perf_counter() - began
        for _ in range(repeats):
            for name, call in case.contenders.items():
                if best[name] < LONG or name == OURS:
                    best[name] = min(best[name], fastest(call, 0 if quick else SHORT))
    for name, call in case.contenders.items():
        row = {
            "case": case.name,
            "contender": name,
            "seconds": best[name],
            "÷ qpsvm": best[name] / best[OURS],
        }
        if case.judge:
            report = case.judge(results[name])
            row |= {"gap": report.gap, "KKT": report.residual}
        if case.memory:
            # In this process the allocator would hide it, by reusing what earlier runs freed.
            with ProcessPoolExecutor(1) as fresh:
                row["peak MB"] = fresh.submit(peak_megabytes, call).result()
        yield row


def fastest(call, seconds):
    """The least time of `call`, repeated until `seconds` have passed."""
    best, end = math.inf, time.perf_counter() + seconds
    while best == math.inf or time.perf_counter() < end:
        began = time.perf_counter()
        call()
        best = min(best, time.perf_counter() - began)
    return best


def peak_megabytes(call):
    """How far resident memory rises during `call`, with any library that it loads."""
    process, done = psutil.Process(), threading.Event()
    sizes = [process.memory_info().rss]

    def watch():
        while not done.wait(0.002):
            sizes.append(process.memory_info().rss)

    threading.Thread(target=watch, daemon=True).start()
    call()
    done.set()
    return round((max(sizes) - sizes[0]) / 1e6)
