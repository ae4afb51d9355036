"""The API reference is up to date, and has every public name that Python itself finds."""

import inspect
import re
import runpy
from pathlib import Path

import griffe
import nbformat
import pytest

from qpsvm.runtime.cached import cached_property

ROOT = Path(__file__).parents[2]
SCRIPT = runpy.run_path(str(ROOT / "docs" / "api.py"))
PAGE = (ROOT / "docs" / "api.md").read_text("utf-8")
ENTRIES = dict(re.findall(r"^### (\S+)\n(.*?)(?=^##|\Z)", PAGE, re.M | re.S))
INDEX = {
    module: re.findall(r"\[`(\w+)`\]", names)
    for module, names in re.findall(r"^\| \[`([\w.]+)`\]\S+ \| (.*)", PAGE, re.M)
}


def test_the_page_is_up_to_date():
    fresh = SCRIPT["page"]()
    assert fresh.splitlines() == PAGE.splitlines(), "run python docs/api.py"


def public_names(module):
    own = [n for n, v in vars(module).items() if getattr(v, "__module__", "") == module.__name__]
    for name in getattr(module, "__all__", own):
        hidden = name[0] == "_" or name in SCRIPT["internal"](module.__name__)
        if not hidden and not inspect.ismodule(getattr(module, name)):
            yield name


def public_members(cls):
    family = [each for each in cls.__mro__ if each.__module__.startswith("qpsvm")]
    hidden = {name for each in family for name in SCRIPT["internal"](each.__name__)}
    for each in family:
        for name, value in vars(each).items():
            kinds = property | cached_property | classmethod | staticmethod
            is_member = inspect.isfunction(value) or isinstance(value, kinds)
            if is_member and name[0] != "_" and name not in hidden:
                yield name


@pytest.mark.parametrize("path", SCRIPT["MODULES"])
def test_every_public_name_is_described(path):
    module = pytest.importorskip(path, exc_type=ImportError)  # it may need an extra
    for name in public_names(module):
        assert name in INDEX[path]
        thing = getattr(module, name)
        entries = "".join(text for key, text in ENTRIES.items() if key.endswith(f".{name}"))
        assert re.sub(r"```.*?```", "", entries, flags=re.S).strip(), name
        if inspect.isclass(thing):
            owners = "|".join(each.__name__ for each in thing.__mro__)
            for member in public_members(thing):
                line = rf"^\*\*`({owners})\.{member}\b.*`\*\* \S"
                assert re.search(line, PAGE, re.M), f"{name}.{member}"


def test_all_that_the_manual_imports_is_in_the_reference():
    texts = [page.read_text("utf-8") for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]]
    for notebook in ROOT.glob("docs/tutorials/*.ipynb"):
        texts += [cell.source for cell in nbformat.read(notebook, as_version=4).cells]
    imports = re.findall(r"^from (qpsvm\S*) import ([\w, ]+)", "\n".join(texts), re.M)
    assert imports
    for module, names in imports:
        for name in map(str.strip, names.split(",")):
            assert name in INDEX.get(module, []) or f"{module}.{name}" in INDEX, (module, name)


def test_a_name_without_a_docstring_is_refused():
    with pytest.raises(ValueError, match="bare needs a docstring"):
        SCRIPT["described"](griffe.Function("bare"))
