"""Saved models: what comes back, and what is refused."""

import dataclasses
import datetime
import io
import json
import os
import pickle
import zipfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal

from qpsvm import SVDD, EpsilonSVR, Model, SoftMargin, kernels, solve
from qpsvm.errors import InputError
from qpsvm.kernels import RBF, Clipped, Linear, Polynomial, Precomputed, Sigmoid, Spectrum
from qpsvm.model.encoding import KERNELS
from qpsvm.multiclass import one_vs_one

FIXTURES = Path(__file__).parents[1] / "fixtures"
rng = np.random.default_rng(0)
X, NEW = rng.random((24, 3)), rng.random((9, 3))
Y = np.arange(24) % 3
WORDS = ["".join(rng.choice(list("abé\0"), 12)) for _ in range(33)]
VECTOR_KERNELS = [
    Linear(),
    RBF(),
    Polynomial(2),
    kernels.PolynomialMap(2),
    kernels.Laplacian(),
    kernels.Cauchy(0.7),
    kernels.Histogram(),
    Clipped(Sigmoid(2.0, -1.0)),
    Clipped(kernels.Uniform(0.6)),
    Clipped(kernels.Epanechnikov(0.6)),
    0.3 * RBF().on([0, 2]) + Linear() ** 2 * Polynomial(1).on(1),
]


def fitted(kernel=None, points=X, y=Y):
    return one_vs_one(partial(SoftMargin, C=5), points, y, kernel=kernel or RBF()).model


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model"


def reloaded(model, path, new):
    model.save(path)
    loaded = Model.load(path)
    assert loaded.decision_function(new).tobytes() == model.decision_function(new).tobytes()
    assert_array_equal(loaded.predict(new), model.predict(new))
    assert repr(loaded) == repr(model)
    return loaded


def rewrite(path, change, compression=zipfile.ZIP_STORED):
    """Apply `change(header, members)` and write the file again, with valid checksums."""
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    header = json.loads(members.pop("model.json"))
    change(header, members)
    with zipfile.ZipFile(path, "w", compression) as archive:
        for name, data in {"model.json": json.dumps(header), **members}.items():
            archive.writestr(name, data)


def npy(array):
    np.save(stream := io.BytesIO(), array)
    return stream.getvalue()


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("layout", [np.asarray, sp.csr_array])
@pytest.mark.parametrize("kernel", VECTOR_KERNELS, ids=repr)
def test_decision_values_are_bit_identical(kernel, layout, classes, path):
    reloaded(fitted(kernel, layout(X), Y % classes), path, layout(NEW))


@pytest.mark.parametrize("classes", [2, 3])
def test_kernels_without_vectors(classes, path):
    y = Y % classes
    reloaded(fitted(Spectrum(2), WORDS[:24], y), path, WORDS[24:])
    reloaded(fitted(2 * Precomputed(), X @ X.T, y), path, NEW @ X.T)
    reloaded(fitted(Clipped(Precomputed()), np.tanh(X @ X.T), y), path, np.tanh(NEW @ X.T))


@pytest.mark.parametrize("kernel", [Linear(), RBF()], ids=repr)
@pytest.mark.parametrize("layout", [np.asarray, sp.csr_array])
def test_regression_spheres_and_models_without_support_vectors(kernel, layout, path):
    points = layout(X)
    for problem in (
        SVDD(points, C=0.2, kernel=kernel),
        EpsilonSVR(points, Y, kernel=kernel),
        EpsilonSVR(points, Y, epsilon=9, kernel=kernel),
    ):
        reloaded(solve(problem).model, path, NEW)


def test_every_kernel_is_storable_unless_it_is_code():
    classes = {name for name in kernels.__all__ if isinstance(getattr(kernels, name), type)}
    # A model holds the kernel inside an Indefinite, not the wrapper.
    assert classes - set(KERNELS) == {"Kernel", "Function", "FeatureMap", "Indefinite"}


@pytest.mark.parametrize(
    "labels",
    [
        np.array([False, True]),
        np.array([-1, 7], np.int8),
        np.array([1, 2**64 - 1], np.uint64),
        np.array([0.1, 2], np.float32),
        np.array(["", "naïve"]),
        np.array([b"a", b"\xff"]),
        np.array(["2020-01", "2021-02"], "datetime64[M]"),
        np.array(["a", "b"], object),
        np.array([1, 10**30], object),
    ],
    ids=lambda labels: str(labels.dtype),
)
def test_labels_keep_their_type(labels, path):
    loaded = reloaded(dataclasses.replace(fitted(y=Y % 2), classes=labels), path, NEW)
    assert_array_equal(loaded.classes, labels, strict=True)


def test_names_standardisation_and_metadata_are_kept(path):
    metadata = {"array": "coef.npy", "kernel": [1, None, {"C": np.float32(0.5)}]}
    model = fitted(points=pd.DataFrame(X, columns=["a", "b", "é"]))
    model = dataclasses.replace(model, mean=X.mean(0), scale=X.std(0), metadata=metadata)
    loaded = reloaded(model, path, pd.DataFrame(NEW, columns=["é", "a", "b"]))
    assert (loaded.feature_names, loaded.metadata) == (("a", "b", "é"), metadata)


SAVED = {
    name: case
    for listing in ("v1.json", "v2.json")
    for name, case in json.loads((FIXTURES / listing).read_text("utf-8")).items()
}


@pytest.mark.parametrize("name", SAVED)
def test_files_of_every_version_still_load(name):
    """Never regenerate these files: they stand for models that users have saved."""
    case = SAVED[name]
    model = Model.load(FIXTURES / name)
    assert_allclose(model.decision_function(case["X"]), case["decision"], rtol=0, atol=1e-10)
    assert model.predict(case["X"]).tolist() == pytest.approx(case["predict"], abs=1e-10)


def test_fields_at_their_defaults_are_left_out(path):
    """A new field must not show up here, or earlier releases would refuse every new file."""
    solve(EpsilonSVR(X, Y, kernel=RBF())).model.save(path)
    with zipfile.ZipFile(path) as archive:
        header = json.loads(archive.read("model.json"))
    assert header["version"] == 2
    assert [*header["model"]] == ["kernel", "vectors", "coef", "b", "n_features"]


def test_the_file_is_at_the_exact_path_repeatable_and_readable_by_numpy(path):
    model = fitted()
    model.save(str(path))
    first = path.read_bytes()
    Model.load(path).save(path)
    assert path.read_bytes() == first and os.listdir(path.parent) == ["model"]
    with np.load(path, allow_pickle=False) as archive:
        assert_array_equal(archive["coef"], model.coef)


@pytest.mark.skipif(os.name != "posix", reason="needs links and modes")
def test_saving_keeps_a_link_and_a_mode(path):
    path.touch(0o600)
    (link := path.with_name("link")).symlink_to(path)
    fitted().save(link)
    assert link.is_symlink() and path.stat().st_mode & 0o777 == 0o600 and Model.load(path)


@pytest.mark.parametrize("failure", [OSError(28, "No space left"), KeyboardInterrupt()], ids=repr)
def test_a_failed_save_leaves_the_old_file(failure, path, monkeypatch):
    def fail(descriptor):
        raise failure

    path.write_text("old")
    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises(InputError if isinstance(failure, OSError) else KeyboardInterrupt):
        fitted().save(path)
    assert path.read_text() == "old" and os.listdir(path.parent) == ["model"]


def test_unusable_paths(path):
    for action, message in [
        (partial(fitted().save, path / "x"), "cannot write .*No such file"),
        (partial(fitted().save, path.parent), "not a regular file"),
        (partial(Model.load, path), "cannot read .*No such file"),
    ]:
        with pytest.raises(InputError, match=message):
            action()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"kernel": kernels.Function(np.inner)}, "Function kernel cannot be saved"),
        ({"kernel": RBF(1) + 2 * kernels.FeatureMap(np.sin)}, "FeatureMap kernel cannot be saved"),
        ({"kernel": type("RBF", (RBF,), {})(1)}, "RBF kernel cannot be saved"),
        ({"classes": np.array([datetime.date.min] * 3)}, "classes.0 is a date"),
        ({"metadata": {"when": datetime.date.min}}, "metadata must be JSON"),
        ({"metadata": {"score": np.nan}}, "metadata must be JSON"),
        ({"scale": np.ones(2)}, "scale has shape"),
    ],
)
def test_what_cannot_be_stored_is_refused_before_writing(change, message, path):
    with pytest.raises(InputError, match=message):
        dataclasses.replace(fitted(), **change).save(path)
    assert os.listdir(path.parent) == []


def test_foreign_files(path):
    np.savez(other := io.BytesIO(), coef=np.ones(3))
    for data in (b"solver_type L2R_LR\n", pickle.dumps(fitted()), npy(X), other.getvalue()):
        path.write_bytes(data)
        with pytest.raises(InputError, match="not a qpsvm model file"):
            Model.load(path)
    path.write_bytes(b"")
    with pytest.raises(InputError, match="is empty"):
        Model.load(path)


def test_truncated_files(path):
    fitted().save(path)
    whole = path.read_bytes()
    for size in [*range(4, len(whole), 37), len(whole) - 1]:
        path.write_bytes(whole[:size])
        with pytest.raises(InputError, match="truncated"):
            Model.load(path)


def test_a_damaged_byte_is_an_error_or_harmless(path):
    (model := fitted()).save(path)
    whole, expected = path.read_bytes(), model.decision_function(NEW)
    for at in range(0, len(whole), 3):
        path.write_bytes(whole[:at] + bytes([whole[at] ^ 1 << at % 8]) + whole[at + 1 :])
        try:
            loaded = Model.load(path)
        except InputError:
            continue
        assert_array_equal(loaded.decision_function(NEW), expected)


HUGE = npy(np.ones(1)).replace(b"(1,), }" + b" " * 12, b"(1000000000000,), }")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda h, m: h.update(version=3), "version 3.*newer qpsvm"),
        (lambda h, m: h["model"].update(later={"new": 1}), "field 'later' of Model.*newer qpsvm"),
        (
            lambda h, m: h["model"]["kernel"]["fields"].update(later=1),
            "'later' of RBF.*newer qpsvm",
        ),
        (lambda h, m: h["model"].update(b={"later": 1}), "'later'.*newer qpsvm"),
        (lambda h, m: h.update(format="other"), "not a qpsvm model"),
        (lambda h, m: h["model"]["kernel"].update(kernel="Function"), "does not know 'Function'"),
        (lambda h, m: h["model"]["kernel"]["fields"].update(gamma=-1), "corrupt: gamma must"),
        (lambda h, m: h["model"].update(n_features=9), "vectors has shape"),
        (lambda h, m: h["model"].pop("coef"), "corrupt.*coef"),
        (lambda h, m: m.pop("b.npy"), "'b.npy' is missing"),
        (lambda h, m: m.update({"coef.npy": HUGE}), "declares 8,000,000,000,000 bytes but holds 8"),
        (lambda h, m: m.update({"b.npy": npy(np.array([{}]))}), "corrupt: Object arrays"),
        (lambda h, m: m.update({"counts.npy": npy([1, 1, 99])}), "counts do not add up"),
        (
            lambda h, m: m.update(
                {"vectors.indices.npy": npy(np.load(io.BytesIO(m["vectors.indices.npy"])) + 9)}
            ),
            "corrupt",
        ),
    ],
)
def test_newer_and_inconsistent_files(change, message, path):
    fitted(points=sp.csr_array(X)).save(path)
    rewrite(path, change)
    with pytest.raises(InputError, match=message):
        Model.load(path)


def test_compressed_members_are_refused(path):
    fitted().save(path)
    rewrite(path, lambda header, members: None, zipfile.ZIP_DEFLATED)
    with pytest.raises(InputError, match="compressed"):
        Model.load(path)
