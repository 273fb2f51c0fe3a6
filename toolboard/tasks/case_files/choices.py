"""Multiple choice: finds the options in a row, and which of them is right."""

import contextlib
import re
from collections.abc import Iterable, Sequence
from itertools import pairwise
from string import ascii_uppercase
from typing import Any

from toolboard.records import fingerprint
from toolboard.tasks.case_files.columns import bare, squeeze
from toolboard.tasks.case_files.draft import Draft
from toolboard.tasks.case_files.lists import as_text, parsed, split

_OPTION = re.compile(r"(?:option|choice|answer)?([a-j])|(?:option|choice)([0-9])")
_LABELS = (("({})", ascii_uppercase), ("({})", "123456789"), ("{})", ascii_uppercase), ("{}.", ascii_uppercase))


def option_columns(headers: Iterable[str]) -> list[str]:
    """Those such as A, B and C, or option 1 and option 2, in their order."""
    found = {header: _OPTION.fullmatch(squeeze(bare(header))) for header in headers}
    lettered = sorted((match[1] or match[2], header) for header, match in found.items() if match)
    return [header for _, header in lettered] if "".join(name for name, _ in lettered[:2]) in ("ab", "01", "12") else []


def options_in(cells: list[Any]) -> list[str]:
    """A question may have fewer options than the file has columns for."""
    options = ["" if cell is None else str(cell) for cell in cells]
    while options and not options[-1]:
        options.pop()
    return options


def gather_options(draft: Draft) -> None:
    """Leaves a list as `choices`. A reference that is one of the file's own labels becomes a letter."""
    fields = draft.fields
    given = parsed(fields.pop("choices", None))
    if isinstance(given, list) and given and all(isinstance(each, dict) and "text" in each for each in given):
        given = {"text": [each["text"] for each in given], "label": [each.get("label") for each in given]}
    labels: Any = []
    if not given and squeeze(draft.header("reference")) == "answerkey":  # ARC's CSV lists them in the question
        stem, listed = _listed(as_text(fields.get("question")))
        if stem and str(fields.get("reference")) in listed:
            fields["question"], given = stem, listed
    elif isinstance(given, str):  # as in OpenBookQA's TSV
        stem, listed = _listed(given)
        given = listed if listed and not stem else given
    if isinstance(given, dict):
        if isinstance(given.get("text"), list):  # ARC
            given, labels = given["text"], given.get("label")
        elif isinstance(given.get("choices"), list) and isinstance(given.get("labels"), list):  # TruthfulQA
            given = _marked(draft, dict(zip(map(as_text, given["choices"]), given["labels"], strict=False)))
        elif "reference" not in fields and given and all(mark in (0, 1) for mark in given.values()):
            given = _marked(draft, given)
        else:
            given, labels = list(given.values()), list(given)
    if not given:
        return
    fields["choices"] = split(given, "\n|;,") if isinstance(given, str) else given
    if not isinstance(fields["choices"], list) or len(fields["choices"]) > len(ascii_uppercase):
        raise ValueError(f"{draft.header('choices')} must be a list of at most {len(ascii_uppercase)} options")
    fields["choices"] = _unlettered(fields["choices"])
    letters = dict(zip(map(str, labels if isinstance(labels, list) else ()), ascii_uppercase, strict=False))
    if str(fields.get("reference")) in letters:
        fields["reference"] = letters[str(fields["reference"])]


def _listed(text: str) -> tuple[str, dict[str, str]]:
    """What stands before the last run of "(A) … (B) …", and those options by label."""
    for form, labels in _LABELS:
        stem, found, rest = f" {text}".rpartition(f" {form.format(labels[0])} ")
        options = {}
        for label, following in pairwise(labels) if found else ():
            option, *after = re.split(rf"\s{re.escape(form.format(following))} ", rest, maxsplit=1)
            options[label] = option.strip(" \n,;|")
            if not after:
                break
            [rest] = after
        if len(options) > 1:
            return stem.strip(), options
    return text, {}


def _unlettered(options: list[Any]) -> list[Any]:
    """Options that carry their letters already are not given them twice."""
    lettered = zip(ascii_uppercase, options, strict=False)
    found = [re.fullmatch(rf"(?s)\(?{letter}(?:\)|[.:] )\s*(.+)", str(option)) for letter, option in lettered]
    return [each[1] for each in found if each] if all(found) else options


def first_number(drafts: Sequence[Draft]) -> tuple[int | None, str | None]:
    """Whether answers count the options from 0 or from 1, if they count them at all; and what had to be assumed."""
    asked = [draft for draft in drafts if "choices" in draft.fields and "reference" in draft.fields]
    pairs = [(draft.fields["reference"], draft.fields["choices"]) for draft in asked]
    if not pairs or not all(re.fullmatch(r"[0-9]{1,2}", str(answer)) for answer, _ in pairs):
        return None, None
    fits = [first for first in (0, 1) if all(0 <= int(answer) - first < len(options) for answer, options in pairs)]
    by_text = all(str(answer) in map(str, options) for answer, options in pairs)
    if not fits:
        return None, None
    # In a few rows, a number can be the text of an option by chance.
    if by_text and (len(pairs) > 3 or all(answer in options for answer, options in pairs)):
        differs = any(str(options[int(answer) - first]) != str(answer) for answer, options in pairs for first in fits)
        warning = "Answers are read as the options' own text. If they are options' positions, write letters instead."
        return None, warning if differs else None
    if len(fits) == 1:
        return fits[0], None
    if len(asked[0].headers["choices"]) > 1:
        last = asked[0].header("choices")[-1]
        return (int(last) if last in "01" else None), None
    return 0, "Answers are read as options' positions, counted from 0, so 1 is B. If 1 is A, write letters instead."


def settle_choice(draft: Draft, first: int | None) -> str:
    """Turns the reference into a letter. Returns the options as they are listed under the question."""
    fields = draft.fields
    options = dict(zip(ascii_uppercase, map(str, fields["choices"]), strict=False))

    def letter_of(answer: Any) -> str:
        given = str(answer).strip()
        by_text = [letter for letter, option in options.items() if option.lower() == given.lower()]
        if first is not None and given.isdecimal() and 0 <= int(given) - first < len(options):
            return ascii_uppercase[int(given) - first]
        if (letter := given.strip("().").upper()) in options:
            return letter
        if (both := re.fullmatch(r"(?s)\(?([A-Z])[.):]\s*(.+)", given)) and options.get(both[1]) == both[2]:
            return both[1]
        if len(by_text) != 1:
            raise ValueError(f"the answer {given[:60]!r} is not one option's letter or text; give its letter")
        return by_text[0]

    fields["choices"] = list(options.values())
    if "reference" in fields or "reference" in draft.headers:
        fields["reference"] = letter_of(fields.get("reference", ""))
    others, fields["answers"] = fields.get("answers", ()), []
    for answer in others:
        with contextlib.suppress(ValueError):  # another wording of the right option
            fields["answers"].append(letter_of(answer))
    return "\n".join(f"{letter}. {option}" for letter, option in options.items())


def _marked(draft: Draft, marks: dict[str, Any]) -> list[str]:
    """Options that are each marked right or wrong. TruthfulQA puts the right one first, so they are shuffled."""
    options = sorted(marks, key=lambda option: fingerprint([draft.fields.get("question"), option]))
    right = [letter for letter, option in zip(ascii_uppercase, options, strict=False) if marks[option]]
    if not right:
        raise ValueError("no option is marked as right")
    draft.fields.update(reference=right[0], answers=right[1:])
    return options
