"""The dialects of tool calls. A reply is read by the markers in its text, never by the name of the model."""

import re
from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import Literal

from toolboard.llm.dialects import readers
from toolboard.llm.dialects.readers import ARGUMENT_KEYS, NAME, WrittenCall
from toolboard.llm.dialects.scanner import Scanner, Unreadable


@dataclass(frozen=True)
class Dialect:
    """How calls are written: `opening`, then each as `call` with `separator` between them, then `closing`."""

    name: str
    opening: str
    call: str
    """With NAME and ARGUMENTS in their places."""
    separator: str | None
    """None where a reply holds one call."""
    closing: str = ""
    arguments: Literal["json", "python", "xml", "glm", "gemma"] = "json"
    quote: str = ""


_JSON = '{"name": "NAME", "arguments": ARGUMENTS}'
_TAGS = "\n</tool_call>\n<tool_call>"
_DEEPSEEK = "<｜tool▁calls▁begin｜>"
_DEEPSEEK_END = "<｜tool▁calls▁end｜>"
_PYTHON = "NAME(ARGUMENTS)"
_GEMMA = "call:NAME{ARGUMENTS}"

# fmt: off
DIALECTS = {dialect.name: dialect for dialect in (
    Dialect("Qwen XML", "<tool_call>", "\n<function=NAME>\nARGUMENTS</function>", _TAGS, "\n</tool_call>", "xml"),
    Dialect("Hermes", "<tool_call>", "\n" + _JSON, _TAGS, "\n</tool_call>"),
    Dialect("SmolLM2", "<tool_call>[", _JSON, ", ", "]</tool_call>"),
    Dialect("GLM", "<tool_call>", "NAMEARGUMENTS", "</tool_call><tool_call>", "</tool_call>", "glm"),
    Dialect("Mistral list", "[TOOL_CALLS][", _JSON, ", ", "]"),
    Dialect("Mistral", "[TOOL_CALLS]", "NAME[ARGS]ARGUMENTS", "[TOOL_CALLS]"),
    Dialect("Phi", "<|tool_call|>[", _JSON, ", ", "]<|/tool_call|>"),
    Dialect("Granite", "<|tool_call|>[", _JSON, ", ", "]"),
    Dialect("FunctionGemma", "<start_function_call>", _GEMMA, "<end_function_call><start_function_call>",
            "<end_function_call>", "gemma", "<escape>"),
    Dialect("Gemma", "<|tool_call>", _GEMMA, "<tool_call|><|tool_call>", "<tool_call|>", "gemma", '<|"|>'),
    Dialect("DeepSeek R1", _DEEPSEEK,
            "<｜tool▁call▁begin｜>function<｜tool▁sep｜>NAME\n```json\nARGUMENTS\n```<｜tool▁call▁end｜>", "\n",
            _DEEPSEEK_END),
    Dialect("DeepSeek", _DEEPSEEK, "<｜tool▁call▁begin｜>NAME<｜tool▁sep｜>ARGUMENTS<｜tool▁call▁end｜>", "",
            _DEEPSEEK_END),
    Dialect("Harmony", "", "<|channel|>commentary to=functions.NAME <|constrain|>json<|message|>ARGUMENTS", None),
    Dialect("LFM", "<|tool_call_start|>[", _PYTHON, ", ", "]<|tool_call_end|>", "python"),
    Dialect("OLMo", "<function_calls>", _PYTHON, "\n", "</function_calls>", "python"),
    Dialect("Llama Python", "", "[" + _PYTHON + "]", None, "", "python"),
    Dialect("Llama JSON", "", '{"name": "NAME", "parameters": ARGUMENTS}', None),
)}
# fmt: on

MARKERS: dict[str, Callable[[Scanner], list[WrittenCall]]] = {
    "<tool_call>": readers.tool_call_tag,
    "<function=": readers.function_tag,
    "[TOOL_CALLS]": readers.mistral_calls,
    "<|tool_call|>": readers.json_calls,
    "functools[": lambda scanner: [readers.call_from_json(scanner.value()) for _ in scanner.items("]")],
    "<|python_tag|>": readers.json_or_python_calls,
    "<|python_start|>": readers.python_calls,
    "<|tool_call_start|>": readers.json_or_python_calls,
    "<function_calls>": readers.json_or_python_calls,
    "<start_function_call>": readers.gemma_call,
    "<|tool_call>": readers.gemma_call,
    _DEEPSEEK: lambda scanner: [],
    "<｜tool▁call▁begin｜>": readers.deepseek_call,
    "<|channel|>commentary to=": readers.harmony_call,
    "<|channel|>analysis to=": readers.harmony_call,
    "<|start|>assistant to=": readers.harmony_call,
}

_KEYS = "|".join(ARGUMENT_KEYS)
_UNMARKED_JSON = rf"""(?=(?:\[\s*+)?\{{\s*+["']name["']\s*+:\s*+["']{NAME.pattern}["']\s*+,\s*+["'](?:{_KEYS})["'])"""
_NEXT = re.compile("|".join([*map(re.escape, MARKERS), r"\A\s*+to=(?=functions\.)", _UNMARKED_JSON]))
_LEADING = re.compile(
    rf"\s*+(?:```[a-z_]*+\s*+)?(?=(?P<json>(?:\[\s*+)?\{{)|(?P<list>\[\s*+)?(?P<name>{NAME.pattern})\()"
)


@dataclass(frozen=True)
class Reading:
    prose: str
    """What stands before the first call: the whole text, where there is none."""
    calls: list[WrittenCall]
    repairs: list[str]


def read_calls(text: str, tool_names: Collection[str]) -> Reading:
    """Raises `Unreadable` if any call is begun and is not whole: a broken call is never an answer."""
    scanner = Scanner(text)
    calls = _leading_calls(scanner, tool_names)
    prose = "" if calls else None
    while found := _NEXT.search(text, scanner.position):
        prose = text[: found.start()] if prose is None else prose
        scanner.position = found.end()
        calls += MARKERS.get(found[0], readers.harmony_call if found[0] else readers.json_calls)(scanner)
    if prose is not None and not calls:
        raise Unreadable("a call is announced but not made")
    tail = text[scanner.position :].rstrip()
    if any(tail.endswith(marker[:size]) for marker in MARKERS if marker[0] in "<[" for size in range(4, len(marker))):
        raise Unreadable("the text ends inside a call")
    return Reading((text if prose is None else prose).strip(), calls, list(scanner.repairs))


def _leading_calls(scanner: Scanner, tool_names: Collection[str]) -> list[WrittenCall]:
    """Calls with no marker, at the start of the reply. Data and prose that merely look like them are left alone."""
    start = scanner.match(_LEADING)
    if start and start["list"]:
        return readers.python_calls(scanner)
    if start and (start["json"] or start["name"] in tool_names):
        position = scanner.position
        try:
            if start["json"] and _looks_like_a_call(scanner.value(), tool_names):
                scanner.position = position
                return readers.json_calls(scanner)
            if start["name"] and (calls := readers.python_calls(scanner)) and (scanner.take("```") or scanner.at_end):
                return calls
        except Unreadable:
            whole_reply = start["name"] and scanner.text.rstrip("` \n").endswith(")")
            if scanner.at_end or whole_reply or re.search(rf"""["'](name|{_KEYS})["']""", scanner.text):
                raise
    scanner.position, scanner.python = 0, False
    scanner.repairs.clear()
    return []


def _looks_like_a_call(value: object, tool_names: Collection[str]) -> bool:
    first = value[0] if isinstance(value, list) else value
    if not isinstance(first, dict):
        return False
    name = first.get("name")
    known = isinstance(name, str) and name in tool_names
    return known or isinstance(first.get("function"), dict) or any(key in first for key in ARGUMENT_KEYS)


def dialect_of(sample: str, name: str) -> Dialect | None:
    """The dialect in which a chat template wrote one call to the tool `name`."""
    if f"to=functions.{name}" in sample:
        return DIALECTS["Harmony"]
    squeezed = "".join(sample.split())
    for dialect in DIALECTS.values():
        head = (dialect.opening + dialect.call).replace("NAME", name).split("ARGUMENTS")[0]
        if all("".join(part.split()) in squeezed for part in (head, dialect.closing)):
            return dialect
    return DIALECTS["Mistral"] if f"[TOOL_CALLS]{name}" in sample else None
