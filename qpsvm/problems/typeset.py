"""Set lines of mathematics as plain text or as LaTeX.

A line is Unicode text. What Unicode cannot lower, the range of a sum and a subscript such as yᵢ,
stands between marks from the private use area, so that no name or text of a user is taken for one.
"""

import re
import unicodedata

Line = tuple[str, str]  # a label, and its mathematics

_RANGE, _RANGE_END, _LOW, _LOW_END = "\ue000\ue001\ue002\ue003"
_PLAIN, LOWERED = "0123456789hijklmpr", "₀₁₂₃₄₅₆₇₈₉ₕᵢⱼₖₗₘₚᵣ"
_LOWER = str.maketrans(_PLAIN, LOWERED)
_UNMARKED = str.maketrans({_RANGE: "[", _RANGE_END: "]", _LOW: "_", _LOW_END: ""})


def subscript(text: str) -> str:
    """`text`, lowered."""
    return text.translate(_LOWER) if set(text) <= set(_PLAIN) else f"{_LOW}{text}{_LOW_END}"


def sum_over(text: str) -> str:
    """A summation sign with `text` under it."""
    return f"Σ{_RANGE}{text}{_RANGE_END}"


def plain(text: str) -> str:
    """A piece of mathematics as plain text."""
    return text.translate(_UNMARKED)


def as_text(lines: list[Line]) -> str:
    """Plain Unicode text."""
    body = (f"  {label:<12}{plain(text)}" for label, text in lines[1:])
    return "\n".join([lines[0][0], *body, ""])


def as_latex(lines: list[Line]) -> str:
    """An ``aligned`` block."""
    rows = [rf"&\text{{{label}}} && {_TOKEN.sub(_latex, text)}" for label, text in lines[1:]]
    return "\\begin{aligned}\n" + " \\\\\n".join(rows) + "\n\\end{aligned}"


_GREEK = "αβγδεζηθικλμνξπρστυφχψωΓΔΘΛΞΠΦΨΩ"
_SPELLING = {"ε": "varepsilon", "φ": "varphi", "λ": "lambda", "Λ": "Lambda"}  # unlike Unicode's


def _greek(letter: str) -> str:
    word = unicodedata.name(letter).split()[-1]
    return _SPELLING.get(letter, word.lower() if letter.islower() else word.title())


_SIGNS = (
    {letter: f"\\{_greek(letter)} " for letter in _GREEK}
    | {special: f"\\{special}" for special in "#$%&_{}"}
    | {_RANGE: "_{", _RANGE_END: "}", _LOW: "_{", _LOW_END: "}"}
    | {
        "²": "^2",
        "½": r"\tfrac12 ",
        "Σ": r"\sum",
        "−": "-",
        "′": "'",
        "‖": r"\|",
        "⟨": r"\langle ",
        "⟩": r"\rangle ",
        "≥": r"\ge",
        "≤": r"\le",
        "≠": r"\ne",
        "∈": r"\in",
        "∞": r"\infty",
        "…": r"\dots",
        "ℝ": r"\mathbb{R}",
        "⇒": r"\Rightarrow",
        "\\": r"\backslash ",
        "^": r"\hat{}",
        "~": r"\sim ",
    }
)
_LETTER = rf"[^\W\d_{LOWERED}²½Σℝ{_GREEK}]"
_WORD = rf"(?:{_LETTER}{{2,}}|(?![a-zA-Z]){_LETTER})"  # one Latin letter is a variable
_TOKEN = re.compile(
    rf"(?P<max>\bmax(?=\())"
    rf"|(?P<words> ?(?!max\(){_WORD}(?: (?:a )?(?!max\(){_WORD})* ?)"
    rf"|(?P<low>[{LOWERED}]+)(?P<high>\*+²?)?"
    rf"|\^(?P<power>\d+)"
    rf"|."
)


def _latex(token: re.Match[str]) -> str:
    """One piece of a line. Words stay text, and nothing that a user wrote becomes a command."""
    text = token[0]
    if token["max"]:
        return r"\max"
    if token["words"]:
        before, after = (" " * (end == " ") for end in (text[0], text[-1]))
        return rf"{before}\text{{{text}}}{after}"
    if token["low"]:
        low = unicodedata.normalize("NFKC", token["low"])
        high = f"^{{{unicodedata.normalize('NFKC', token['high'])}}}" if token["high"] else ""
        return (f"_{low}" if len(low) == 1 and low.isalpha() else f"_{{{low}}}") + high
    if token["power"]:
        return f"^{{{token['power']}}}"
    sign = _SIGNS.get(text, text)
    runs_on = re.match(r"\\[a-zA-Z]+\Z", sign) and re.match(
        "[a-zA-Z]", token.string[token.end() : token.end() + 1]
    )
    return f"{sign} " if runs_on else sign
