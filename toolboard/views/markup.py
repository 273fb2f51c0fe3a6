"""Builds HTML in which text can only ever be text."""

import html
import json
import re
from collections.abc import Iterable
from pathlib import Path

from toolboard.analysis.entrants import Badge
from toolboard.analysis.figures import number
from toolboard.analysis.intervals import Estimate
from toolboard.text import printable

# Gradio passes HTML through two template languages, so their marks are escaped as well.
_TEMPLATE_MARKS = {ord(mark): f"&#{ord(mark)};" for mark in "{}$`@"}
_HARMLESS = re.compile(r"[\w .,%–-]*")  # most text, and far quicker to recognise than to escape
_LONG_WORD = 18
"""A heading may break inside a longer one, which would otherwise push the next columns out of sight."""


class Html(str):
    """Markup that is safe as it stands."""


def escape(text: object) -> Html:
    if isinstance(text, Html):
        return text
    plain = str(text)
    return Html(plain if _HARMLESS.fullmatch(plain) else html.escape(printable(plain)).translate(_TEMPLATE_MARKS))


def join(*children: object) -> Html:
    """None and False are left out, and any iterable but text is flattened."""
    return Html(
        "".join(
            join(*child) if not isinstance(child, str) and isinstance(child, Iterable) else escape(child)
            for child in children
            if child is not None and child is not False
        )
    )


def tag(selector: str, /, *children: object, **attributes: object) -> Html:
    """`selector` is a name with any classes, as in `td.number`. In an attribute's name, `_` stands for `-`."""
    name, *classes = selector.split(".")
    attributes = {"class": " ".join(filter(None, classes)) or None, **attributes}
    shown = "".join(
        f' {key.replace("_", "-")}="{escape(value)}"' for key, value in attributes.items() if value is not None
    )
    return Html(f"<{name}{shown}>{join(*children)}</{name}>")


def pick(selector: str, /, *children: object, title: str | None = None, **choice: object) -> Html:
    """A button that tells the app what was chosen."""
    return tag(
        f"button.{selector}", *children, type="button", title=title, aria_label=title, data_pick=json.dumps(choice)
    )


def table(name: str, heads: Iterable[Html], rows: Iterable[Html]) -> Html:
    return tag(
        "div.tb-scroll", tag("table.tb-table", tag("thead", tag("tr", heads)), tag("tbody", rows), data_table=name)
    )


def head(label: str, meaning: str | None = None, kind: str = "number", below: str | None = None) -> Html:
    """A heading that sorts its column, by each cell's `data-sort`."""
    button = tag("button", label, below and tag("small", below), type="button")
    has_long_word = any(len(word) > _LONG_WORD for word in f"{label} {below or ''}".split())
    return tag(
        f"th.{kind}.long" if has_long_word else f"th.{kind}", button, title=meaning, data_column=label, scope="col"
    )


def empty(title: str, advice: str) -> Html:
    return tag("div.tb-empty", tag("strong", title), tag("p", advice))


def notices(texts: Iterable[str | None], kind: str = "note") -> Html:
    return join(tag(f"p.tb-{kind}", text) for text in texts if text)


def fold(title: object, *children: object) -> Html:
    return tag("details.tb-fold", tag("summary", title), *children)


def entrant(badge: Badge) -> Html:
    about = f"{badge.entrant.model}\n{(badge.entrant.system_prompt or '')[:1000]}".strip()
    return tag("span.tb-entrant", tag("i", style=f"background:{badge.colour}"), badge.label, title=about)


def score(estimate: Estimate, is_share: bool = True) -> Html:
    low, high = (f"{each:.0%}"[:-1] if is_share else number(each, False) for each in (estimate.low, estimate.high))
    return join(tag("b", number(estimate.value, is_share)), " ", tag("small", f"{low}–{high}"))


def asset(name: str) -> str:
    return Path(__file__).with_name(name).read_text(encoding="utf-8")
