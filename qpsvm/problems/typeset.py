"""Set lines of mathematics as plain text or as LaTeX.

A line is Unicode text. What Unicode cannot lower, the range of a sum and a subscript such as yᵢ,
stands between marks from the private use area, so that no name or text of a user is taken for one.
So does mathematics inside a sentence.
"""

import re
import textwrap
import unicodedata
from collections.abc import Iterable, Mapping

Line = tuple[str, str]  # a label, and its mathematics

_RANGE, _RANGE_END, _LOW, _LOW_END = "\ue000\ue001\ue002\ue003"
_INLINE, _TIE = "\ue004\ue005"  # around mathematics in a sentence, and a space inside it
_INDENT = "\ue006"  # before the rest of a formula that was too long for a line
_PLAIN, LOWERED = "0123456789hijklmpr", "₀₁₂₃₄₅₆₇₈₉ₕᵢⱼₖₗₘₚᵣ"
_LOWER = str.maketrans(_PLAIN, LOWERED)
_UNMARKED = str.maketrans(
    {_RANGE: "[", _RANGE_END: "]", _LOW: "_", _LOW_END: "", _INLINE: "", _TIE: " ", _INDENT: "    "}
)
# In characters. An ``aligned`` block does not break its own lines.
SENTENCE_WIDTH, FORMULA_WIDTH = 90, 80


def subscript(text: str) -> str:
    """`text`, lowered."""
    return text.translate(_LOWER) if set(text) <= set(_PLAIN) else f"{_LOW}{text}{_LOW_END}"


def sum_over(text: str) -> str:
    """A summation sign with `text` under it."""
    return f"Σ{_RANGE}{text}{_RANGE_END}"


def plain(text: str) -> str:
    """A piece of mathematics as plain text."""
    return text.translate(_UNMARKED)


def inline(mathematics: object) -> str:
    """Mathematics for use in a sentence, which is not broken across lines."""
    return _INLINE + re.sub(r"\s", _TIE, str(mathematics)) + _INLINE


def labelled(sections: Mapping[str, list[str]]) -> list[Line]:
    """The lines of each section, with its label on the first."""
    return [
        ("" if i else label, text)
        for label, texts in sections.items()
        for i, text in enumerate(texts)
    ]


def as_text(lines: list[Line]) -> str:
    """Plain Unicode text, under the title that the first line has for a label."""
    return "\n".join([lines[0][0], *_rows(lines[1:]), ""])


def as_latex(lines: list[Line]) -> str:
    """An ``aligned`` block, without the title."""
    return _table(lines[1:])


def paragraph_as_text(lead: str, sentence: str, lines: list[Line]) -> str:
    """A sentence that hangs from `lead`, and its formulas below it."""
    indent = " " * len(lead)
    first, *rest = map(plain, _wrapped(sentence))
    return "\n".join([lead + first, *(indent + row for row in [*rest, *_rows(_broken(lines))]), ""])


def paragraphs_as_latex(paragraphs: Iterable[tuple[str, list[Line]]]) -> str:
    """Sentences, each with its formulas below it, as one ``aligned`` block."""
    rows = []
    for sentence, lines in paragraphs:
        rows += [f"&{_prose(part)}" for part in _wrapped(sentence)]
        rows.append(rf"&\qquad {_table(_broken(lines))}")
    return _aligned(rows)


def _wrapped(sentence: str) -> list[str]:
    return textwrap.wrap(sentence, SENTENCE_WIDTH, break_long_words=False, break_on_hyphens=False)


def _broken(lines: list[Line]) -> list[Line]:
    """The lines, with each long sum carried over between two of its terms."""
    broken = []
    for label, text in lines:
        first, *terms = _terms(text)
        broken.append((label, first))
        for term in terms:
            label, so_far = broken[-1]
            if len(so_far) + len(term) <= FORMULA_WIDTH:
                broken[-1] = label, so_far + term
            else:
                broken.append(("", _INDENT + term.lstrip()))
    return broken


def _terms(text: str) -> list[str]:
    """`text`, cut before each + or − that is in no bracket, norm or range of a sum."""
    terms: list[str] = []
    for piece in re.split("(?= [+−] )", text):
        last = terms[-1] if terms else ""
        depth = sum(map(last.count, f"([⟨{_RANGE}")) - sum(map(last.count, f")]⟩{_RANGE_END}"))
        if depth or last.count("‖") % 2:
            terms[-1] += piece
        else:
            terms.append(piece)
    return terms


def _rows(lines: list[Line]) -> list[str]:
    return [f"  {label:<12}{plain(text)}" for label, text in lines]


def _table(lines: list[Line]) -> str:
    return _aligned([rf"&\text{{{label}}} && {_TOKEN.sub(_latex, text)}" for label, text in lines])


def _aligned(rows: list[str]) -> str:
    return "\\begin{aligned}\n" + " \\\\\n".join(rows) + "\n\\end{aligned}"


def _prose(text: str) -> str:
    """Part of a sentence. A user's names occur only in its mathematics, where they are escaped."""
    parts = text.replace(_TIE, " ").split(_INLINE)
    return "".join(
        f"{{{_TOKEN.sub(_latex, part)}}}" if i % 2 else rf"\text{{{part}}}"
        for i, part in enumerate(parts)
        if part
    )


_GREEK = "αβγδεζηθικλμνξπρστυφχψωΓΔΘΛΞΠΦΨΩ"
_SPELLING = {"ε": "varepsilon", "φ": "varphi", "λ": "lambda", "Λ": "Lambda"}  # unlike Unicode's


def _greek(letter: str) -> str:
    word = unicodedata.name(letter).split()[-1]
    return _SPELLING.get(letter, word.lower() if letter.islower() else word.title())


_SIGNS = (
    {letter: f"\\{_greek(letter)} " for letter in _GREEK}
    | {special: f"\\{special}" for special in "#$%&_{}"}
    | {_RANGE: "_{", _RANGE_END: "}", _LOW: "_{", _LOW_END: "}", _INDENT: r"\qquad "}
    | {
        "∂": r"\partial ",
        "½": r"\tfrac12 ",
        "Σ": r"\sum",
        "−": "-",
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
_FUNCTION = r"(?:max|min)(?=\()"
_SCRIPT = rf"(?:[{LOWERED}′'²]|\^\d+)"
_TOKEN = re.compile(
    rf"(?P<function>\b{_FUNCTION})"
    rf"|(?P<words> ?(?!{_FUNCTION}){_WORD}(?: (?:a )?(?!{_FUNCTION}){_WORD})* ?)"
    rf"|(?P<scripts>{_SCRIPT}(?:{_SCRIPT}|\*)*)"
    rf"|."
)


def _latex(token: re.Match[str]) -> str:
    """One piece of a line. Words stay text, and nothing that a user wrote becomes a command."""
    text = token[0]
    if token["function"]:
        return f"\\{text}"
    if token["words"]:
        before, after = (" " * (end == " ") for end in (text[0], text[-1]))
        return rf"{before}\text{{{text}}}{after}"
    if token["scripts"]:
        alone = not token.string[: token.start()][-1:].strip()  # or it would join the last name's
        return "{}" * alone + _scripts(text)
    sign = _SIGNS.get(text, text)
    runs_on = re.match(r"\\[a-zA-Z]+\Z", sign) and re.match(
        "[a-zA-Z]", token.string[token.end() : token.end() + 1]
    )
    return f"{sign} " if runs_on else sign


def _scripts(text: str) -> str:
    """What follows a name, as one subscript and one superscript: TeX refuses a second of either."""
    low = unicodedata.normalize("NFKC", "".join(c for c in text if c in LOWERED))
    high = "".join(c for c in text if c not in LOWERED).replace("'", "′")
    if low:
        low = f"_{low}" if len(low) == 1 and low.isalpha() else f"_{{{low}}}"
    if not high.strip("′"):
        return low + "'" * len(high)
    high = high.replace("′", r"\prime ").replace("²", "2").replace("^", "")
    return low + ("^2" if high == "2" else f"^{{{high}}}")
