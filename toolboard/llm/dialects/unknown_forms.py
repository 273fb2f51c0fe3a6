"""Recognises a call in a form that no dialect reads, so that it is an error and never a final answer.

Nothing here yields a call: what a strange form means would be a guess. A tool that is only spoken of, as in
"I used add(5, 8) and got 13" or "wrap it in `<tool_use>` tags", is part of an answer.
"""

import re
from collections.abc import Sequence

from toolboard.llm.dialects.readers import NAME, python_call
from toolboard.llm.dialects.scanner import Scanner, Unreadable
from toolboard.records import ToolSpec

# Words in a tag that can only mean a call, as in <TOOLCALL>, <|START_ACTION|> and <seed:tool_call>.
_CALL_WORDS = re.compile(
    r"(?<![a-z])(?:(?:tool|func|function|action)s?[\W_]?(?:call|use\b|request|code|invo|start|begin|prefix)"
    r"|(?:start|begin|call|use)[\W_](?:tool|function|action)|invoke\b|arg_key\b)",
    re.I,
)
# Words that need a call after them, as in <tool>clock</tool>.
_BARE_WORDS = re.compile(r"[|｜]?(?:tools?|functions?|call|action|plugin)(?:_name)?\b", re.I)
_TAG = re.compile(
    r"(?<!`)(?:<(?P<angled>[^\s<>][^<>\n]{2,200})>|\[(?P<square>/?[A-Z_]{4,30}|[a-z]++_[a-z_]{1,20})\]|✿(?P<starred>\w+)✿:?)"
)
_CUT_OFF_TAG = re.compile(r"<[|｜]?(?:tool[_▁]?c|function_?c)[\w▁]*+\s*+\Z", re.I)
# As Harmony and Kimi address a tool, once their special tokens are dropped.
_ADDRESSED = re.compile(r"\bto=functions\.\w|functions\.[\w.-]{1,128}:\d++\s*+\{")
_CALL_FENCE = re.compile(r"```(?:tool|function)[_-]?(?:code|calls?|use)?\s", re.I)

_TOOL_KEYS = r"(?:tool|func|function|api)(?:[ _]?(?:name|call))?|action|recipient(?:_name)?"
_ARGUMENT_KEYS = r"(?:(?:tool|function|action)[ _]?)?(?:arguments?|args|kwargs|parameters|params|inputs?)"
_KEY_START = r"""(?:[{,]\s{0,40}+|^[ \t>*#-]{0,12}+)["']?"""
_KEY_END = r"""["'*]{0,2} ?:\**+\s{0,40}+"""
# A key and a tool's name as its whole value. A description after it makes it a tool that is quoted, and no call.
_NAMING = re.compile(
    rf"""{_KEY_START}(?:(?P<sure>{_TOOL_KEYS})|name|call|command|method){_KEY_END}["'`]?"""
    rf"""(?P<name>{NAME.pattern})["'`]?(?= *+(?:[,}}]|$))(?!,\s*+["']description)(?P<closed>\s*+\}})?""",
    re.I | re.M,
)
_ARGUMENTS = re.compile(rf"{_KEY_START}{_ARGUMENT_KEYS}{_KEY_END}", re.I | re.M)
_NEARBY = 300
"""How far from a tool's name, in characters, its arguments are looked for."""

# Where a call in Python's spelling stands apart from prose. A list item does so only if it opens the reply.
_SET_APART = re.compile(
    r"(?:(?P<listed>\[)\s{0,20}+|\A\s*+(?:[-*]|1\.|\w{1,10}(?:,| [-–—])) |^[ \t]*+(?:>>> ?|[@$!/]|\{\{|<<)?"
    r"|[:>] ?|(?P<numbered>^\d{1,2}\. )|[.!] |```\w*+ )"
    r"[`*]{0,3}+(?i:call )?(?:(?:const |let |var )?\w{1,40} = )?(?:await |print\(|final_answer\()?"
    rf"(?=(?P<name>{NAME.pattern})\()",
    re.M,
)
# Or where the sentence announces it.
_ANNOUNCED = re.compile(
    r"\b(?:(?P<future>(?:I|we)(?: will|['’]ll| need to| should|(?: am|['’]m) going to)|let me|let['’]s)|calling)\b"
    r"[^.\n(]{0,60}?(?:(?P<verb> (?:call|invoke|run) `?)|[ `]|:\n[-*] )"
    rf"(?=(?P<name>{NAME.pattern})\()",
    re.I,
)
_LINE_ENDS = re.compile(rf"[)}}>`*;. \t]*+(?:$|#|<[/|]|<\w+>\s*+\Z|,? ?{NAME.pattern}\()", re.M)
_FIRST_KEYWORD = re.compile(r"\(\s*+[^\W\d]\w*+\s*+(?:=(?!=)|: ?[\d\"'])")


def holds_call(text: str, tools: Sequence[ToolSpec]) -> bool:
    by_name = {name: tool for tool in tools for name in (tool.name, tool.name.replace(".", "_"))}
    return (
        holds_call_markup(text, tools)
        or _names_tool_and_arguments(text, by_name)
        or any(_gives_arguments(text, name, tool) for name, tool in by_name.items() if name in text)
        or _holds_python_call(text, by_name)
    )


def holds_call_markup(text: str, tools: Sequence[ToolSpec]) -> bool:
    """A tag that speaks of calls, with more markup, data or a tool's name after it."""
    names = "|".join([*(re.escape(tool.name) for tool in tools), r"\w[\w.]*+(?=[(<])"])
    payload = re.compile(rf"\s*+(?:[\[{{<`]|(?:\w{{1,20}}\.)?(?:{names})(?!\w| [a-z]))")
    start, end = len(text) - len(text.lstrip()), len(text.rstrip())
    for tag in _TAG.finditer(text):
        words = tag["angled"] or tag["square"] or tag["starred"]
        if _CALL_WORDS.search(words.partition("=")[0]):
            if tag.start() == start or tag.end() == end or payload.match(text, tag.end()):
                return True
        elif _BARE_WORDS.match(words) and (payload.match(text, tag.end()) or re.search(r"name=|^function=", words)):
            return True
    return any(pattern.search(text) for pattern in (_CALL_FENCE, _CUT_OFF_TAG, _ADDRESSED))


def _names_tool_and_arguments(text: str, tools: dict[str, ToolSpec]) -> bool:
    """JSON, YAML or labelled lines, such as {"tool": "add", "params": ...}."""
    last_brace = text.rfind("}")
    for found in _NAMING.finditer(text):
        tool = _tool_called(found["name"], tools)
        near = text[max(0, found.start() - _NEARBY) : found.end() + _NEARBY]
        if (tool or found["sure"]) and _ARGUMENTS.search(near):
            return True
        cut_off, takes_nothing = found.start() > last_brace, found["sure"] and found["closed"]
        if tool and found[0].startswith("{") and (cut_off or takes_nothing):
            return True
        if tool and found["closed"] and found[0].startswith("{") and not tool.properties:
            return True
        if tool and tool.properties and re.search(_key_of(tool), near.replace(found[0], "", 1), re.M):
            return True
    return False


def _gives_arguments(text: str, name: str, tool: ToolSpec) -> bool:
    """The tool's name, then one of its arguments: add {"a": 5}, {"add": {"a": 5}}, <add a="5"> or <add><a>5.

    At the start of a line, also add a=5, add --a 5, add[5], YAML, and the name alone after "Action:".
    """
    name, keys = re.escape(name), "|".join(map(re.escape, tool.properties)) or "(?!)"
    as_object = (
        rf"""(?<![\w-])(?<!called )(?<!used ){name}["'`*]{{0,2}}[:,]?\s{{0,20}}+"""
        r"(?:```\w*+\s*+|<[^<>\s]{1,40}>\s*+|\[ARGS\]|arguments="
        r"|with (?:arguments:? )?(?=[^\n]{1,300}\}\s*+\Z))?"
    )
    as_object += rf"""\{{\s*+(?:\}}|["']?(?:{keys})["']?\s*+:)"""
    as_tag = rf"(?<!`)<{name}(?: ?/>| (?:{keys})=|>\s*+(?:\{{|<(?:{keys})>|</{name}>))"
    as_tag += rf"|\A\s*+<{name}>[^<]*+(?:</{name}>\s*+)?\Z"
    label = r"(?i:action|(?:tool |function )?call|calling(?: tool| function)?): ?"
    as_line = (
        rf"^(?:\[?{label}|[@!/])?{name}(?:\[[^\]\n]++\] *+$|(?::? |\?| with | \()(?:{keys})=| --(?:{keys})\b"
        rf"|:\n +(?:{keys}): |\n```python\ntool_call\()|^{label}{name}\s*+\Z"
    )
    as_plan = rf"(?:I will|I['’]ll|Let me) (?:use|call) (?:the )?`?{name}`?(?: tool| function)? with `?(?:{keys})="
    return re.search(f"{as_object}|{as_tag}|{as_line}|{as_plan}", text, re.M) is not None


def _holds_python_call(text: str, tools: dict[str, ToolSpec]) -> bool:
    # Code that defines a function of a tool's name is an answer, and calls its own function.
    defined = set(re.findall(r"\b(?:def|function) (\w+)\(", text))
    start = len(text) - len(text.lstrip())
    for pattern in (_SET_APART, _ANNOUNCED):
        position = 0
        while found := pattern.search(text, position):
            name, listed = found["name"], found.groupdict().get("listed")
            position = found.end("name")
            keywords = _FIRST_KEYWORD.match(text, position)
            made_up = keywords and (listed or (found.end() == start and re.fullmatch(r"[a-z][\w.]{2,}", name)))
            tool, signs = _tool_called(name, tools), found.groupdict()
            if name in defined or not (made_up or tool):
                continue
            if text.startswith("()", position) and (
                signs.get("numbered") or (tool and tool.parameters.get("required"))
            ):
                position += 2  # a list of the tools
                continue
            scanner = Scanner(text, found.end())
            try:
                python_call(scanner)
            except Unreadable:
                # With no keywords it may be a signature, such as add(a, b).
                if keywords and _is_rest_of_line(text, position):
                    return True
            else:
                is_announced = signs.get("future") and signs.get("verb")
                if is_announced or _LINE_ENDS.match(text, scanner.position) or (listed and scanner.sees("]", ",")):
                    return True
            position = max(position, scanner.position)
    return False


def _is_rest_of_line(text: str, position: int) -> bool:
    """Whether the brackets that open here end their line, or are still open at its end."""
    line = text[position : position + _NEARBY].partition("\n")[0].rstrip("]`;. ")
    return line.endswith(")") or line.count("(") > line.count(")")


def _tool_called(name: str, tools: dict[str, ToolSpec]) -> ToolSpec | None:
    return tools.get(name) or tools.get(re.sub(r"^(functions?|tools?|\w*api)\.", "", name)) or tools.get(name.lower())


def _key_of(tool: ToolSpec) -> str:
    return rf"{_KEY_START}(?:{'|'.join(map(re.escape, tool.properties))}){_KEY_END}"
