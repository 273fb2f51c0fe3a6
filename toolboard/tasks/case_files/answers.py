"""What a row says is right: one answer, alternatives, a list that is needed whole, or a worked solution's result."""

import re
from typing import Any

from toolboard.llm.dialects.reasoning import split_reasoning
from toolboard.tasks.case_files.chats import is_chat, last_text
from toolboard.tasks.case_files.columns import is_plural
from toolboard.tasks.case_files.conventions import Conventions, holds_alternatives, is_unanswerable, separators
from toolboard.tasks.case_files.draft import Draft
from toolboard.tasks.case_files.lists import parsed, split
from toolboard.tasks.case_files.number_formats import Shown

_MARKED = re.compile(r"(?:(?:^|\n)#### *+(?=[^#])|\s#### *+(?=[^\s#]++(?:\n|\Z)))([^\n]{1,80})(?:\nThe answer is.*)?\Z")
# Free text is taken only after "Final answer:", as a reference may be a quiz or an essay that ends in such a line.
_CONCLUDED = re.compile(
    r"(?:\nA:|[\n.] ?Answer:|[\n.,] ?(?:So |so )?[Tt]he (?:final )?answer is:?) *+"
    r"([-−$]{0,2}\d(?:[\d,./]{0,30}\d)?%?|\(?[A-J]\)?|[Yy]es|[Nn]o)\.?\Z|\nFinal [Aa]nswer: *+([^\n]{1,80})\Z"
)


def settle_answers(draft: Draft, conventions: Conventions) -> None:
    """Leaves one `reference`, and any alternatives to it as `answers`."""
    fields = draft.fields
    if is_unanswerable(draft):
        del fields["reference"]
        fields["rules"]["must_refuse"] = True
    others = [each for cell in fields.pop("answers", ()) for each in items_of(cell)]
    given = fields.pop("reference", None)
    right = [] if given is None else _right(draft, given, conventions)
    if not right and conventions.lists == "all" and len(others) > 1:
        right, others = [others], []
    distinct = list({repr(each): each for each in [*right, *others] if each not in (None, "")}.values())
    if distinct:
        fields["reference"] = distinct[0]
    if distinct[1:]:
        fields["answers"] = distinct[1:]


def result_of(working: str) -> str | None:
    """What a worked solution comes to: GSM8K's `#### 42`, the last `\\boxed{42}`, or a closing "Answer: 42"."""
    if marked := _MARKED.search(working.strip()):
        return re.sub(r"(?<=\d),(?=\d{3})", "", marked[1])
    concluded = _CONCLUDED.search(working.strip())
    return _boxed(working.replace("\\fbox{", "\\boxed{")) or (concluded and (concluded[1] or concluded[2]))


def _boxed(working: str) -> str | None:
    _, boxed, rest = working.rpartition("\\boxed")
    if not boxed or not rest.lstrip().startswith("{"):
        return bare[1] if boxed and (bare := re.match(r" +([^\s$]+)", rest)) else None
    depth = 0
    for brace in re.finditer(r"(?<!\\)[{}]", rest):
        depth += 1 if brace[0] == "{" else -1
        if not depth:
            return rest[rest.index("{") + 1 : brace.start()].strip() or None
    return None


def _right(draft: Draft, given: Any, conventions: Conventions) -> list[Any]:
    """The answers of which any one is enough."""
    if isinstance(given, Shown):
        return [str(given), given.stored]
    if is_chat(given):
        given = last_text(given)
    if isinstance(given, str):
        reasoning, reply = split_reasoning(given)
        given = reply.strip() if reasoning and reply else given
        if draft.header("reference") == "completion":  # with the stop sequence of OpenAI's older fine-tuning files
            given = re.sub(r"\s(?:END|###)\Z", "", given).strip()
        if draft.fields["rules"].get("match") == "exact" and not conventions.lists:
            return [given]
        if result := result_of(given):
            draft.rest["working"] = given
            return [result]
        between = separators(draft, conventions.lists)
        if not between or len(given := split(given, between)) == 1:
            return given if isinstance(given, list) else [given]
    if (spans := _spans(given)) is not None:
        return [spans] if conventions.lists == "all" else spans
    any_of = (
        conventions.lists == "any"
        if conventions.lists
        else conventions.any_of or holds_alternatives(draft.header("reference"))
    )
    return given if any_of and isinstance(given, list) else [given]


def unpack_reference(draft: Draft, is_table: bool, lists: str | None) -> None:
    """Reads a list or an object that is kept as text. Text such as [0, 1] may also be the very answer."""
    given = draft.fields.get("reference")
    if not isinstance(given, str) or draft.fields.get("match") or not isinstance(value := parsed(given), list | dict):
        return
    is_texts = is_table and isinstance(value, list) and value and all(isinstance(each, str) for each in value)
    wanted = isinstance(value, list) and (lists or is_plural(draft.header("reference")))
    if is_texts or wanted or _spans(value) is not None:
        draft.fields["reference"] = value


def items_of(cell: Any) -> list[Any]:
    value = parsed(cell)
    if (spans := _spans(value)) is not None:
        return spans
    return split(value, "\n|;") if isinstance(value, str) else value if isinstance(value, list) else [value]


def _spans(value: Any) -> list[Any] | None:
    """The answers in SQuAD's and TriviaQA's objects."""
    if isinstance(value, list) and value and all(isinstance(each, dict) and "text" in each for each in value):
        return [each["text"] for each in value]
    keys = {key.lower(): each for key, each in value.items()} if isinstance(value, dict) else {}
    if isinstance(keys.get("text"), list) and keys.keys() <= {"text", "answer_start", "answer_end"}:
        return list(keys["text"])
    if isinstance(keys.get("aliases"), list) and "value" in keys:
        return [keys["value"], *keys["aliases"]]
    return None
