"""Reads a ReAct reply. Only its first action counts: whatever follows rests on an observation that it invented."""

import json
import re
from dataclasses import dataclass, field, replace
from typing import Any

from toolboard.llm.dialects.readers import ARGUMENT_KEYS, FENCE, NAME, WrittenCall, call_from_json, python_call
from toolboard.llm.dialects.scanner import Scanner, Text, Unreadable, read_literal

_TAIL = r"(?:[ ]?[0-9]{1,3})?\*{0,2}[ ]?:(?:\*\*)?"
_LANDMARK = re.compile(
    rf"(?:\*\*)?\b(?P<label>action|final[ _]answer|observation){_TAIL}|(?=\[?\s{{0,20}}\{{)[\[{{]", re.I
)
_THOUGHT = re.compile(rf"\A\s*+(?:\*\*)?thought{_TAIL}", re.I)
_INPUT = re.compile(rf"\s*+(?:\*\*)?action[ _]input{_TAIL}[ \t]*", re.I)
_NEXT_LABEL = re.compile(rf"\n[ \t]*+(?:\*\*)?(?:thought|action|observation|question|final[ _]answer){_TAIL}", re.I)
_TOOL = re.compile(rf"""[`"']?(final[ _]answer|{NAME.pattern})[`"']?""", re.I)
_LINE_END = re.compile(r"[ \t]*+(?=\n|\Z)")
_ACTION_KEY = re.compile(rf"""["'](?:action|action_input|{"|".join(ARGUMENT_KEYS)})["']""")


@dataclass(frozen=True)
class Action:
    thought: str = ""
    calls: list[WrittenCall] = field(default_factory=list)
    final: str | None = None
    repairs: list[str] = field(default_factory=list)
    end: int = 0
    closed: bool = True
    """Whether more text could no longer change it."""


def read_action(text: str) -> Action:
    """Raises `Unreadable`."""
    position, mentioned = 0, None
    while found := _LANDMARK.search(text, position):
        label = (found["label"] or "").lower()
        starts_line = not text[max(0, found.start() - 8) : found.start()].rpartition("\n")[2].strip(" \t#>-")
        scanner = Scanner(text, found.end() if label else found.start())
        action = None
        if label == "observation" and starts_line:
            break
        if label.startswith("final"):
            # Inside a sentence it may be only talk of an answer, so an action that follows comes first.
            action, mentioned = (_final(text, found.end()), None) if starts_line else (None, found)
        elif label == "action":
            action = _labelled(scanner, starts_line)
        elif not label:
            action = _unlabelled(scanner)
        if action:
            return replace(action, thought=_thought(text[: found.start()]), repairs=[*action.repairs, *scanner.repairs])
        position = max(found.end(), scanner.position)
    if mentioned:
        return replace(_final(text, mentioned.end()), thought=_thought(text[: mentioned.start()]))
    raise Unreadable("it has neither an Action nor a Final Answer")


def is_complete(text: str) -> bool:
    """Whether generation can stop. It is asked after every token, so it first looks at how the text ends."""
    if not re.search(r"[}\]):\n]", text[-4:]):
        return False
    try:
        return read_action(text).closed
    except Unreadable:
        return False


def _thought(text: str) -> str:
    return _THOUGHT.sub("", text).strip().removesuffix("json").strip().removesuffix("```").strip()


def _final(text: str, start: int) -> Action:
    following = _NEXT_LABEL.search(text, start)
    end = following.start() if following else len(text)
    if not text[start:end].strip():
        raise Unreadable("the Final Answer is empty")
    return Action(final=text[start:end].strip(), end=end, closed=bool(following))


def _unlabelled(scanner: Scanner) -> Action | None:
    """A blob with no label before it, or else braces that are part of the thought."""
    start = scanner.position
    try:
        value = scanner.value()
    except Unreadable:
        if _ACTION_KEY.search(scanner.text, start, scanner.position):
            raise
        # A brace that a thought leaves open must not take in the label on the next line.
        if (line_start := scanner.text.rfind("\n", start, scanner.position)) >= 0:
            scanner.position = line_start
        return None
    first = value[0] if isinstance(value, list) else value
    is_action = isinstance(first, dict) and (
        "action" in first or ("name" in first and first.keys() & set(ARGUMENT_KEYS))
    )
    return _from_blob(value, scanner.position) if is_action else None


def _labelled(scanner: Scanner, starts_line: bool) -> Action | None:
    scanner.match(FENCE)
    if scanner.sees("{", "["):
        return _from_blob(scanner.value(), scanner.position)
    start = scanner.position
    name = scanner.match(_TOOL)
    if name and scanner.match(_INPUT):
        return _two_lines(name[1], scanner)
    if not starts_line or not name:
        return None
    if scanner.text.startswith("(", scanner.position):
        scanner.position = start
        return Action(calls=[python_call(scanner)], repairs=["Python call"], end=scanner.position)
    if name[1].lower().startswith("final") and scanner.take(":"):
        return _final(scanner.text, scanner.position)
    end = scanner.position
    alone = scanner.match(_LINE_END)
    scanner.match(FENCE)
    if scanner.sees("{"):  # the name, then its arguments or a whole blob
        value = scanner.value()
        return _from_blob(value if "action" in value else {"action": name[1], "action_input": value}, scanner.position)
    if not alone or name[1].lower() in ("none", "final answer", "final_answer"):
        return None
    return Action(calls=[WrittenCall(name[1])], end=end, closed=bool(_NEXT_LABEL.search(scanner.text, end)))


def _two_lines(name: str, scanner: Scanner) -> Action:
    """`Action: name`, then `Action Input:` with JSON or bare text."""
    start = scanner.position
    scanner.match(FENCE)
    if scanner.sees("{", "["):
        return _from_blob({"action": name, "action_input": scanner.value()}, scanner.position)
    line, newline, _ = scanner.text[start:].partition("\n")
    value: Any = Text(line.strip()) if line.strip() else None
    if line.startswith(('"', "'")):
        value = read_literal(line)
    action = _from_blob({"action": name, "action_input": value}, start + len(line))
    return replace(action, closed=bool(newline and line.strip()))


def _from_blob(value: Any, end: int) -> Action:
    calls = [_call(blob) for blob in (value if isinstance(value, list) and value else [value])]
    is_final = [call.name.lower().replace("_", " ") == "final answer" for call in calls]
    if is_final[0]:
        answer = calls[0].arguments
        if answer in (None, "", {}):
            raise Unreadable("the Final Answer is empty")
        return Action(final=str(answer) if isinstance(answer, str) else json.dumps(answer, ensure_ascii=False), end=end)
    return Action(calls=calls[: is_final.index(True)] if any(is_final) else calls, end=end)


def _call(blob: Any) -> WrittenCall:
    if not isinstance(blob, dict) or not isinstance(blob.get("action", blob.get("name")), str):
        raise Unreadable('the Action needs an "action" that names a tool')
    if "action" not in blob:
        return call_from_json(blob)
    given = [blob[key] for key in ("action_input", "input", *ARGUMENT_KEYS) if key in blob]
    return WrittenCall(blob["action"], given[0] if given else {key: blob[key] for key in blob if key != "action"})
