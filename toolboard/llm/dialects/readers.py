"""A reader for each shape of call. Each starts just after its dialect's marker, and stops at the end of its calls."""

import re
from dataclasses import dataclass
from typing import Any

from toolboard.llm.dialects.scanner import Scanner, Text, Unreadable

NAME = re.compile(r"[^\W\d][\w.-]{0,127}")
FENCE = re.compile(r"\s*```[a-zA-Z_]*")
ARGUMENT_KEYS = ("arguments", "parameters", "args")

_KEYWORD = re.compile(r"\s*([^\W\d]\w*)\s*([=:])")
_KEY = re.compile(r"[^<]+")
_NEXT_JSON = re.compile(r'\s*[;,]?\s*(?=\{\s*(?:"|$))')
_NEXT_PYTHON = re.compile(rf"\s*[;,]?\s*(?={NAME.pattern}\()")
_NAME_ALONE = re.compile(rf"\s*+{NAME.pattern}\s*+(?:<arg_key>|</tool_call>|\{{)")
# A value may itself hold its closing tag, so only one that is followed by more markup ends it.
_PARAMETER_END = re.compile(r"</parameter>(?=\s*+(?:<parameter=|</function>))")
_VALUE_END = re.compile(r"</arg_value>(?=\s*+(?:<arg_key>|</tool_call>))")
# But a value that holds the start of another argument, or the end of its call, has run past its own end.
_PARAMETER_OVERRUN = re.compile(
    r"<param(?:eter)?[=:\s]|\n</parameter>|</parameter>[\s,;]*+<|</function>\s*+(?:</tool_call>|<tool_call>|<function=)"
    r"|\nparameter=\w++>|</tool_call>\s*+<tool_call>"
)
_VALUE_OVERRUN = re.compile(r"</?arg_key>|<arg_value>|</tool_call>\s*+<tool_call>")


@dataclass(frozen=True)
class WrittenCall:
    """A call as written: its arguments are not yet matched to any tool's schema."""

    name: str
    arguments: Any = None
    positional: tuple[Any, ...] = ()


def call_from_json(value: Any) -> WrittenCall:
    if isinstance(value, dict) and isinstance(value.get("function"), dict):
        value = value["function"]
    if not isinstance(value, dict) or not isinstance(value.get("name"), str):
        raise Unreadable('a call needs a "name"')
    given = [value[key] for key in ARGUMENT_KEYS if key in value]
    # Arguments that stand beside the name are the tool's to accept or refuse; dropping them would change the call.
    beside = {key: item for key, item in value.items() if key not in ("name", "type", "id")}
    return WrittenCall(value["name"], given[0] if given else beside)


def json_calls(scanner: Scanner) -> list[WrittenCall]:
    """Objects with a name and arguments: one, a list, or several in a row."""
    scanner.match(FENCE)
    calls: list[WrittenCall] = []
    while not calls or scanner.match(_NEXT_JSON):
        value = scanner.value()
        if value == []:
            raise Unreadable("the list of calls is empty")
        calls.extend(map(call_from_json, value if isinstance(value, list) else [value]))
    return calls


def python_call(scanner: Scanner) -> WrittenCall:
    """`name(key=value)`, with literals only."""
    scanner.python = True
    name = scanner.require(NAME, "a tool name")
    keywords: dict[str, Any] = {}
    positional = []
    scanner.expect("(")
    for _ in scanner.items(")"):
        if keyword := scanner.match(_KEYWORD):
            scanner.put(keywords, keyword[1], scanner.value())
            if keyword[2] == ":":  # as in the signatures that `react` shows
                scanner.repairs["colon for ="] = None
        else:
            positional.append(scanner.value())
    return WrittenCall(name, keywords, tuple(positional))


def python_calls(scanner: Scanner) -> list[WrittenCall]:
    if scanner.take("["):
        return [python_call(scanner) for _ in scanner.items("]")]
    calls = [python_call(scanner)]
    while scanner.match(_NEXT_PYTHON):
        calls.append(python_call(scanner))
    return calls


def json_or_python_calls(scanner: Scanner) -> list[WrittenCall]:
    is_json = re.compile(r"\s*(?:```|\[?\s*\{)").match(scanner.text, scanner.position)
    return json_calls(scanner) if is_json else python_calls(scanner)


def function_tag(scanner: Scanner) -> list[WrittenCall]:
    """`<function=name>`, holding Qwen's parameter tags or Llama's JSON."""
    name = scanner.require(NAME, "a tool name")
    scanner.expect(">")
    if scanner.sees("{"):
        return [WrittenCall(name, scanner.value())]
    arguments: dict[str, Any] = {}
    while scanner.take("<parameter="):
        key = scanner.until(">")
        value = _tagged_value(scanner, key, _PARAMETER_END, _PARAMETER_OVERRUN)
        scanner.put(arguments, key, Text(value.removeprefix("\n").removesuffix("\n")))
    scanner.expect("</function>")
    return [WrittenCall(name, arguments)]


def tool_call_tag(scanner: Scanner) -> list[WrittenCall]:
    """Several dialects open with `<tool_call>`."""
    if scanner.sees("<function="):  # a marker of its own
        return []
    return glm_call(scanner) if _NAME_ALONE.match(scanner.text, scanner.position) else json_or_python_calls(scanner)


def glm_call(scanner: Scanner) -> list[WrittenCall]:
    """The name, then a pair of tags for each argument, or JSON."""
    name = scanner.require(NAME, "a tool name")
    if scanner.sees("{"):
        return [WrittenCall(name, scanner.value())]
    arguments: dict[str, Any] = {}
    while scanner.take("<arg_key>"):
        key = scanner.require(_KEY, "the name of an argument").strip()
        scanner.expect("</arg_key>")
        scanner.expect("<arg_value>")
        scanner.put(arguments, key, Text(_tagged_value(scanner, key, _VALUE_END, _VALUE_OVERRUN)))
    scanner.expect("</tool_call>")
    return [WrittenCall(name, arguments)]


def mistral_calls(scanner: Scanner) -> list[WrittenCall]:
    if scanner.sees("[", "{"):
        return json_calls(scanner)
    name = scanner.require(NAME, "a tool name")
    if scanner.take("[CALL_ID]"):
        scanner.until("[ARGS]")
    scanner.take("[ARGS]")
    return [_named(name, scanner)]


def gemma_call(scanner: Scanner) -> list[WrittenCall]:
    scanner.python = True
    scanner.expect("call:")
    return [_named(scanner.require(NAME, "a tool name"), scanner)]


def deepseek_call(scanner: Scanner) -> list[WrittenCall]:
    name = scanner.require(NAME, "a tool name")
    scanner.expect("<｜tool▁sep｜>")
    if name == "function" and not scanner.sees("{"):
        name = scanner.require(NAME, "a tool name")
        scanner.match(FENCE)
    return [_named(name, scanner)]


def harmony_call(scanner: Scanner) -> list[WrittenCall]:
    name = scanner.require(NAME, "a tool name")
    scanner.until("<|message|>")
    return [_named(name.removeprefix("functions."), scanner)]


def _tagged_value(scanner: Scanner, key: str, closing: re.Pattern[str], overrun: re.Pattern[str]) -> str:
    start, end = scanner.position, closing.search(scanner.text, scanner.position)
    value = scanner.text[start : end.start()] if end else ""
    closed_by_name = f"</{key}>" in value and f"<{key}" not in value
    if not end or closed_by_name or overrun.search(value):
        raise Unreadable(f"the parameter {key[:40]!r} is not closed")
    scanner.position = end.end()
    return value


def _named(name: str, scanner: Scanner) -> WrittenCall:
    if not scanner.sees("{", '"'):
        raise scanner.fault("expected the arguments")
    return WrittenCall(name, scanner.value())
