"""Read printed mathematics as a person would, and evaluate it. Nothing here comes from qpsvm.

A formula becomes a Python expression. A name with subscripts is an array, indexed by them, and an
index that no sum binds runs over all of its values.
"""

import itertools
import re
import unicodedata
from functools import cache

import numpy as np

INDICES = "hijklmpr"
LOW = "[₀-₉ₕᵢⱼₖₗₘₚᵣ]"
TOKEN = re.compile(
    rf"""(?P<number>[0-9]+(?:\.[0-9]+)?)
    |(?P<sum>Σ(?:{LOW}|\[[^\]]*\]))
    |(?P<call>(?:max|min|K|Φ|f(?:_y{LOW}|{LOW})?)\()
    |(?P<name>(?:∂L/∂)?[A-Za-zα-ω]′*(?:_y{LOW}|{LOW}*)[′*]*(?:\[[0-9, ]+\])?)
    |\S""",
    re.X,
)
NAME = re.compile(rf"(∂L/∂)?(.′*)(_y{LOW}|{LOW}*)([′*]*)(\[.*\])?")
RELATIONS = {"=", "≠", "≤", "≥", "<", ">"}
ENDS = {"+", "−", ")", "]", "⟩", ",", ":", "⇒", "∈", "", *RELATIONS}
STEP = 1e-4  # central differences of a quadratic are exact, so this need only clear the kinks


class Page:
    """Values for the names, and the `ranges` of the indices. `phi` is the feature map."""

    def __init__(self, values, ranges, phi, f, lagrangian, tol):
        self.values, self.ranges, self.tol = values, ranges, tol
        self._f, self._lagrangian = f, lagrangian
        self._scope = {
            "V": values,
            "R": ranges,
            "np": np,
            "Φ": phi,
            "K": lambda x, z: phi(x) @ phi(z),
            "f": self.f,
            "slope": self.slope,
            "compare": self.compare,
            "largest": largest,
        }

    def value(self, text, **indices):
        return eval(translate(text)[0], self._scope | indices)

    def each(self, statement):
        """A statement's value for each choice of its free indices that its condition allows."""
        text, _, condition = re.sub(r" for each \w$", "", statement).partition(" for ")
        free = sorted(translate(text)[1])
        for choice in itertools.product(*(range(self.ranges[letter]) for letter in free)):
            indices = dict(zip(free, choice, strict=True))
            if not condition or self.value(condition, **indices):
                yield self.value(text, **indices)

    def holds(self, statement):
        truths = list(self.each(statement))
        assert truths, statement
        return all(truths)

    def compare(self, left, relation, right):
        gap = np.asarray(left - right)
        close = np.abs(gap) <= self.tol
        above, below = ~close & (gap > 0), ~close & (gap < 0)
        truths = {"=": close, "≠": ~close, ">": above, "<": below, "≥": ~below, "≤": ~above}
        return bool(truths[relation].all() and not np.isnan(gap).any())

    def f(self, output, point):
        self.values["x·"] = point  # the x without an index, in the definition of f
        return self.value(self._f, k=output)

    def lagrangian(self):
        return self.value(self._lagrangian)

    def slope(self, name, index):
        """∂L/∂name[index], by differences of the printed L."""
        array = self.values[name]
        slopes = np.zeros(np.shape(array[index]))
        for rest in np.ndindex(slopes.shape):
            here, ends = array[index + rest].copy(), []
            for step in (STEP, -STEP):
                array[index + rest] = here + step
                ends.append(self.lagrangian())
            array[index + rest], slopes[rest] = here, (ends[0] - ends[1]) / (2 * STEP)
        return slopes


def largest(function, lower, upper):
    """The maximum of a concave quadratic, or a line, over an interval."""
    slope = (function(1) - function(-1)) / 2
    curvature = 2 * function(0) - function(1) - function(-1)
    if curvature > 1e-12:
        return function(min(max(slope / curvature, lower), upper))
    return slope and slope * (upper if slope > 0 else lower)


@cache
def translate(text):
    """The compiled expression, and its free indices."""
    parser = _Parser(text)
    code = parser.statement()
    assert parser.next == "", f"cannot read {text!r} from {parser.next!r} on"
    return compile(code, text, "eval"), parser.free


class _Parser:
    def __init__(self, text, bound=()):
        self.tokens = [(match.lastgroup, match[0]) for match in TOKEN.finditer(text)] + [(None, "")]
        self.bound, self.free, self.bars = list(bound), set(), 0

    @property
    def next(self):
        return self.tokens[0][1]

    def take(self, *expected):
        return self.tokens.pop(0)[1] if self.next in expected else None

    def closed(self, code, bracket):
        assert self.take(bracket), f"{bracket} is missing before {self.next!r}"
        return code

    def statement(self):
        code = self.relation()
        return f"(not {code} or {self.relation()})" if self.take("⇒") else code

    def relation(self):
        left, links = self.sum(), []
        if self.take("∈"):
            if self.take("ℝ"):
                return f"bool(np.isfinite({left}))"
            return f"({left} in V[{self.tokens.pop(0)[1]!r}])"
        while relation := self.take(*RELATIONS):
            right = self.sum()
            links, left = [*links, f"compare({left}, {relation!r}, {right})"], right
        return f"({' and '.join(links)})" if links else left

    def sum(self):
        code = ("-" if self.take("−") else "") + self.product()
        while sign := self.take("+", "−"):
            code += sign.replace("−", "-") + self.product()
        return f"({code})"

    def product(self):
        code = self.power()
        while self.next not in ENDS and not (self.next == "‖" and self.bars):
            code += ("/" if self.take("/") else "*") + self.power()
        return code

    def power(self):
        code = self.atom()
        return f"{code}**2" if self.take("²") else code

    def listed(self, bracket):
        items = [self.sum()]
        while self.take(","):
            items.append(self.sum())
        return self.closed(", ".join(items), bracket)

    def atom(self):
        kind, text = self.tokens.pop(0)
        if kind:
            return getattr(self, f"_{kind}")(text)
        if text == "‖":
            self.bars += 1
            code = self.closed(self.sum(), "‖")
            self.bars -= 1
            return f"np.linalg.norm({code})"
        if text == "(":
            return f"({self.listed(')')})"
        if text == "⟨":
            return f"np.sum(np.multiply({self.listed('⟩')}))"
        if text == "[":
            return f"int({self.closed(self.relation(), ']')})"
        return {"½": "0.5"}[text]

    def _number(self, text):
        return text

    def _sum(self, text):
        """A sum reaches to the end of its term."""
        letters, condition = unicodedata.normalize("NFKC", text[1:]), "True"
        if text[1] == "[":
            letters = re.match(r"\(?(\w(?:, \w)*)", text[2:])[1].replace(", ", "")
            under = _Parser(text[2:-1].split(" : ")[-1], [*self.bound, *letters])
            condition = under.relation()
            self.free |= under.free
        assert not set(letters) & set(self.bound), f"{text} reuses an index"
        self.bound += letters
        term = self.product()
        del self.bound[-len(letters) :]
        loops = " ".join(f"for {letter} in range(R[{letter!r}])" for letter in letters)
        return f"sum({term} {loops} if {condition})"

    def _call(self, text):
        if text[0] == "f":
            return f"f({self._indices(text[1:-1]) or 'None, '}{self.listed(')')})"
        if text == "max(" and self.tokens[0][1] == "a":  # max(… : lower ≤ a ≤ upper)
            function, lower, upper = self.closed(self.sum(), ":"), "-np.inf", "np.inf"
            if not self.take("a"):
                lower = self.closed(self.closed(self.sum(), "≤"), "a")
            lower = self.sum() if self.take("≥") else lower
            upper = self.sum() if self.take("≤") else upper
            return self.closed(f"largest(lambda a: {function}, {lower}, {upper})", ")")
        return f"{text}{self.listed(')')})"

    def _name(self, text):
        derivative, letter, low, marks, columns = NAME.fullmatch(text).groups("")
        if text in INDICES:
            return self._indices(text)[:-2]
        if text == "a":
            return text
        name, index = letter + marks, f"({self._indices(low)})"
        if derivative:
            return f"slope({name!r}, {index})"
        name = "x·" if (name, low) == ("x", "") else name
        return f"np.asarray(V[{name!r}])[{index}]" + (columns and f"[{columns}].squeeze()")

    def _indices(self, low):
        if low.startswith("_y"):
            return f"V['y'][{self._indices(low[2:])}], "
        letters = unicodedata.normalize("NFKC", low)
        self.free |= set(letters) & set(INDICES) - set(self.bound)
        return "".join(f"{letter}, " for letter in letters)
