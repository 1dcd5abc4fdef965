"""HTML in which text stays text: whatever is not Markup already is escaped on the way in."""

from collections.abc import Iterable, Sequence
from html import escape
from importlib import resources

__all__ = ["Markup", "asset", "card", "clipped", "join", "name_tag", "section", "table", "tag"]

_NAME_LENGTH = 60


class Markup(str):
    """A string that is HTML already."""

    __slots__ = ()


def join(parts: Iterable[str], separator: str = "") -> Markup:
    return Markup(separator.join(p if isinstance(p, Markup) else escape(p) for p in parts))


def tag(selector: str, *children: str, **attributes: str) -> Markup:
    """Make an element, such as `tag("p.note", "text", title="hint")`."""
    name, *classes = selector.split(".")
    given = {"class": " ".join(classes), **attributes}
    spelt = "".join(f' {key}="{escape(value)}"' for key, value in given.items() if value)
    return Markup(f"<{name}{spelt}>{join(children)}</{name}>")


def table(
    header: Sequence[str], rows: Sequence[Sequence[str]], footer: Sequence[Sequence[str]] = ()
) -> Markup:
    """Make a table whose first column names the rows, and which scrolls when it is too wide."""
    head = tag("thead", tag("tr", *(tag("th", title, scope="col") for title in header)))
    body, foot = tag("tbody", *map(_row, rows)), tag("tfoot", *map(_row, footer))
    return tag("div.scroll", tag("table", head, body, foot))


def section(name: str, title: str, lead: str, content: Markup) -> Markup:
    return tag("section", tag("h2", title), tag("p", lead), content, id=name)


def card(title: str, figure: str, remark: str) -> Markup:
    return tag("div.card", tag("span", title), tag("b", figure), tag("small", remark))


def asset(name: str) -> str:
    """Return a template, the style sheet or the script."""
    return resources.files("lrcore.evaluate.report").joinpath(name).read_text("utf-8")


def name_tag(name: object) -> Markup:
    """Show a label or a feature so that its writing direction cannot reorder what is around it."""
    return tag("bdi", clipped(name))


def clipped(name: object) -> str:
    text = str(name)
    return text if len(text) <= _NAME_LENGTH else text[: _NAME_LENGTH - 1] + "…"


def _row(cells: Sequence[str]) -> Markup:
    return tag("tr", tag("th", cells[0], scope="row"), *(tag("td", cell) for cell in cells[1:]))
