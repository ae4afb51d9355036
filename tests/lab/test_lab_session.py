"""The lab's replies, without a browser."""

import base64
import io
import json
from xml.etree import ElementTree

import matplotlib.pyplot as plt
import numpy as np
import pytest
from matplotlib.image import imread
from sklearn.svm import SVC, SVR

from qpsvm.errors import InputError
from qpsvm.formulations.names import FORMULATIONS
from qpsvm.lab import Lab, controls
from qpsvm.lab.presets import PRESETS
from qpsvm.lab.session import Session
from qpsvm.lab.state import MAX_FILE_BYTES, MAX_MESSAGE, MAX_POINTS


def state_of(preset, mode="optimum", step=0, both=False, **choice):
    state = PRESETS[preset].model_dump(mode="json") | {"mode": mode, "step": step}
    state["choices"] = [state["choices"][0] | choice, *state["choices"][1 : 1 + both]]
    return state


def ask(what, session=None, **fields):
    return json.loads((session or Session()).answer(json.dumps({"ask": what, **fields})))


def panel(state):
    reply = ask("frame", state=state)
    assert "error" not in reply, (reply, state)
    return reply["panels"][0]


def lines(shown, role):
    return [np.array(points) for own, points in shown["scene"]["lines"] if own == role]


def opened(content):
    return ask("file", content=base64.b64encode(content).decode())


@pytest.mark.parametrize("preset", PRESETS)
def test_each_preset_starts_certified_in_each_mode(preset):
    for mode in ("optimum", "smo", "path"):
        assert panel(state_of(preset, mode, step=10**9))["certificate"]["ok"]


@pytest.mark.parametrize("name", FORMULATIONS)
def test_each_formulation_is_drawn_and_typeset(name):
    preset = "Noisy curve" if controls.shapes(name) == ["curve"] else "Separable"
    state = state_of(preset, formulation=name, kernel="rbf")
    shown = panel(state)
    assert shown["certificate"]["ok"] and shown["scene"]["lines"]
    assert len(shown["samples"]["cases"]) == len(state["points"]["rows"])
    steps = ask("derivation", state=state)["steps"]
    for sections in [*shown["statements"].values(), *(sections for _, sections in steps)]:
        pieces = [piece for _, formulas in sections for formula in formulas for piece in formula]
        text = "".join("".join(ElementTree.fromstring(piece).itertext()) for piece in pieces)
        assert text and "\\" not in text


def test_the_curves_and_readings_are_those_of_libsvm():
    state = state_of("Two moons")
    table, shown = np.array(state["points"]["rows"]), panel(state)
    X, y = table[:, :2], 2 * table[:, 2] - 1
    reference = SVC(C=3, gamma=0.4, tol=1e-9).fit(X, y)
    f, alpha = reference.decision_function, np.zeros(len(y))
    alpha[reference.support_] = abs(reference.dual_coef_[0])
    assert abs(f(np.vstack(lines(shown, "boundary")))).max() < 0.01
    assert abs(abs(f(np.vstack(lines(shown, "margin")))) - 1).max() < 0.01
    assert shown["samples"]["alpha"] == pytest.approx(alpha, abs=1e-4)
    assert shown["samples"]["slack"] == pytest.approx(np.maximum(1 - y * f(X), 0), abs=1e-4)
    dots = np.array(shown["multipliers"]["dots"])
    assert dots[:, :2] == pytest.approx(np.c_[y * f(X), alpha], abs=1e-4)
    places = np.where(alpha == 0, "beyond", np.where(alpha == 3, "short of", "on"))
    for place, case in zip(places, shown["samples"]["cases"], strict=True):
        assert case.endswith(f", {place} its margin")


def test_the_tube_is_that_of_libsvm():
    state = state_of("Noisy curve")
    table = np.array(state["points"]["rows"])
    reference = SVR(gamma=1, epsilon=0.15, tol=1e-9).fit(table[:, :1], table[:, 1])
    for edge, side in zip(lines(panel(state), "margin"), (-0.15, 0.15), strict=True):
        assert edge[:, 1] == pytest.approx(reference.predict(edge[:, :1]) + side, abs=1e-4)


def test_the_smo_raises_the_dual_and_names_the_samples_that_are_wrong():
    shown = [panel(state_of("Overlapping", "smo", step)) for step in (0, 1, 5, 10**6)]
    duals = [each["certificate"]["dual"] for each in shown]
    assert duals[0] == 0 and (np.diff(duals) > 0).all()
    assert [each["certificate"]["ok"] for each in shown] == [False, False, False, True]
    assert np.flatnonzero(shown[1]["samples"]["alpha"]).tolist() == shown[1]["timeline"]["moved"]
    broken = [sum("breaks" in case for case in each["samples"]["cases"]) for each in shown]
    assert broken[0] > 0 == broken[-1]


@pytest.mark.parametrize("name", ["l1", "l2", "nu-svc", "svdd"])
def test_the_gap_shown_is_that_between_the_objectives_shown(name):
    shown = panel(state_of("Rings", "smo", 3, formulation=name))["certificate"]
    assert 0 < shown["gap"] == pytest.approx(shown["primal"] - shown["dual"])


def test_an_infeasible_hard_margin_claims_no_upper_bound():
    assert panel(state_of("Separable", "smo"))["certificate"]["primal"] is None


def test_the_path_gives_the_optimum_or_says_why_there_is_no_path():
    for C in (0.001, 0.37, 1000):
        on_path, solved = (panel(state_of("Rings", mode, C=C)) for mode in ("path", "optimum"))
        assert "exact path" in on_path["certificate"]["run"]
        assert on_path["certificate"]["dual"] == pytest.approx(solved["certificate"]["dual"])
    for name in ("hard", "l2"):
        shown = panel(state_of("Separable", "path", formulation=name))
        assert shown["note"] and shown["certificate"]["ok"] and not shown["timeline"]


def test_work_that_no_time_limit_could_stop_is_not_begun():
    def crowded(mode, **choice):
        state, places = state_of("XOR", mode, **choice), np.random.default_rng(0).random((300, 2))
        state["points"]["rows"] = [[*place, k % 2] for k, place in enumerate(places.tolist())]
        return panel(state)

    assert "up to 60 constraints" in crowded("optimum", backend="exact")["problem"]
    assert "these points make 22,500" in crowded("optimum", formulation="ranking")["problem"]
    shown = crowded("path", formulation="crammer-singer", C=1)
    assert "afresh" in shown["note"] and shown["certificate"]["ok"]


@pytest.mark.parametrize("mode", ["optimum", "smo", "path"])
def test_the_witnesses_hold(mode):
    state = state_of("XOR", mode, formulation="hard", kernel="linear")
    table, proof = np.array(state["points"]["rows"]), panel(state)["witness"]
    X, weights = table[:, :2], np.array(proof["weights"])
    for own in (table[:, 2] == 0, table[:, 2] == 1):
        assert weights.min() >= 0 and weights[own].sum() == pytest.approx(1)
        assert weights[own] @ X[own] == pytest.approx(proof["meeting"])

    shown = panel(state_of("XOR", mode, kernel="sigmoid"))
    v = np.array(shown["witness"]["weights"])
    assert v @ np.tanh(X @ X.T + 1) @ v < 0
    assert "scene" not in shown and "certificate" not in shown


@pytest.mark.parametrize("seed", range(4))
def test_no_state_is_left_without_an_answer_or_a_reason(seed):
    rng = np.random.default_rng(seed)
    for _ in range(15):
        name = str(rng.choice(list(FORMULATIONS)))
        shape, count = str(rng.choice(controls.shapes(name))), rng.choice([0, 1, 2, 3, 12])
        places = rng.standard_t(2, (count, 2)).round(rng.choice([0, 2])) * 10.0 ** rng.choice(
            [0, 0, -6, 6]
        )
        labels = rng.integers(0, rng.choice([2, 2, 3]), count) * (shape != "curve")
        kernel = str(rng.choice(list(controls.KERNELS)))
        state = state_of(
            "XOR",
            str(rng.choice(["optimum", "smo", "path"])),
            int(rng.integers(4)),
            formulation=name,
            kernel=kernel,
        )
        state["choices"][0] |= {
            "C": float(rng.choice([-1, 0.01, 1, 1])),
            "bias": bool(rng.integers(2)),
        }
        rows = [[*place, int(label)] for place, label in zip(places.tolist(), labels, strict=True)]
        state["points"] |= {"shape": shape, "rows": rows}
        assert {"certificate", "witness", "problem"} & set(panel(state))


@pytest.mark.parametrize(
    "state",
    [
        state_of("One outlier", both=True, side="primal"),
        state_of("XOR", both=True),
        state_of("XOR", kernel="sigmoid"),
        state_of("Rings", "smo", 7, both=True),
        state_of("Six points on a line", backend="exact"),
        state_of("Noisy curve", "path", both=True, C=2.5),
        state_of("Noisy curve", both=True, formulation="one-class"),
        state_of("Three classes"),
        state_of("Rings", both=True, formulation="one-class", kernel="linear"),  # w = 0
        state_of("Rings", formulation="svdd", C=1e13, backend="cvxpy"),
        state_of("Rings", "smo", backend="exact", side="primal"),
    ],
)
def test_the_exported_python_reproduces_the_state(state, monkeypatch, capsys):
    monkeypatch.setattr(plt, "show", lambda: None)
    plt.switch_backend("agg")
    session, names = Session(), {}
    panels = ask("frame", session, state=state)["panels"]
    exec(ask("python", state=state)["python"], names)
    shown = [fit.solution for fit in session.fits if fit.solution]
    assert len(plt.get_fignums()) >= len(shown)
    plt.close("all")
    for ours, theirs in zip(shown, names["solutions"], strict=True):
        assert theirs.status == ours.status and np.array_equal(theirs.alpha, ours.alpha)
    printed = capsys.readouterr().out
    for fit, each in zip(session.fits, panels, strict=True):
        assert "witness" not in each or str(fit.error.witness) in printed


def test_the_figure_has_a_row_for_each_choice():
    state = state_of("XOR", both=True)
    state["points"]["axes"] = ["$\\nothing$", "y"]
    image = imread(io.BytesIO(base64.b64decode(ask("figure", state=state)["png"])))
    assert all(half.std() > 0.05 for half in np.array_split(image, 2))
    state["points"]["rows"] = []
    assert "no points" in ask("figure", state=state)["error"]


@pytest.mark.parametrize("names", [["ill", "well"], ["$x", "b", "c"]])
def test_the_figure_calls_the_classes_what_the_file_does(names, monkeypatch):
    sheets = []
    monkeypatch.setattr(
        "matplotlib.figure.Figure.savefig", lambda sheet, *_, **__: sheets.append(sheet)
    )
    content = "x,class\n" + "".join(f"{k},{name}\n" for k, name in enumerate(names))
    ask("figure", state=opened(content.encode())["state"])
    entries = [text.get_text() for text in sheets[0].axes[0].get_legend().get_texts()]
    assert [entry for entry in entries if entry.startswith("class")] == [
        "class " + name.replace("$", r"\$") for name in names
    ]


@pytest.mark.parametrize(
    ("content", "shape", "rows", "axes"),
    [
        (b"dose,ill\n1.5,no\n7,yes\n", "line", [[1.5, 0, 0], [7, 0, 1]], ["dose", "f(x)"]),
        (b"a;b;class\n1,5;2;u\n3;4,5;v\n", "plane", [[1.5, 2, 0], [3, 4.5, 1]], ["a", "b"]),
        (b"-1 1:2 2:3\n1 2:5\n", "plane", [[2, 3, 0], [0, 5, 1]], ["x₁", "x₂"]),
        (
            b"t,v\n1,9\n2,7\n3,8\n4,2\n",
            "curve",
            [[1, 9, 0], [2, 7, 0], [3, 8, 0], [4, 2, 0]],
            ["t", "v"],
        ),
    ],
)
def test_a_file_becomes_points_in_its_own_units(content, shape, rows, axes):
    state = opened(content)["state"]
    assert [state["points"][key] for key in ("shape", "rows", "axes")] == [shape, rows, axes]
    assert panel(state)["certificate"]["ok"]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "no data"),
        (b"\xff\xfe\x00", "not utf-8"),
        (b"x,y\n1,2\n2,\n3,4\n", "line 3, column 'y' is empty"),
        (b"PK\x03\x04", "CSV"),
        (b"1.5,2,3,0\n4.5,5,6,1\n", "one or two features"),
        (b"1e200,0\n2,1\n", "size up to"),
        (b"0.5,1\n" * (MAX_POINTS + 1), "up to 1,000 points"),
        (b"1" * (MAX_FILE_BYTES + 1), "bytes"),
    ],
    ids=range(8),
)
def test_a_bad_file_is_refused_with_its_cause(content, cause):
    error = opened(content)["error"]
    assert cause in error and "--" not in error


def test_a_bad_message_is_refused_with_its_cause():
    good = state_of("XOR")
    crowd = good["points"] | {"rows": [[0, 0, 0]] * (MAX_POINTS + 1)}
    for state, cause in [
        (state_of("XOR", formulation="print(1)"), "formulation"),
        (state_of("XOR", formulation="svr"), "does not apply"),
        (state_of("XOR", kernel="precomputed"), "kernel"),
        (state_of("XOR", backend="mine"), "backend"),
        (state_of("XOR", C=float("nan")), "C"),
        (state_of("XOR", degree=10**6), "degree"),
        (good | {"points": crowd}, "1000"),
        (good | {"choices": good["choices"] * 3}, "choices"),
        (good | {"window": [0, 0, 0, 0]}, "window"),
        (good | {"path": "points.csv"}, "path"),
    ]:
        assert cause in ask("frame", state=state)["error"]
    assert "base 64" in ask("file", content="é")["error"]
    assert "JSON" in Session().answer("{")
    assert "up to" in Session().answer(" " * (MAX_MESSAGE + 1))


def test_the_widget_answers_its_page_and_keeps_the_solutions(monkeypatch):
    lab, sent = Lab([[0, 0], [2, 0]], ["a", "b"]), []
    monkeypatch.setattr(lab, "send", sent.append)

    def request(**fields):
        content = {"id": "7", "text": json.dumps(fields)}
        lab._handle_msg(
            {"content": {"data": {"method": "custom", "content": content}}, "buffers": []}
        )
        assert sent[-1]["id"] == "7"
        return json.loads(sent[-1]["text"])

    request(ask="frame", state=request(ask="menus")["presets"]["Your data"])
    assert lab.solutions[1].w == pytest.approx([1, 0])
    with pytest.raises(InputError, match="both X and y"):
        Lab([[0, 0]])


@pytest.mark.parametrize("preset", ["Noisy curve", "Rings", "Three classes"])
@pytest.mark.parametrize("step", [0, 1, 9, 10**6])
def test_a_drag_runs_the_smo_only_as_far_as_it_is_shown(preset, step):
    state = state_of(preset, "smo", step)
    whole, dragged = panel(state), panel(state | {"dragging": True})
    # A run has at least one round, and may end with another that meets its equalities.
    assert dragged.pop("timeline")["rounds"] <= min(step + 2, whole.pop("timeline")["rounds"])
    assert dragged == whole


@pytest.mark.parametrize(
    ("preset", "name"), [("Three classes", "weston-watkins"), ("Noisy curve", "quantile")]
)
def test_rounding_does_not_put_an_optimum_off_the_kkt_curve(preset, name):
    state = state_of(preset, formulation=name, kernel="rbf", C=100)
    state["points"]["rows"] = state["points"]["rows"][::14]  # so few that each is on its margin
    shown = panel(state)
    left, right, *_ = shown["multipliers"]["window"]
    across = np.array(shown["multipliers"]["dots"])[:, 0]
    assert shown["certificate"]["ok"] and abs(across).max() < 1e-3 * (right - left)
