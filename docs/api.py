"""Write api.md from the docstrings: ``python docs/api.py``.

Griffe reads the source and imports none of it, so the page does not depend on the installed extras.
"""

import re
import textwrap
from collections.abc import Iterator
from pathlib import Path

import griffe

PAGE = Path(__file__).with_suffix(".md")
WIDTH = 90  # characters of a signature that a web page shows without scrolling

# The sections of the page. Each has its module's `__all__`, or without one all that it defines.
MODULES = [
    "qpsvm",
    "qpsvm.kernels",
    "qpsvm.plot",
    "qpsvm.checks",
    "qpsvm.testing",
    "qpsvm.selection",
    "qpsvm.estimators",
    "qpsvm.lab",
    "qpsvm.multiclass",
    "qpsvm.datasets",
    "qpsvm.theory",
    "qpsvm.backends",
    "qpsvm.problems",
    "qpsvm.solving",
    "qpsvm.certificate",
    "qpsvm.errors",
]

# Names without an underscore that serve the package's other layers, and no user. A member is left
# out of every subclass too.
INTERNAL = {
    "qpsvm.certificate": "Point assess",
    "qpsvm.multiclass": "JOB_SAMPLES",
    "qpsvm.problems": "Answer",
    "qpsvm.solving": "formulation_of",
    "Formulation": "centre displacement feature_noise floats keeps_w margin model names offset "
    "on_features owner reject_degenerate remedies scales signs slack two_classes w_origin",
    "Program": "S ceiling distance equalities feasible gradient gram hessian leverage live noise "
    "norms",
    "Rows": "coefficients symbols terms",
    "Symbol": "bracketed evaluate is_one of renamed",
    "Model": "check choose decision_batches",
    "Kernel": "against check domain fit form landmarks rational subset",
    "_Combination": "of",
    "Dual": "rational",
    "IPM": "columns",
    "Problem": "beyond_horizon from_qp outline program scaled targets to_u to_w to_x",
    "OneVsOne": "divided_by",
    "ExactPath": "reciprocal",
}

# Classes that users receive and do not construct, whose signatures would only mislead.
RECEIVED = (
    "Backend BoxQP Case Cell CrossCheck Dataset Derivation Dual ExactPath Kernel KKTReport "
    "LeaveOneOut Model MulticlassReport OneVsOne Path Primal Problem QP Schema Search Sensitivity "
    "SideBySide Solution"
)

INTRODUCTION = """\
# API reference

The public names, by the module to import them from. For a first look at them in use, see the
tutorials: [primal and dual](tutorials/primal_and_dual.ipynb),
[the variants](tutorials/variants.ipynb) and [KKT tests](tutorials/kkt_tests.ipynb).

`python docs/api.py` writes this page from the docstrings, so make any change there."""


def internal(owner: str) -> list[str]:
    return INTERNAL.get(owner, "").split()


def exported(module: griffe.Module) -> Iterator[tuple[str, griffe.Object]]:
    """The public classes, functions and constants of a module, in alphabetical order."""
    for name, member in sorted(module.members.items(), key=lambda item: item[0].lower()):
        if member.is_public and name not in internal(module.path) and not member.is_module:
            yield name, member.final_target if member.is_alias else member


def methods(cls: griffe.Class, listed: set[str]) -> Iterator[griffe.Object]:
    """A class's methods and properties, but for those that it has from a `listed` base class."""
    family = [cls, *cls.mro()]
    hidden = {name for each in family for name in internal(each.name)}
    hidden |= {name for base in cls.mro() if base.path in listed for name in base.all_members}
    for name, member in sorted(cls.all_members.items(), key=lambda item: item[0].lower()):
        member = member.final_target if member.is_alias else member
        if name[0] != "_" and name not in hidden and (member.is_function or is_property(member)):
            yield member


def is_property(member: griffe.Object) -> bool:
    """Griffe knows the built-in decorator, but not the package's own `cached_property`."""
    decorators = member.decorators if member.is_function else []
    return "property" in member.labels or any("cached_property" in str(d.value) for d in decorators)


def default(value: griffe.Expr | str, module: griffe.Module) -> str:
    """A default as it is written, or the value of the constant that it names."""
    is_constant = isinstance(value, griffe.ExprName) and value.name.isupper()
    return str(module[value.name].value if is_constant else value)


def signature(name: str, thing: griffe.Object) -> str:
    """How to call it, without the annotations."""
    if is_property(thing):
        return name
    if thing.is_attribute:
        return f"{name} = {thing.value}"
    parts, starred = [], False
    for parameter in thing.parameters:
        stars = {"variadic positional": "*", "variadic keyword": "**"}.get(parameter.kind.value, "")
        if parameter.kind.value == "keyword-only" and not starred:
            parts.append("*")
        starred |= bool(stars) or parameter.kind.value == "keyword-only"
        if not stars and parameter.default is not None:
            parts.append(f"{parameter.name}={default(parameter.default, thing.module)}")
        elif parameter.name not in ("self", "cls"):
            parts.append(stars + parameter.name)
    return f"{name}({', '.join(parts)})"


def markdown(text: str) -> str:
    """Docstring text, with the signs of mathematics kept from being read as markup."""
    pieces = text.replace("``", "`").split("`")
    pieces[::2] = [re.sub(r"([*_])", r"\\\1", piece) for piece in pieces[::2]]
    return "`".join(pieces)


def described(thing: griffe.Object) -> str:
    """A NumPy-style docstring in Markdown, with a list for each section such as Parameters."""
    if not thing.docstring:
        raise ValueError(f"{thing.path} needs a docstring, or a place in INTERNAL")
    summary, *sections = re.split(r"^(\w.*)\n-{3,}\n", thing.docstring.value, flags=re.M)
    paragraphs = summary.strip().split("\n\n")
    blocks = [each if each.startswith("    ") else markdown(each) for each in paragraphs]
    for title, body in zip(sections[::2], sections[1::2], strict=True):
        entries = []
        for head, text in re.findall(r"^(\S.*)((?:\n+ .*)*)", body, flags=re.M):
            names, _, kind = head.partition(" : ")
            entry = f"- `{names}`" + (f" ({markdown(kind)})" if kind else "")
            entries.append(entry + (f": {markdown(' '.join(text.split()))}" if text else ""))
        blocks += [f"*{title}*", "\n".join(entries)]
    return "\n\n".join(blocks)


def entry(name: str, thing: griffe.Object, listed: set[str]) -> Iterator[str]:
    if name not in RECEIVED.split():
        call = textwrap.fill(signature(name, thing), WIDTH, subsequent_indent="    ")
        yield f"```text\n{call}\n```"
    yield described(thing)
    if thing.is_class:
        if bases := [base.name for base in thing.mro() if base.path in listed]:
            yield f"Base class: `{bases[0]}`."
        for member in methods(thing, listed):
            yield f"**`{signature(f'{name}.{member.name}', member)}`** {described(member)}"


def anchor(heading: str, headings: list[str]) -> str:
    """The link that GitHub gives a heading. Of `Path` and `path`, the second ends in -1."""
    earlier = [each.lower() for each in headings[: headings.index(heading)]].count(heading.lower())
    return "#" + heading.lower().replace(".", "") + (f"-{earlier}" if earlier else "")


def page() -> str:
    loader = griffe.GriffeLoader(search_paths=[PAGE.parent.parent], allow_inspection=False)
    loader.load("qpsvm", try_relative_path=False)
    modules = [loader.modules_collection[path] for path in MODULES]
    listed = {thing.path for module in modules for _, thing in exported(module)}
    index, blocks, headings, written = ["| Module | Names |", "|---|---|"], [], [], {}
    for module in modules:
        blocks += [f"## {module.path}", markdown(module.docstring.value.split("\n\n")[0])]
        headings.append(module.path)
        links = []
        for name, thing in exported(module):
            if thing.path not in written:  # a name that two modules export has one entry
                headings.append(f"{module.path}.{name}")
                written[thing.path] = anchor(headings[-1], headings)
                blocks += [f"### {headings[-1]}", *entry(name, thing, listed)]
            links.append(f"[`{name}`]({written[thing.path]})")
        index.append(f"| [`{module.path}`]({anchor(module.path, headings)}) | {', '.join(links)} |")
    return "\n\n".join([INTRODUCTION, "\n".join(index), *blocks]) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), "utf-8", newline="\n")
