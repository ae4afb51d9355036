"""How many frames a second does the lab draw while one of 200 points is dragged?

It needs the extra `browser`, and chromium on the PATH. A frame counts once its answer is drawn.
"""

import argparse
import re
import shutil
import subprocess
import sys
import time

import numpy as np
from playwright.sync_api import sync_playwright

COUNT = "window.drawn = 0; document.addEventListener('drawn', () => window.drawn++)"
ROUND = 50  # of the SMO, at which its frames are timed before they are at its end
# Formulation, kernel, mode, and whether a linear SVM is shown beside it.
CASES = [
    ("l1", "rbf", "Optimum", False),
    ("l1", "linear", "Optimum", False),
    ("l1", "polynomial", "Optimum", False),
    ("nu-svc", "rbf", "Optimum", False),
    ("hard", "linear", "Optimum", False),
    ("svr", "rbf", "Optimum", False),
    ("l1", "rbf", "Optimum", True),
    ("l1", "rbf", "Path in C", False),
    ("l1", "rbf", "SMO steps", False),
    ("svr", "rbf", "SMO steps", False),
]


def file_of(count, regression):
    rng = np.random.default_rng(0)
    x, noise, label = rng.uniform(-3, 3, count), rng.normal(size=count), np.arange(count) % 2
    table = (
        np.c_[x, np.sin(x) + noise / 5]
        if regression
        else np.c_[x, np.sin(x) + 2 * label + noise * 0.7, label]
    )
    text = "\n".join(",".join(f"{value:.4g}" for value in row) for row in table)
    return {"name": "points.csv", "mimeType": "text/csv", "buffer": text.encode()}


def settle(page):
    page.wait_for_selector("[aria-busy=false]", timeout=300_000)


def frames_a_second(page, seconds):
    box = page.locator('.scene [data-sample="0"]').first.bounding_box()
    page.mouse.move(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)
    page.mouse.down()
    first, began = page.evaluate("drawn"), time.perf_counter()
    while (spent := time.perf_counter() - began) < seconds:
        page.mouse.move(230 + 100 * np.cos(3 * spent), 330 + 100 * np.sin(3 * spent))
    rate = (page.evaluate("drawn") - first) / (time.perf_counter() - began)
    page.mouse.up()
    settle(page)
    return rate


def positions(page, mode):
    """Go to each place in a mode at which to time a drag, and name it."""
    if mode != "SMO steps":
        yield mode
        return
    for name, presses in [("Step", ROUND), ("End", 1)]:
        page.get_by_role("button", name=name, exact=True).click(click_count=presses)
        settle(page)
        yield f"{mode}, {page.locator('.transport output').inner_text()}"


def measure(page, address, count, seconds):
    print(f"| {count} points | Kernel | Mode | Panels | Frames a second |\n|---|---|---|---|---|")
    for formulation, kernel, mode, compared in CASES:
        page.goto(address)
        page.evaluate(COUNT)
        settle(page)
        page.get_by_label("File").set_input_files(file_of(count, formulation == "svr"))
        page.wait_for_selector(f'.scene [data-sample="{count - 1}"]')
        page.get_by_label("Formulation").first.select_option(formulation)
        page.get_by_label("Kernel").first.select_option(kernel)
        page.get_by_label("Compare two").set_checked(compared)
        page.get_by_role("button", name=mode).click()
        settle(page)
        for shown in positions(page, mode):
            rate = frames_a_second(page, seconds)
            print(
                f"| {formulation} | {kernel} | {shown} | {1 + compared} | {rate:.1f} |", flush=True
            )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--points", type=int, default=200)
    parser.add_argument("--seconds", type=float, default=3, help="of each drag")
    given = parser.parse_args()
    command = [sys.executable, "-m", "qpsvm", "lab", "--no-browser"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            address = re.search(r"http\S+", server.stdout.readline())[0]
            with sync_playwright() as playwright:
                browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
                page = browser.new_page(viewport={"width": 1280, "height": 720})
                measure(page, address, given.points, given.seconds)
        finally:
            server.terminate()


if __name__ == "__main__":
    main()
