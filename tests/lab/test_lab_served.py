"""``qpsvm lab`` as a process, and its page in Chromium."""

import http.client
import os
import re
import shutil
import signal
import socket
import subprocess
import sys
from urllib.parse import urlsplit

import pytest
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

from qpsvm.cli import main
from qpsvm.lab import server
from qpsvm.lab.presets import PRESETS

COMMAND = [sys.executable, "-m", "qpsvm", "lab", "--no-browser"]
COMPILING = 300_000  # milliseconds: the first use on a slow machine
# Whatever sticks out of the window, or would need a scroll bar of its own.
OVERFLOWING = """() => [...document.querySelectorAll("html, header, .choice, .card")]
    .filter((e) => e.scrollWidth > e.clientWidth + 1 || e.scrollHeight > e.clientHeight + 1)
    .map((e) => e.className || e.tagName)"""


def started():
    process = subprocess.Popen(COMMAND, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)
    return process, re.search(r"http\S+", process.stdout.readline())[0]


@pytest.fixture(scope="module")
def address():
    process, address = started()
    yield address
    process.terminate()
    assert process.communicate()[1] == ""


@pytest.fixture(scope="module")
def browser():
    required = "QPSVM_REQUIRE_BROWSER" in os.environ
    try:
        from playwright.sync_api import sync_playwright
    except ModuleNotFoundError:
        (pytest.fail if required else pytest.skip)('pip install ".[browser]" for Playwright')
    if not (chromium := shutil.which("chromium")):
        (pytest.fail if required else pytest.skip)("chromium is not on the PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


class Visitor:
    """Each action waits until the page shows the answer to it."""

    def __init__(self, page):
        self.page = page

    def settle(self):
        self.page.wait_for_selector("[aria-busy=false]", state="attached", timeout=COMPILING)

    def choose(self, label, value):
        self.page.get_by_label(label, exact=True).first.select_option(value)
        self.settle()

    def press(self, name):
        self.page.get_by_role("button", name=name, exact=True).first.click()
        self.settle()

    def compare(self):
        self.page.get_by_label("Compare two").check()
        self.settle()

    def place(self, sample):
        box = self.page.locator(f'.scene [data-sample="{sample}"]').first.bounding_box()
        return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2

    def text(self, selector):
        return self.page.locator(selector).first.inner_text()

    def count(self, selector):
        return self.page.locator(selector).count()

    @property
    def dual(self):
        return float(self.text(".dual-side output"))


@pytest.fixture
def lab(browser, address):
    page, faults = browser.new_page(viewport={"width": 1280, "height": 720}), []
    page.on("pageerror", faults.append)
    page.on("console", lambda message: message.type == "error" and faults.append(message.text))
    page.on("request", lambda sent: sent.url.startswith(address) or faults.append(sent.url))
    page.goto(address)
    visitor = Visitor(page)
    visitor.settle()
    yield visitor
    page.close()
    assert faults == []


def test_every_preset_fits_a_projector_alone_and_side_by_side(lab):
    for mode in ("Optimum", "Path in C"):
        lab.press(mode)
        for name in PRESETS:
            lab.choose("Points", name)
            assert "✓ optimal" in lab.text(".certificate")
            assert lab.page.evaluate(OVERFLOWING) == [], (mode, name)
        lab.compare()
    unnamed = (
        "(all) => all.filter((e) => !e.ariaLabel && !e.labels.length && !e.textContent).length"
    )
    assert lab.page.locator("input, select, button").evaluate_all(unnamed) == 0


def test_points_are_added_dragged_and_removed_and_the_export_agrees(lab, monkeypatch):
    lab.choose("Points", "Overlapping")
    mouse, before = lab.page.mouse, lab.dual
    mouse.click(600, 150)
    lab.settle()
    assert lab.count(".scene [data-sample]") == 51 and lab.dual > before
    mouse.click(600, 150, button="right")
    lab.settle()
    assert lab.count(".scene [data-sample]") == 50 and lab.dual == before

    mouse.move(*lab.place(0))
    mouse.down()
    mouse.move(620, 170, steps=25)
    mouse.up()
    lab.settle()
    assert lab.place(0) == pytest.approx((620, 170), abs=1.5)
    lab.press("Python")
    monkeypatch.setattr("matplotlib.pyplot.show", lambda: None)
    names = {}
    exec(lab.text("dialog pre:visible"), names)
    names["plt"].close("all")
    assert before != lab.dual == pytest.approx(names["solutions"][0].objective)
    lab.press("Close")
    with lab.page.expect_download() as saved:
        lab.press("Figure")
    assert saved.value.path().read_bytes().startswith(b"\x89PNG")


def test_pointing_marks_a_sample_everywhere(lab):
    lab.choose("Points", "Six points on a line")
    lab.compare()
    lab.press("Path in C")
    lab.page.mouse.move(*lab.place(1))
    assert lab.count('.pointed[d^="M"]') == 6  # in three pictures of each panel
    assert re.fullmatch(r"Sample 1: α = [\d.]+, ξ = 0\s+free .* on its margin", lab.text(".tip"))


def test_the_smo_plays_to_the_optimum_and_the_path_steps(lab):
    lab.choose("Points", "Separable")
    optimum = lab.dual
    lab.press("SMO steps")
    assert lab.dual == 0 and lab.text(".primal-side output") == "not feasible yet"
    lab.press("Step")
    assert 0 < lab.dual <= optimum and lab.text(".transport output").startswith("round 1 of")
    lab.press("Play")
    lab.page.wait_for_selector(".transport output:text-matches('round [2-9]')")
    lab.press("End")
    assert lab.dual == pytest.approx(optimum) and "✓ optimal" in lab.text(".certificate")

    lab.choose("Formulation", "l1")
    lab.press("Path in C")
    lab.press("Start")
    least = lab.dual
    lab.press("Step")
    assert least < lab.dual < optimum and "exact path" in lab.text(".certificate")
    lab.page.get_by_label("C slider").first.press("End")
    lab.settle()
    assert lab.dual == pytest.approx(optimum)  # a large C gives the hard margin


def test_the_whole_run_comes_back_after_a_drag(lab):
    lab.choose("Points", "Noisy curve")
    lab.press("SMO steps")
    lab.press("Step")
    lab.page.mouse.move(*lab.place(0))
    lab.page.mouse.down()
    lab.page.mouse.move(300, 200, steps=3)
    lab.settle()
    dragged = lab.dual
    assert lab.text(".transport output") == "round 1"
    lab.page.mouse.up()
    lab.page.wait_for_selector(".transport output:text-matches('round 1 of [0-9]{2}')")
    assert lab.dual == dragged
    lab.press("End")
    assert "✓ optimal" in lab.text(".certificate")


def test_ticks_tell_time_stamps_apart(lab, tmp_path):
    path = tmp_path / "times.csv"
    path.write_text("time,class\n1700000001,a\n1700000002,a\n1700000005,b\n")
    lab.page.get_by_label("File").set_input_files(path)
    lab.page.get_by_text("time − 1700000001").wait_for()
    ticks = lab.page.locator('.scene text[text-anchor="middle"]:not(.name)').all_text_contents()
    assert ticks[0] == "0" and ticks[-1] == "4" and len(set(ticks)) == len(ticks)


def test_a_failure_replaces_the_picture(lab):
    lab.choose("Kernel", "sigmoid")
    assert "indefinite" in lab.text(".notice") and lab.count(".chart .boundary") == 0
    lab.choose("Kernel", "linear")
    lab.choose("Formulation", "hard")
    assert "No hard margin" in lab.text(".notice") and lab.count(".chart .hull") == 2
    lab.press("Clear")
    assert "add points" in lab.text(".notice") and lab.text(".dual-side output") == ""


def test_a_file_is_opened_and_its_text_stays_text(lab, tmp_path):
    path = tmp_path / "mine.csv"
    path.write_text("<i>dose</i>,class\n1.5,<b>no</b>\n2.5,<b>no</b>\n7,yes\n")
    lab.page.get_by_label("File").set_input_files(path)
    lab.page.get_by_role("button", name="<b>no</b>").wait_for()
    lab.settle()
    assert "<i>dose</i>" in lab.page.locator(".scene").first.text_content()
    assert lab.count(".scene [data-sample]") == 3 and "✓ optimal" in lab.text(".certificate")
    path.write_text("")
    lab.page.get_by_label("File").set_input_files(path)
    assert lab.text(".hint.bad") == "mine.csv: it has no data"


def test_only_its_own_page_may_talk_to_it(address):
    host = urlsplit(address).netloc
    assert host.startswith("127.0.0.1:")
    for name, path, status in [(host, "/", 200), ("other.test", "/", 400), (host, "/a.py", 404)]:
        connection = http.client.HTTPConnection(host)
        connection.request("GET", path, headers={"Host": name})
        assert connection.getresponse().status == status
        connection.close()

    def opened(origin):
        own = socket.create_connection(("127.0.0.1", urlsplit(address).port))
        return connect(f"ws://{host}/socket", sock=own, origin=origin)

    for origin in (None, "http://other.test", "http://127.0.0.1:1"):
        with pytest.raises(InvalidStatus, match="403"), opened(origin):
            pass
    with opened(f"http://{host}") as page:
        page.send(b"bytes")
        assert "error" in page.recv()


@pytest.mark.skipif(os.name == "nt", reason="Windows has no SIGINT to send")
def test_an_interrupt_stops_it_quietly_and_the_page_says_so(browser):
    process, address = started()
    page = browser.new_page()
    page.goto(address)
    Visitor(page).settle()
    process.send_signal(signal.SIGINT)
    assert process.communicate() == ("", "") and process.returncode == 0
    page.get_by_text("The lab has stopped").wait_for()
    page.close()


def test_a_port_in_use_is_named(capsys):
    with server.listen(0) as taken:
        assert main(["lab", "--no-browser", "--port", str(taken.getsockname()[1])]) == 2
    assert "choose another with --port" in capsys.readouterr().err


def test_without_the_extra_it_says_what_to_install():
    code = (
        "import sys, qpsvm.cli; sys.modules['anywidget'] = None; sys.exit(qpsvm.cli.main(['lab']))"
    )
    run = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert run.returncode == 2 and 'pip install ".[lab]"' in run.stderr
    assert "Traceback" not in run.stderr
