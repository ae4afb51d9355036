"""One table as text, as HTML and as a DataFrame."""

import pytest

from qpsvm.runtime.tables import Column, Tabular


class Fruit(Tabular):
    def __init__(self, name):
        self.name = name

    def _columns(self):
        return [Column("name", [self.name, "fig"]), Column("kg", [12.345678, None], ".2f")]

    def _captions(self):
        return [self.name], ["sold"]


def test_words_are_on_the_left_and_numbers_on_the_right_whatever_the_terminal(monkeypatch):
    for name, value in {"FORCE_COLOR": "1", "COLUMNS": "5", "TERM": "dumb"}.items():
        monkeypatch.setenv(name, value)
    lines = ["quince", "name       kg", "quince  12.35", "fig         -", "sold"]
    assert repr(Fruit("quince")).splitlines() == lines


@pytest.mark.parametrize("name", ["[bold]a[/b]", ":smile:", "long " * 60 + "name"])
def test_a_users_text_is_shown_as_it_is(name):
    assert repr(Fruit(name)).count(name) == Fruit(name)._repr_html_().count(name) == 2


def test_html_is_escaped_and_rounded_and_the_frame_is_neither():
    fruit = Fruit("<b>&")
    page, frame = fruit._repr_html_(), fruit.to_frame()
    assert "<b>" not in page and page.count("&lt;b&gt;&amp;") == 2 and "<td>12.35</td>" in page
    assert frame.iloc[0].tolist() == ["<b>&", 12.345678] and frame["kg"].isna()[1]
