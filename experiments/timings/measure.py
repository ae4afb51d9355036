"""Time the contenders of one case in turn, and judge their answers."""

import math
import threading
import time
import warnings
from collections.abc import Callable
from dataclasses import dataclass

import psutil

OURS = "qpsvm"
LONG = 8.0  # seconds: a contender that takes longer runs only once
SHORT = 0.3  # seconds: a contender that takes less runs again until they are used


@dataclass
class Case:
    """Calls that do the same job. `judge` turns a call's result into a `KKTReport`."""

    name: str
    contenders: dict[str, Callable]
    judge: Callable | None = None


def measure(case, repeats, quick):
    """A row for each contender, with its best time over `repeats` interleaved turns."""
    with warnings.catch_warnings(action="ignore"):  # the gap tells how far a peer stopped short
        first = {name: watched(call) for name, call in case.contenders.items()}
        best = {name: seconds for name, (_, seconds, _) in first.items()}
        for _ in range(repeats):
            for name, call in case.contenders.items():
                if best[name] < LONG or name == OURS:
                    best[name] = min(best[name], fastest(call, 0 if quick else SHORT))
    for name, (result, _, megabytes) in first.items():
        report = case.judge and case.judge(result)
        judged = report is not None
        yield {"case": case.name, "contender": name, "seconds": best[name],
               "÷ qpsvm": best[name] / best[OURS], "peak MB": round(megabytes),
               "gap": report.gap if judged else "",
               "KKT": report.residual if judged else ""}  # fmt: skip


def fastest(call, seconds):
    """The least time of `call`, repeated until `seconds` have passed."""
    best, end = math.inf, time.perf_counter() + seconds
    while best == math.inf or time.perf_counter() < end:
        began = time.perf_counter()
        call()
        best = min(best, time.perf_counter() - began)
    return best


def watched(call):
    """The result, the seconds, and how many MB this process's resident memory rose meanwhile."""
    process, done = psutil.Process(), threading.Event()
    sizes = [process.memory_info().rss]

    def watch():
        while not done.wait(0.005):
            sizes.append(process.memory_info().rss)

    watcher, began = threading.Thread(target=watch), time.perf_counter()
    watcher.start()
    try:
        result = call()
        return result, time.perf_counter() - began, (max(sizes) - sizes[0]) / 1e6
    finally:
        done.set()
        watcher.join()
